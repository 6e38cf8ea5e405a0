"""Where a room's voxels and distances are kept: blocks of 4 x 4 x 4 places, found by hashing.

A voxel's place holds its slot, which is its row in every table. Slot 0 and block 0 stay empty and
stand for "none", so lookups need no branch.
"""

import mmap
from math import prod
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from roomsense.geometry.jit import inlined, kernel
from roomsense.geometry.voxels import BIAS, BITS, GOLDEN, KEY_STEPS, OFFSETS, number_cells
from roomsense.support.arrays import Array, Bytes, Floats, Indices, Keys

SIDE = 4
_ONE_EACH = 1 + (1 << BITS) + (1 << 2 * BITS)
BLOCK_MASK = ~((SIDE - 1) * _ONE_EACH)
# An eviction frees this share of the capacity beyond the need, so that evictions are rare.
SLACK = 0.02
_SHIFTS = (2 * BITS, BITS, 0)
_STEPS = KEY_STEPS[np.argsort(np.abs(OFFSETS).sum(axis=1), kind="stable")]  # nearest first
_CORNER_STEPS = KEY_STEPS[OFFSETS.all(axis=1)]


class BlockTable(NamedTuple):
    table: Array  # a hash table with open addressing, from a block's key to its number
    keys: Keys  # the key of each block's first place
    seen: Array  # the room's clock when a camera last saw the block
    places: Array  # blocks x 64


class VoxelColumns(NamedTuple):
    keys: Keys
    points: Floats  # the mean reading
    toward: Floats  # the mean direction to the cameras
    evidence: Bytes  # the mean class probabilities, times 255
    weights: Floats  # how much the evidence weighs; 0 in a free slot
    misses: Bytes  # how many frames in a row have seen through the voxel
    changed: Keys  # the room's clock when the voxel came, went or changed label


def lazy_zeros(shape: tuple[int, ...], dtype: DTypeLike) -> Array:
    """Zeros that take memory only once written, so that a room never grows its tables mid-frame."""
    size = prod(shape) * np.dtype(dtype).itemsize
    private: dict[str, Any] = {"flags": mmap.MAP_PRIVATE} if hasattr(mmap, "MAP_PRIVATE") else {}
    return np.frombuffer(mmap.mmap(-1, size, **private), dtype).reshape(shape)


def empty_voxels(rows: int, classes: int) -> VoxelColumns:
    return VoxelColumns(
        lazy_zeros((rows,), np.int64),
        lazy_zeros((rows, 3), np.float32),
        lazy_zeros((rows, 3), np.float32),
        lazy_zeros((rows, classes), np.uint8),
        lazy_zeros((rows,), np.float32),
        lazy_zeros((rows,), np.uint8),
        lazy_zeros((rows,), np.int64),
    )


class BlockStore:
    """A bounded number of blocks."""

    def __init__(self, capacity: int, place: tuple[int, ...], dtype: DTypeLike) -> None:
        keys, seen = lazy_zeros((capacity + 1,), np.int64), lazy_zeros((capacity + 1,), np.int64)
        places = lazy_zeros((capacity + 1, SIDE**3, *place), dtype)
        self.blocks = BlockTable(np.zeros(2, np.uint32), keys, seen, places)
        self.block_capacity, self.block_count = capacity, 0
        self.removals = 0  # how often blocks were removed

    @property
    def spare_blocks(self) -> int:
        return self.block_capacity - self.block_count

    def holding(self, keys: Keys) -> Array:
        return blocks_holding(self.blocks.table, self.blocks.keys, keys)

    def expect_blocks(self, count: int) -> None:
        """Make space in the hash table for this many more."""
        if 2 * (self.block_count + count) >= len(self.blocks.table):
            self._rehash(self.block_count + count)

    def seen_before(self, clock: int) -> Array:
        """The blocks that were last seen before `clock`, the least recently seen first."""
        seen = self.blocks.seen[1 : self.block_count + 1]
        return 1 + np.argsort(seen)[: np.count_nonzero(seen < clock)]

    def remove_blocks(self, gone: Array) -> None:
        """The last blocks fill the gaps."""
        remaining = self.block_count - len(gone)
        last = np.setdiff1d(np.arange(remaining + 1, self.block_count + 1), gone, True)
        for column in self.blocks.keys, self.blocks.seen, self.blocks.places:
            column[gone[gone <= remaining]] = column[last]
        self.block_count, self.removals = remaining, self.removals + 1
        self._rehash(remaining)

    def _rehash(self, blocks: int) -> None:
        table = hash_blocks(self.blocks.keys, self.block_count, 4 << int(blocks).bit_length())
        self.blocks = self.blocks._replace(table=table)


def cells_of(keys: Keys) -> Array:
    """Each key's three coordinates, in voxels."""
    cells = np.empty((len(keys), 3), np.int32)
    for axis, shift in enumerate(_SHIFTS):
        cells[:, axis] = (keys >> shift & (1 << BITS) - 1) - BIAS
    return cells


def keys_of(cells: Array) -> Keys:
    x, y, z = (cells[:, axis].astype(np.int64) + BIAS << _SHIFTS[axis] for axis in range(3))
    return x | y | z


def first_of_each(keys: Keys) -> Array | slice:
    """The rows, in order, where each key first appears. It is a slice if none is repeated."""
    numbers, distinct = number_cells(keys)
    return slice(None) if len(distinct) == len(keys) else np.unique(numbers, return_index=True)[1]


def aligned_keys(keys: Keys, side: int) -> Keys:
    """The key of the first place in each key's cube of `side` places, a power of two."""
    return keys & ~((side - 1) * _ONE_EACH)


