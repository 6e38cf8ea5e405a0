"""The network to ONNX and back. The file keeps every weight under its PyTorch name."""

import logging
import warnings
from pathlib import Path

import numpy as np
import onnx
import torch
from torch import Tensor, nn

from roomsense.geometry.cloud import Cloud
from roomsense.segmenters.sparse_inputs import index_tables, voxelize
from roomsense.training.network import SparseUNet

_PREFIX = "network."


class _Served(nn.Module):
    def __init__(self, network: SparseUNet, table_names: list[str]) -> None:
        super().__init__()
        self.network, self.table_names = network, table_names

    def forward(self, features: Tensor, tables: list[Tensor]) -> Tensor:
        logits: Tensor = self.network(features, dict(zip(self.table_names, tables, strict=True)))
        return logits.softmax(dim=1)


def export_onnx(network: SparseUNet, path: Path) -> None:
    points = np.random.default_rng(0).uniform(0, 3, (3000, 3)).astype(np.float32)
    voxels = voxelize(Cloud(points), 0.05)
    tables = index_tables(voxels.levels)
    any_length = {0: torch.export.Dim.DYNAMIC}
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"):
        program = torch.onnx.export(
            _Served(network, list(tables)).eval(),
            (torch.from_numpy(voxels.features), [torch.from_numpy(t) for t in tables.values()]),
            input_names=["features", *tables],
            output_names=["probabilities"],
            dynamic_shapes=(any_length, [any_length] * len(tables)),
            opset_version=18,
            optimize=False,  # It would fold the batch norms away; onnxruntime does so at load.
            verbose=False,
        )
    assert program is not None
    model = program.model_proto
    _drop_index_casts(model.graph)
    # The exporter's notes hold stack traces, with the paths of whoever trained.
    for item in (model.graph, *model.graph.node, *model.graph.value_info, *model.graph.input):
        del item.metadata_props[:]
    onnx.save(model, path)


def _drop_index_casts(graph: onnx.GraphProto) -> None:
    """The exporter widens every table to int64, a copy that Gather does not need."""
    casts = {node.output[0]: node for node in graph.node if node.op_type == "Cast"}
    for node in graph.node:
        if node.op_type == "Gather" and node.input[1] in casts:
            node.input[1] = casts[node.input[1]].input[0]
    used = {name for node in graph.node for name in node.input}
    for name in casts.keys() - used:
        graph.node.remove(casts[name])


def load_weights(network: SparseUNet, path: Path, keep_classifier: bool = True) -> None:
    """Set the network to an exported one's weights."""
    stored = {
        tensor.name.removeprefix(_PREFIX): torch.tensor(onnx.numpy_helper.to_array(tensor))
        for tensor in onnx.load(path).graph.initializer
    }
    state = network.state_dict()
    for name in state:
        is_new = name.startswith("classify.") and not keep_classifier
        if not is_new and not name.endswith("num_batches_tracked"):
            state[name] = stored[name]
    network.load_state_dict(state)
