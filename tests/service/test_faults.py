import json
import signal
import socket
import struct
from pathlib import Path

import msgpack
import psutil
import pytest
from websockets.exceptions import ConnectionClosed

from helpers import run_cli
from serving import FLOOR, ask, camera, eventually, floor_at, http, metric, running, stream, take

# The model fails on a frame of one point, and waits for a file on a frame of two.
ODD_MODEL = """
import os, time
from roomsense.segmenters.sparse import SparseSegmenter
decide = SparseSegmenter.decide
def odd(self, cloud, *rest):
    if len(cloud) == 1:
        raise RuntimeError("the model broke")
    if len(cloud) == 2:
        open({0!r} + "/entered", "w").close()
        while not os.path.exists({0!r} + "/go"):
            time.sleep(0.01)
    return decide(self, cloud, *rest)
SparseSegmenter.decide = odd
"""


def points(count, number=1):
    data = b"".join(struct.pack("<3f", x, 0, 0) for x in range(count))
    return {"type": "frame", "id": number, "points": data}


def test_a_failing_or_stuck_model_affects_one_client_and_a_stop_finishes_frames(tmp_path):
    full = ["--latency-log", "/dev/full"] * Path("/dev/full").exists()
    with (
        running(tmp_path, *full, patch=ODD_MODEL.format(str(tmp_path))) as server,
        stream(server) as (odd, _),
        stream(server) as (sound, _),
    ):
        assert [ask(odd, points(1))["code"] for _ in range(3)] == ["model_failed"] * 3
        for number in 1, 2:
            odd.send(msgpack.packb(points(2, number)))
        eventually((tmp_path / "entered").exists)
        assert ask(sound, FLOOR)["type"] == "labels"

        server.process.send_signal(signal.SIGUSR1)
        eventually(lambda: http(server, "/readyz")[0] == 503)
        assert (http(server, "/healthz")[0], ask(sound, FLOOR)["type"]) == (200, "labels")

        server.process.terminate()
        with pytest.raises(ConnectionClosed, match="1012"):
            take(sound)
        assert ask(odd, points(3, 3)) == {"type": "dropped", "id": 3, "reason": "stopping"}
        (tmp_path / "go").touch()
        assert [(a["type"], a["id"]) for a in (take(odd), take(odd))] == [
            ("labels", 1),
            ("labels", 2),
        ]
        with pytest.raises(ConnectionClosed, match="1012"):
            take(odd)
        assert server.process.wait(60) == 0
    log = server.log.read_text()
    assert log.count("RuntimeError: the model broke") == log.count("Traceback") == 1
    assert log.count("cannot write the latency log") == bool(full)


def test_a_full_server_keeps_its_clients_and_an_idle_one_is_told(tmp_path):
    with running(tmp_path, "--max-sessions", 1, "--idle-seconds", 2) as server:
        with stream(server) as (first, ready), stream(server) as (second, error):
            assert (ready["limits"]["sessions"], ready["limits"]["idle_seconds"]) == (1, 2)
            assert (error["code"], "limit of 1 sessions" in error["message"]) == (
                "server_full",
                True,
            )
            with pytest.raises(ConnectionClosed, match="1013"):
                take(second)
            assert ask(first, FLOOR)["type"] == "labels"
            assert take(first)["code"] == "idle"
        with stream(server) as (_, ready):
            assert ready["type"] == "ready"
        assert 'errors_total{code="server_full"} 1' in http(server, "/metrics")[1].decode()


def test_clients_that_vanish_or_never_read_leave_nothing_behind(server):
    process, large = psutil.Process(server.pid), camera(width=640, height=480, fx=500, fy=500)
    frame = msgpack.packb({**FLOOR, **large, "depth": b"\5" * 614_400})
    eventually(lambda: metric(server, "roomsense_sessions") == 0)
    files = process.num_fds()
    for number in range(20):
        with stream(server) as (connection, _):
            if number == 0:  # It stops reading, with megabytes of answers on their way.
                connection.socket.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1024)
                for _ in range(40):
                    connection.send(frame)
                with stream(server) as (other, _):
                    assert ask(other, FLOOR)["type"] == "labels"
            connection.send(msgpack.packb(floor_at(number)))
            connection.socket.sendall(b"\x82\xfe\xff\xff" + bytes(100))  # the start of a message
            connection.socket.setsockopt(
                socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0)
            )
            connection.close_socket()
    eventually(lambda: metric(server, "roomsense_sessions") == 0 and process.num_fds() <= files)


def test_limits_are_named(server):
    with stream(server) as (connection, ready):
        for depth in 40, 5000:
            assert "nesting" in ask(connection, b"\x91" * depth + b"\0")["message"]
        far = {**points(0), "points": struct.pack("<9f", 0, 0, 0, 0, 0, 1, 5000, 0, 0)}
        assert "1000 m" in ask(connection, far)["message"]
        with pytest.raises(ConnectionClosed):
            ask(connection, bytes(ready["limits"]["message_bytes"] + 1))
    status, body = http(server, "/v1/segment", b"", **{"Content-Length": str(1 << 40)})
    assert (status, json.loads(body)["code"]) == (413, "too_large")


def test_a_damaged_model_stops_the_start_with_its_name(tmp_path, capsys):
    manifest = Path(__file__).parents[2] / "models/sparse/model.json"
    (tmp_path / "model.json").write_bytes(manifest.read_bytes())
    (tmp_path / json.loads(manifest.read_bytes())["file"]).write_bytes(b"not a network")
    with pytest.raises(SystemExit, match=f"cannot load {tmp_path}"):
        run_cli(capsys, "serve", "--port", 0, "--model", tmp_path)
