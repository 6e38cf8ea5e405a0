"""A cloud's profile: how much surface of each kind it has at each height."""

import numpy as np

from roomsense.geometry.jit import kernel
from roomsense.geometry.simplify import grid_subset
from roomsense.geometry.surface import FLATNESS_COLUMN, local_shape
from roomsense.geometry.voxels import BITS, build_levels
from roomsense.support.arrays import Array, Floats, Indices

CELL, HEIGHTS = 0.1, 128
_KINDS, _SURROUNDINGS = 4, 10
CHANNELS = _KINDS * _SURROUNDINGS + 3
_LEVEL, _UPRIGHT, _SLANTED, _ROUGH = range(_KINDS)
_NEAR, _WALL_CELLS = 0.4, 10  # metres; cells in one column


def height_profile(points: Floats) -> Floats:
    """CHANNELS x HEIGHTS, around the cloud's middle. The last channels describe its plan."""
    grid = grid_subset(points, CELL)
    sums = np.column_stack([np.bincount(grid.cell_of, column) for column in points.T])
    order = np.argsort(grid.cells)  # This puts each column's cells together, from the bottom up.
    means = (sums / np.bincount(grid.cell_of)[:, None]).astype(np.float32)[order]
    neighbours = build_levels(cells := grid.cells[order], 3)[0].neighbours
    column_of = np.cumsum(np.diff(cells >> BITS, prepend=cells[0] >> BITS) > 0)
    low, high = np.percentile(means, (1, 99), axis=0)
    places = (means[:, 2] - (low[2] + high[2]) / 2) / CELL + HEIGHTS / 2
    shape = local_shape(means, neighbours, CELL)
    counts = _count(means, places, shape, neighbours, column_of, np.bincount(column_of))
    columns = column_of[-1] + 1
    plan = np.log([*np.sort(high[:2] - low[:2]) + 0.3, CELL * columns**0.5 + 0.3]) - 1
    is_occupied = counts.any(axis=0)
    return np.vstack([np.log1p(counts * (60 / columns)), np.outer(plan, is_occupied)], dtype="f4")


@kernel
def _count(
    means: Floats,
    places: Floats,
    shape: Floats,
    neighbours: Indices,
    column_of: Array,
    heights: Array,
) -> Floats:
    """`heights` has the number of cells in each column."""
    counts, cells = np.zeros((_KINDS * _SURROUNDINGS, HEIGHTS), np.float32), len(means)
    for i in range(cells):
        if not 0 <= places[i] < HEIGHTS - 1:
            continue
        flatness, kind = shape[i, FLATNESS_COLUMN], _SLANTED
        if shape[i, 6] > 0.22 or shape[i, 7] < 5.5 / 27:
            kind = _ROUGH
        elif flatness > 0.85 or flatness < 0.1:
            kind = _LEVEL if flatness > 0.5 else _UPRIGHT
        is_top = i == cells - 1 or column_of[i + 1] != column_of[i]
        is_bottom = i == 0 or column_of[i - 1] != column_of[i]
        touching, is_at_a_wall = np.zeros(3, np.int32), False
        for k in range(27):
            if neighbours[i, k] < cells:
                touching[k % 3] += 1  # beneath, beside and above
                is_at_a_wall |= heights[column_of[neighbours[i, k]]] >= _WALL_CELLS
        surroundings = (
            is_at_a_wall,
            not is_at_a_wall,
            is_top,
            is_bottom,
            not is_top and means[i + 1, 2] - means[i, 2] < _NEAR,
            not is_bottom and means[i, 2] - means[i - 1, 2] < _NEAR,
            touching[2] > 0 and touching[0] == 0,
            touching[0] > 0 and touching[2] == 0,
            touching[1] < 3,
            3 < touching[1] < 8,
        )
        place, share = int(places[i]), places[i] % 1
        for k in range(_SURROUNDINGS):
            if surroundings[k]:
                counts[kind * _SURROUNDINGS + k, place] += 1 - share
                counts[kind * _SURROUNDINGS + k, place + 1] += share
    return counts
