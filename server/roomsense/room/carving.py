"""How a depth frame changes the distance field: it marks its surfaces, and empties what it sees."""

import numpy as np

from roomsense.geometry.jit import kernel
from roomsense.room.blocks import SIDE, cell_at, key_at
from roomsense.room.depth_map import FARTHEST, NEAREST, DepthMap, range_weight
from roomsense.room.field import BAND, BEHIND, DistanceField, add_readings, is_surely_empty
from roomsense.room.snapshot import VOXEL
from roomsense.support.arrays import Array, Floats, Keys

_EMPTY_RANGE = 4.5  # Farther than this, only the space next to a surface is recorded.
_TILE = 8  # cells of the depth map
_RADIUS = 0.87 * (SIDE - 1) * VOXEL  # from a block's middle to its farthest place
_DEEPEST = 0.25  # along the ray, of what lies behind an oblique surface
_PLACES = (np.mgrid[:SIDE, :SIDE, :SIDE].reshape(3, -1) * VOXEL).astype(np.float32)


def carve(field: DistanceField, depth: DepthMap, placement: Array, may_grow: bool = True) -> None:
    """`placement` is the 4 x 4 map from the frame's cloud to the room."""
    to_cloud = np.linalg.inv(placement)
    projection = depth.seen_from(to_cloud)
    keys, is_clear = _blocks_in_sight(depth.nearest, projection, np.linalg.inv(projection[:, :3]))
    with field.writing(keys, may_grow) as numbers:
        _carve(
            field.words, numbers, keys, is_clear, depth.nearest, depth.planes, projection,
            to_cloud.astype(np.float32), depth.sound_range,
        )  # fmt: skip


@kernel
def _blocks_in_sight(nearest: Floats, m: Floats, rays: Floats) -> tuple[Keys, Array]:
    """The blocks' keys, and whether each lies well before every reading.

    `rays` is the inverse of the left three columns of the projection `m`.
    """
    rows, columns = nearest.shape
    shape = (rows - 1) // _TILE + 1, (columns - 1) // _TILE + 1
    near, far = np.full(shape, np.inf, np.float32), np.full(shape, -np.inf, np.float32)
    low, high = np.full(3, np.inf), np.full(3, -np.inf)
    for row in range(shape[0]):
        for column in range(shape[1]):
            least, most = np.float32(np.inf), np.float32(0)
            for v in range(row * _TILE, min(row * _TILE + _TILE, rows)):
                for u in range(column * _TILE, min(column * _TILE + _TILE, columns)):
                    depth = nearest[np.uint32(v), np.uint32(u)]
                    least = min(least, depth)
                    most = max(most, depth if depth < FARTHEST else np.float32(0))
            if most > 0:
                near[row, column], far[row, column] = least - BAND, most + BEHIND
            for corner in range(5):  # The last is the camera.
                reach = (most + BEHIND) * (corner < 4)
                a = (column + (corner & 1)) * _TILE * reach - m[0, 3]
                b = (row + (corner >> 1)) * _TILE * reach - m[1, 3]
                for axis in range(3):
                    end = rays[axis, 0] * a + rays[axis, 1] * b + rays[axis, 2] * (reach - m[2, 3])
                    low[axis], high[axis] = min(low[axis], end), max(high[axis], end)
    first, last = np.empty(3, np.int64), np.empty(3, np.int64)
    for axis in range(3):
        eye = -(rays[axis, 0] * m[0, 3] + rays[axis, 1] * m[1, 3] + rays[axis, 2] * m[2, 3])
        first[axis] = np.floor(max(low[axis], eye - FARTHEST) / (SIDE * VOXEL))
        last[axis] = np.floor(min(high[axis], eye + FARTHEST) / (SIDE * VOXEL)) + 1
    size = (last[0] - first[0]) * (last[1] - first[1]) * (last[2] - first[2])
    keys, count, radius = np.empty(size + 1, np.int64), 0, np.float32(_RADIUS)
    is_clear = np.empty(size + 1, np.bool_)
    across = radius * np.sqrt(m[0, 0] ** 2 + m[0, 1] ** 2 + m[0, 2] ** 2)
    down = radius * np.sqrt(m[1, 0] ** 2 + m[1, 1] ** 2 + m[1, 2] ** 2)
    for i in range(first[0], last[0]):
        for j in range(first[1], last[1]):
            for k in range(first[2], last[2]):
                x = np.float32((SIDE * i + (SIDE - 1) / 2) * VOXEL)
                y = np.float32((SIDE * j + (SIDE - 1) / 2) * VOXEL)
                z = np.float32((SIDE * k + (SIDE - 1) / 2) * VOXEL)
                depth = m[2, 0] * x + m[2, 1] * y + m[2, 2] * z + m[2, 3]
                a = m[0, 0] * x + m[0, 1] * y + m[0, 2] * z + m[0, 3]
                b = m[1, 0] * x + m[1, 1] * y + m[1, 2] * z + m[1, 3]
                if (
                    (depth < NEAREST) | (a < -across) | (a - across > columns * depth)
                    | (b < -down) | (b - down > rows * depth)
                ):  # fmt: skip
                    continue
                scale = np.float32(1 / _TILE) / depth
                left, right = max(int((a - across) * scale), 0), int((a + across) * scale) + 1
                top, bottom = max(int((b - down) * scale), 0), int((b + down) * scale) + 1
                least, most = np.float32(np.inf), np.float32(-np.inf)
                for row in range(np.uint32(top), np.uint32(min(bottom, shape[0]))):
                    for column in range(np.uint32(left), np.uint32(min(right, shape[1]))):
                        least, most = min(least, near[row, column]), max(most, far[row, column])
                keys[count] = key_at(SIDE * i, SIDE * j, SIDE * k)
                is_clear[count] = clear = depth + radius < least
                count += (depth - radius < most) & ((depth < _EMPTY_RANGE) | (not clear))
    return keys[:count].copy(), is_clear[:count].copy()


