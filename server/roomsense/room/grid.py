"""A bounded set of voxels, which makes way for new ones by dropping the least recently seen."""

import numpy as np

from roomsense.geometry.voxels import number_cells
from roomsense.room.blocks import (
    BLOCK_MASK,
    count_new_blocks,
    empty_blocks,
    empty_voxels,
    find_slots,
    hash_blocks,
    link,
)
from roomsense.support.arrays import Array, Indices, Keys

# Surfaces have about 20 voxels a block. Scattered points have one, so they run out of blocks first.
_LEAST_VOXELS_A_BLOCK = 4
# An eviction frees this share of the capacity beyond the need, so that evictions are rare.
_SLACK = 0.02


class VoxelGrid:
    def __init__(self, capacity: int, classes: int, least_blocks: int = 0) -> None:
        self.capacity = capacity
        self._block_capacity = max(capacity // _LEAST_VOXELS_A_BLOCK, least_blocks)
        self.voxels = empty_voxels(capacity + 1, classes)
        self.blocks = empty_blocks(self._block_capacity + 1)
        self.block_count = 0
        self.end = 1  # No slot from here on was ever used.
        self._free = np.empty(0, np.int32)

    def __len__(self) -> int:
        return self.end - 1 - len(self._free)

    def find(self, keys: Keys, clock: int) -> tuple[Array, Array]:
        return find_slots(self.blocks, self.voxels.keys, keys, clock)

    def add(self, keys: Keys, clocks: Keys) -> Indices:
        """Slots for distinct new keys: for all of them, or for the first ones that fit."""
        new_blocks = count_new_blocks(self.blocks, number_cells(keys & BLOCK_MASK)[1])
        if len(keys) > self._spare_slots or new_blocks > self._spare_blocks:
            self._evict(len(keys), new_blocks, int(clocks.min()))
            new_blocks = count_new_blocks(self.blocks, number_cells(keys & BLOCK_MASK)[1])
            if new_blocks > self._spare_blocks:
                keys, new_blocks = keys[: self._spare_blocks], self._spare_blocks
            keys = keys[: self._spare_slots]
        if 2 * (self.block_count + new_blocks) >= len(self.blocks.table):
            self._rehash(self.block_count + new_blocks)
        reused, self._free = self._free[: len(keys)], self._free[len(keys) :]
        fresh = np.arange(self.end, self.end + len(keys) - len(reused), dtype=np.int32)
        slots, self.end = np.concatenate([reused, fresh]), self.end + len(fresh)
        self.block_count = link(self.blocks, self.block_count, keys, slots, clocks)
        self.voxels.keys[slots], self.voxels.misses[slots] = keys, 0
        return slots

    def release(self, slots: Array, clock: int) -> None:
        """Free slots that no block holds any more."""
        self.voxels.weights[slots], self.voxels.changed[slots] = 0, clock
        self._free = np.concatenate([self._free, slots.astype(np.int32)])

    @property
    def _spare_slots(self) -> int:
        return self.capacity - len(self)

    @property
    def _spare_blocks(self) -> int:
        return self._block_capacity - self.block_count

    def _evict(self, slots_needed: int, blocks_needed: int, clock: int) -> None:
        slots_short = slots_needed + _SLACK * self.capacity - self._spare_slots
        blocks_short = blocks_needed + _SLACK * self._block_capacity - self._spare_blocks
        seen = self.blocks.seen[1 : self.block_count + 1]
        # Blocks in view now stay. Voxels are counted a batch of blocks at a time, as few must go.
        oldest = 1 + np.argsort(seen)[: np.count_nonzero(seen < clock)]
        count, batch = 0, max(self._block_capacity // 1000, 1)
        while count < len(oldest) and (count < blocks_short or slots_short > 0):
            slots_short -= np.count_nonzero(self.blocks.slots[oldest[count : count + batch]])
            count += batch
        gone = oldest[:count]
        held = self.blocks.slots[gone]
        self.release(held[held != 0], clock)
        # The last blocks fill the gaps.
        remaining = self.block_count - len(gone)
        last = np.setdiff1d(np.arange(remaining + 1, self.block_count + 1), gone, True)
        for column in self.blocks.keys, self.blocks.seen, self.blocks.slots:
            column[gone[gone <= remaining]] = column[last]
        self.block_count = remaining
        self._rehash(remaining)

    def _rehash(self, blocks: int) -> None:
        table = hash_blocks(self.blocks.keys, self.block_count, 4 << int(blocks).bit_length())
        self.blocks = self.blocks._replace(table=table)
