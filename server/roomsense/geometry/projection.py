"""Turning a sensor's readings into points, leaving out the missing ones."""

import numpy as np

from roomsense.geometry.jit import kernel
from roomsense.support.arrays import Array, Bytes, Floats, Indices


@kernel
def unproject(depth: Array, rays: Floats) -> tuple[Floats, Indices]:
    """The points and flat indices of the pixels that have a reading.

    `rays` (3 x 3) takes (column, row, 1) to the point at one unit of depth.
    """
    height, width = depth.shape
    points, pixels = np.empty((depth.size, 3), np.float32), np.empty(depth.size, np.int32)
    count, across = np.uint64(0), np.empty((width, 3), np.float32)
    for u in range(width):
        for axis in range(3):
            across[u, axis] = rays[axis, 0] * np.float32(u)
    x, y, z = rays[0, 2], rays[1, 2], rays[2, 2]
    for v in range(height):
        dx, dy, dz = (
            rays[0, 1] * np.float32(v),
            rays[1, 1] * np.float32(v),
            rays[2, 1] * np.float32(v),
        )
        for u in range(width):
            d = np.float32(depth[v, u])
            points[count, 0] = d * (across[u, 0] + dx + x)
            points[count, 1] = d * (across[u, 1] + dy + y)
            points[count, 2] = d * (across[u, 2] + dz + z)
            pixels[count] = v * width + u
            count += np.uint64((d > 0) & (d < np.inf))
    return points[:count], pixels[:count]


@kernel
def finite_bounds(points: Array) -> tuple[Array, Array]:
    """The least and the greatest coordinates of the finite points."""
    west = south = bottom = np.inf
    east = north = top = -np.inf
    for i in range(len(points)):
        x, y, z = points[i, 0], points[i, 1], points[i, 2]
        if np.isfinite(x) & np.isfinite(y) & np.isfinite(z):
            west, south, bottom = min(west, x), min(south, y), min(bottom, z)
            east, north, top = max(east, x), max(north, y), max(top, z)
    return np.array([west, south, bottom]), np.array([east, north, top])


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


@kernel
def split_by_score(
    points: Floats, indices: Indices, scores: Bytes, least: int
) -> tuple[Floats, Indices, Floats, Indices]:
    """The points and indices whose score is at least `least`, then the others."""
    high = np.uint64(0)
    for index in indices:
        high += np.uint64(scores[np.uint32(index)] >= least)
    sorted_points, sorted_indices = np.empty_like(points), np.empty_like(indices)
    first, second = np.uint64(0), high
    for i in range(len(indices)):
        is_high = scores[np.uint32(indices[i])] >= least
        row = first if is_high else second
        first, second = first + np.uint64(is_high), second + np.uint64(not is_high)
        sorted_indices[row] = indices[i]
        for axis in range(3):
            sorted_points[row, axis] = points[i, axis]
    return sorted_points[:high], sorted_indices[:high], sorted_points[high:], sorted_indices[high:]


@kernel
def image_projection(
    fx: float, fy: float, cx: float, cy: float, pose: Array, origin: Array, rotation: Array
) -> Array:
    """The 3 x 4 map from a cloud to (x, y, 1) times depth, for intrinsics in the same units."""
    projection = np.empty((3, 4))
    for column in range(4):
        right = up = back = 0.0
        for axis in range(3):
            step = rotation[column, axis] if column < 3 else origin[axis] - pose[axis, 3]
            right, up = right + pose[axis, 0] * step, up + pose[axis, 1] * step
            back += pose[axis, 2] * step
        projection[0, column], projection[1, column] = fx * right - cx * back, -fy * up - cy * back
        projection[2, column] = -back
    return projection