@kernel
def _carve(
    words: Array, numbers: Array, keys: Keys, is_clear: Array, nearest: Floats, planes: Floats,
    m: Floats, c: Floats, sound_range: float,
) -> None:  # fmt: skip
    """`m` projects the room's points, and `c` takes them to the frame's cloud."""
    rows, columns = nearest.shape
    readings, flat = nearest.reshape(-1), planes.reshape(-1, 5)
    # What each place adds to its block's corner: three projected coordinates, and three in `c`.
    steps, corner = np.empty((6, SIDE**3), np.float32), np.empty(6, np.float32)
    for axis in range(3):
        for place in range(SIDE**3):
            x, y, z = _PLACES[0, place], _PLACES[1, place], _PLACES[2, place]
            steps[axis, place] = m[axis, 0] * x + m[axis, 1] * y + m[axis, 2] * z
            steps[axis + 3, place] = c[axis, 0] * x + c[axis, 1] * y + c[axis, 2] * z
    cells, depths = np.empty(SIDE**3, np.uint32), np.empty(SIDE**3, np.float32)
    distances, weights, clearances = depths.copy(), depths.copy(), depths.copy()
    zero, one, band = np.float32(0), np.float32(1), np.float32(BAND)
    width, height = np.float32(columns), np.float32(rows)
    for index, block in enumerate(numbers):
        if block == 0 or (is_clear[index] and is_surely_empty(words[block])):
            continue
        i, j, k = cell_at(keys[index])
        x, y, z = np.float32(i * VOXEL), np.float32(j * VOXEL), np.float32(k * VOXEL)
        for axis in range(3):
            corner[axis] = m[axis, 0] * x + m[axis, 1] * y + m[axis, 2] * z + m[axis, 3]
            corner[axis + 3] = c[axis, 0] * x + c[axis, 1] * y + c[axis, 2] * z + c[axis, 3]
        a, b, ahead, x, y, z = corner[0], corner[1], corner[2], corner[3], corner[4], corner[5]
        for place in range(SIDE**3):  # The loops are apart so that most of them are vectorised.
            depth = ahead + steps[2, place]
            u, v = (a + steps[0, place]) / depth, (b + steps[1, place]) / depth
            inside = (
                (depth > np.float32(NEAREST)) & (u >= 0) & (u < width) & (v >= 0) & (v < height)
            )
            cells[place] = np.int32(np.floor(v) * width + np.floor(u)) if inside else np.int32(0)
            depths[place] = depth if inside else zero
        for place in range(SIDE**3):
            cell = cells[place]
            clearances[place] = readings[cell] - depths[place]
            weights[place] = flat[cell, 4]
            distances[place] = (
                flat[cell, 0] * (x + steps[3, place]) + flat[cell, 1] * (y + steps[4, place])
                + flat[cell, 2] * (z + steps[5, place]) + flat[cell, 3]
            )  # fmt: skip
        for place in range(SIDE**3):
            distance, weight, clearance = distances[place], weights[place], clearances[place]
            is_seen = (weight > 0) & (clearance > np.float32(-_DEEPEST)) & (depths[place] > 0)
            # A far or oblique reading still shows that the space well before it is empty.
            empty = max(weight, min(clearance, one) * range_weight(depths[place], sound_range))
            # The farther behind a surface, the likelier that a thin thing has ended.
            solid = weight * max(min(one + one + distance * np.float32(2 / BEHIND), one), zero)
            weights[place] = (empty if distance >= band else solid) if is_seen else zero
            distances[place] = min(distance, band)
        add_readings(words[block], distances, weights)
