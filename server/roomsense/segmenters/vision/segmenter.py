"""The vision model at one image size."""

from collections.abc import Callable

import numpy as np

from roomsense.arrays import Array
from roomsense.geometry.cloud import Cloud
from roomsense.segmenters.runtime import Graph
from roomsense.segmenters.sparse import SparseSegmenter
from roomsense.segmenters.sparse_inputs import Voxels, network_inputs
from roomsense.segmenters.vision.encoder import Encoder
from roomsense.segmenters.vision.patches import (
    IMAGE_FEATURES,
    bilinear_taps,
    blend,
    delegates,
    upright_view,
)

_MS_A_PATCH = 0.21


class VisionSegmenter(SparseSegmenter):
    """Points outside the image, or without one, get zeros for features, as in training."""

    def __init__(
        self, name: str, cell: float, graph: Graph, head: Graph, encoder: Encoder, patches: int
    ) -> None:
        super().__init__(name, cell, graph)
        self._head, self._encoder, self._patches = head, encoder, patches
        self.fixed_ms += _MS_A_PATCH * patches

    def _input_maker(self, cloud: Cloud) -> Callable[[Voxels], dict[str, Array]]:
        view = None
        if cloud.view is not None:
            pixels, view = upright_view(cloud.view, self._patches)
            tokens = self._encoder.encode(pixels)
            table = self._head.run("features", {"tokens": tokens})

        def inputs_of(voxels: Voxels) -> dict[str, Array]:
            if view is None:
                image = np.zeros((len(voxels.points), IMAGE_FEATURES), np.float32)
            else:
                image = blend(table, *bilinear_taps(view.locate(voxels.points), *tokens.shape[:2]))
            return {**network_inputs(voxels), **delegates(voxels.levels), "image": image}

        return inputs_of
