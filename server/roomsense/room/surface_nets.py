"""Triangles from the distance field, by Gibson's surface nets.

Each cube of the lattice that the surface passes through gets one vertex, and each edge that it
crosses gets a quad, which joins the vertices of the four cubes around that edge.
"""

import numpy as np

from roomsense.geometry.jit import kernel
from roomsense.room.blocks import SIDE, BlockTable, cell_at, key_at, probe
from roomsense.room.field import BAND, DISTANCE_UNIT, WEIGHT_UNIT
from roomsense.room.snapshot import VOXEL
from roomsense.support.arrays import Array, Floats

CHUNK = 4 * SIDE  # places along each side of a piece of the mesh
_LEAST_WEIGHT = 0.05  # It takes one reading within 6 m, or a few that are farther or grazing.
_SIZE = CHUNK + 2  # with the places just before and after
_STRIDES = np.array([_SIZE * _SIZE, _SIZE, 1])


@kernel
def _gather(blocks: BlockTable, key: int) -> Floats:
    """The distances in and around the chunk that starts at `key`, with NaN where unseen."""
    table, block_keys, _, places = blocks
    distances, (x, y, z) = np.full(_SIZE**3, np.nan, np.float32), cell_at(key)
    for i in range(-SIDE, CHUNK + 1, SIDE):
        for j in range(-SIDE, CHUNK + 1, SIDE):
            for k in range(-SIDE, CHUNK + 1, SIDE):
                block = table[probe(table, block_keys, key_at(x + i, y + j, z + k))]
                for place in range(SIDE**3 * (block != 0)):
                    a, b, c = i + 1 + (place >> 4), j + 1 + (place >> 2 & 3), k + 1 + (place & 3)
                    is_inside = (min(a, b, c) >= 0) & (max(a, b, c) < _SIZE)
                    if is_inside and places[block, place, 1] >= _LEAST_WEIGHT / WEIGHT_UNIT:
                        spot = (a * _SIZE + b) * _SIZE + c
                        distances[spot] = places[block, place, 0] * DISTANCE_UNIT
    return distances


@kernel
def _is_crossed(first: float, second: float) -> bool:
    """A larger step than `BAND` is the border between empty space and a thing's shadow."""
    return (first < 0) != (second < 0) and abs(first - second) < BAND


@kernel
def chunk_quads(blocks: BlockTable, key: int) -> tuple[Floats, Array, Floats]:
    """For the chunk that starts at `key`: vertices, counter-clockwise quads, and their middles."""
    distances, origin = _gather(blocks, key), cell_at(key)
    vertex_of, vertices = np.full(_SIZE**3, -1, np.int32), np.empty((_SIZE**3, 3), np.float32)
    quads, vertex_count, quad_count = np.empty((3 * CHUNK**3, 4), np.int32), 0, 0
    for spot in range(_SIZE**3):
        if not abs(distances[spot]) < BAND:
            continue
        cell = spot // _STRIDES[0], spot // _SIZE % _SIZE, spot % _SIZE
        for axis in range(3 * (min(cell) >= 1 and max(cell) <= CHUNK)):
            if not _is_crossed(distances[spot], distances[spot + _STRIDES[axis]]):
                continue
            u, v = _STRIDES[(axis + 1) % 3], _STRIDES[(axis + 2) % 3]
            u, v = (u, v) if distances[spot] < 0 else (v, u)
            for corner, cube in enumerate((spot, spot - u, spot - u - v, spot - v)):
                if vertex_of[cube] < 0:
                    vertex_of[cube] = vertex_count
                    x, y, z = _mean_crossing(distances, cube)
                    vertices[vertex_count, 0] = (origin[0] - 1 + cube // _STRIDES[0] + x) * VOXEL
                    vertices[vertex_count, 1] = (origin[1] - 1 + cube // _SIZE % _SIZE + y) * VOXEL
                    vertices[vertex_count, 2] = (origin[2] - 1 + cube % _SIZE + z) * VOXEL
                    vertex_count += 1
                quads[quad_count, corner] = vertex_of[cube]
            quad_count += 1
    middles = np.zeros((quad_count, 3), np.float32)
    for quad in range(quad_count):
        for corner in range(4):
            for axis in range(3):
                middles[quad, axis] += vertices[quads[quad, corner], axis] / 4
    return vertices[:vertex_count].copy(), quads[:quad_count].copy(), middles


@kernel
def _mean_crossing(distances: Floats, cube: int) -> tuple[float, float, float]:
    """The mean of where the surface crosses a cube's edges, from 0 to 1 along each axis."""
    x = y = z = count = 0.0
    for corner in range(8):
        a, b, c = corner >> 2, corner >> 1 & 1, corner & 1
        start = cube + (a * _SIZE + b) * _SIZE + c
        for axis in range(3):
            if corner & 4 >> axis:
                continue
            first, second = distances[start], distances[start + _STRIDES[axis]]
            if _is_crossed(first, second):
                share = first / (first - second)
                x, y = x + a + share * (axis == 0), y + b + share * (axis == 1)
                z, count = z + c + share * (axis == 2), count + 1
    return x / count, y / count, z / count
