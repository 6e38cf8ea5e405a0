"""The JavaScript client's parts, against the shared vectors, Python's msgpack and the server."""

import json
import subprocess
import sys
from base64 import b64decode
from pathlib import Path

import msgpack
import numpy as np
import pytest
from chromium import Wire

from roomsense.client.local_server import local_server
from viewing import site

FOLDER = Path(__file__).parents[1] / "vectors"
VECTORS = json.loads((FOLDER / "vectors.json").read_text())
# Scripts in this file get the page's modules, and pass bytes as the vectors do.
PRELUDE = """
const { pack, unpack } = await import("/web/common/msgpack.js");
const { cameraOf, gridFor, resample, unproject } = await import("/web/ar/depth.js");
const { decompressed, depthResiduals } = await import("/web/ar/compression.js");
const { Stream } = await import("/web/ar/stream.js");
const given = JSON.parse(text, (_, v) => (v?.hex === undefined ? v : Uint8Array.fromHex(v.hex)));
const until = async (test) => { while (!test()) await new Promise((r) => setTimeout(r, 5)); };
const plain = (value) =>
  JSON.stringify(value, (_, v) => (v instanceof Uint8Array ? { hex: v.toHex() } : v));
"""


@pytest.fixture
def run(page, server):
    page.goto(site(server) + "ar")

    def evaluate(script, given):
        text = json.dumps(given, default=lambda data: {"hex": data.hex()})
        source = (
            f"async (text) => {{ {PRELUDE} return plain(await (async () => {{ {script} }})()) }}"
        )
        return json.loads(page.evaluate(source, text))

    return evaluate


def test_the_shared_messages(run):
    script = "return given.map((v) => [unpack(v.bytes.buffer), pack(v.message)])"
    for vector, (read, written) in zip(
        VECTORS["messages"], run(script, VECTORS["messages"]), strict=True
    ):
        assert read == vector["message"]
        ours, theirs = (bytes.fromhex(each["hex"]) for each in (written, vector["bytes"]))
        assert msgpack.unpackb(ours) == msgpack.unpackb(theirs)


def test_msgpack_agrees_with_pythons_at_every_change_of_form(run):
    edges = [2**bits + step for bits in (5, 7, 8, 15, 16, 31, 32, 52) for step in (-1, 0, 1)]
    values = [*edges, *(-edge for edge in edges), 0.1, -2.5e300, None, True, False, "é😀"]
    for size in (0, 15, 16, 31, 32, 255, 256, 65535, 65536):
        values += ["x" * size, bytes(size), [[1]] * size, {f"k{i}": [i] for i in range(size)}]
    packed = [msgpack.packb(value) for value in values]
    again = run("return given.map((bytes) => pack(unpack(bytes.buffer)))", packed)
    assert [bytes.fromhex(each["hex"]) for each in again] == packed
    assert run("return unpack(given.buffer)", msgpack.packb(0.5, use_single_float=True)) == 0.5


def test_the_shared_compression(run):
    script = """const answer = unpack(given.answer.buffer);
      const failure = await decompressed(answer, 3).catch((error) => error.name);
      return [depthResiduals(given.depth, given.width), await decompressed(answer, 4), failure];"""
    residuals, answer, too_long = run(script, vector := VECTORS["compression"])
    assert residuals == vector["residuals"]
    assert (answer["labels"], answer["confidence"]) == (vector["labels"], vector["confidence"])
    assert too_long == "RangeError"


def test_the_shared_webxr_frames(run):
    vectors = [vector for vector in VECTORS["frames"] if vector["platform"] == "webxr"]
    script = """return given.map(({ given: g }) => {
      const info = { ...g.depth, data: g.depth.data.buffer, rawValueToMeters: g.raw_value_to_meters,
        normDepthBufferFromNormView: { matrix: g.norm_depth_buffer_from_norm_view } };
      const view = { projectionMatrix: g.projection_matrix, transform: { matrix: g.transform } };
      const grid = gridFor(info);
      return pack({ camera: cameraOf(view, ...grid), depth: resample(info, g.data_format, grid) });
    })"""
    assert len(vectors) >= 2
    for vector, packed in zip(vectors, run(script, vectors), strict=True):
        frame, expected = msgpack.unpackb(bytes.fromhex(packed["hex"])), vector["frame"]
        assert frame["depth"].hex() == expected["depth"]["hex"]
        for name, value in expected["camera"].items():
            assert frame["camera"][name] == pytest.approx(value, abs=1e-5)


