"""A room's shape: on a 5 cm lattice, how far each place is from the nearest surface.

The distance is positive on the side that a camera saw, and zero on the surface. A place at `BAND`
is empty space, and a place without weight was never seen.
"""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from roomsense.geometry.jit import inlined, kernel
from roomsense.geometry.voxels import cell_keys
from roomsense.room.blocks import (
    SIDE,
    SLACK,
    BlockStore,
    BlockTable,
    first_of_each,
    key_at,
    lazy_zeros,
    place_of,
    probe,
)
from roomsense.room.snapshot import VOXEL
from roomsense.support.arrays import Array, Floats, Keys
from roomsense.support.threads import let_frames_in

BAND, BEHIND = 0.15, 0.1  # metres in front of a surface and behind it that have a distance
# A place is two 16-bit integers, its distance and its weight, in these units.
DISTANCE_UNIT, WEIGHT_UNIT = BAND / 30_000, 1 / 500
# A reading weighs 1 at most, and raises a place's weight to this many times its own at most. So a
# place can still change, and no number of poor readings outweighs a few good ones.
MOST_READINGS = 60
_SURE_WEIGHT = 3.0
_COME = 0.06  # A reading of a surface, where the distance was this much more, is of a new thing.
_BLOCKS_A_TURN = 4096
_VOXELS_A_BLOCK = 2  # A home has about eight voxels for each block, and a bare hall three.


