"""Checking earlier points against a depth frame: is each still on a surface, or seen through?"""

import numpy as np

from roomsense.geometry.jit import inlined, kernel
from roomsense.geometry.voxels import BIAS, BITS
from roomsense.room.blocks import SIDE, BlockTable, VoxelColumns
from roomsense.room.depth_map import NEAREST
from roomsense.room.snapshot import VOXEL
from roomsense.support.arrays import Array, Floats

MISSES_TO_FORGET = 3  # One bad frame erases nothing.
ON_SURFACE, SEEN_THROUGH = 1, 2


@inlined
def _margin(depth: np.float32) -> np.float32:
    """How far a reading at this depth may be off, through a phone's noise and drift."""
    return np.float32(0.06) + np.float32(0.02) * depth


@kernel
def compare_with_depth(points: Floats, nearest: Floats, m: Floats) -> Array:
    """For each point: 0 out of sight, 1 on a surface, 2 seen through, 3 hidden or at an edge."""
    rows, columns = nearest.shape
    verdicts = np.zeros(len(points), np.uint8)
    for i in range(len(points)):
        x, y, z = points[i, 0], points[i, 1], points[i, 2]
        depth = m[2, 0] * x + m[2, 1] * y + m[2, 2] * z + m[2, 3]
        u = (m[0, 0] * x + m[0, 1] * y + m[0, 2] * z + m[0, 3]) / depth
        v = (m[1, 0] * x + m[1, 1] * y + m[1, 2] * z + m[1, 3]) / depth
        if not ((depth > NEAREST) & (u >= 0) & (u < columns) & (v >= 0) & (v < rows)):
            continue
        own = nearest[np.uint32(v), np.uint32(u)]
        # All four cells around the point must see past it, because at an edge a single one may.
        left = np.uint32(min(max(u - np.float32(0.5), np.float32(0)), np.float32(columns - 2)))
        top = np.uint32(min(max(v - np.float32(0.5), np.float32(0)), np.float32(rows - 2)))
        right, bottom = left + np.uint32(1), top + np.uint32(1)
        upper = min(nearest[top, left], nearest[top, right])
        around = min(upper, nearest[bottom, left], nearest[bottom, right])
        is_on, is_through = abs(own - depth) <= _margin(depth), around > depth + _margin(depth)
        verdicts[i] = (own < np.inf) * (3 - 2 * is_on - is_through)
    return verdicts


@kernel
def in_view(
    blocks: BlockTable, count: int, means: Floats, nearest: Floats, m: Floats
) -> tuple[Array, Floats]:
    """The places, as 64 * block + place, and the points of the voxels that may be in sight."""
    block_keys, slots = blocks.keys, blocks.places.reshape(-1)
    rows, columns = nearest.shape
    farthest = np.float32(0)
    for depth in nearest.reshape(-1):
        farthest = max(farthest, depth if depth < np.inf else np.float32(0))
    # These are the frustum's five planes, facing inward and moved out by a block's radius.
    planes = np.empty((5, 4), np.float32)
    for k in range(4):
        planes[0, k], planes[1, k] = m[0, k], columns * m[2, k] - m[0, k]
        planes[2, k], planes[3, k] = m[1, k], rows * m[2, k] - m[1, k]
        planes[4, k] = (k == 3) * (farthest + _margin(farthest)) - m[2, k]
    for k in range(5):
        length = np.sqrt(planes[k, 0] ** 2 + planes[k, 1] ** 2 + planes[k, 2] ** 2)
        planes[k, 3] += length * 0.87 * SIDE * VOXEL
    visible, found = np.empty(count + 1, np.uint32), 0
    middle, mask, size = np.float32((SIDE - 1) / 2 - BIAS), (1 << BITS) - 1, np.float32(VOXEL)
    for block in range(1, count + 1):
        key, least = block_keys[block], np.float32(0)
        x = (np.float32(key >> 2 * BITS) + middle) * size
        y = (np.float32(key >> BITS & mask) + middle) * size
        z = (np.float32(key & mask) + middle) * size
        for k in range(5):
            least = min(
                least, planes[k, 0] * x + planes[k, 1] * y + planes[k, 2] * z + planes[k, 3]
            )
        visible[found] = block
        found += int(least >= 0)
    places, filled = np.empty(SIDE**3 * found + 1, np.uint32), np.uint64(0)
    for block in visible[:found]:
        for offset in range(SIDE**3):
            place = places[filled] = np.uint32(SIDE**3 * block + offset)
            filled += np.uint64(slots[place] != 0)
    points = np.empty((filled, 3), np.float32)
    for i in range(filled):
        slot = slots[places[i]]
        points[i, 0], points[i, 1], points[i, 2] = means[slot, 0], means[slot, 1], means[slot, 2]
    return places[:filled], points


@kernel
def unlink_missed(
    blocks: BlockTable, voxels: VoxelColumns, places: Array, verdicts: Array
) -> Array:
    """Count how often in a row each voxel was seen through, and unlink those with too many misses.

    Returns the slots that were taken out of their blocks.
    """
    slots, misses = blocks.places.reshape(-1), voxels.misses
    gone, count = np.empty(len(places), np.uint32), 0
    for i, place in enumerate(places):
        slot = slots[place]
        misses[slot] = (misses[slot] + (verdicts[i] == SEEN_THROUGH)) * (verdicts[i] != ON_SURFACE)
        if misses[slot] >= MISSES_TO_FORGET:
            gone[count], slots[place] = slot, 0
            count += 1
    return gone[:count]
