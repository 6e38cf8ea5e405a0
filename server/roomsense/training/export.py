"""The network to ONNX and back. The file keeps every weight under its PyTorch name."""

import logging
import warnings
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import torch
from torch import Tensor, nn

from roomsense.frames.cloud import Cloud
from roomsense.segmenters.sparse_inputs import network_inputs, voxelize
from roomsense.segmenters.vision.patches import IMAGE_FEATURES, delegates
from roomsense.support.arrays import Array
from roomsense.support.atomic import replacing
from roomsense.training.network import SparseUNet
from roomsense.training.vision_network import ImageHead, VisionUNet

_PREFIX = "network."
_ANY = torch.export.Dim.DYNAMIC


class _Served(nn.Module):
    def __init__(self, network: nn.Module, names: list[str], temperature: float | None) -> None:
        super().__init__()
        self.network, self.names, self.temperature = network, names, temperature

    def forward(self, inputs: list[Tensor]) -> Tensor:
        logits = self.network(dict(zip(self.names, inputs, strict=True)))
        if self.temperature is None:
            return logits
        return (logits if self.temperature == 1 else logits / self.temperature).softmax(dim=1)


def export_network(network: SparseUNet | VisionUNet, path: Path, temperature: float = 1) -> None:
    points = np.random.default_rng(0).uniform(0, 3, (3000, 3)).astype(np.float32)
    voxels = voxelize(Cloud(points), 0.05)
    inputs = network_inputs(voxels)
    if isinstance(network, VisionUNet):
        inputs |= delegates(voxels.levels)
        inputs["image"] = np.zeros((len(voxels.points), IMAGE_FEATURES), np.float32)
    export_sparse(network, inputs, "probabilities", path, temperature)


def export_sparse(
    network: nn.Module, inputs: dict[str, Array], output: str, path: Path,
    temperature: float | None = None,
) -> None:  # fmt: skip
    """With a `temperature`, the output goes through a softmax."""
    example = [torch.from_numpy(array) for array in inputs.values()]
    served, open_axes = _Served(network, list(inputs), temperature), [{0: _ANY}] * len(inputs)
    export_module(served, example, open_axes, list(inputs), output, path)


def export_image_head(head: ImageHead, path: Path) -> None:
    tokens = torch.zeros(12, 16, head.embed.in_features)
    export_module(head, tokens, {0: _ANY, 1: _ANY}, ["tokens"], "features", path)


def export_module(
    module: nn.Module, example: Any, open_axes: Any, inputs: list[str], output: str, path: Path
) -> None:
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"):
        program = torch.onnx.export(
            module.eval(),
            (example,),
            input_names=inputs,
            output_names=[output],
            dynamic_shapes=(open_axes,),
            opset_version=18,
            optimize=False,  # Optimising would merge the batch norms, which `--init` must read.
            verbose=False,
        )
    assert program is not None
    model = program.model_proto
    _drop_index_casts(model.graph)
    # The exporter's notes hold stack traces, with the paths of whoever trained.
    for item in (model.graph, *model.graph.node, *model.graph.value_info, *model.graph.input):
        del item.metadata_props[:]
    with replacing(path) as file:
        file.write(model.SerializeToString())


def _drop_index_casts(graph: onnx.GraphProto) -> None:
    """The exporter widens every table to int64, a copy that Gather does not need."""
    casts = {node.output[0]: node for node in graph.node if node.op_type == "Cast"}
    for node in graph.node:
        if node.op_type == "Gather" and node.input[1] in casts:
            node.input[1] = casts[node.input[1]].input[0]
    used = {name for node in graph.node for name in node.input}
    for name in casts.keys() - used:
        graph.node.remove(casts[name])


def read_weights(path: Path) -> dict[str, Tensor]:
    """An exported network's weights, by their PyTorch names."""
    return {
        tensor.name.removeprefix(_PREFIX): torch.tensor(onnx.numpy_helper.to_array(tensor))
        for tensor in onnx.load(path).graph.initializer
    }


def load_weights(network: nn.Module, path: Path) -> None:
    """Set the network to an exported one's weights."""
    stored = read_weights(path)
    for name, weight in network.state_dict().items():
        if not name.endswith("num_batches_tracked"):
            weight.copy_(stored[name])
