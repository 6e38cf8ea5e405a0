"""Simplifiers, which each pick a subset of the points.

The same points give the same subset, in any order and however often each is repeated.
"""

from dataclasses import dataclass

import numpy as np

from roomsense.geometry.jit import inlined, kernel
from roomsense.geometry.voxels import MIN_CELL, cell_keys, number_cells
from roomsense.support.arrays import Array, Floats, Indices, Keys

_COARSEST_CELL = 4000.0  # One such cell holds any cloud.
_ODD = tuple(map(np.uint32, (0x9E3779B1, 0xC2B2AE3D, 0x85EBCA6B, 0x846CA68B)))  # hash multipliers


@dataclass(frozen=True)
class GridSubset:
    """The result of grid simplification. Cell i keeps the point `kept[i]`."""

    cell: float
    kept: Indices
    cell_of: Indices
    cells: Keys


@kernel
def point_hashes(points: Floats, grain: float = MIN_CELL) -> Array:
    """A pseudo-random 32-bit number for each point, which depends on its place alone.

    The high bits come from the cube of size `grain` that holds the point, so rounding seldom
    changes them. The low bits tell the points in one cube apart.
    """
    flat, scale = points.reshape(-1), np.float32(32 / grain)
    steps = np.empty(len(flat), np.uint32)
    for i in range(len(flat)):
        # The odd offset keeps round coordinates away from the cubes' faces.
        steps[i] = np.int32(np.floor(flat[i] * scale + np.float32(11.37)))
    hashes, five, low = np.empty(len(points), np.uint32), np.uint32(5), np.uint32(31)
    for i in range(len(hashes)):
        x, y, z = steps[3 * i], steps[3 * i + 1], steps[3 * i + 2]
        mixed = _mixed(_mixed(x >> five) + (y >> five) * _ODD[0] + (z >> five) * _ODD[1])
        within = ((x & low) << five | y & low) << five | z & low
        hashes[i] = mixed & np.uint32(0xFFFF8000) | within
    return hashes


@inlined
def _mixed(number: np.uint32) -> np.uint32:
    mixed = np.uint32(np.uint32(number) * _ODD[2])
    return np.uint32(np.uint32(mixed ^ mixed >> np.uint32(15)) * _ODD[3])


@kernel
def _highest_of_each_cell(hashes: Array, cell_of: Indices, count: int) -> Indices:
    winners = np.zeros(count, np.uint64)
    for i in range(len(cell_of)):
        cell = np.uint32(cell_of[i])
        winners[cell] = max(winners[cell], np.uint64(hashes[i]) << np.uint64(32) | np.uint64(i))
    return (winners & np.uint64(0xFFFFFFFF)).astype(np.int32)


def grid_subset(points: Floats, cell: float) -> GridSubset:
    """Keep one randomly chosen point of each occupied cell."""
    cell_of, cells = number_cells(cell_keys(points, cell))
    kept = _highest_of_each_cell(point_hashes(points, cell / 8), cell_of, len(cells))
    return GridSubset(cell, kept, cell_of, cells)


def grid_subset_by_ratio(points: Floats, ratio: float) -> GridSubset:
    """Search for the cell size that keeps `ratio` of the points, to within 2% where it can."""
    target = max(ratio * len(points), 1)
    too_fine, too_coarse, cell, power = MIN_CELL, _COARSEST_CELL, 0.04, 1.7
    tried: list[GridSubset] = []
    for _ in range(12):
        tried.append(grid_subset(points, cell))
        count = max(len(tried[-1].kept), 1)
        if abs(count - target) <= 0.02 * target or (cell == MIN_CELL and count < target):
            break
        too_fine, too_coarse = (cell, too_coarse) if count > target else (too_fine, cell)
        if len(tried) > 1 and (before := tried[-2]).cell != cell:
            # The count falls as a power of the cell's size: 2 on dense surfaces, less on sparse.
            power = np.clip(np.log(len(before.kept) / count) / np.log(cell / before.cell), 0.1, 3)
        cell = max(float(cell * (count / target) ** (1 / power)), MIN_CELL)
        if not too_fine <= cell < too_coarse:
            cell = (too_fine * too_coarse) ** 0.5
    return min(tried, key=lambda grid: abs(len(grid.kept) - target))


def random_subset(points: Floats, probability: float) -> Indices:
    """Keep each point independently, and at least one."""
    numbers = point_hashes(points)
    limit = max(int(probability * (2**32 - 1)), numbers.min(initial=2**32 - 1))
    return np.flatnonzero(numbers <= limit).astype(np.int32)
