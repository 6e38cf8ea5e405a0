"""Between pixels and points. A camera has x right, y up, and looks along -z."""

import numpy as np

from roomsense.arrays import Array, Bytes, Floats, Indices
from roomsense.geometry.jit import inlined, kernel


@inlined
def _apply(matrix: Array, row: int, x: float, y: float, z: float) -> float:
    return matrix[row, 0] * x + matrix[row, 1] * y + matrix[row, 2] * z


@kernel
def unproject(depth: Array, rays: Floats) -> tuple[Floats, Indices]:
    """The points and flat indices of the pixels that have a reading.

    `rays` (3 x 3) takes (column, row, 1) to the point at one unit of depth.
    """
    height, width = depth.shape
    points, pixels = np.empty((depth.size, 3), np.float32), np.empty(depth.size, np.int32)
    count = np.uint64(0)
    for v in range(height):
        for u in range(width):
            d = np.float32(depth[v, u])
            for axis in range(3):
                ray = rays[axis, 0] * np.float32(u) + rays[axis, 1] * np.float32(v) + rays[axis, 2]
                points[count, axis] = d * ray
            pixels[count] = v * width + u
            count += np.uint64((d > 0) & (d < np.inf))
    return points[:count], pixels[:count]


@kernel
def move_finite(points: Array, origin: Array, rotation: Array) -> tuple[Floats, Indices]:
    """The finite points as `rotation @ (point - origin)`, and their indices.

    The subtraction is in float64, so that survey coordinates keep their precision.
    """
    moved, indices = np.empty((len(points), 3), np.float32), np.empty(len(points), np.int32)
    count = np.uint64(0)
    for i in range(len(points)):
        x, y, z = points[i, 0] - origin[0], points[i, 1] - origin[1], points[i, 2] - origin[2]
        for axis in range(3):
            moved[count, axis] = _apply(rotation, axis, x, y, z)
        indices[count] = i
        count += np.uint64(np.isfinite(x) & np.isfinite(y) & np.isfinite(z))
    return moved[:count], indices[:count]


@kernel
def sample_colors(points: Floats, projection: Floats, image: Bytes) -> Bytes:
    """Red, green, blue and "known" (255 or 0) of the pixel that each point falls in.

    `projection` (3 x 4) takes a point to (column, row, 1) times its depth, from the image's corner.
    """
    height, width, _ = image.shape
    colors = np.zeros((len(points), 4), np.uint8)
    for i in range(len(points)):
        x, y, z = points[i, 0], points[i, 1], points[i, 2]
        depth = _apply(projection, 2, x, y, z) + projection[2, 3]
        u = (_apply(projection, 0, x, y, z) + projection[0, 3]) / depth
        v = (_apply(projection, 1, x, y, z) + projection[1, 3]) / depth
        if depth > 0 and 0 <= u < width and 0 <= v < height:
            for channel in range(3):
                colors[i, channel] = image[np.uint32(v), np.uint32(u), channel]
            colors[i, 3] = 255
    return colors
