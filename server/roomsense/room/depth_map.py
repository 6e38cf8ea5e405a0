"""A frame's readings as a coarse image of small planes, each with the trust that it deserves."""

from dataclasses import dataclass

import numpy as np

from roomsense.frames.decode import Readings
from roomsense.frames.frame import Camera
from roomsense.geometry.jit import inlined, kernel
from roomsense.labels import NO_LABEL
from roomsense.room.patches import Patches
from roomsense.support.arrays import Array, Floats

NEAREST, FARTHEST = 0.1, 8.0  # metres; other readings say nothing of the room's shape
_MOST_COLUMNS = 128
_SPAN = 2  # A normal comes from the cells this far to each side.
_GOOD_RANGE = 1.5  # Beyond it, a reading's error grows with the square of its distance.
# Beyond these, with and without the sensor's confidence, a phone's readings are often guesses that
# move with the camera.
_SOUND_RANGE, _SOUND_RANGE_UNSURE = 5.0, 3.5
# Where a surface seems more oblique than this cosine, the reading is likely to hang in the air
# between a near edge and what lies behind it.
_GRAZING = 0.1
_UNSURE = 0.08  # how much such a reading counts, beside a square-on one
_PATCH_STEP = 4


@dataclass(frozen=True, eq=False)
class DepthMap:
    """All in the coordinates of the frame's cloud, where the camera is at the origin."""

    nearest: Floats  # rows x columns: the depth of each cell's nearest reading, or infinity
    projection: Array  # 3 x 4, from a point to (column, row, 1) times its depth
    points: Floats  # rows x columns x 3: that reading
    # rows x columns x 5: the unit normal there, the plane's distance from the camera, and the
    # reading's weight, which is 1 for one that is near and square-on
    planes: Floats
    sound_range: float

    @classmethod
    def of(cls, readings: Readings, camera: Camera) -> DepthMap:
        shrink = max(2, max(camera.width, camera.height) / _MOST_COLUMNS)
        columns, rows = (max(int(side / shrink), 2) for side in (camera.width, camera.height))
        projection = np.array([[columns], [rows], [1]]) * readings.projection(camera)
        nearest, points = _splat(
            readings.cloud.points, projection.astype(np.float32), rows, columns
        )
        sound = _SOUND_RANGE if readings.has_confidence else _SOUND_RANGE_UNSURE
        return cls(nearest, projection, points, _planes(nearest, points, sound), sound)

    def seen_from(self, to_cloud: Array) -> Floats:
        """The projection for points in other coordinates, given their 4 x 4 map to the cloud's."""
        return (self.projection @ to_cloud).astype(np.float32)

    def patches(self) -> Patches:
        """An even sample of the readings that have a normal."""
        points, normals, weights = _sample(self.points, self.planes)
        return Patches(points, normals, weights, np.full(len(points), NO_LABEL, np.uint8))


@inlined
def range_weight(depth: np.float32, sound_range: float) -> np.float32:
    inverse, one = np.float32(1) / (depth * depth), np.float32(1)
    far = min(np.float32(sound_range * sound_range) * inverse, one)
    return min(np.float32(_GOOD_RANGE**2) * inverse, one) * far * far


@kernel
def _splat(points: Floats, m: Floats, rows: int, columns: int) -> tuple[Floats, Floats]:
    flat, size = points.reshape(-1), np.uint32(rows * columns)
    cells, depths = np.empty(len(points), np.uint32), np.empty(len(points), np.float32)
    a, b, c, d = m[0, 0], m[0, 1], m[0, 2], m[0, 3]
    e, f, g, h = m[1, 0], m[1, 1], m[1, 2], m[1, 3]
    p, q, r, s = m[2, 0], m[2, 1], m[2, 2], m[2, 3]
    width, height = np.float32(columns), np.float32(rows)
    for i in range(len(points)):  # This loop is separate from the next so that it is vectorised.
        x, y, z = flat[3 * i], flat[3 * i + 1], flat[3 * i + 2]
        depths[i] = depth = p * x + q * y + r * z + s
        u, v = (a * x + b * y + c * z + d) / depth, (e * x + f * y + g * z + h) / depth
        inside = (depth > 0) & (u >= 0) & (u < width) & (v >= 0) & (v < height)
        cells[i] = np.uint32(np.int32(np.floor(v) * width + np.floor(u))) if inside else size
    # Positive floats sort as integers, so one minimum finds the depth and its reading.
    ordered, none = depths.view(np.uint32), np.uint64(0xFFFFFFFFFFFFFFFF)
    winners = np.full(size + 1, none, np.uint64)
    for i in range(len(points)):
        entry = np.uint64(ordered[i]) << np.uint64(32) | np.uint64(i)
        winners[cells[i]] = min(winners[cells[i]], entry)
    nearest, chosen = np.full(size, np.inf, np.float32), np.zeros((size, 3), np.float32)
    for cell in range(size):
        if winners[cell] != none:
            winner = np.uint32(winners[cell])
            nearest[cell] = depths[winner]
            for axis in range(3):
                chosen[cell, axis] = points[winner, axis]
    return nearest.reshape(rows, columns), chosen.reshape(rows, columns, 3)


