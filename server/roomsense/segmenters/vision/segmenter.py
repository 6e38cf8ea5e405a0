"""The vision model at one image size."""

from collections.abc import Callable
from pathlib import Path

import numpy as np

from roomsense.frames.cloud import Cloud
from roomsense.segmenters.manifest import VisionManifest
from roomsense.segmenters.runtime import Graph
from roomsense.segmenters.sparse import SparseSegmenter
from roomsense.segmenters.sparse_inputs import VoxelizedCloud, network_inputs
from roomsense.segmenters.vision.encoder import Encoder
from roomsense.segmenters.vision.encoder_specs import ENCODERS
from roomsense.segmenters.vision.patches import (
    IMAGE_FEATURES,
    LARGE,
    bilinear_taps,
    blend,
    delegates,
    upright_view,
)
from roomsense.support.arrays import Floats
from roomsense.support.errors import ModelError


class VisionSegmenter(SparseSegmenter):
    """Points outside the image, or without one, get zeros for features, as in training."""

    def __init__(
        self, name: str, cell: float, graph: Graph, head: Graph, encoder: Encoder, patches: int
    ) -> None:
        super().__init__(name, cell, graph)
        self._head, self._encoder, self._patches = head, encoder, patches
        self.fixed_ms += encoder.spec.ms_a_patch * patches
        self.strength = encoder.spec.strength * patches / LARGE

    def _predictor(self, cloud: Cloud) -> Callable[[VoxelizedCloud], Floats]:
        view = None
        if cloud.view is not None:
            pixels, view = upright_view(cloud.view, self._patches)
            tokens = self._encoder.encode(pixels)
            table = self._head.run("features", {"tokens": tokens})

        def predict(voxels: VoxelizedCloud) -> Floats:
            if view is None:
                image = np.zeros((len(voxels.points), IMAGE_FEATURES), np.float32)
            else:
                image = blend(table, *bilinear_taps(view.locate(voxels.points), *tokens.shape[:2]))
            feeds = {**network_inputs(voxels), **delegates(voxels.levels), "image": image}
            return self.graph.run("probabilities", feeds)

        return predict


def open_image_head(folder: Path, manifest: VisionManifest, provider: str) -> Graph:
    head = Graph(folder / manifest.image_file, provider)
    tokens = head.inputs.get("tokens")
    if tokens is None or tokens.shape[-1] != ENCODERS[manifest.encoder].token_width:
        raise ModelError(
            f"{folder}: encoder is {manifest.encoder!r}, but {manifest.image_file} "
            "was not trained on that encoder"
        )
    return head
