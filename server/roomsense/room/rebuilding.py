"""A distance field for a room that was saved with voxels alone."""

import numpy as np

from roomsense.geometry.eigen import covariance, eigenvalues, eigenvector, with_point
from roomsense.geometry.jit import kernel
from roomsense.geometry.voxels import number_cells
from roomsense.room.blocks import BLOCK_MASK, SIDE, key_at, place_of, slots_around
from roomsense.room.field import BAND, BEHIND, DistanceField
from roomsense.room.grid import VoxelGrid
from roomsense.room.snapshot import VOXEL
from roomsense.support.arrays import Array, Floats, Indices, Keys

_VOXELS_A_TURN = 16_384
_LEAST_NEIGHBOURS = 6  # A voxel with fewer is likely to be a stray reading.
_DEPTHS = np.array([-0.06, 0, 0.06, 0.12])  # along a voxel's normal; each marks the cube it is in
_WEIGHT = 0.25  # About four marks fall on a place, which then counts as one good reading.


def rebuild_field(grid: VoxelGrid, field: DistanceField) -> None:
    """Only the space next to the surface becomes known, since the file says nothing of the rest."""
    voxels = grid.voxels
    for start in range(1, grid.end, _VOXELS_A_TURN):
        part = slice(start, min(start + _VOXELS_A_TURN, grid.end))
        around = slots_around(grid.blocks, voxels.keys[part], 27)
        keys, distances = _marks(around, voxels.points, voxels.toward[part])
        block_of, block_keys = number_cells(keys & BLOCK_MASK)
        field.add(block_keys, *_mean_marks(keys, distances, block_of, len(block_keys)))


@kernel
def _marks(around: Array, points: Floats, toward: Floats) -> tuple[Keys, Floats]:
    """Places near each voxel, and their distances from the plane through its neighbours."""
    keys = np.empty(len(around) * 8 * len(_DEPTHS), np.int64)
    distances, marked = np.empty(len(keys), np.float32), 0
    for i in range(len(around)):
        own = points[around[i, 0]]
        x = y = z = 0.0
        moments = (0.0, 0.0, 0.0, 0.0, 0.0, 0.0)
        count = int(np.argmin(around[i] != 0))
        for slot in around[i, :count]:
            a, b, c = points[slot, 0] - own[0], points[slot, 1] - own[1], points[slot, 2] - own[2]
            x, y, z, moments = x + a, y + b, z + c, with_point(moments, a, b, c)
        if count < _LEAST_NEIGHBOURS:
            continue
        spread = covariance(moments, (x / count, y / count, z / count), count)
        nx, ny, nz = eigenvector(spread, eigenvalues(spread)[2])
        if nx * toward[i, 0] + ny * toward[i, 1] + nz * toward[i, 2] < 0:
            nx, ny, nz = -nx, -ny, -nz
        x, y, z = own[0] + x / count, own[1] + y / count, own[2] + z / count
        for depth in _DEPTHS:
            for corner in range(8):
                u = int(np.floor((x + depth * nx) / VOXEL)) + (corner >> 2)
                v = int(np.floor((y + depth * ny) / VOXEL)) + (corner >> 1 & 1)
                w = int(np.floor((z + depth * nz) / VOXEL)) + (corner & 1)
                distance = nx * (u * VOXEL - x) + ny * (v * VOXEL - y) + nz * (w * VOXEL - z)
                keys[marked], distances[marked] = key_at(u, v, w), min(distance, BAND)
                marked += distance > -BEHIND
    return keys[:marked], distances[:marked]


@kernel
def _mean_marks(
    keys: Keys, distances: Floats, block_of: Indices, blocks: int
) -> tuple[Floats, Floats]:
    means, weights = np.zeros((2, blocks, SIDE**3), np.float32)
    for i, key in enumerate(keys):
        block, place = block_of[i], place_of(key)
        weights[block, place] += _WEIGHT
        means[block, place] += (
            (distances[i] - means[block, place]) * _WEIGHT / weights[block, place]
        )
    return means, weights