@inlined
def _same_surface(before: np.float32, depth: np.float32, after: np.float32) -> tuple[bool, bool]:
    """Whether each of two neighbours is present, and is not across an edge."""
    first, second, noise = abs(before - depth), abs(after - depth), np.float32(0.03) * depth
    return bool(first < np.float32(2) * second + noise), bool(
        second < np.float32(2) * first + noise
    )


@kernel
def _planes(nearest: Floats, points: Floats, sound_range: float) -> Floats:
    rows, columns = nearest.shape
    planes = np.zeros((rows, columns, 5), np.float32)
    for row in range(rows):
        v, top, bottom = np.uint32(row), max(row - _SPAN, 0), min(row + _SPAN, rows - 1)
        for column in range(columns):
            u, depth = np.uint32(column), nearest[v, np.uint32(column)]
            if not NEAREST < depth < FARTHEST:
                continue
            left, right = np.uint32(max(column - _SPAN, 0)), np.uint32(min(u + _SPAN, columns - 1))
            up, down = np.uint32(top), np.uint32(bottom)
            has_left, has_right = _same_surface(nearest[v, left], depth, nearest[v, right])
            has_up, has_down = _same_surface(nearest[up, u], depth, nearest[down, u])
            left, right = left if has_left else u, right if has_right else u
            up, down = up if has_up else v, down if has_down else v
            ax = points[v, right, 0] - points[v, left, 0]
            ay = points[v, right, 1] - points[v, left, 1]
            az = points[v, right, 2] - points[v, left, 2]
            bx = points[up, u, 0] - points[down, u, 0]
            by = points[up, u, 1] - points[down, u, 1]
            bz = points[up, u, 2] - points[down, u, 2]
            nx, ny, nz = ay * bz - az * by, az * bx - ax * bz, ax * by - ay * bx
            x, y, z = points[v, u, 0], points[v, u, 1], points[v, u, 2]
            reach = np.sqrt(x * x + y * y + z * z)
            scale = np.float32(1) / np.sqrt(nx * nx + ny * ny + nz * nz + np.float32(1e-24))
            offset = -(nx * x + ny * y + nz * z) * scale
            facing = offset / reach
            if facing < _GRAZING:
                nx, ny, nz, scale = -x, -y, -z, np.float32(1) / reach
                offset, facing = reach, np.float32(_UNSURE)
            planes[v, u, 0], planes[v, u, 1], planes[v, u, 2] = nx * scale, ny * scale, nz * scale
            planes[v, u, 3], planes[v, u, 4] = offset, facing * range_weight(depth, sound_range)
    return planes


@kernel
def _sample(points: Floats, planes: Floats) -> tuple[Floats, Floats, Floats]:
    rows, columns, _ = points.shape
    most, count = (rows // _PATCH_STEP + 1) * (columns // _PATCH_STEP + 1), 0
    spots, normals = np.empty((most, 3), np.float32), np.empty((most, 3), np.float32)
    weights = np.empty(most, np.float32)
    # A view is about one radian wide, so this is a sample's area at a distance of one metre.
    area = (1.2 * _PATCH_STEP / max(rows, columns)) ** 2
    for v in range(_PATCH_STEP // 2, rows, _PATCH_STEP):
        for u in range(_PATCH_STEP // 2, columns, _PATCH_STEP):
            squared = points[v, u, 0] ** 2 + points[v, u, 1] ** 2 + points[v, u, 2] ** 2
            if planes[v, u, 4] > 1.01 * _UNSURE:
                for axis in range(3):
                    spots[count, axis], normals[count, axis] = (
                        points[v, u, axis],
                        planes[v, u, axis],
                    )
                weights[count] = area * squared * planes[v, u, 4]
                count += 1
    return spots[:count], normals[:count], weights[:count]
