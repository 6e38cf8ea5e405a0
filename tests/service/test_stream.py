"""Over real sockets, with a client written from docs/protocol.md alone."""

import io
import json
import socket

import msgpack
import numpy as np
import pytest
from websockets.exceptions import ConnectionClosed
from websockets.sync.client import connect

from helpers import run_cli
from roomsense import Client, Frame, Pipeline, Slimmer, label
from roomsense.client.local_server import local_server
from roomsense.formats.scans import read_scan
from serving import CAMERA, FLOOR, POSE, ask, camera, http, jpeg, stream


def test_a_frame_is_answered_as_the_protocol_says(server):
    depth = np.full(3072, 1400, "<u2")
    depth[5] = 0
    with stream(server, labels="arkit", unknown_field=[1]) as (connection, ready):
        answer = ask(connection, {**FLOOR, "depth": depth.tobytes(), "time": 1.5, "image": None})
        assert not connection.protocol.extensions
    assert (ready["type"], ready["protocol"], ready["model"]) == ("ready", 1, "sparse")
    assert ready["classes"][2]["name"] == "floor"
    assert (answer["type"], answer["id"], answer["source"]) == ("labels", 7, "sparse")
    assert answer["labels"] == bytes([2] * 5 + [255] + [2] * 3066)
    assert len(answer["confidence"]) == 3072
    total = answer["timing"].pop("total")
    assert list(answer["timing"]) == [
        "queue",
        "decode",
        "memory",
        "simplify",
        "segment",
        "propagate",
    ]
    assert sum(answer["timing"].values()) <= total + 0.01
    assert answer["over_budget"] == (total > 33)


@pytest.mark.parametrize(
    ("changes", "code", "named"),
    [
        ({"depth": b"\0" * 100}, "bad_frame", "depth"),
        ({"depth": [1400] * 3072}, "bad_frame", "depth"),
        ({"depth": None}, "bad_frame", "depth"),
        ({"points": b""}, "bad_frame", "points"),
        ({"depth": None, "points": b"\0" * 13}, "bad_frame", "points"),
        ({"depth": None, "points": b"\0" * 12, "colors": b"\0" * 4}, "bad_frame", "colors"),
        ({"confidence": b"\0"}, "bad_frame", "confidence"),
        ({"camera": None}, "bad_camera", "camera"),
        (camera(fx=0), "bad_camera", "camera.fx"),
        (camera(fy=float("nan")), "bad_camera", "camera.fy"),
        (camera(cx=960), "bad_camera", "camera.cx"),
        (camera(width="wide"), "bad_camera", "camera.width"),
        (camera(pose=POSE[:12]), "bad_pose", "camera.pose"),
        (camera(pose=np.reshape(POSE, (4, 4)).T.ravel().tolist()), "bad_pose", "column by column"),
        (camera(pose=np.diag([2, 2, 2, 1]).ravel().tolist()), "bad_pose", "not rigid"),
        (camera(pose=np.diag([1, 1, -1, 1]).ravel().tolist()), "bad_pose", "mirrored"),
        (camera(width=4000, height=3000, fx=3000, fy=3000), "too_large", "depth"),
        ({"image": b"no picture"}, "bad_image", "image"),
        ({"image": jpeg(640, 480)[:900]}, "bad_image", "image"),
        ({"image": jpeg(160, 90)}, "bad_image", "160x90"),
        (
            {"image": jpeg(64, 48), "image_camera": {**CAMERA, "fx": -1}},
            "bad_camera",
            "image_camera.fx",
        ),
    ],
)
def test_a_bad_frame_names_the_field_and_leaves_the_connection_open(server, changes, code, named):
    with stream(server) as (connection, _):
        error = ask(connection, {**FLOOR, **changes})
        assert (error["type"], error["id"], error["code"]) == ("error", 7, code)
        assert named in error["message"]
        assert ask(connection, FLOOR)["type"] == "labels"


@pytest.mark.parametrize(
    "message",
    ["text", b"", b"\xc1", b"\x91" * 5000, msgpack.packb([1]), {"id": 1}, {"type": "dance"},
     {**FLOOR, "id": "x"}, {"type": "frame", "junk": [[{}] * 4000] * 4000}],
    ids=range(9),
)  # fmt: skip
def test_a_bad_message_leaves_the_connection_open(server, message):
    with stream(server) as (connection, _):
        assert ask(connection, message)["type"] == "error"
        assert ask(connection, FLOOR)["type"] == "labels"


def test_mutated_frames_each_get_one_answer_and_never_an_internal_failure(server):
    rng, small = np.random.default_rng(0), camera(width=8, height=6, fx=6.0, fy=6.0, cx=4.0, cy=3.0)
    packed = msgpack.packb({**FLOOR, **small, "depth": b"\5" * 96, "image": jpeg(8, 6)})
    with stream(server) as (connection, _):
        for _ in range(600):
            mutated = np.frombuffer(packed, np.uint8).copy()
            mutated[rng.integers(0, 500, 2)] = rng.integers(0, 256, 2)
            answer = ask(connection, mutated.tobytes())
            assert answer["type"] == "labels" or answer["code"] != "model_failed"