@inlined
def key_at(x: int, y: int, z: int) -> int:
    return (x + BIAS) << 2 * BITS | (y + BIAS) << BITS | z + BIAS


@inlined
def cell_at(key: int) -> tuple[int, int, int]:
    mask = (1 << BITS) - 1
    return (key >> 2 * BITS) - BIAS, (key >> BITS & mask) - BIAS, (key & mask) - BIAS


@inlined
def _hash(key: int, table_size: int) -> np.uint64:
    return ((np.uint64(key) * GOLDEN >> np.uint64(32)) * np.uint64(table_size)) >> np.uint64(32)


@inlined
def place_of(key: int) -> np.uint64:
    return np.uint64((key >> 2 * BITS & 3) << 4 | (key >> BITS & 3) << 2 | key & 3)


@inlined
def probe(table: Array, block_keys: Keys, key: int) -> np.uint64:
    """Where in the table the block that holds `key` is, or would go."""
    wanted = key & BLOCK_MASK
    spot = _hash(wanted, len(table))
    while (table[spot] != 0) & (block_keys[table[spot]] != wanted):
        spot = (spot + np.uint64(1)) & np.uint64(len(table) - 1)
    return spot


@kernel
def hash_blocks(block_keys: Keys, count: int, size: int) -> Array:
    """A hash table of `size` entries, a power of two, for the blocks from 1 to `count`."""
    table = np.zeros(size, np.uint32)
    for block in range(1, count + 1):
        table[probe(table, block_keys, block_keys[block])] = block
    return table


@kernel
def slots_under(blocks: BlockTable, count: int, low: Keys, high: Keys) -> Indices:
    """The slots of the blocks whose first place lies from `low` to before `high`, in x and y."""
    inside, found = np.empty(count, np.int32), 0
    for block in range(1, count + 1):
        x, y, _ = cell_at(blocks.keys[block])
        inside[found] = block
        found += (low[0] <= x) & (x < high[0]) & (low[1] <= y) & (y < high[1])
    slots, held = np.empty(found * SIDE**3 + 1, np.int32), 0
    for block in inside[:found]:
        for slot in blocks.places[block]:
            slots[held] = slot
            held += slot != 0
    return slots[:held].copy()


@inlined
def _block_parities(bits: int) -> np.uint64:
    """Which of a key's three coordinates have their lowest block bit set."""
    return np.uint64((bits >> 2 * BITS & SIDE) | (bits >> BITS & SIDE) >> 1 | (bits & SIDE) >> 2)


@kernel
def slots_around(blocks: BlockTable, keys: Keys, most: int) -> Array:
    """For each key, up to `most` filled slots of its 27 places, nearest first, and then a 0."""
    table, block_keys, _, places = blocks
    around, holders = np.empty((len(keys), most + 1), np.uint32), np.empty(8, np.uint32)
    for i, key in enumerate(keys):
        # The places lie in the blocks that hold the eight corners, which are mostly the same.
        low, count, present = key + _CORNER_STEPS[0], np.uint64(0), np.uint32(0)
        crossed = _block_parities(low ^ key + _CORNER_STEPS[7])
        for corner in range(8):
            if corner & crossed == corner:
                holders[corner] = table[probe(table, block_keys, key + _CORNER_STEPS[corner])]
                present |= holders[corner]
        for step in _STEPS[: 27 * (present != 0)]:
            around[i, count] = places[
                holders[_block_parities(low ^ key + step)], place_of(key + step)
            ]
            count += np.uint64(around[i, count] != 0)
            if count == most:
                break
        around[i, count] = 0
    return around


@kernel
def _own_slots(blocks: BlockTable, keys: Keys, clock: int) -> Array:
    table, block_keys, seen, places = blocks
    slots = np.empty(len(keys), np.uint32)
    for i, key in enumerate(keys):
        block = table[probe(table, block_keys, key)]
        slots[i], seen[block] = places[block, place_of(key)], clock
    return slots


@kernel
def find_slots(blocks: BlockTable, slot_keys: Keys, keys: Keys, clock: int) -> tuple[Array, Array]:
    """Each key's slot or else an adjacent one, and whether the slot is the key's own.

    The blocks that hold these slots are marked as seen at `clock`.
    """
    slots = _own_slots(blocks, keys, clock)
    # These are loops, since indexing by arrays takes seconds to compile.
    is_own, missing, count = np.empty(len(keys), np.bool_), np.empty(len(keys), np.int64), 0
    for i in range(len(keys)):
        is_own[i], missing[count] = slots[i] != 0, keys[i]
        count += slots[i] == 0
    adjacent, count = slots_around(blocks, missing[:count], 1), 0
    for i in range(len(keys)):
        if not is_own[i]:
            slots[i] = slot = adjacent[count, 0]
            missing[count], count = slot_keys[slot], count + 1
    _own_slots(blocks, missing[:count], clock)
    return slots, is_own


@kernel
def blocks_holding(table: Array, block_keys: Keys, keys: Keys) -> Array:
    """The number of each key's block, or 0."""
    numbers = np.empty(len(keys), np.uint32)
    for i, key in enumerate(keys):
        numbers[i] = table[probe(table, block_keys, key)]
    return numbers


@kernel
def link(blocks: BlockTable, count: int, keys: Keys, slots: Indices, clocks: Keys) -> int:
    """Put each slot in its key's place. Returns the new number of blocks."""
    table, block_keys, seen, places = blocks
    for i, key in enumerate(keys):
        spot = probe(table, block_keys, key)
        if table[spot] == 0:
            count += 1
            table[spot], block_keys[count], places[count] = count, key & BLOCK_MASK, 0
        places[table[spot], place_of(key)], seen[table[spot]] = slots[i], clocks[i]
    return count
