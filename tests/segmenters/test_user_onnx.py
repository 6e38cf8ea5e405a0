import json

import numpy as np
import onnx
import pytest
from onnx import helper

from roomsense import Client, Frame, Pipeline, Slimmer, load_model
from roomsense.client.local_server import local_server
from roomsense.support.errors import ModelError

POINTS = np.random.default_rng(0).uniform((5, -3, 10), (7.5, -1, 12), (30_000, 3))
COLORS = np.random.default_rng(1).integers(0, 256, (30_000, 3), np.uint8)
NINE = [{"feature": "xyz_centered"}, {"feature": "rgb"}, {"feature": "xyz_normalized"}]


def write_model(folder, shape, channel, **manifest):
    """A network that says class 1 where one input channel is over 0.5."""
    channels_first = manifest.get("layout") == "BCN" and len(shape) == 3
    weights = np.zeros((shape[1 if channels_first else -1], 2), np.float32)
    weights[channel, 1] = 1
    bias = np.float32([0.5, 0])
    constants = (
        {"w": weights.T, "b": bias[:, None]} if channels_first else {"w": weights, "b": bias}
    )
    graph = helper.make_graph(
        [
            helper.make_node("MatMul", ["w", "x"] if channels_first else ["x", "w"], ["product"]),
            helper.make_node("Add", ["product", "b"], ["y"]),
        ],
        "threshold",
        [helper.make_tensor_value_info("x", onnx.TensorProto.FLOAT, shape)],
        [helper.make_tensor_value_info("y", onnx.TensorProto.FLOAT, [None] * len(shape))],
        [onnx.numpy_helper.from_array(values, name) for name, values in constants.items()],
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 18)], ir_version=9)
    onnx.save(model, folder / "model.onnx")
    manifest = {"kind": "onnx", "classes": ["low", "high"], "inputs": {"x": NINE}, **manifest}
    (folder / "model.json").write_text(json.dumps(manifest), encoding="utf-8-sig")
    return folder


def labels_of(folder):
    return (
        Pipeline(folder, slimmer=Slimmer("none"))
        .label(Frame(points=POINTS, colors=COLORS, up="z"))
        .labels
    )


@pytest.mark.parametrize(
    ("layout", "shape", "blocks"),
    [
        ("NC", ["n", 9], None),
        ("BNC", [1, "n", 9], None),
        ("BNC", [4, 4096, 9], {}),
        ("BCN", ["b", 9, 4096], {}),
        ("NC", [256, 9], {"points": 256, "size": 1}),
    ],
)
def test_every_layout_feeds_the_documented_features(tmp_path, layout, shape, blocks):
    xyz = POINTS - POINTS.min(axis=0)
    centred_x = xyz[:, 0] - xyz[:, 0].mean() if blocks is None else xyz[:, 0] % 1 - 0.5
    expected = {0: centred_x, 2: xyz[:, 2], 4: COLORS[:, 1] / 255, 7: xyz[:, 1] / xyz[:, 1].max()}
    for channel, values in expected.items():
        folder = write_model(tmp_path, shape, channel, layout=layout, blocks=blocks)
        assert np.mean(labels_of(folder) == (values > 0.5)) > 0.9995


def test_scaling_and_the_up_axis(tmp_path):
    inputs = {"x": [{"feature": "xyz", "scale": [1, 2, 1], "offset": -1}, {"feature": "normal"}]}
    folder = write_model(tmp_path, ["n", 6], 1, inputs=inputs, up="y")
    assert np.mean(labels_of(folder) == (POINTS[:, 2] - 10 > 0.75)) > 0.999


@pytest.mark.parametrize(
    ("shape", "manifest", "message"),
    [
        (["n", 6], {}, "inputs.x lists 9 channels"),
        (["n", 9], {"inputs": {"cloud": NINE}}, r"\['cloud'\], but the graph takes \['x'\]"),
        (["n", 9], {"layout": "BCN"}, "not layout BCN"),
        (["n", 9], {"classes": ["a", "b", "c"]}, "classes"),
        ([1, 4096, 9], {"layout": "BNC"}, "blocks.points"),
        (["n", 9], {"output": {"name": "scores"}}, "output.name"),
        (["n", 9], {"inputs": {"x": [{"feature": "colour"}]}}, "inputs.x.0.feature"),
        (["n", 9], {"layuot": "NC"}, "layuot"),
        (["n", 9], {"format": 2}, "format"),
        (["n", 9], {"file": "../model.onnx"}, "file"),
        (["n", 9], {"file": "model.json"}, "cannot load"),
    ],
)
def test_a_manifest_that_does_not_match_is_refused_by_name(tmp_path, shape, manifest, message):
    with pytest.raises(ModelError, match=message):
        load_model(write_model(tmp_path, shape, 0, **manifest))


def test_a_missing_provider_is_an_error():
    with pytest.raises(ModelError, match="'openvino' is not available"):
        load_model("sparse", provider="openvino")


def test_a_folder_is_served_behind_slimmer(tmp_path):
    folder = write_model(tmp_path, ["n", 9], 2)
    options = "--model", str(folder), "--simplify", "random", "--ratio", "0.2"
    with local_server(*options) as server, Client(server.url, up="z", budget_ms=0) as client:
        result = client.label(Frame(points=POINTS, colors=COLORS, up="z"))
    assert result.kept == pytest.approx(6000, rel=0.05)
    assert np.mean(result.labels == (POINTS[:, 2] > 10.5)) > 0.97
