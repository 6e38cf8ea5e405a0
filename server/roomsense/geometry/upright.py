"""What a scan file does not say: which axis is up, and whether the unit is metres."""

from dataclasses import dataclass

import numpy as np
from pykdtree.kdtree import KDTree

from roomsense.arrays import Array
from roomsense.errors import InputError

_SAMPLE = 150_000
_MIN_POINTS = 100
_MAX_CELLS = 40_000
_MAX_PATCHES = 15_000
_NEIGHBOURS = 14
_PART_SIDE = 20.0  # metres

_MAX_TILT = 8.0  # degrees
_LEVEL = np.cos(np.radians(12))
_MIN_LEVEL_SHARE = 0.03
_SLAB = 0.1  # A level surface lies within this many metres of height.

# Scores are rough log odds that a direction is up.
_MIN_SCORE = -2.0
_MIN_LEAD = 0.8
_UPSIDE_DOWN_LEAD = 1.0
_RARITY = np.array([[0.4, 0.4], [0, 0.4], [0, 0.4]])  # of files with +x, -x; +y, -y; +z, -z up
_ASK = "pass --up y or --up z"


@dataclass(frozen=True, eq=False)
class _Patches:
    """Small pieces of surface, evenly spread. Normals have no sign."""

    centres: Array
    normals: Array
    flat: Array


def find_up(points: Array) -> str:
    """The axis, "y" or "z", that points up in a cloud in metres; an error unless that is clear."""
    sample = _sample(points)
    if len(sample) < _MIN_POINTS:
        raise InputError(f"there are too few points to tell which way is up: {_ASK}")
    _check_size(sample, len(points))
    if _is_one_view(sample):
        raise InputError(
            "this looks like one view in a camera's own axes, where no axis need be up: "
            f"turn it upright, or if it is level, {_ASK}"
        )
    if _extents(sample).max() > 2 * _PART_SIDE:  # Patches over all of it would be too coarse.
        sample = _sample(_middle_part(points, sample))
    patches = _patches(sample - np.median(sample, axis=0))
    scores = np.array([_axis_scores(patches, axis) for axis in range(3)])
    by_axis = (scores - _RARITY).max(axis=1)
    _, second, best = np.argsort(by_axis)
    top, name = scores[best].max(), "xyz"[best]
    if top < _MIN_SCORE or by_axis[best] - by_axis[second] < _MIN_LEAD:
        raise InputError(f"the scan's shape does not show which way is up: {_ASK}")
    if name == "x":
        raise InputError(f"the scan seems to have x up: turn it, or if that is wrong, {_ASK}")
    one_storey = _extents(sample)[best] < 4.5  # In a building, floors and ceilings look alike.
    if top - scores[best, 0] > _UPSIDE_DOWN_LEAD * (1 if one_storey else 2.5):
        raise InputError(
            f"the scan seems to be upside down, with -{name} up: "
            f"turn it, or if that is wrong, {_ASK}"
        )
    return name


def check_metres(points: Array) -> None:
    """Refuse a cloud whose size cannot be that of an indoor scene in metres."""
    if len(sample := _sample(points)) >= _MIN_POINTS:
        _check_size(sample, len(points))


def _check_size(sample: Array, count: int) -> None:
    thin, middle, long = np.sort(_extents(sample))
    size = f"the scan measures {long:.4g} x {middle:.4g} x {thin:.4g}"
    if 0 < long < 0.2:
        raise InputError(f"{size}, far too small for a room in metres: scale it to metres")
    # A building can be wide, but it is not as tall too, nor are its points so far apart.
    if thin > 100 or long > 1500 or (middle > 40 and _spacing(sample, count) > 0.25):
        likely, other = ("mm", "cm") if thin > 1200 or 20 * thin > long > 3000 else ("cm", "mm")
        word = {"mm": "millimetres", "cm": "centimetres"}[likely]
        raise InputError(
            f"{size}, too large for metres; it seems to be in {word}: "
            f"pass --unit {likely} (or --unit {other})"
        )


def _sample(points: Array) -> Array:
    """Finite points in float64. Drawn at random, as a stride can fall in step with scan lines."""
    if len(points) > _SAMPLE:
        drawn = np.sort(np.random.default_rng(0).integers(len(points), size=_SAMPLE))
        points = points.take(drawn[np.diff(drawn, prepend=-1) > 0], axis=0)
    # Sensors write the origin for a missing reading, and some tools a huge number.
    points = points.astype(np.float64)
    return points[(np.abs(points) < 1e12).all(axis=1) & points.any(axis=1)]


def _middle_part(points: Array, sample: Array) -> Array:
    centre = sample[np.abs(sample - np.median(sample, axis=0)).sum(axis=1).argmin()]
    inside = np.ones(len(points), bool)
    for column, middle in zip(points.T, centre, strict=True):
        inside &= (column > middle - _PART_SIDE / 2) & (column < middle + _PART_SIDE / 2)
    return points[inside]


def _extents(points: Array) -> Array:
    low, high = np.percentile(points, [1, 99], axis=0)
    return high - low


