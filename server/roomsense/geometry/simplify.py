"""Simplifiers, which each pick a subset of the points. The same points give the same subset."""

from dataclasses import dataclass

import numpy as np

from roomsense.geometry.jit import inlined, kernel
from roomsense.geometry.voxels import MIN_CELL, cell_keys, number_cells
from roomsense.support.arrays import Array, Floats, Indices, Keys

_COARSEST_CELL = 4000.0  # One such cell holds any cloud.


@dataclass(frozen=True)
class GridSubset:
    """The result of grid simplification. Cell i keeps the point `kept[i]`."""

    cell: float
    kept: Indices
    cell_of: Indices
    cells: Keys


@inlined
def index_hash(index: int) -> np.uint64:
    """A fixed pseudo-random 32-bit number for each index (the splitmix64 finaliser)."""
    mixed = (np.uint64(index) + np.uint64(1)) * np.uint64(0x9E3779B97F4A7C15)
    mixed = (mixed ^ (mixed >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    return ((mixed ^ (mixed >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)) >> np.uint64(32)


@kernel
def _draw_one_a_cell(cell_of: Indices, count: int) -> Indices:
    winners = np.zeros(count, np.uint64)
    for i in range(len(cell_of)):
        cell = np.uint32(cell_of[i])
        winners[cell] = max(winners[cell], index_hash(i) << np.uint64(32) | np.uint64(i))
    return (winners & np.uint64(0xFFFFFFFF)).astype(np.int32)


def grid_subset(points: Floats, cell: float) -> GridSubset:
    """Keep one randomly chosen point of each occupied cell."""
    cell_of, cells = number_cells(cell_keys(points, cell))
    return GridSubset(cell, _draw_one_a_cell(cell_of, len(cells)), cell_of, cells)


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


@kernel
def index_hashes(count: int) -> Array:
    numbers = np.empty(count, np.uint32)
    for i in range(count):
        numbers[i] = index_hash(i)
    return numbers


def random_subset(count: int, probability: float) -> Indices:
    """Keep each point independently, and at least one."""
    numbers = index_hashes(count)
    limit = max(int(probability * (2**32 - 1)), numbers.min(initial=2**32 - 1))
    return np.flatnonzero(numbers <= limit).astype(np.int32)