def test_every_shared_frame_unprojects_to_its_points(run):
    script = """return given.map(({ frame: { camera, depth }, points }) => points.map(({ u, v }) =>
      unproject({ camera, depth: new Uint16Array(depth.buffer) }, u, v)))"""
    for vector, points in zip(VECTORS["frames"], run(script, VECTORS["frames"]), strict=True):
        np.testing.assert_allclose(points, [each["world"] for each in vector["points"]], atol=2e-3)


def test_a_generated_room_gets_its_floor_back_within_the_window(run, page, tmp_path):
    subprocess.check_call([sys.executable, FOLDER / "room.py", tmp_path / "room.json"])
    frames = json.loads((tmp_path / "room.json").read_text())["frames"]
    script = """
      const answers = [];
      let [sent, most] = [0, 0];
      const stream = new Stream({ labelled: (_, answer) => answers.push(answer), trouble(error) {
        throw new Error(error.message);
      } });
      const deadline = performance.now() + 120_000;
      while (answers.length < given.length) {
        if (performance.now() > deadline) throw new Error("a frame got no labels");
        while (sent < given.length && stream.hasRoom()) {
          const { camera, depth } = given[sent++];
          stream.send({ camera, depth: Uint8Array.fromBase64(depth) });
          most = Math.max(most, sent - answers.length);
        }
        await new Promise((resolve) => setTimeout(resolve, 5));
      }
      return { answers, most, ready: stream.ready };"""
    result = run(script, frames)
    assert result["ready"]["compression"] == "deflate"
    windows = [answer.get("window", 0) for answer in result["answers"]]
    # An answer frees its place at once, and reaches the listener only when it is unpacked.
    assert (
        result["ready"]["window"] <= result["most"] <= 2 * max(*windows, result["ready"]["window"])
    )
    floor = [entry["name"] for entry in result["ready"]["classes"]].index("floor")
    labels = b"".join(bytes.fromhex(answer["labels"]["hex"]) for answer in result["answers"])
    called = np.frombuffer(labels, np.uint8) == floor
    truth = np.frombuffer(b"".join(b64decode(frame["floor"]) for frame in frames), bool)
    assert (called & truth).sum() / (called | truth).sum() > 0.9


def test_a_reset_while_offline_is_not_resumed(run, page):
    wire = Wire(page)
    script = """
      const Native = WebSocket;
      let socket;
      globalThis.WebSocket = function (url) { return (socket = new Native(url)); };
      const stream = new Stream({ trouble: () => stream.reset() });
      await until(() => stream.hasRoom());
      const first = stream.ready;
      socket.close();
      await until(() => stream.ready !== first);
      return [first, stream.ready];"""
    first, second = run(script, None)
    assert second["session"] != first["session"]
    assert ["resume" in hello for hello in wire.sent("hello")] == [False, False]


def test_an_idle_stream_comes_back_only_when_there_is_a_frame(run, page):
    script = """
      let loss;
      const stream = new Stream({ trouble: (each) => (loss = each) });
      await until(() => loss?.final === false);
      const first = stream.ready;
      await new Promise((resolve) => setTimeout(resolve, 1000));
      const hasStayedAway = stream.ready === first;
      await until(() => stream.hasRoom());
      return [loss.code, hasStayedAway, stream.ready.resumed];"""
    with local_server("--model", "sparse", "--idle-seconds", "0.5") as impatient:
        page.goto(site(impatient) + "ar")
        assert run(script, None) == ["idle", True, True]