def _spacing(sample: Array, count: int) -> float:
    """The usual distance between neighbours in the whole cloud of `count` points."""
    distinct = np.unique(sample, axis=0)
    distances, _ = KDTree(distinct).query(distinct[:: len(distinct) // 2000 + 1].copy(), k=2)
    return float(np.median(distances[:, 1]) * np.sqrt(min(_SAMPLE / count, 1)))


def _is_one_view(points: Array) -> bool:
    """Whether the points fill a camera's pyramid of view, centred on the z axis."""
    ahead = points[:, 2] * np.sign(np.median(points[:, 2]))
    if (ahead > 0).mean() < 0.999:
        return False
    slopes = points[ahead > 0, :2] / ahead[ahead > 0, None]
    low, high = np.percentile(slopes, [0.5, 99.5], axis=0)
    width = high - low
    if not ((width > 0.4) & (width < 3) & (np.abs(low + high) < 0.25 * width)).all():
        return False
    # Seen from its camera, a view has one surface along each ray; a room has a near and a far one.
    rays = np.floor((slopes - low) / width * 60) @ (1, 1000)
    order = np.lexsort((ahead[ahead > 0], rays))
    steps = np.diff(np.log(ahead[ahead > 0][order]))[np.diff(rays[order]) == 0]
    return bool((steps > 0.1).sum() < 0.3 * len(np.unique(rays)))


def _patches(points: Array) -> _Patches:
    cell = np.clip(np.linalg.norm(_extents(points)) / 100, 0.001, 0.06)
    while True:  # Cells even out the density, so that shares of patches are shares of area.
        keys = np.floor(points / cell).astype(np.int64) @ (1 << 42, 1 << 21, 1)
        _, cell_of, counts = np.unique(keys, return_inverse=True, return_counts=True)
        if len(counts) <= _MAX_CELLS:
            break
        cell *= 1.4
    if len(counts) < _MIN_POINTS:
        raise InputError(f"there is too little surface to tell which way is up: {_ASK}")
    means = np.column_stack([np.bincount(cell_of, column) / counts for column in points.T])
    centres = means[np.random.default_rng(0).permutation(len(means))[:_MAX_PATCHES]]
    around = means[KDTree(means).query(centres, k=_NEIGHBOURS)[1]]
    around -= around.mean(axis=1, keepdims=True)
    spreads, axes = np.linalg.eigh(around.transpose(0, 2, 1) @ around)
    return _Patches(centres, axes[:, :, 0], spreads[:, 0] < 0.12 * spreads[:, 1])


def _axis_scores(patches: _Patches, axis: int) -> tuple[float, float]:
    """How much the axis, and its opposite, look like up."""
    normals, direction = patches.normals[patches.flat], np.eye(3)[axis]
    for reach in np.cos(np.radians([15, 12, 8, 6])):  # Close in on the surfaces' common normal.
        near = normals[np.abs(normals @ direction) > reach]
        if len(near) < 10:
            return -np.inf, -np.inf
        direction = np.sign(near @ direction) @ near
        direction /= np.linalg.norm(direction)
    tilt = np.degrees(np.arccos(min(direction[axis], 1)))
    level = patches.flat & (np.abs(patches.normals @ direction) > _LEVEL)
    if tilt > _MAX_TILT or level.mean() < _MIN_LEVEL_SHARE:
        return -np.inf, -np.inf
    heights, extents = patches.centres @ direction, _extents(patches.centres)
    # Gravity is known far better than a wall happens to line up with an axis.
    score = -0.4 * max(tilt - 1, 0) + 1.5 * np.log(level.mean() / 0.15)
    # Spaces are wider than they are tall.
    narrowest = np.delete(extents, axis).min()
    score += np.clip(np.log((narrowest + 0.01) / (extents[axis] + 0.01)), -1, 1)
    score += _storey_score(heights, level)
    up, down = (_standing_score(sign * heights, level, patches.flat) for sign in (1, -1))
    return score + up, score + down


def _lowest_surface(levels: Array) -> float:
    """The height of the lowest level surface that is not dwarfed by another."""
    levels = np.sort(levels)
    sizes = np.searchsorted(levels, levels + _SLAB) - np.arange(len(levels))
    first = np.argmax(sizes >= 0.25 * sizes.max())
    fullest = first + np.argmax(sizes[first : first + sizes[first]])
    return float(levels[fullest + sizes[fullest] // 2])


def _storey_score(heights: Array, level: Array) -> float:
    """Floors and ceilings are a storey apart; facing walls can be any distance apart."""
    low, high = _lowest_surface(heights[level]), -_lowest_surface(-heights[level])
    if ((heights < low - 0.3) | (heights > high + 0.3)).mean() > 0.1:
        return 0.0
    gaps = [1.2, 1.5, 2.1, 2.35, 2.8, 3.3, 5]
    score = float(np.interp(high - low, gaps, [0, -1.5, -1.5, 1.5, 1.5, 0, -0.5]))
    # Both are wide open, where furniture hides much of a wall.
    smaller = min((level & (np.abs(heights - end) < _SLAB / 2)).mean() for end in (low, high))
    return score * min(smaller / 0.12, 1) if score > 0 else score


def _standing_score(heights: Array, level: Array, flat: Array) -> float:
    """Nothing is under a floor; on it stand tables, and clutter that keeps to the lower half."""
    heights = heights - _lowest_surface(heights[level])
    beneath = min((heights < -0.15).mean() / 0.4, 1)
    table_like = np.interp(
        heights[level], [0.66, 0.72, 0.8, 0.85, 0.95, 1.05], [0, 1, 1, 0.8, 0.8, 0]
    )
    tables = min(np.sqrt(table_like.sum() / len(heights) / 0.03), 1) * (1 - beneath)
    bottom, top = np.percentile(heights, [0.5, 99.5])
    low_clutter = np.sign((bottom + top) / 2 - heights[~flat]).sum() / max((~flat).sum(), 1)
    # Out from a wall, faces come at any distance; few are level at ankle or head height.
    odd = ((heights > 0.12) & (heights < 0.36)) | ((heights > 1.1) & (heights < 2))
    oddness = min(odd[level].mean() / 0.2, 1)
    room_sized = min((top - bottom) / 1.5, 1)  # A close-up of a desk has no floor to go by.
    return float(room_sized * (2.5 * tables - 2 * beneath + 0.7 * low_clutter - 1.5 * oddness))
