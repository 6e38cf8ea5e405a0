"""A sparse voxel index: which cells are occupied, and who their neighbours are.

A cell's key packs its three coordinates into 21 bits each. Cells are numbered in order of first
appearance. In every table, a missing cell is the number of cells: one past the last row.
"""

from dataclasses import dataclass
from functools import partial

import numpy as np

from roomsense.geometry.jit import inlined, kernel
from roomsense.support.arrays import Floats, Indices, Keys
from roomsense.support.threads import in_parallel

MIN_CELL = 0.001  # At this size, the 21 bits of a key reach a kilometre each way.
CELLS_A_THREAD = 8000

BITS = 21
BIAS = 1 << (BITS - 1)
_PARENT_MASK = (BIAS - 1) * (1 + (1 << BITS) + (1 << 2 * BITS))
GOLDEN = np.uint64(0x9E3779B97F4A7C15)

OFFSETS = np.array([(x, y, z) for x in (-1, 0, 1) for y in (-1, 0, 1) for z in (-1, 0, 1)])
_CORNERS = np.array([(x, y, z) for x in (0, 1) for y in (0, 1) for z in (0, 1)])
_STEPS = _CORNERS[:, None] + OFFSETS[None]
KEY_STEPS = OFFSETS @ np.array([1 << 2 * BITS, 1 << BITS, 1])
# For a child in each octant and each of its 27 neighbours: which neighbour of the child's parent
# holds that cell, and in which octant.
_VIA_PARENT = (((_STEPS >> 1) + 1) @ np.array([9, 3, 1])).astype(np.uint8)
_VIA_OCTANT = ((_STEPS & 1) @ np.array([4, 2, 1])).astype(np.uint8)


@dataclass(frozen=True)
class IndexLevel:
    """One resolution of the index, with its links to the next coarser one."""

    neighbours: Indices  # cells x 27, in the order of OFFSETS
    slots: Indices  # per cell: 8 * parent + octant
    children: Indices  # parents x 8


@inlined
def in_cells(coordinate: float, per_metre: float) -> np.float32:
    """A coordinate in cells. The origin is put mid-cell, as it often lies on a flat surface."""
    return np.float32(coordinate) * np.float32(per_metre) + np.float32(0.5)


@inlined
def adjacent_reach(x: float, y: float, z: float, cell: float) -> float:
    """How far from a point the 27 cells around it are sure to reach."""
    reach = 1.5
    for coordinate in x, y, z:
        position = in_cells(coordinate, 1 / cell)
        rounding = 3e-7 * abs(position)
        reach = min(reach, 1.5 - abs(position - np.floor(position) - 0.5) - rounding)
    return reach * cell


@kernel
def cell_keys(points: Floats, cell: float) -> Keys:
    flat = points.reshape(-1)
    steps = np.empty(len(flat), np.int32)
    for i in range(len(flat)):
        steps[i] = np.int32(np.floor(in_cells(flat[i], 1 / cell))) + BIAS
    keys = np.empty(len(points), np.int64)
    for i in range(len(keys)):
        x, y, z = np.int64(steps[3 * i]), np.int64(steps[3 * i + 1]), np.int64(steps[3 * i + 2])
        keys[i] = x << 2 * BITS | y << BITS | z
    return keys


@kernel
def number_cells(keys: Keys) -> tuple[Indices, Keys]:
    """The cell number of each key, and the key of each cell."""
    bits = int(np.log2(2 * len(keys) + 1)) + 1
    shift, last = np.uint64(64 - bits), np.uint64((1 << bits) - 1)
    table = np.zeros(1 << bits, np.uint32)  # This hash table holds cell numbers plus one.
    numbers, cells = np.empty(len(keys), np.int32), np.empty(len(keys) + 1, np.int64)
    count = 0
    for i in range(len(keys)):
        # An empty place points to `cells[0]`, so one comparison ends the search in either case.
        key = cells[0] = keys[i]
        place = (np.uint64(key) * GOLDEN) >> shift
        while cells[table[place]] != key:
            place = (place + np.uint64(1)) & last
        if table[place] == 0:
            count += 1
            cells[count], table[place] = key, count
        numbers[i] = table[place] - 1
    return numbers, cells[1 : count + 1].copy()


def _neighbours_by_hash(cells: Keys) -> Indices:
    # The cells come first, so any other key gets a number past theirs.
    numbers, _ = number_cells(np.concatenate([cells, (cells[:, None] + KEY_STEPS).ravel()]))
    return np.minimum(numbers[len(cells) :], len(cells)).reshape(-1, 27)


@kernel
def _link_parents(keys: Keys) -> tuple[Keys, Indices, Indices]:
    parent_of, parents = number_cells((keys >> 1) & _PARENT_MASK)
    slots = np.empty(len(keys), np.int32)
    # The extra row is the children of a missing parent.
    children = np.full(8 * len(parents) + 8, len(keys), np.int32)
    for i, key in enumerate(keys):
        octant = (key >> 2 * BITS & 1) << 2 | (key >> BITS & 1) << 1 | key & 1
        slots[i] = 8 * parent_of[i] + octant
        children[slots[i]] = i
    return parents, slots, children


@kernel
def _neighbours_via_parents(
    slots: Indices, children: Indices, above: Indices, neighbours: Indices, start: int, stop: int
) -> None:
    """Find each neighbour with two table reads, with no hashing and no branch."""
    for i in range(np.uint32(start), np.uint32(stop)):
        parent, octant = np.uint32(slots[i] >> 3), np.uint32(slots[i] & 7)
        for k in range(27):
            holder = above[parent, _VIA_PARENT[octant, k]]
            neighbours[i, k] = children[np.uint32(8 * holder + _VIA_OCTANT[octant, k])]


def build_levels(cells: Keys, count: int) -> list[IndexLevel]:
    """Index distinct `cells` at `count` resolutions, finest first, each half the one before."""
    parents, slots, children = _link_parents(cells)
    coarser = build_levels(parents, count - 1) if count > 1 else []
    if coarser:
        neighbours = np.empty((len(cells), 27), np.int32)
        fill = partial(_neighbours_via_parents, slots, children, coarser[0].neighbours, neighbours)
        in_parallel(fill, len(cells), CELLS_A_THREAD)
    else:
        neighbours = _neighbours_by_hash(cells)
    return [IndexLevel(neighbours, slots, children[:-8].reshape(-1, 8)), *coarser]