class DistanceField(BlockStore):
    """Writers take turns. Readers take no lock, since a half-written place is still a fair one."""

    def __init__(self, voxels: int, least_blocks: int = 0) -> None:
        super().__init__(max(voxels // _VOXELS_A_BLOCK, least_blocks, 1), (2,), np.int16)
        self.version = 0  # counts the writes
        self._lock = threading.Lock()

    @property
    def words(self) -> Array:
        """Blocks x 64: the places in the form that `add_readings` takes."""
        return self.blocks.places.view(np.int32).reshape(-1, SIDE**3)

    @contextmanager
    def writing(self, block_keys: Keys, may_grow: bool = True) -> Iterator[Array]:
        """The numbers of these distinct blocks, or 0 for those that there is no space for."""
        with self._lock:
            clock, numbers = self.version + 1, self.holding(block_keys)
            self.blocks.seen[numbers] = clock
            if may_grow and (missing := int(np.count_nonzero(numbers == 0))):
                if (short := missing - self.spare_blocks) > 0:
                    spare = int(SLACK * self.block_capacity)
                    self.remove_blocks(self.seen_before(clock)[: short + spare])
                self.expect_blocks(min(missing, self.spare_blocks))
                self.block_count = _add_blocks(self.blocks, self.block_count, block_keys, clock)
                numbers = self.holding(block_keys)
            yield numbers
            self.version = clock

    def add(self, block_keys: Keys, distances: Floats, weights: Floats) -> None:
        """Mix in a distance for each of the 64 places of these distinct blocks."""
        with self.writing(block_keys) as numbers:
            _add_to_blocks(self.words, numbers, distances, weights)

    def copy(self) -> tuple[Keys, Array]:
        """The blocks' keys and places, the least recently seen first."""
        keys = self.blocks.keys[self.seen_before(self.version + 2)]
        places = lazy_zeros((len(keys) + 1, SIDE**3, 2), np.int16)[:-1]
        for start in range(0, len(keys), _BLOCKS_A_TURN):
            part = slice(start, start + _BLOCKS_A_TURN)
            with self._lock:
                places[part] = self.blocks.places[self.holding(keys[part])]
            let_frames_in()
        rows = first_of_each(keys)  # A block that was moved meanwhile may be there twice.
        return keys[rows], places[rows]

    def restore(self, keys: Keys, places: Array) -> None:
        """Fill an empty field with what `copy` gave."""
        with self.writing(keys) as numbers:
            self.blocks.places[numbers], self.blocks.seen[numbers] = places, numbers
        self.version = len(keys)

    def seen_since(self, version: int) -> Keys:
        """The keys of the blocks that were written after this `version`."""
        used = slice(1, self.block_count + 1)
        return self.blocks.keys[used][self.blocks.seen[used] > version]

    def nearest(self, points: Floats) -> tuple[Floats, Floats]:
        """The distance and weight at each point's nearest place. It is quicker than `sample`."""
        return _nearest_all(self.blocks, points)

    def sample(self, points: Floats) -> tuple[Floats, Floats, Floats]:
        """At each point: the distance, its gradient, and the weight, which is 0 if unseen."""
        return _sample_all(self.blocks, points)


@inlined
def add_readings(block: Array, distances: Floats, weights: Floats) -> None:
    """Mix a distance, in metres, into the running mean of each of a block's places.

    Each place is one 32-bit word here, and nothing branches, so that the loop is vectorised.
    """
    for place in range(SIDE**3):
        old, had = np.float32(np.int16(block[place])), np.float32(block[place] >> np.int32(16))
        change = distances[place] * np.float32(1 / DISTANCE_UNIT) - old
        adds = weights[place] * np.float32(1 / WEIGHT_UNIT)
        # Noise is smaller than this, so something has come or gone, and the past counts for less.
        has_come = (change < np.float32(-_COME / DISTANCE_UNIT)) & (
            distances[place] < np.float32(VOXEL)
        )
        has_changed = has_come | (abs(change) > np.float32(BAND / DISTANCE_UNIT))
        fading = np.float32(0.3) if has_changed else np.float32(0)
        total = had - fading * had * min(weights[place], np.float32(1)) + adds
        mean = np.int32(np.rint(old + change * adds / max(total, np.float32(1))))
        most = max(had, np.float32(MOST_READINGS) * min(adds, np.float32(1 / WEIGHT_UNIT)))
        weight = np.int32(min(total, most) + np.float32(0.5))
        block[place] = weight << np.int32(16) | mean & np.int32(0xFFFF)


@inlined
def is_surely_empty(block: Array) -> bool:
    """Whether all its places, as 32-bit words, have been seen empty often enough."""
    distance = weight = np.int32(0x7FFF)
    for place in range(SIDE**3):
        distance = min(distance, np.int32(np.int16(block[place])))
        weight = min(weight, np.int32(block[place] >> np.int32(16)))
    return bool(distance > 0.95 * BAND / DISTANCE_UNIT and weight > _SURE_WEIGHT / WEIGHT_UNIT)


@kernel
def interpolate(
    table: Array, block_keys: Keys, places: Array, x: float, y: float, z: float
) -> tuple[np.float32, np.float32, np.float32, np.float32, np.float32]:
    """The distance at a point, its gradient, and the least weight of the eight places around."""
    one, scale = np.float32(1), np.float32(1 / VOXEL)
    u, v, w = np.float32(x) * scale, np.float32(y) * scale, np.float32(z) * scale
    i, j, k = np.floor(u), np.floor(v), np.floor(w)
    u, v, w, low = u - i, v - j, w - k, key_at(int(i), int(j), int(k))
    first = table[probe(table, block_keys, low)]
    value = along_x = along_y = along_z = np.float32(0)
    least = np.int16(32767)
    for corner in range(8):
        a, b, c = corner >> 2, corner >> 1 & 1, corner & 1
        key = low + key_at(a, b, c) - key_at(0, 0, 0)
        is_same_block = (key ^ low) & (key_at(4, 4, 4) - key_at(0, 0, 0)) == 0
        block = first if is_same_block else table[probe(table, block_keys, key)]
        least = min(least, places[block, place_of(key), 1])
        if least == 0:
            break
        distance = np.float32(places[block, place_of(key), 0])
        p, q, r = (u if a else one - u), (v if b else one - v), (w if c else one - w)
        value += distance * p * q * r
        along_x += (distance if a else -distance) * q * r
        along_y += (distance if b else -distance) * p * r
        along_z += (distance if c else -distance) * p * q
    unit, slope = np.float32(DISTANCE_UNIT), np.float32(DISTANCE_UNIT / VOXEL)
    weight = np.float32(least) * np.float32(WEIGHT_UNIT)
    return value * unit, along_x * slope, along_y * slope, along_z * slope, weight


@kernel
def _sample_all(blocks: BlockTable, points: Floats) -> tuple[Floats, Floats, Floats]:
    table, block_keys, _, places = blocks
    distances, weights = np.empty(len(points), np.float32), np.empty(len(points), np.float32)
    gradients = np.empty((len(points), 3), np.float32)
    for i in range(len(points)):
        distances[i], gradients[i, 0], gradients[i, 1], gradients[i, 2], weights[i] = interpolate(
            table, block_keys, places, points[i, 0], points[i, 1], points[i, 2]
        )
    return distances, gradients, weights


@kernel
def _nearest_all(blocks: BlockTable, points: Floats) -> tuple[Floats, Floats]:
    table, block_keys, _, places = blocks
    distances, weights = np.empty(len(points), np.float32), np.empty(len(points), np.float32)
    for i, key in enumerate(cell_keys(points, VOXEL)):
        block, place = table[probe(table, block_keys, key)], place_of(key)
        distances[i] = places[block, place, 0] * np.float32(DISTANCE_UNIT)
        weights[i] = places[block, place, 1] * np.float32(WEIGHT_UNIT)
    return distances, weights


@kernel
def _add_to_blocks(words: Array, numbers: Array, distances: Floats, weights: Floats) -> None:
    for row, block in enumerate(numbers):
        if block != 0:
            add_readings(words[block], distances[row], weights[row])


@kernel
def _add_blocks(blocks: BlockTable, count: int, keys: Keys, clock: int) -> int:
    table, block_keys, seen, places = blocks
    for key in keys:
        spot = probe(table, block_keys, key)
        if table[spot] == 0 and count + 1 < len(block_keys):
            count += 1
            block_keys[count], seen[count], places[count] = key, clock, 0
            table[spot] = count
    return count
