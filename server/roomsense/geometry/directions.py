"""The directions that a cloud's surfaces are level or upright for. None of this needs Numba."""

from itertools import combinations

import numpy as np
from numpy.typing import ArrayLike
from pykdtree.kdtree import KDTree

from roomsense.support.arrays import Array

MIN_POINTS = 100
_SAMPLE, _PART_SIDE = 150_000, 12.0  # points; metres
_CELLS, _PIECES, _NEIGHBOURS = 12_000, 4000, 12
_FLAT = 0.12  # A flat piece's least variance is under this share of its next.
_ALIGNED, _DISTINCT = np.sin(np.radians(10)), np.cos(np.radians(20))
_MODES, _MOST_CANDIDATES = 4, 4
_NEARLY_AS_GOOD = 0.75


def finite_sample(points: Array) -> Array:
    """A sample of the finite points, in float64.

    It is drawn at random, because a fixed stride can fall in step with the scan lines.
    """
    if len(points) > _SAMPLE:
        drawn = np.sort(np.random.default_rng(0).integers(len(points), size=_SAMPLE))
        points = points.take(drawn[np.diff(drawn, prepend=-1) > 0], axis=0)
    # Sensors write the origin for a missing reading, and some tools a huge number.
    lengths = np.abs(points := points.astype(np.float64)) @ np.ones(3)
    return points.compress((lengths < 1e12) & (lengths > 0), axis=0)


def middle_part(points: Array, sample: Array, unit: ArrayLike) -> Array:
    """A few rooms' worth of the cloud, in metres from their middle. `sample` is of all of it."""
    if not len(sample):
        return sample
    few, reach = sample[:: len(sample) // 2000 + 1], _PART_SIDE / 2 / np.asarray(unit)
    middle = few[np.abs(few - np.median(few, axis=0)).sum(axis=1).argmin()]

    def near(cloud: Array) -> Array:
        inside = np.ones(len(cloud), bool)
        for column, low, high in zip(cloud.T, middle - reach, middle + reach, strict=True):
            inside &= (column > low) & (column < high)
        return cloud.compress(inside, axis=0)

    part = near(sample)
    if len(part) < len(sample) / 2 and len(points) > _SAMPLE:
        part = finite_sample(near(points))
    return (part - middle) * unit


def extents(points: Array) -> Array:
    low, high = np.percentile(points[:: len(points) // 10_000 + 1], [1, 99], axis=0)
    return high - low


def room_size(points: Array) -> tuple[float, float, float]:
    """The length, width and height of a level cloud with z up, by the tightest box around it."""
    few = points[:: len(points) // 3000 + 1]
    plan = (few[:, 0] + 1j * few[:, 1]) * np.exp(1j * np.radians(np.arange(0, 180, 3)))[:, None]
    low, high = np.percentile(plan.real, (0.5, 99.5), axis=1)
    sides = (high - low).reshape(2, -1)
    width, length = sorted(sides[:, sides.prod(axis=0).argmin()].tolist())
    return length, width, float(extents(few)[2])


def surface_normals(points: Array) -> Array:
    """The unsigned normals of flat pieces that are spread evenly over the surface."""
    if len(points) < MIN_POINTS:
        return np.empty((0, 3))
    points = points - np.median(points[:: len(points) // 1000 + 1], axis=0)
    cell = max(np.linalg.norm(extents(points)) / 70, 1e-6)
    while True:  # Cells even out the density, so that shares of pieces are shares of area.
        keys = np.floor(points / cell).clip(-1e6, 1e6).astype(np.int64) @ (1 << 42, 1 << 21, 1)
        _, cell_of, counts = np.unique(keys, return_inverse=True, return_counts=True)
        if len(counts) <= _CELLS:
            break
        cell *= max(1.15, (len(counts) / _CELLS) ** 0.5)
    if len(counts) < MIN_POINTS:
        return np.empty((0, 3))
    means = np.column_stack([np.bincount(cell_of, column) / counts for column in points.T])
    centres = means[np.random.default_rng(0).permutation(len(means))[:_PIECES]]
    around = means[KDTree(means).query(centres, k=_NEIGHBOURS)[1]]
    around -= around.mean(axis=1, keepdims=True)
    spreads, axes = np.linalg.eigh(around.mT @ around)
    return axes[spreads[:, 0] < _FLAT * spreads[:, 1], :, 0]


def support(normals: Array, direction: Array) -> float:
    """The share of the surface that is level or upright if this direction is up."""
    along = np.abs(normals @ direction)
    return float(np.sum((along < _ALIGNED) | (along**2 > 1 - _ALIGNED**2)) / max(len(along), 1))


def settled(normals: Array, direction: Array) -> Array:
    """The direction nearby that level surfaces face best, and that walls lean along least."""
    for reach in np.sin(np.radians([12, 8, 6, 4, 4])):
        along = np.abs(normals @ direction)
        level, upright = normals[along**2 > 1 - reach**2], normals[along < reach]
        # The last term holds the direction in place where the surfaces leave it free.
        pull = level.T @ level - upright.T @ upright
        pull += (1 + 0.01 * len(normals)) * np.outer(direction, direction)
        best = np.linalg.eigh(pull)[1][:, -1]
        direction = best * np.sign(best @ direction)
    return direction


def candidates(normals: Array) -> list[Array]:
    """The unsigned directions that could be up, the best supported first."""
    modes = _modes(normals)
    crosses = [np.cross(*pair) for pair in combinations(modes, 2)]
    starts = modes + [each / length for each in crosses if (length := np.linalg.norm(each)) > 0.5]
    found = [settled(normals, start) for start in starts]
    found.sort(key=lambda direction: -support(normals, direction))
    kept: list[Array] = []
    for direction in found:
        is_good = is_nearly_as_good(normals, direction, found[0])
        if is_good and all(abs(direction @ other) < _DISTINCT for other in kept):
            kept.append(direction)
    return kept[:_MOST_CANDIDATES]


def both_ways(directions: list[Array]) -> list[Array]:
    return [sign * each for each in directions for sign in (1, -1)]


def is_nearly_as_good(normals: Array, direction: Array, best: Array) -> bool:
    return support(normals, direction) >= _NEARLY_AS_GOOD * support(normals, best)


def axes_around(normals: Array, up: Array) -> Array:
    """A rotation whose last row is `up`, and whose other rows run along the main walls."""
    across = np.cross(up, np.eye(3)[np.abs(up).argmin()])
    across /= np.linalg.norm(across)
    ahead = np.cross(up, across)
    yaw = np.angle(np.sum((normals @ across + 1j * (normals @ ahead)) ** 4)) / 4
    across = np.cos(yaw) * across + np.sin(yaw) * ahead
    return np.array([across, np.cross(up, across), up])


def _modes(normals: Array) -> list[Array]:
    """The commonest normals."""
    modes, sample = list[Array](), normals[:600]
    is_near, is_left = (sample @ sample.T) ** 2 > 1 - _ALIGNED**2, np.ones(len(sample), bool)
    while len(modes) < _MODES and is_left.any():
        counts = is_near[is_left].sum(axis=0) * is_left
        if counts.max() < max(0.015 * len(sample), 3):
            break
        near = sample[is_near[counts.argmax()]]
        modes.append(np.linalg.eigh(near.T @ near)[1][:, -1])
        is_left &= np.abs(sample @ modes[-1]) < _DISTINCT
    return modes
