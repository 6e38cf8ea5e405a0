"""The sparse U-Net, run by onnxruntime."""

from pathlib import Path

import numpy as np

from roomsense.arrays import Floats
from roomsense.errors import ModelError
from roomsense.geometry.cloud import Cloud
from roomsense.geometry.simplify import grid_subset
from roomsense.geometry.tiles import tiles
from roomsense.segmenters.base import Segmenter
from roomsense.segmenters.manifest import SparseManifest
from roomsense.segmenters.runtime import Graph
from roomsense.segmenters.sparse_inputs import FINEST_CELL, Voxels, index_tables, voxelize

# Most voxels in one run, at the network's cell and at 16 times it. Scattered points fill the
# coarse levels, where a voxel costs 7 kB; either limit means about 100 MB.
_MAX_VOXELS, _MAX_COARSE_VOXELS = 100_000, 10_000


class SparseSegmenter(Segmenter):
    fixed_ms, ms_per_point = 0.9, 0.001

    def __init__(self, name: str, folder: Path, manifest: SparseManifest, provider: str) -> None:
        super().__init__(name, manifest.cell)
        self._graph = Graph(folder / manifest.file, provider)
        self._class_count = len(manifest.classes)
        output = self._graph.outputs.get("probabilities")
        if "neighbours1" not in self._graph.inputs or output is None:
            raise ModelError(f"{folder}: kind is 'sparse', but {manifest.file} is another network")
        if output.shape[1] != self._class_count:
            raise ModelError(
                f"{folder}: classes has {self._class_count} names, the network {output.shape[1]}"
            )

    def segment(self, cloud: Cloud, cell: float | None = None) -> Floats:
        cell = max(cell or self.cell, min(self.cell, FINEST_CELL))
        if _fits(cloud.points, cell):
            return self._segment_whole(cloud, cell)
        grid = grid_subset(cloud.points, cell)
        thinned = cloud.take(grid.kept)
        probabilities = np.empty((len(thinned), self._class_count), np.float32)
        for indices, is_own in tiles(thinned.points, lambda points: _fits(points, cell)):
            probabilities[indices[is_own]] = self._segment_whole(thinned.take(indices), cell)[is_own]
        return probabilities if len(thinned) == len(cloud) else probabilities.take(grid.cell_of, 0)

    def run(self, voxels: Voxels) -> Floats:
        feeds = {"features": voxels.features, **index_tables(voxels.levels)}
        return self._graph.run("probabilities", feeds)

    def _segment_whole(self, cloud: Cloud, cell: float) -> Floats:
        voxels = voxelize(cloud, cell)
        return voxels.to_points(self.run(voxels))


def _fits(points: Floats, cell: float) -> bool:
    if len(points) <= _MAX_COARSE_VOXELS:
        return True
    return len(points) <= _MAX_VOXELS and len(grid_subset(points, 16 * cell).kept) <= _MAX_COARSE_VOXELS