@pytest.mark.parametrize("count", [0, 1])
def test_empty_and_one_point_frames_are_answered(server, count):
    with stream(server) as (connection, _):
        answer = ask(connection, {"type": "frame", "id": 1, "points": b"\0" * 12 * count})
        assert (len(answer["labels"]), answer["kept"]) == (count, count)
        assert ask(connection, {**FLOOR, "depth": b"\0" * 6144})["labels"] == b"\xff" * 3072


@pytest.mark.parametrize(
    ("hello", "named"),
    [({"up": "x"}, "up"), ({"model": "../models/sparse"}, "model"), ({"labels": "coco"}, "labels"),
     ({"budget_ms": -1}, "budget_ms"), ({"ratio": 7}, "ratio"), ({"type": "frame"}, "hello")],
)  # fmt: skip
def test_a_bad_hello_gets_an_error_and_a_close(server, hello, named):
    with stream(server, **hello) as (connection, error):
        assert error["type"] == "error"
        assert named in error["message"]
        with pytest.raises(ConnectionClosed, match="1008"):
            connection.recv(10)


def test_a_flood_loses_old_frames_and_keeps_the_newest(server):
    points = np.random.default_rng(0).uniform(0, 9, (8000, 3)).astype("<f4").tobytes()
    with stream(server, budget_ms=0) as (connection, _):
        for number in range(30):
            connection.send(msgpack.packb({"type": "frame", "id": number, "points": points}))
        answers = [msgpack.unpackb(connection.recv(60)) for _ in range(30)]
    labelled = [answer["id"] for answer in answers if answer["type"] == "labels"]
    dropped = [answer["id"] for answer in answers if answer["type"] == "dropped"]
    assert sorted(labelled + dropped) == list(range(30))
    assert dropped
    assert labelled == sorted(labelled)
    assert labelled[-1] == 29


def test_a_client_within_the_window_loses_nothing(server):
    with stream(server) as (connection, ready):
        for _ in range(ready["window"] - 1):
            connection.send(msgpack.packb(FLOOR))
        assert {ask(connection, FLOOR)["type"] for _ in range(200)} == {"labels"}


@pytest.mark.parametrize(
    ("model", "options"),
    [("sparse", {}), ("gsip", {"simplify": "hierarchy", "cluster_size": 12, "k": 3})],
)
def test_the_socket_gives_the_librarys_labels(server, views, model, options):
    frame = Frame(depth=views[0].frame.depth, camera=views[0].frame.camera, up="z")
    with Client(server.url, up="z", budget_ms=0, model=model, **options) as client:
        remote = client.label(frame)
    local = Pipeline(model, slimmer=Slimmer(**options)).label(frame)
    assert np.array_equal(remote.labels, local.labels)
    assert (remote.classes, remote.kept) == (local.classes, local.kept)


def test_frames_are_logged(tmp_path):
    log = tmp_path / "latency.jsonl"
    with (
        local_server("--model", "sparse", "--latency-log", str(log)) as server,
        stream(server, budget_ms=1e-6) as (connection, ready),
    ):
        answer = ask(connection, FLOOR)
    (entry,) = map(json.loads, log.read_text().splitlines())
    assert (entry["session"], entry["id"], entry["over_budget"]) == (ready["session"], 7, True)
    assert entry["timing"] == answer["timing"]


def test_an_uploaded_scan_comes_back_labelled(server, room, tmp_path):
    np.save(upload := io.BytesIO(), room.frame.points)
    status, body = http(server, "/v1/segment?labels=arkit", upload.getvalue())
    assert status == 200
    (tmp_path / "out.ply").write_bytes(body)
    scan = read_scan(tmp_path / "out.ply")
    assert np.array_equal(scan.points, room.frame.points)
    assert np.array_equal(scan.properties["label"], label(room.frame.points, labels="arkit").labels)
    for path, body, named in [
        ("?up=w", b"1 2 3", b"up"),
        ("?name=a.ply", b"ply\nbroken", b"a.ply"),
    ]:
        status, answer = http(server, "/v1/segment" + path, body)
        assert status == 400
        assert named in answer


def test_serve_refuses_a_busy_port_and_an_open_network(capsys):
    with socket.create_server(("127.0.0.1", 0)) as taken, pytest.raises(SystemExit, match="in use"):
        run_cli(capsys, "serve", "--port", taken.getsockname()[1])
    with pytest.raises(SystemExit, match="needs --token"):
        run_cli(capsys, "serve", "--host", "0.0.0.0")


def test_a_client_that_asks_for_nothing_gets_nothing_new(server):
    with connect(server.url, proxy=None) as connection:
        ask(connection, {"type": "hello"})
        answer = ask(connection, FLOOR)
    assert list(answer) == [
        "type", "id", "labels", "confidence", "kept", "source", "epoch", "epoch_reason", "located",
        "search", "keyframes", "timing", "over_budget",
    ]  # fmt: skip
