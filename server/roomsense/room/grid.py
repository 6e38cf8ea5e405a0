"""A bounded set of voxels, which makes way for new ones by dropping the least recently seen."""

import numpy as np

from roomsense.geometry.voxels import number_cells
from roomsense.room.blocks import BLOCK_MASK, SLACK, BlockStore, empty_voxels, find_slots, link
from roomsense.support.arrays import Array, Indices, Keys

# Surfaces have about 20 voxels a block. Scattered points have one, so they run out of blocks first.
_LEAST_VOXELS_A_BLOCK = 4


class VoxelGrid(BlockStore):
    def __init__(self, capacity: int, classes: int, least_blocks: int = 0) -> None:
        super().__init__(max(capacity // _LEAST_VOXELS_A_BLOCK, least_blocks), (), np.uint32)
        self.capacity = capacity
        self.voxels = empty_voxels(capacity + 1, classes)
        self.end = 1  # No slot from here on was ever used.
        self._free = np.empty(0, np.int32)

    def __len__(self) -> int:
        return self.end - 1 - len(self._free)

    def find(self, keys: Keys, clock: int) -> tuple[Array, Array]:
        return find_slots(self.blocks, self.voxels.keys, keys, clock)

    def add(self, keys: Keys, clocks: Keys) -> Indices:
        """Slots for distinct new keys: for all of them, or for the first ones that fit."""
        new_blocks = self._count_new_blocks(keys)
        if len(keys) > self._spare_slots or new_blocks > self.spare_blocks:
            self._evict(len(keys), new_blocks, int(clocks.min()))
            new_blocks = self._count_new_blocks(keys)
            if new_blocks > self.spare_blocks:
                keys, new_blocks = keys[: self.spare_blocks], self.spare_blocks
            keys = keys[: self._spare_slots]
        self.expect_blocks(new_blocks)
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

    def _count_new_blocks(self, keys: Keys) -> int:
        return int(np.count_nonzero(self.holding(number_cells(keys & BLOCK_MASK)[1]) == 0))

    def _evict(self, slots_needed: int, blocks_needed: int, clock: int) -> None:
        slots_short = slots_needed + SLACK * self.capacity - self._spare_slots
        blocks_short = blocks_needed + SLACK * self.block_capacity - self.spare_blocks
        # Blocks in view now stay. Voxels are counted a batch of blocks at a time, as few must go.
        oldest, count, batch = self.seen_before(clock), 0, max(self.block_capacity // 1000, 1)
        while count < len(oldest) and (count < blocks_short or slots_short > 0):
            slots_short -= np.count_nonzero(self.blocks.places[oldest[count : count + batch]])
            count += batch
        held = self.blocks.places[oldest[:count]]
        self.release(held[held != 0], clock)
        self.remove_blocks(oldest[:count])
