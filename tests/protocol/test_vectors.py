"""The vectors that the Kotlin and JavaScript clients are held to, as the server reads them."""

import json
from pathlib import Path

import msgpack
import numpy as np
import pytest

from roomsense.frames.compression import depth_residuals
from roomsense.frames.decode import decode
from roomsense.frames.jpeg import encode_jpeg
from roomsense.frames.packed import read_frame
from roomsense.protocol.answers import unpack_arrays
from roomsense.protocol.requests import read_hello
from roomsense.support.packing import pack, unpack

VECTORS = json.loads(
    (Path(__file__).parents[1] / "vectors/vectors.json").read_text(),
    object_hook=lambda fields: bytes.fromhex(fields["hex"]) if "hex" in fields else fields,
)
FRAMES = {vector["name"]: vector for vector in VECTORS["frames"]}
MESSAGES = {(v["from"], v["message"]["type"]): v for v in VECTORS["messages"]}


def read(vector):
    message = {"type": "frame", "id": 1, **vector["frame"]}
    if "image_crop" in vector:
        width, height = vector["image_crop"][2:]
        message["image"] = encode_jpeg(np.zeros((height, width, 3), np.uint8))
    return read_frame(unpack(msgpack.packb(message)), "y")


def local_points(readings, vector):
    points = np.concatenate([readings.cloud.points, readings.doubtful])
    by_pixel = dict(zip([*readings.indices, *readings.doubtful_indices], points, strict=True))
    width = vector["frame"]["camera"]["width"]
    return np.array([by_pixel[point["v"] * width + point["u"]] for point in vector["points"]])


@pytest.mark.parametrize("name", FRAMES)
def test_pixels_land_on_their_world_points(name):
    readings = decode(read(FRAMES[name]))
    world = local_points(readings, FRAMES[name]) @ readings.rotation + readings.origin
    expected = [point["world"] for point in FRAMES[name]["points"]]
    np.testing.assert_allclose(world, expected, atol=0.002)


@pytest.mark.parametrize("name", [name for name in FRAMES if "image_crop" in FRAMES[name]])
def test_points_fall_on_their_spots_in_the_image(name):
    readings = decode(read(FRAMES[name]))
    expected = np.array([point["in_image"] for point in FRAMES[name]["points"]])
    outside = ((expected < 0) | (expected > 1)).any(axis=1)
    expected[outside] = -1
    assert (~outside).sum() >= 3
    found = readings.cloud.view.locate(local_points(readings, FRAMES[name]))
    np.testing.assert_allclose(found, expected, atol=0.001)


def test_only_low_arkit_confidence_is_doubtful():
    readings = decode(read(FRAMES["arkit_portrait_tilted_anchor"]))
    assert set(readings.doubtful_indices % 3) == {0}
    assert set(readings.indices % 3) == {1, 2}


@pytest.mark.parametrize("key", MESSAGES, ids="-".join)
def test_messages_have_the_given_bytes(key):
    assert pack(MESSAGES[key]["message"]) == MESSAGES[key]["bytes"]


def test_the_shared_compression():
    vector = VECTORS["compression"]
    depth = np.frombuffer(vector["depth"], "<u2").reshape(-1, vector["width"])
    assert depth_residuals(depth) == vector["residuals"]
    unpack_arrays(answer := msgpack.unpackb(vector["answer"]))
    assert (answer["labels"], answer["confidence"]) == (vector["labels"], vector["confidence"])


def test_the_client_messages_are_understood():
    hello = read_hello(unpack(MESSAGES["client", "hello"]["bytes"]))
    assert (hello.token, hello.budget_ms) == ("sésame", 16.5)
    frame = read_frame(unpack(MESSAGES["client", "frame"]["bytes"]), "y")
    assert frame.depth.tolist() == [[1500, 40000]]
    np.testing.assert_allclose(decode(frame).world_points()[0], [0, 0, 1.75], atol=1e-6)
