"""A room's surface as patches, and how much each says about where it is."""

import numpy as np

from roomsense.geometry.jit import kernel
from roomsense.geometry.voxels import cell_keys, number_cells
from roomsense.room.patches import Patches
from roomsense.room.room import Room
from roomsense.room.snapshot import VOXEL
from roomsense.support.arrays import Array, Floats

_VOXELS_A_PATCH = 3  # Enough are sampled that few patches are missed.
_LEAST_WEIGHT, _PLANE_SAMPLE = 0.15, 400
_SAME_PLANE, _SAME_NORMAL = 0.07, 0.85  # metres, and a cosine
_WALL_AREA = 1.5  # m²; less may be the side of a piece of furniture
PLANE_AREA = 0.25  # m²; no plane tells more than this much surface would, however large it is


def surface_patches(
    room: Room, spacing: float, centre: Array | None = None, radius: float = np.inf
) -> Patches:
    """One patch for each cube of this size and each way that the surface in it faces."""
    points, labels = room.sample_voxels(int((spacing / VOXEL) ** 2 / _VOXELS_A_PATCH) | 1)
    if centre is not None:
        near = within(points, centre, radius)
        points, labels = points.take(near, axis=0), labels[near]
    rows, normals, weights, sides = _onto_surface(points, *room.field.sample(points))
    points = points.take(rows, axis=0)
    # The cubes' keys leave their lowest bits to the side, as no room is that tall.
    keys = cell_keys(points, spacing)
    patch_of, distinct = number_cells(keys & ~0x1FFFFF | (keys & 0x3FFFF) << 3 | sides)
    chosen = np.empty(len(distinct), np.int32)
    chosen[patch_of] = np.arange(len(points))
    return Patches(points, normals, weights * np.float32(spacing**2), labels[rows]).take(chosen)


def within(points: Floats, centre: Array, radius: float) -> Array:
    offsets = points - centre.astype(np.float32)
    return np.flatnonzero(np.einsum("ij,ij->i", offsets, offsets) < radius**2)


def telling(patches: Patches) -> Patches:
    """The same patches, with less weight for those that share a plane with many others.

    Floors and walls are much the same in every room. What stands on them is not.
    """
    sample = patches.weightiest(_PLANE_SAMPLE)
    areas = _coplanar_weight(*patches[:2], *(np.ascontiguousarray(c.T) for c in sample[:3]))
    return patches._replace(weights=(patches.weights / (1 + areas / PLANE_AREA)).astype(np.float32))


def wall_direction(patches: Patches) -> float | None:
    """The heading of the walls, to within a quarter turn, if most meet at right angles."""
    level = patches.normals[:, 0] + 1j * patches.normals[:, 1]
    resultant, upright = patches.weights @ level**4, patches.weights @ np.abs(level) ** 4
    return (
        float(np.angle(resultant)) / 4 if abs(resultant) > max(0.4 * upright, _WALL_AREA) else None
    )


@kernel
def _onto_surface(
    points: Floats, distances: Floats, gradients: Floats, weights: Floats
) -> tuple[Array, Floats, Floats, Array]:
    """Move the points onto the surface, in place. Returns the rows of those that were near it.

    With them come their normals, their weights up to 1, and which of six sides they face most.
    """
    rows, sides, count = np.empty(len(points), np.int32), np.empty(len(points), np.int64), 0
    for i in range(len(points)):
        x, y, z = gradients[i, 0], gradients[i, 1], gradients[i, 2]
        slope = np.sqrt(x * x + y * y + z * z)
        if weights[i] < _LEAST_WEIGHT or abs(distances[i]) > VOXEL or not 0.6 < slope < 1.5:
            continue
        axis = 2 if abs(z) > max(abs(x), abs(y)) else int(abs(y) > abs(x))
        rows[count], sides[count] = i, 2 * axis + (gradients[i, axis] > 0)
        weights[count] = min(weights[i], 1)
        for axis in range(3):
            gradients[count, axis] = gradients[i, axis] / slope
            points[i, axis] -= gradients[count, axis] * distances[i] / slope
        count += 1
    return rows[:count], gradients[:count], weights[:count], sides[:count]


@kernel
def _coplanar_weight(
    points: Floats, normals: Floats, others: Floats, other_normals: Floats, weights: Floats
) -> Floats:
    """`others` and their normals are 3 x N, and weights are whole numbers, to be vectorised."""
    totals, counts = np.empty(len(points), np.float32), (weights * 1e4).astype(np.int32)
    for i in range(len(points)):
        nx, ny, nz, total = normals[i, 0], normals[i, 1], normals[i, 2], np.int32(0)
        x, y, z = points[i, 0], points[i, 1], points[i, 2]
        for j in range(len(weights)):
            ox, oy, oz = other_normals[0, j], other_normals[1, j], other_normals[2, j]
            dx, dy, dz = others[0, j] - x, others[1, j] - y, others[2, j] - z
            # Either normal may be the noisy one.
            apart = min(abs(nx * dx + ny * dy + nz * dz), abs(ox * dx + oy * dy + oz * dz))
            is_parallel = nx * ox + ny * oy + nz * oz > np.float32(_SAME_NORMAL)
            total += counts[j] * np.int32(is_parallel & (apart < np.float32(_SAME_PLANE)))
        totals[i] = total * 1e-4
    return totals
