"""Readings to points, leaving out the missing ones."""

import numpy as np

from roomsense.arrays import Array, Floats, Indices
from roomsense.geometry.jit import kernel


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
            moved[count, axis] = (
                rotation[axis, 0] * x + rotation[axis, 1] * y + rotation[axis, 2] * z
            )
        indices[count] = i
        count += np.uint64(np.isfinite(x) & np.isfinite(y) & np.isfinite(z))
    return moved[:count], indices[:count]


@kernel
def transformed(points: Floats, m: Floats) -> Floats:
    """The points under the affine map in the top three rows of `m`."""
    moved = np.empty((len(points), 3), np.float32)
    flat, out = points.reshape(-1), moved.reshape(-1)
    a, b, c, d = m[0, 0], m[0, 1], m[0, 2], m[0, 3]
    e, f, g, h = m[1, 0], m[1, 1], m[1, 2], m[1, 3]
    p, q, r, s = m[2, 0], m[2, 1], m[2, 2], m[2, 3]
    for i in range(len(points)):
        x, y, z = flat[3 * i], flat[3 * i + 1], flat[3 * i + 2]
        out[3 * i] = a * x + b * y + c * z + d
        out[3 * i + 1] = e * x + f * y + g * z + h
        out[3 * i + 2] = p * x + q * y + r * z + s
    return moved
