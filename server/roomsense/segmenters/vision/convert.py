"""DINOv2's weights as an ONNX graph with 8-bit matrix products. It needs no PyTorch."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import onnx
from onnx import helper

from roomsense.segmenters.vision.encoder_specs import EncoderSpec
from roomsense.segmenters.vision.patches import PATCH
from roomsense.support.arrays import Array

_LAYERS, _HEAD_WIDTH = 12, 64
_PIXEL_MEAN, _PIXEL_DEVIATION = np.array([0.485, 0.456, 0.406]), np.array([0.229, 0.224, 0.225])
# Weights get seven bits, because x86 processors without VNNI overflow on two full bytes.
_WEIGHT_RANGE = 63
_CONTRIB = "com.microsoft"


class _GraphBuilder:
    def __init__(self, weights: Mapping[str, Array]) -> None:
        self.weights = weights
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[onnx.TensorProto] = []

    def op(self, kind: str, *inputs: str | Array, output: str = "", **attributes: Any) -> str:
        names = [each if isinstance(each, str) else self._constant(each) for each in inputs]
        output = output or f"{kind}{len(self.nodes)}"
        self.nodes.append(helper.make_node(kind, names, [output], **attributes))
        return output

    def norm(self, x: str, name: str) -> str:
        gain, bias = self.weights[f"{name}.weight"], self.weights[f"{name}.bias"]
        return self.op("LayerNormalization", x, gain, bias, epsilon=1e-6)

    def linear(self, x: str, name: str, gain: Array | float = 1, in_float: bool = False) -> str:
        weight, bias = self.weights[f"{name}.weight"].T * gain, self.weights[f"{name}.bias"] * gain
        if in_float:
            return self.op("Add", self.op("MatMul", x, weight), bias)
        steps = np.maximum(np.abs(weight).max(axis=0), 1e-12) / _WEIGHT_RANGE
        quantised = np.rint(weight / steps).astype(np.int8)
        return self.op("DynamicQuantizeMatMul", x, quantised, steps, "", bias, domain=_CONTRIB)

    def layer(self, x: str, number: int, spec: EncoderSpec) -> str:
        name, heads = f"encoder.layer.{number - 1}", spec.width // _HEAD_WIDTH
        normed = self.norm(x, f"{name}.norm1")
        parts = [
            self.linear(normed, f"{name}.attention.attention.{p}")
            for p in ("query", "key", "value")
        ]
        attended = self.op("MultiHeadAttention", *parts, domain=_CONTRIB, num_heads=heads)
        gains = [self.weights[f"{name}.layer_scale{n}.lambda1"] for n in (1, 2)]
        x = self.op("Add", x, self.linear(attended, f"{name}.attention.output.dense", gains[0]))
        hidden = self.linear(self.norm(x, f"{name}.norm2"), f"{name}.mlp.fc1")
        hidden = self.op("Gelu", hidden, domain=_CONTRIB)
        in_float = number in spec.float_layers
        return self.op("Add", x, self.linear(hidden, f"{name}.mlp.fc2", gains[1], in_float))

    def _constant(self, values: Array) -> str:
        values = values.astype(np.float32) if values.dtype.kind == "f" else values
        self.constants.append(onnx.numpy_helper.from_array(values, f"c{len(self.constants)}"))
        return self.constants[-1].name


def build_encoder(spec: EncoderSpec, weights: Mapping[str, Array]) -> onnx.ModelProto:
    """From `patches` (1 x N x 588, 0 to 255) and their `positions` to `tokens` (1 x N x width)."""
    graph = _GraphBuilder(weights)
    # The pixels' normalisation is folded into the first layer's kernel and bias.
    kernel = weights["embeddings.patch_embeddings.projection.weight"].transpose(2, 3, 1, 0)
    kernel = kernel / _PIXEL_DEVIATION[:, None]
    bias = weights["embeddings.patch_embeddings.projection.bias"]
    bias = bias - (kernel * _PIXEL_MEAN[:, None]).sum(axis=(0, 1, 2))
    x = graph.op("Add", graph.op("MatMul", "patches", kernel.reshape(-1, spec.width) / 255), bias)
    first = weights["embeddings.cls_token"] + weights["embeddings.position_embeddings"][:, :1]
    x = graph.op("Concat", first, graph.op("Add", x, "positions"), axis=1)
    tapped = []
    for number in range(1, _LAYERS + 1):
        x = graph.layer(x, number, spec)
        if number in spec.tapped_layers:
            tapped.append(graph.norm(x, "layernorm"))
    joined = graph.op("Concat", *tapped, axis=2)
    # The first token describes the whole image, and is dropped.
    graph.op("Slice", joined, np.array([1]), np.array([1 << 30]), np.array([1]), output="tokens")

    patches, positions, tokens = (
        helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, [1, "N", width])
        for name, width in [
            ("patches", 3 * PATCH**2),
            ("positions", spec.width),
            ("tokens", spec.token_width),
        ]
    )
    return helper.make_model(
        helper.make_graph(
            graph.nodes, f"dinov2-{spec.name}", [patches, positions], [tokens], graph.constants
        ),
        opset_imports=[helper.make_opsetid("", 18), helper.make_opsetid(_CONTRIB, 1)],
        ir_version=9,
    )
