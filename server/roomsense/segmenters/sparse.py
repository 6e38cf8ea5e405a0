"""The sparse U-Net, run by onnxruntime."""

from collections.abc import Callable
from pathlib import Path

import numpy as np

from roomsense.arrays import Array, Floats
from roomsense.errors import ModelError
from roomsense.geometry.cloud import Cloud
from roomsense.geometry.simplify import grid_subset
from roomsense.geometry.storeys import floor_drift, storeys
from roomsense.geometry.tiles import tiles
from roomsense.progress import report_progress
from roomsense.segmenters.base import Segmenter
from roomsense.segmenters.manifest import SparseManifest, VisionManifest
from roomsense.segmenters.runtime import Graph
from roomsense.segmenters.sparse_inputs import FINEST_CELL, Voxels, network_inputs, voxelize

# Most voxels in one run, at the network's cell and at 16 times it. Scattered points fill the
# coarse levels, where a voxel costs 7 kB; either limit means about 100 MB.
_MAX_VOXELS, _MAX_COARSE_VOXELS = 100_000, 10_000


class SparseSegmenter(Segmenter):
    fixed_ms, ms_per_point = 0.9, 0.001

    def __init__(self, name: str, cell: float, graph: Graph) -> None:
        super().__init__(name, cell)
        self.graph = graph

    def segment(self, cloud: Cloud, cell: float | None = None) -> Floats:
        cell = max(cell or self.cell, min(self.cell, FINEST_CELL))
        inputs_of = self._input_maker(cloud)

        def run(part: Cloud) -> Floats:
            voxels = voxelize(part, cell)
            return voxels.to_points(self.graph.run("probabilities", inputs_of(voxels)))

        if cloud.has_camera and _fits(cloud.points, cell):
            return run(cloud)
        grid = grid_subset(cloud.points, cell)
        thinned = cloud.take(grid.kept)
        classes = self.graph.outputs["probabilities"].shape[1]
        probabilities = np.empty((len(thinned), classes), np.float32)
        parts = [np.arange(len(thinned))]
        if not cloud.has_camera:
            parts = storeys(thinned.points[:, 2])
            for part in parts:
                thinned.points[part, 2] -= floor_drift(thinned.points[part])
        for indices, is_own in tiles(thinned.points, parts, lambda points: _fits(points, cell)):
            probabilities[indices[is_own]] = run(thinned.take(indices))[is_own]
            report_progress(int(is_own.sum()), len(thinned))
        return probabilities if len(thinned) == len(cloud) else probabilities.take(grid.cell_of, 0)

    def _input_maker(self, cloud: Cloud) -> Callable[[Voxels], dict[str, Array]]:
        return network_inputs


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
