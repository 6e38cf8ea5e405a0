"""Voxels gathered into regions, through a table of their 27 neighbours."""

import numpy as np

from roomsense.geometry.jit import kernel
from roomsense.support.arrays import Array, Bytes, Floats, Indices, Keys

_LEAST_AGREEMENT = 0.85  # the cosine between a voxel's normal and its plane's
_MOST_OFFSET = 0.07


@kernel
def local_means(points: Floats, shares: Bytes, neighbours: Indices) -> tuple[Floats, Bytes]:
    """Average `points` and `shares` over each voxel's neighbours.

    This thins surfaces that noise has thickened, and removes specks of wrong labels.
    """
    places, means = np.empty(points.shape, np.float32), np.empty(shares.shape, np.uint8)
    present, sums = np.empty(28, np.uint32), np.zeros(shares.shape[1], np.uint16)
    for i in range(len(points)):
        count = 0
        for k in range(27):
            present[count] = neighbours[i, k]
            count += neighbours[i, k] < len(points)
        x = y = z = np.float32(0)
        for k in range(count):
            j = present[k]
            x, y, z = x + points[j, 0], y + points[j, 1], z + points[j, 2]
            for column in range(len(sums)):
                sums[column] += shares[j, column]
        weight = np.float32(1) / np.float32(count)
        places[i, 0], places[i, 1], places[i, 2] = x * weight, y * weight, z * weight
        for column in range(len(sums)):
            means[i, column], sums[column] = np.float32(sums[column]) * weight + np.float32(0.5), 0
    return places, means


@kernel
def grow_planes(points: Floats, normals: Floats, neighbours: Indices) -> tuple[Keys, Keys]:
    """Grow connected flat patches. Returns the voxels in patch order, and where each patch ends.

    A voxel with a zero normal joins no patch.
    """
    is_unclaimed = np.zeros(len(points) + 1, np.uint8)
    for i in range(len(points)):
        is_unclaimed[i] = normals[i, 0] != 0 or normals[i, 1] != 0 or normals[i, 2] != 0
    order, ends = np.empty(len(points), np.int64), np.empty(len(points), np.int64)
    head = tail = patches = 0
    for seed in range(len(points)):
        if not is_unclaimed[seed]:
            continue
        order[tail], is_unclaimed[seed], start = seed, 0, tail
        tail += 1
        x = y = z = nx = ny = nz = 0.0
        while head < tail:
            i = order[head]
            head += 1
            x, y, z = x + points[i, 0], y + points[i, 1], z + points[i, 2]
            nx, ny, nz = nx + normals[i, 0], ny + normals[i, 1], nz + normals[i, 2]
            length = np.sqrt(nx * nx + ny * ny + nz * nz)
            offset = (x * nx + y * ny + z * nz) / (head - start)
            for k in range(27):
                j = np.uint32(neighbours[i, k])
                if not is_unclaimed[j]:
                    continue
                agreement = normals[j, 0] * nx + normals[j, 1] * ny + normals[j, 2] * nz
                away = points[j, 0] * nx + points[j, 1] * ny + points[j, 2] * nz - offset
                if agreement > _LEAST_AGREEMENT * length and abs(away) < _MOST_OFFSET * length:
                    order[tail], is_unclaimed[j] = j, 0
                    tail += 1
        ends[patches] = tail
        patches += 1
    return order, ends[:patches]


@kernel
def connected(neighbours: Indices) -> Indices:
    """For each cell, a number that it shares with just the cells that it is connected with."""
    first = np.zeros(len(neighbours) + 1, np.int32)  # Numbers start at 1, so 0 means not reached.
    first[-1] = 1
    stack = np.empty(len(neighbours) + 1, np.int32)
    for seed in range(len(neighbours)):
        if first[seed]:
            continue
        stack[0], first[seed], waiting = seed, seed + 1, 1
        while waiting:
            waiting -= 1
            i = stack[waiting]
            for k in range(27):
                j = np.uint32(neighbours[i, k])
                if not first[j]:
                    stack[waiting], first[j] = j, seed + 1
                    waiting += 1
    return first[:-1]


@kernel
def mean_of_rows(values: Array, rows: Keys) -> Array:
    sums = np.zeros(values.shape[1])
    for row in rows:
        for column in range(len(sums)):
            sums[column] += values[row, column]
    for column in range(len(sums)):
        sums[column] /= len(rows)
    return sums
