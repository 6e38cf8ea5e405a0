"""The sparse U-Net, run by onnxruntime."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import numpy as np

from roomsense.frames.cloud import Cloud
from roomsense.geometry.simplify import grid_subset
from roomsense.geometry.storeys import floor_drift, storeys
from roomsense.geometry.tiles import tiles
from roomsense.labels import LabelSet
from roomsense.segmenters.base import Segmenter
from roomsense.segmenters.manifest import SparseManifest, VisionManifest
from roomsense.segmenters.runtime import Graph
from roomsense.segmenters.sparse_inputs import (
    FINEST_CELL,
    VoxelizedCloud,
    as_from_standing_height,
    network_inputs,
    voxelize,
)
from roomsense.support.arrays import Array, Bytes, Floats
from roomsense.support.errors import ModelError
from roomsense.support.progress import report_progress
from roomsense.support.threads import on_all_cores

# One run takes at most this many voxels, at the network's cell and at 16 times it. Scattered points
# fill the coarse levels, where a voxel costs 7 kB. Either limit means about 100 MB.
_MAX_VOXELS, _MAX_COARSE_VOXELS = 100_000, 10_000


class SparseSegmenter(Segmenter):
    fixed_ms, ms_per_point = 0.9, 0.001

    def __init__(self, name: str, cell: float, graph: Graph) -> None:
        super().__init__(name, cell)
        self.graph = graph

    def segment(self, cloud: Cloud, cell: float | None = None) -> Floats:
        return self._by_tiles(cloud, cell, lambda probabilities: probabilities)

    def decide(self, cloud: Cloud, cell: float | None, label_set: LabelSet) -> Bytes:
        """Decide tile by tile, since a whole building's probabilities would take gigabytes."""
        return self._by_tiles(cloud, cell, label_set.decide)

    def _by_tiles(
        self, cloud: Cloud, cell: float | None, reduce: Callable[[Floats], Array]
    ) -> Array:
        given, cell = cell, max(cell or self.cell, min(self.cell, FINEST_CELL))
        predict = self._predictor(cloud)

        def run(part: Cloud) -> Array:
            voxels = voxelize(part, cell)
            return voxels.to_points(reduce(predict(voxels)))

        if cloud.has_camera and _fits(cloud.points, cell):
            return run(cloud)
        grid = None if given == cell else grid_subset(cloud.points, cell)
        thinned = (
            replace(cloud, points=cloud.points.copy()) if grid is None else cloud.take(grid.kept)
        )
        parts = [np.arange(len(thinned))]
        if not cloud.has_camera:
            parts = storeys(thinned.points[:, 2])
            for part in parts:
                thinned.points[part, 2] -= floor_drift(thinned.points[part])
        cut = list(tiles(thinned.points, parts, lambda points: _fits(points, cell)))
        answered, rows = [indices[is_own] for indices, is_own in cut], []
        for own in on_all_cores(lambda tile: run(thinned.take(tile[0])).compress(tile[1], 0), cut):
            rows.append(own)
            report_progress(len(own), len(thinned))
        row_of = np.empty(len(thinned), np.int32)
        row_of[np.concatenate(answered)] = np.arange(len(thinned))
        return np.concatenate(rows).take(
            row_of if grid is None else row_of.take(grid.cell_of), axis=0
        )

    def _predictor(self, cloud: Cloud) -> Callable[[VoxelizedCloud], Floats]:
        """A function that gives the probabilities for any tile of this cloud."""

        def predict(voxels: VoxelizedCloud) -> Floats:
            voxels = voxels if cloud.floor is None else as_from_standing_height(voxels)
            return self.graph.run("probabilities", network_inputs(voxels))

        return predict


def open_network(folder: Path, manifest: SparseManifest | VisionManifest, provider: str) -> Graph:
    graph = Graph(folder / manifest.file, provider)
    output, takes_image = graph.outputs.get("probabilities"), "delegates2" in graph.inputs
    if (
        output is None
        or "neighbours1" not in graph.inputs
        or takes_image != (manifest.kind == "vision")
    ):
        raise ModelError(
            f"{folder}: kind is {manifest.kind!r}, but {manifest.file} is another network"
        )
    if output.shape[1] != len(manifest.classes):
        raise ModelError(
            f"{folder}: classes has {len(manifest.classes)} names, the network {output.shape[1]}"
        )
    return graph


def _fits(points: Floats, cell: float) -> bool:
    if len(points) <= _MAX_COARSE_VOXELS:
        return True
    return (
        len(points) <= _MAX_VOXELS
        and len(grid_subset(points, 16 * cell).kept) <= _MAX_COARSE_VOXELS
    )
