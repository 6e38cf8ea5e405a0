"""The sparse network rebuilt in the spconv library, to compare speed and results with."""

import logging
import warnings
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from roomsense.segmenters.manifest import read_manifest
from roomsense.support.arrays import Floats
from roomsense.training.export import load_weights
from roomsense.training.network import Layer, ResidualBlock, SparseUNet, Stage

with warnings.catch_warnings(action="ignore"):
    import spconv.pytorch as spconv

logging.getLogger("torch.fx").setLevel(logging.ERROR)  # spconv calls a deprecated function.


def _folded(layer: Layer) -> tuple[Tensor, Tensor]:
    """Weight and bias with the batch norm folded in, as onnxruntime runs them."""
    norm = layer.norm
    assert norm.running_mean is not None and norm.running_var is not None
    scale = norm.weight / (norm.running_var + norm.eps).sqrt()
    return (layer.weight * scale).detach(), (norm.bias - norm.running_mean * scale).detach()


def _loaded(convolution: Any, weight: Tensor) -> Any:
    """`weight` is kernel cells x inputs x outputs; spconv keeps the outputs first."""
    convolution.weight.data = weight.permute(2, 0, 1).reshape(convolution.weight.shape).contiguous()
    return convolution.eval()


class _Block:
    def __init__(self, block: ResidualBlock, key: str) -> None:
        self.narrow, self.narrow_bias = _folded(block.narrow)
        weight, self.bias = _folded(block.convolve)
        width, inner = self.narrow.shape
        convolution = spconv.SubMConv3d(inner, width, 3, bias=False, indice_key=key)
        self.convolve = _loaded(convolution, weight.view(27, inner, width))

    def __call__(self, rows: Any) -> Any:
        narrow = torch.addmm(self.narrow_bias, rows.features, self.narrow).relu_()
        change = self.convolve(rows.replace_feature(narrow))
        return change.replace_feature(change.features.add_(self.bias).add_(rows.features).relu_())


class _Stage:
    def __init__(self, stage: Stage) -> None:
        (down, self.down_bias), (up, up_bias) = _folded(stage.down), _folded(stage.up)
        finer, width, key = len(down) // 8, down.shape[1], f"down{stage.depth}"
        self.down = _loaded(
            spconv.SparseConv3d(finer, width, 2, stride=2, bias=False, indice_key=key),
            down.view(8, finer, width),
        )
        self.up = _loaded(
            spconv.SparseInverseConv3d(width, finer, 2, bias=False, indice_key=key),
            up.view(width, 8, finer).transpose(0, 1),
        )
        self.up_bias = up_bias.view(8, finer)
        before, after = (
            [
                _Block(block, f"level{stage.depth}")
                for block in blocks
                if isinstance(block, ResidualBlock)
            ]
            for blocks in (stage.before, stage.after)
        )
        self.steps: list[Any] = [
            *before,
            *([_Stage(stage.coarser)] if stage.coarser else []),
            *after,
        ]

    def __call__(self, finer: Any) -> Any:
        rows = self.down(finer)
        rows.features.add_(self.down_bias).relu_()
        for step in self.steps:
            rows = step(rows)
        odd = finer.indices & 1
        bias = self.up_bias.index_select(0, 4 * odd[:, 1] + 2 * odd[:, 2] + odd[:, 3])
        rows = self.up(rows)
        return rows.replace_feature(rows.features.add_(bias).add_(finer.features).relu_())


class SpconvPeer:
    def __init__(self, network: SparseUNet) -> None:
        self.stem, self.head = _folded(network.stem), _folded(network.head)
        self.body, self.classify = _Stage(network.body), network.classify

    @classmethod
    def load(cls, folder: Path, threads: int) -> SpconvPeer:
        manifest = read_manifest(folder)
        network = SparseUNet(len(manifest.classes))
        load_weights(network, folder / manifest.file)
        torch.set_num_threads(threads)
        return cls(network)

    @staticmethod
    def coordinates(points: Floats, cell: float) -> Tensor:
        """Batch number and cell of each voxel, shifted by whole cells of the coarsest level."""
        cells = np.floor(points * np.float32(1 / cell) + np.float32(0.5)).astype(np.int32)
        return torch.from_numpy(np.pad(cells - cells.min(axis=0) // 16 * 16, ((0, 0), (1, 0))))

    @torch.no_grad()
    def __call__(self, features: Floats, coordinates: Tensor) -> Floats:
        shape = (coordinates[:, 1:].amax(dim=0) // 16 * 16 + 16).tolist()
        stem = torch.addmm(self.stem[1], torch.from_numpy(features), self.stem[0]).relu_()
        rows = self.body(spconv.SparseConvTensor(stem, coordinates, shape, 1)).features
        logits = self.classify(torch.addmm(self.head[1], rows, self.head[0]).relu_())
        return np.asarray(logits.softmax(dim=1))
