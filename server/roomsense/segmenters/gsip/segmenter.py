"""GSIP from a cloud to probabilities."""

from pathlib import Path

import numpy as np

from roomsense.frames.cloud import Cloud
from roomsense.geometry.simplify import grid_subset
from roomsense.segmenters.base import Segmenter, softmax
from roomsense.segmenters.gsip.attributes import paper_attributes, phone_attributes
from roomsense.segmenters.gsip.forest import BLOCK, Forest
from roomsense.segmenters.gsip.hops import hop_features
from roomsense.segmenters.manifest import GsipManifest
from roomsense.segmenters.sparse_inputs import FINEST_CELL, voxelize
from roomsense.support.arrays import Floats
from roomsense.support.errors import ModelError
from roomsense.support.threads import in_parallel


class GsipSegmenter(Segmenter):
    fixed_ms, ms_per_point = 2.0, 0.002

    def __init__(self, name: str, folder: Path, manifest: GsipManifest) -> None:
        super().__init__(name, manifest.cell)
        self.manifest, self.forest = manifest, Forest.load(folder / manifest.file)
        # This is the finest grid that training saw. Phone attributes train on a range of grids.
        self._finest_cell = manifest.cell if manifest.attributes == "paper" else FINEST_CELL
        if (count := self.forest.leaves.shape[1]) != len(manifest.classes):
            raise ModelError(
                f"{folder}: classes has {len(manifest.classes)} names, the trees {count}"
            )

    def segment(self, cloud: Cloud, cell: float | None = None) -> Floats:
        if self.manifest.needs_color:
            self._require_colors(cloud)
        cell = max(cell or 0, self._finest_cell)
        grid = grid_subset(cloud.points, cell)
        thinned = cloud.take(grid.kept)
        if self.manifest.attributes == "paper":
            attributes = paper_attributes(thinned, cell)
        else:
            attributes = phone_attributes(voxelize(thinned, cell))
        features = hop_features(attributes, cell, self.manifest.hop_scales)
        probabilities = np.empty((len(thinned), len(self.manifest.classes)), np.float32)

        def classify(start: int, stop: int) -> None:
            for first in range(start, stop, BLOCK):
                block = slice(first, min(first + BLOCK, stop))
                probabilities[block] = softmax(self.forest.margins(features.rows(block)))

        in_parallel(classify, len(thinned), BLOCK)
        return probabilities if len(thinned) == len(cloud) else probabilities.take(grid.cell_of, 0)
