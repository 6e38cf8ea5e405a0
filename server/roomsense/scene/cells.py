"""The grouping network's inputs: 10 cm cells, square to the walls. Training shares them."""

from dataclasses import dataclass

import numpy as np

from roomsense.geometry.jit import kernel
from roomsense.geometry.surface import local_shape
from roomsense.geometry.voxels import IndexLevel, build_levels, cell_keys, in_cells, number_cells
from roomsense.scene.kinds import KINDS
from roomsense.segmenters.sparse_inputs import LEVELS
from roomsense.support.arrays import Bytes, Floats, Indices

CELL = 0.1
FEATURES = 32 + len(KINDS)
TOWARD, NORMAL, SHARES = slice(0, 3), slice(3, 6), slice(32, FEATURES)
_NOTABLE_HEIGHTS = np.array([0, 0.45, 0.75, 0.9, 1.4, 2.05], np.float32)


@dataclass(frozen=True, eq=False)
class Cells:
    points: Floats  # the mean of each cell's voxels
    features: Floats
    cell_of: Indices  # for each voxel
    levels: list[IndexLevel]


def make_cells(
    points: Floats, toward: Floats, shares: Bytes, grounds: Floats, has_floor: bool
) -> Cells:
    """`shares` has each voxel's evidence by kind, and `grounds` the floor's height under it."""
    cell_of, keys = number_cells(cell_keys(points, CELL))
    levels = build_levels(keys, LEVELS)
    means, features = _pool(points, toward, shares, grounds, cell_of, len(keys))
    _describe(features, means, local_shape(means, levels[0].neighbours, CELL), has_floor)
    return Cells(means, features, cell_of, levels)


@kernel
def _pool(
    points: Floats, toward: Floats, shares: Bytes, grounds: Floats, cell_of: Indices, cells: int
) -> tuple[Floats, Floats]:
    means, counts = np.zeros((cells, 3), np.float32), np.zeros(cells, np.float32)
    features = np.zeros((cells, FEATURES), np.float32)
    for i in range(len(points)):
        cell, octant = np.uint32(cell_of[i]), 0
        for axis in range(3):
            means[cell, axis] += points[i, axis]
            features[cell, axis] += toward[i, axis]
            position = in_cells(points[i, axis], 1 / CELL)
            octant = 2 * octant + int(position - np.floor(position) > 0.5)
        counts[cell] += 1
        features[cell, 6] += points[i, 2] - grounds[i]
        features[cell, 24 + octant] = 1
        for kind in range(FEATURES - 32):
            features[cell, 32 + kind] += np.float32(shares[i, kind])
    for row in range(cells):
        scale = np.float32(1) / counts[row]
        features[row, 6] *= scale
        for axis in range(3):
            means[row, axis] *= scale
            features[row, axis] *= scale
        for kind in range(32, FEATURES):
            features[row, kind] *= scale * np.float32(1 / 255)
    return means, features


@kernel
def _describe(features: Floats, points: Floats, shape: Floats, has_floor: bool) -> None:
    for i in range(len(points)):
        row, s = features[i], shape[i]
        # n n^T times the direction to the cameras is the normal, turned to face them.
        x = s[0] * row[0] + s[1] * row[1] + s[2] * row[2]
        y = s[1] * row[0] + s[3] * row[1] + s[4] * row[2]
        z = s[2] * row[0] + s[4] * row[1] + s[5] * row[2]
        scale = 1 / (np.sqrt(x * x + y * y + z * z) + 1e-3)
        row[3], row[4], row[5] = x * scale, y * scale, z * scale
        height = min(max(row[6], -0.5), 3.5)
        row[6], row[7] = height - 1, has_floor
        for k in range(6):
            row[8 + k] = 2 * max(1 - abs(height - _NOTABLE_HEIGHTS[k]) / 0.2, 0)
        row[14], row[15], row[16], row[17], row[18] = s[0], 2 * s[1], s[3], s[5], 5 * s[6]
        row[19], row[20] = 4 * s[7] - 1.5, 2 * np.hypot(s[2], s[4])
        for axis in range(3):
            position = in_cells(points[i, axis], 1 / CELL)
            row[21 + axis] = 2 * (position - np.floor(position)) - 1
