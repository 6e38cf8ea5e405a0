"""The least time that this machine's arithmetic and memory allow for a job."""

import tempfile
from functools import cache, partial
from pathlib import Path

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from roomsense.evaluation.benchmarks.rows import milliseconds
from roomsense.frames.cloud import Cloud
from roomsense.geometry.simplify import grid_subset
from roomsense.geometry.voxels import build_levels
from roomsense.segmenters.models import model_folder
from roomsense.segmenters.runtime import Graph
from roomsense.segmenters.sparse_inputs import LEVELS
from roomsense.segmenters.vision.patches import LARGE, PATCH, SMALL

_SIDE = 768
_ENCODER_LAYERS, _ENCODER_WIDTH = 12, 384
_PATCHES = {"vision": LARGE, "vision-small": SMALL}


def traffic_ms(size: float) -> float:
    """The time to read or write `size` bytes once, at the pace of a plain copy on one core."""
    return size / _bytes_a_millisecond()


def network_ms(model: str, cell: float, cloud: Cloud) -> float | None:
    """The time for a shipped network's matrix products, if each ran as fast as a large product."""
    if model not in ("sparse", *_PATCHES):
        return None
    levels = build_levels(grid_subset(cloud.points, cell).cells, LEVELS)
    floats = 2 * int(np.dot([len(level.slots) for level in levels], _weights_by_level()))
    tokens = _PATCHES.get(model, 0)
    floats += _ENCODER_LAYERS * 4 * tokens**2 * _ENCODER_WIDTH  # attention
    integers = 2 * tokens * _ENCODER_WIDTH * (_ENCODER_LAYERS * 12 * _ENCODER_WIDTH + 3 * PATCH**2)
    return floats / _operations_a_millisecond(False) + integers / _operations_a_millisecond(True)


@cache
def _weights_by_level() -> list[int]:
    counts = [0] * LEVELS
    for tensor in onnx.load(model_folder("sparse") / "model.onnx").graph.initializer:
        if len(tensor.dims) == 2:
            counts[tensor.name.count("body") + tensor.name.count("coarser")] += np.prod(tensor.dims)
    return counts


@cache
def _bytes_a_millisecond() -> float:
    source, target = np.ones((2, 128 << 20), np.uint8)
    return 2 * len(source) / min(milliseconds(partial(np.copyto, target, source)) for _ in range(5))


@cache
def _operations_a_millisecond(in_integers: bool) -> float:
    operator, kinds = "MatMul", (TensorProto.FLOAT,) * 2
    rows, weights = np.ones((_SIDE, _SIDE), np.float32), np.ones((_SIDE, _SIDE), np.float32)
    if in_integers:
        operator, kinds = "MatMulInteger", (TensorProto.UINT8, TensorProto.INT32)
        rows, weights = rows.astype(np.uint8), weights.astype(np.int8)
    ends = [
        [helper.make_tensor_value_info(n, kind, None)] for n, kind in zip("xy", kinds, strict=True)
    ]
    nodes, constants = (
        [helper.make_node(operator, "xw", "y")],
        [numpy_helper.from_array(weights, "w")],
    )
    graph = helper.make_graph(nodes, "product", ends[0], ends[1], constants)
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 18)], ir_version=9)
    with tempfile.TemporaryDirectory() as folder:
        onnx.save(model, path := Path(folder, "product.onnx"))
        run = partial(Graph(path).run, "y", {"x": rows})
        return 2 * _SIDE**3 / min(milliseconds(run) for _ in range(30))
