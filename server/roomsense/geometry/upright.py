"""Measures of a bare cloud that tell which way is up in it, and what its unit is."""

from dataclasses import dataclass

import numpy as np
from pykdtree.kdtree import KDTree

from roomsense.support.arrays import Array

_SAMPLE = 150_000
MIN_POINTS = 100
_MAX_CELLS = 40_000
_MAX_PIECES = 15_000
_NEIGHBOURS = 14
_PART_SIDE = 20.0  # metres

_MAX_TILT = 8.0  # degrees
_LEVEL = np.cos(np.radians(12))
_MIN_LEVEL_SHARE = 0.03
_SLAB = 0.1  # A level surface lies within this many metres of height.


@dataclass(frozen=True, eq=False)
class _SurfacePieces:
    """Small pieces of surface, evenly spread. Normals have no sign."""

    centres: Array
    normals: Array
    flat: Array


def up_scores(points: Array, sample: Array) -> Array | None:
    """Rough log odds that each axis, and its opposite, is up; None for too little surface."""
    if extents(sample).max() > 2 * _PART_SIDE:  # Pieces of so large a cloud would be too coarse.
        sample = finite_sample(_middle_part(points, sample))
    pieces = _surface_pieces(sample - np.median(sample, axis=0))
    return None if pieces is None else np.array([_axis_scores(pieces, axis) for axis in range(3)])


def finite_sample(points: Array) -> Array:
    """A sample of the finite points, in float64.

    It is drawn at random, because a fixed stride can fall in step with the scan lines.
    """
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


def extents(points: Array) -> Array:
    low, high = np.percentile(points, [1, 99], axis=0)
    return high - low


def spacing(sample: Array, count: int) -> float:
    """The usual distance between neighbours in the whole cloud of `count` points."""
    distinct = np.unique(sample, axis=0)
    distances, _ = KDTree(distinct).query(distinct[:: len(distinct) // 2000 + 1].copy(), k=2)
    return float(np.median(distances[:, 1]) * np.sqrt(min(_SAMPLE / count, 1)))


def is_one_view(points: Array) -> bool:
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


def _surface_pieces(points: Array) -> _SurfacePieces | None:
    cell = np.clip(np.linalg.norm(extents(points)) / 100, 0.001, 0.06)
    while True:  # Cells even out the density, so that shares of pieces are shares of area.
        keys = np.floor(points / cell).astype(np.int64) @ (1 << 42, 1 << 21, 1)
        _, cell_of, counts = np.unique(keys, return_inverse=True, return_counts=True)
        if len(counts) <= _MAX_CELLS:
            break
        cell *= 1.4
    if len(counts) < MIN_POINTS:
        return None
    means = np.column_stack([np.bincount(cell_of, column) / counts for column in points.T])
    centres = means[np.random.default_rng(0).permutation(len(means))[:_MAX_PIECES]]
    around = means[KDTree(means).query(centres, k=_NEIGHBOURS)[1]]
    around -= around.mean(axis=1, keepdims=True)
    spreads, axes = np.linalg.eigh(around.transpose(0, 2, 1) @ around)
    return _SurfacePieces(centres, axes[:, :, 0], spreads[:, 0] < 0.12 * spreads[:, 1])


def _axis_scores(pieces: _SurfacePieces, axis: int) -> tuple[float, float]:
    """How much the axis, and its opposite, look like up."""
    normals, direction = pieces.normals[pieces.flat], np.eye(3)[axis]
    for reach in np.cos(np.radians([15, 12, 8, 6])):  # Close in on the surfaces' common normal.
        near = normals[np.abs(normals @ direction) > reach]
        if len(near) < 10:
            return -np.inf, -np.inf
        direction = np.sign(near @ direction) @ near
        direction /= np.linalg.norm(direction)
    tilt = np.degrees(np.arccos(min(direction[axis], 1)))
    level = pieces.flat & (np.abs(pieces.normals @ direction) > _LEVEL)
    if tilt > _MAX_TILT or level.mean() < _MIN_LEVEL_SHARE:
        return -np.inf, -np.inf
    heights, sides = pieces.centres @ direction, extents(pieces.centres)
    # Scans are levelled far more exactly than their walls happen to line up with an axis.
    score = -0.4 * max(tilt - 1, 0) + 1.5 * np.log(level.mean() / 0.15)
    # Spaces are wider than they are tall.
    narrowest = np.delete(sides, axis).min()
    score += np.clip(np.log((narrowest + 0.01) / (sides[axis] + 0.01)), -1, 1)
    score += _storey_score(heights, level)
    up, down = (_standing_score(sign * heights, level, pieces.flat) for sign in (1, -1))
    return score + up, score + down


def _lowest_surface(levels: Array) -> float:
    """The height of the lowest level surface that is not dwarfed by another."""
    levels = np.sort(levels)
    sizes = np.searchsorted(levels, levels + _SLAB) - np.arange(len(levels))
    first = np.argmax(sizes >= 0.25 * sizes.max())
    fullest = first + np.argmax(sizes[first : first + sizes[first]])
    return float(levels[fullest + sizes[fullest] // 2])


def _storey_score(heights: Array, level: Array) -> float:
    """Score the gap between the lowest and highest level surfaces.

    A floor and a ceiling are a storey apart, but facing walls can be any distance apart.
    """
    low, high = _lowest_surface(heights[level]), -_lowest_surface(-heights[level])
    if ((heights < low - 0.3) | (heights > high + 0.3)).mean() > 0.1:
        return 0.0
    gaps = [1.2, 1.5, 2.1, 2.35, 2.8, 3.3, 5]
    score = float(np.interp(high - low, gaps, [0, -1.5, -1.5, 1.5, 1.5, 0, -0.5]))
    # Much of a floor and of a ceiling is in sight, whereas furniture hides much of a wall.
    smaller = min((level & (np.abs(heights - end) < _SLAB / 2)).mean() for end in (low, high))
    return score * min(smaller / 0.12, 1) if score > 0 else score


def _standing_score(heights: Array, level: Array, flat: Array) -> float:
    """Score how much the lowest level surface looks like a floor.

    Nothing is under a floor. Tables stand on it, and clutter keeps to the lower half of the room.
    """
    heights = heights - _lowest_surface(heights[level])
    beneath = min((heights < -0.15).mean() / 0.4, 1)
    table_like = np.interp(
        heights[level], [0.66, 0.72, 0.8, 0.85, 0.95, 1.05], [0, 1, 1, 0.8, 0.8, 0]
    )
    tables = min(np.sqrt(table_like.sum() / len(heights) / 0.03), 1) * (1 - beneath)
    bottom, top = np.percentile(heights, [0.5, 99.5])
    low_clutter = np.sign((bottom + top) / 2 - heights[~flat]).sum() / max((~flat).sum(), 1)
    # Few level surfaces are at ankle or head height, but faces lie at any distance from a wall.
    odd = ((heights > 0.12) & (heights < 0.36)) | ((heights > 1.1) & (heights < 2))
    oddness = min(odd[level].mean() / 0.2, 1)
    room_sized = min((top - bottom) / 1.5, 1)  # A close-up of a desk has no floor to go by.
    return float(room_sized * (2.5 * tables - 2 * beneath + 0.7 * low_clutter - 1.5 * oddness))
