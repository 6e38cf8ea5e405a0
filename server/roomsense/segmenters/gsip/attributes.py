"""The attributes of each point, from which GSIP's hops compute their features."""

from dataclasses import dataclass

import numpy as np

from roomsense.frames.cloud import Cloud
from roomsense.geometry.eigen import covariance, eigenvalues, eigenvector, with_point
from roomsense.geometry.jit import kernel
from roomsense.geometry.knn import k_nearest
from roomsense.segmenters.sparse_inputs import VoxelizedCloud
from roomsense.support.arrays import Floats, Indices
from roomsense.support.threads import in_parallel

SHAPE_NEIGHBOURS = 16
# This share of the points, at each end of each axis, does not count towards the room's box.
STRAY_SHARE = 0.001


@dataclass(frozen=True, eq=False)
class Attributes:
    positions: Floats  # from a corner or the middle of the cloud, never the world's origin
    values: Floats


def paper_attributes(cloud: Cloud, cell: float) -> Attributes:
    """XYZ, RGB, XYZ normalised to the room, the normal, six covariance features, HSV."""
    rank = int(STRAY_SHARE * len(cloud))
    ordered = np.sort(cloud.points.T, axis=1)
    low, high = ordered[:, rank], ordered[:, -1 - rank]
    positions, rgb = cloud.points - low, np.ascontiguousarray(cloud.unit_colors()[:, :3])
    normalised = positions / np.maximum(high - low, np.float32(cell))
    columns = [positions, rgb, normalised, covariance_features(cloud, cell), _hsv(rgb)]
    return Attributes(positions, np.concatenate(columns, axis=1))


def phone_attributes(voxels: VoxelizedCloud) -> Attributes:
    """The sparse network's inputs, which use the camera and floor, and need no colour."""
    x, y = np.median(voxels.points[:, :2], axis=0)
    return Attributes(voxels.points - np.array([x, y, voxels.ground], np.float32), voxels.features)


def covariance_features(cloud: Cloud, cell: float) -> Floats:
    """The normal; linearity, planarity, sphericity, surface variation, omnivariance, verticality.

    The normal faces the camera, or without one the middle of the cloud.
    """
    points = cloud.points
    neighbours = k_nearest(points, points, SHAPE_NEIGHBOURS, cell)
    facing = np.zeros(3, np.float32) if cloud.has_camera else np.median(points, axis=0)
    features = np.empty((len(points), 9), np.float32)

    def describe(start: int, stop: int) -> None:
        _describe(points, neighbours, facing, start, stop, features)

    in_parallel(describe, len(points), 2000)
    return features


@kernel
def _describe(
    points: Floats, neighbours: Indices, facing: Floats, start: int, stop: int, out: Floats
) -> None:
    count = neighbours.shape[1]
    for i in range(start, stop):
        px, py, pz = np.float64(points[i, 0]), np.float64(points[i, 1]), np.float64(points[i, 2])
        sx = sy = sz = 0.0
        moments = (0.0, 0.0, 0.0, 0.0, 0.0, 0.0)
        for k in range(count):
            j = np.uint32(neighbours[i, k])
            x, y, z = points[j, 0] - px, points[j, 1] - py, points[j, 2] - pz
            sx, sy, sz, moments = sx + x, sy + y, sz + z, with_point(moments, x, y, z)
        matrix = covariance(moments, (sx / count, sy / count, sz / count), count)
        first, second, third = eigenvalues(matrix)
        x, y, z = eigenvector(matrix, third)
        sign = -1 if x * (facing[0] - px) + y * (facing[1] - py) + z * (facing[2] - pz) < 0 else 1
        first, second, third = max(first, 1e-12), max(second, 0.0), max(third, 0.0)
        total = first + second + third
        out[i, 0], out[i, 1], out[i, 2] = sign * x, sign * y, sign * z
        out[i, 3], out[i, 4] = (first - second) / first, (second - third) / first
        out[i, 5], out[i, 6] = third / first, third / total
        out[i, 7], out[i, 8] = (first * second * third) ** (1 / 3) / total, 1 - abs(z)


@kernel
def _hsv(rgb: Floats) -> Floats:
    hsv = np.zeros((len(rgb), 3), np.float32)
    for i in range(len(rgb)):
        r, g, b = rgb[i, 0], rgb[i, 1], rgb[i, 2]
        value = hsv[i, 2] = max(r, g, b)
        span = value - min(r, g, b)
        if span > 0:
            sixths = (
                (g - b) / span
                if value == r
                else 2 + (b - r) / span
                if value == g
                else 4 + (r - g) / span
            )
            hsv[i, 0], hsv[i, 1] = sixths / 6 + (sixths < 0), span / value
    return hsv
