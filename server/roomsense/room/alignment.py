"""Lay patches onto a room's surface, and measure how well they fit.

Gravity is known, so a pose has four unknowns: a heading and a shift.
"""

from typing import NamedTuple

import numpy as np

from roomsense.geometry.jit import inlined, kernel
from roomsense.room.blocks import BlockTable
from roomsense.room.field import BAND, DistanceField, interpolate
from roomsense.room.patches import Patches
from roomsense.support.arrays import Array, Floats

ON_SURFACE = 0.06  # metres; two walks through one home differ by about this much
ROUGH = 0.3, 0.3, 0.2, 0.12  # reaches that bring in a pose from about 25 cm away
_IN_EMPTY = 0.85 * BAND
_SAME_SIDE = 0.7  # the least cosine between a patch's normal and the surface's
_TRUSTED_WEIGHT = 1.0  # A place with less weight counts for that much less.
_PROBE = 0.13  # Where the field has no distance, it is asked again this far along the normal.


class Fit(NamedTuple):
    """For each patch, from 0 to 1: how surely it lies on the surface, or in empty space."""

    on_surface: Floats
    in_empty: Floats
    beside: Floats  # near a surface, but too far from it or facing another way


def measure(field: DistanceField, patches: Patches, pose: Array) -> Fit:
    return Fit(*_measure(field.blocks, patches.points, patches.normals, pose))


def align(
    field: DistanceField, patches: Patches, pose: Array, reaches: tuple[float, ...],
    stiffness: float = 0.003,
) -> Array:  # fmt: skip
    """Improve the patches' pose by point-to-plane steps, one for each of `reaches`.

    A patch that is farther from the surface than the step's reach is ignored. `stiffness` is the
    weight that holds each step back, so directions that the patches leave open do not move.
    """
    return _align(field.blocks, *patches[:3], pose, np.array(reaches), stiffness)


def sideways_grip(patches: Patches, shares: Floats | float) -> float:
    """The weight of surface that faces the least well held level direction. One wall gives 0."""
    level = patches.normals[:, :2]
    (a, b), (_, c) = (level.T * (patches.weights * shares)) @ level
    return float((a + c) / 2 - np.hypot((a - c) / 2, b))


@inlined
def _moved(m: Array, vectors: Floats, i: int, shifted: int) -> tuple[float, float, float]:
    x, y, z = vectors[i, 0], vectors[i, 1], vectors[i, 2]
    return (
        m[0, 0] * x + m[0, 1] * y + m[0, 2] * z + m[0, 3] * shifted,
        m[1, 0] * x + m[1, 1] * y + m[1, 2] * z + m[1, 3] * shifted,
        m[2, 0] * x + m[2, 1] * y + m[2, 2] * z + m[2, 3] * shifted,
    )


@kernel
def _measure(
    blocks: BlockTable, points: Floats, normals: Floats, pose: Array
) -> tuple[Floats, Floats, Floats]:
    table, keys, _, places = blocks
    shares = np.zeros((3, len(points)), np.float32)
    for i in range(len(points)):
        x, y, z = _moved(pose, points, i, 1)
        distance, gx, gy, gz, weight = interpolate(table, keys, places, x, y, z)
        nx, ny, nz = _moved(pose, normals, i, 0)
        agrees = gx * nx + gy * ny + gz * nz > _SAME_SIDE * np.sqrt(gx * gx + gy * gy + gz * gz)
        kind = 0 if agrees and abs(distance) < ON_SURFACE else 1 if distance > _IN_EMPTY else 2
        shares[kind, i] = np.minimum(weight / _TRUSTED_WEIGHT, 1)
    return shares[0], shares[1], shares[2]


@kernel
def _align(
    blocks: BlockTable, points: Floats, normals: Floats, weights: Floats, pose: Array,
    reaches: Array, stiffness: float,
) -> Array:  # fmt: skip
    table, keys, _, places = blocks
    pose, system, row = pose.copy(), np.empty((4, 5)), np.empty(5)
    middle = np.zeros((1, 3), np.float32)  # The heading turns about the patches' middle.
    for i in range(len(points)):
        for axis in range(3):
            middle[0, axis] += points[i, axis] / len(points)
    for reach in reaches:
        system[:], (mx, my, _) = 0, _moved(pose, middle, 0, 1)
        for i in range(len(points)):
            (x, y, z), (nx, ny, nz) = _moved(pose, points, i, 1), _moved(pose, normals, i, 0)
            along = 0.0
            for _ in range(1 + (reach > BAND)):
                distance, gx, gy, gz, weight = interpolate(
                    table, keys, places, x + along * nx, y + along * ny, z + along * nz
                )
                if along != 0 or (weight > 0 and distance < _IN_EMPTY):
                    break
                along = -_PROBE if weight > 0 else _PROBE
            slope = np.sqrt(gx * gx + gy * gy + gz * gz)
            if weight == 0 or slope < 0.5 or gx * nx + gy * ny + gz * nz < _SAME_SIDE * slope:
                continue
            row[0], row[1], row[2] = gx / slope, gy / slope, gz / slope
            row[3], row[4] = (
                row[1] * (x - mx) - row[0] * (y - my),
                along * (reach > BAND) - distance,
            )
            trust = weights[i] * min(weight / _TRUSTED_WEIGHT, 1)
            trust *= max(1 - (row[4] / reach) ** 2, 0) ** 2
            for a in range(4):
                for b in range(5):
                    system[a, b] += trust * row[a] * row[b]
        for a in range(4):
            system[a, a] += stiffness
        for a in range(4):  # Gauss-Jordan; the matrix is positive definite, so no pivot is zero.
            for other in range(4):
                factor = system[other, a] / system[a, a] * (other != a)
                for b in range(5):
                    system[other, b] -= factor * system[a, b]
        cos, sin = np.cos(system[3, 4] / system[3, 3]), np.sin(system[3, 4] / system[3, 3])
        pose[0, 3], pose[1, 3] = pose[0, 3] - mx, pose[1, 3] - my
        for b in range(4):
            x, y = pose[0, b], pose[1, b]
            pose[0, b], pose[1, b] = cos * x - sin * y, sin * x + cos * y
        for a, pivot in enumerate((mx, my, 0.0)):
            pose[a, 3] += pivot + system[a, 4] / system[a, a]
    return pose
