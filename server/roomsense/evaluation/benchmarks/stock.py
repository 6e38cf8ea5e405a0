"""The baseline: GSIP written plainly on stock libraries. It is also the reference in tests.

Open3D thins, NumPy and pykdtree make the features, XGBoost classifies, pykdtree propagates.
"""

import json
from collections.abc import Callable

import numpy as np
import xgboost
from matplotlib.colors import rgb_to_hsv
from pykdtree.kdtree import KDTree

from roomsense.frames.cloud import Cloud
from roomsense.segmenters.gsip.attributes import SHAPE_NEIGHBOURS, STRAY_SHARE
from roomsense.segmenters.gsip.hops import (
    INTERPOLATED_NEIGHBOURS,
    KEPT_ONE_IN,
    POOLED_NEIGHBOURS,
    Scales,
    random_share,
)
from roomsense.segmenters.gsip.segmenter import GsipSegmenter
from roomsense.segmenters.gsip.xgboost_format import to_xgboost
from roomsense.support.arrays import Array, Floats
from roomsense.support.machine import cores

_WIDTH = 205

Thin = Callable[[Floats, Floats, float], tuple[Floats, Floats]]


def open3d_thin(points: Floats, colors: Floats, cell: float) -> tuple[Floats, Floats]:
    import open3d

    cloud = open3d.geometry.PointCloud(open3d.utility.Vector3dVector(points.astype(np.float64)))
    cloud.colors = open3d.utility.Vector3dVector(colors.astype(np.float64))
    thinned = cloud.voxel_down_sample(cell)
    return np.asarray(thinned.points, np.float32), np.asarray(thinned.colors, np.float32)


def numpy_thin(points: Floats, colors: Floats, cell: float) -> tuple[Floats, Floats]:
    """Stands in for Open3D, an optional extra, at about the same cost."""
    cells = ((points - points.min(axis=0)) / cell).astype(np.int64)
    _, first = np.unique(cells @ np.array([1 << 42, 1 << 21, 1]), return_index=True)
    return points[first], colors[first]


def nearest(points: Floats, queries: Floats, k: int) -> Array:
    return KDTree(points).query(queries, k=min(k, len(points)))[1].reshape(len(queries), -1)


def plain_attributes(points: Floats, rgb: Floats, facing: Array, cell: float) -> Floats:
    rank = int(STRAY_SHARE * len(points))
    low, high = np.sort(points, axis=0)[[rank, -1 - rank]]
    around = points[nearest(points, points, SHAPE_NEIGHBOURS)]
    around = around - around.mean(axis=1, keepdims=True)
    values, vectors = np.linalg.eigh(around.transpose(0, 2, 1) @ around / around.shape[1])
    third, second, first = np.maximum(values, (0, 0, 1e-12)).T
    normals = vectors[:, :, 0]
    normals = np.where(np.sum(normals * (facing - points), axis=1)[:, None] < 0, -normals, normals)
    total = first + second + third
    shape = [
        (first - second) / first,
        (second - third) / first,
        third / first,
        third / total,
        np.cbrt(first * second * third) / total,
        1 - np.abs(normals[:, 2]),
    ]
    normalised = (points - low) / np.maximum(high - low, cell)
    columns = [points - low, rgb, normalised, normals, *shape, rgb_to_hsv(np.minimum(rgb, 1))]
    return np.column_stack(columns).astype(np.float32)


def plain_hops(positions: Floats, values: Floats, scales: Scales) -> Floats:
    levels = []
    for one_in, (mean, deviation) in zip(KEPT_ONE_IN, scales, strict=True):
        levels.append((positions, values))
        centres = positions[random_share(positions, one_in)]
        neighbours = nearest(positions, centres, POOLED_NEIGHBOURS)
        around = positions[neighbours]
        offsets = centres[:, None] - around
        maxima = [part.max(axis=1) for part in (values[neighbours], around, offsets)]
        distance = np.linalg.norm(offsets, axis=2).max(axis=1)
        pooled: Floats = np.column_stack([maxima[0], centres, maxima[1], maxima[2], distance])
        positions, values = centres, (pooled - np.float32(mean)) / np.float32(deviation)
    for finer, own in reversed(levels):
        carried = values[nearest(positions, finer, INTERPOLATED_NEIGHBOURS)].mean(axis=1)
        positions, values = finer, np.hstack([own, carried])
    return values


class StockPipeline:
    """Uses the trees of a model with the paper's attributes, run by XGBoost itself."""

    def __init__(self, gsip: GsipSegmenter, thin: Thin) -> None:
        self._manifest, self._thin = gsip.manifest, thin
        model = bytearray(json.dumps(to_xgboost(gsip.forest, _WIDTH)).encode())
        self._booster = xgboost.Booster({"nthread": cores()}, model_file=model)

    def label(self, cloud: Cloud) -> Array:
        cell = self._manifest.cell
        points, rgb = self._thin(cloud.points, cloud.unit_colors()[:, :3], cell)
        facing = np.zeros(3) if cloud.has_camera else np.median(points, axis=0)
        attributes = plain_attributes(points, rgb, facing, cell)
        positions = np.ascontiguousarray(attributes[:, :3])
        features = plain_hops(positions, attributes, self._manifest.hop_scales)
        labels = self._booster.inplace_predict(features).argmax(axis=1)
        return labels[nearest(points, cloud.points, 1)[:, 0]]
