"""Simplifiers: each picks a subset of the points, the same one every time."""

from dataclasses import dataclass

import numpy as np

from roomsense.arrays import Floats, Indices, Keys
from roomsense.geometry.jit import inlined, kernel
from roomsense.geometry.voxels import cell_keys, number_cells


@dataclass(frozen=True)
class Grid:
    """The result of grid simplification. Cell i keeps the point `kept[i]`."""

    cell: float
    kept: Indices
    cell_of: Indices
    cells: Keys


@inlined
def lottery(index: int) -> np.uint64:
    """A fixed pseudo-random 32-bit number for each index (the splitmix64 finaliser)."""
    mixed = (np.uint64(index) + np.uint64(1)) * np.uint64(0x9E3779B97F4A7C15)
    mixed = (mixed ^ (mixed >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    return ((mixed ^ (mixed >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)) >> np.uint64(32)


@kernel
def _draw_one_a_cell(cell_of: Indices, count: int) -> Indices:
    winners = np.zeros(count, np.uint64)
    for i in range(len(cell_of)):
        cell = np.uint32(cell_of[i])
        winners[cell] = max(winners[cell], lottery(i) << np.uint64(32) | np.uint64(i))
    return (winners & np.uint64(0xFFFFFFFF)).astype(np.int32)


def grid_subset(points: Floats, cell: float) -> Grid:
    """Keep one randomly chosen point of each occupied cell."""
    cell_of, cells = number_cells(cell_keys(points, cell))
    return Grid(cell, _draw_one_a_cell(cell_of, len(cells)), cell_of, cells)
