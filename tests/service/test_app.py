"""`create_app`: mounted, under a test client, and under other ASGI servers."""

import json
import os
import re
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path
from types import SimpleNamespace

import msgpack
import pytest
from fastapi import FastAPI
from fastapi.testclient import TestClient
from starlette.websockets import WebSocketDisconnect

from roomsense import InputError, create_app
from roomsense.room.store import RoomStore
from serving import FLOOR, ask, http, stream

EXAMPLES = Path(__file__).parents[2] / "examples"
FACTORY = "roomsense.service.app:create_app()"
BEARER = {"Authorization": "Bearer sesame"}


def mounted(**settings):
    host = FastAPI()
    host.mount("/ar/sense", create_app(model="sparse", **settings))
    return host


def exchange(socket, message):
    socket.send_bytes(msgpack.packb(message))
    return msgpack.unpackb(socket.receive_bytes())


@contextmanager
def other_server(*arguments, folder):
    environment = {**os.environ, "ROOMSENSE_DATA_DIR": str(folder), "ROOMSENSE_MODEL": "sparse"}
    command = [sys.executable, *map(str, arguments)]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, env=environment) as process:
        try:
            lines = (re.search(r"unning on http(\S+)", line) for line in process.stderr)
            yield process, f"ws{next(filter(None, lines))[1]}"
        finally:
            process.terminate()


def test_a_mounted_app_serves_every_route_under_its_prefix(tmp_path):
    # Without `with`, each request and each socket gets an event loop of its own.
    client, url = TestClient(mounted(data_dir=tmp_path)), "/ar/sense/v1/stream?room=hall"
    with client.websocket_connect(url) as first, client.websocket_connect(url) as second:
        ready = exchange(first, {"type": "hello", "space": "a"})
        exchange(second, {"type": "hello", "space": "a"})
        assert [exchange(each, FLOOR)["source"] for each in (first, second)] == ["sparse", "memory"]
        assert client.get("/ar/sense/v1/rooms").json()["rooms"][0]["clients"] == 2
        with client.websocket_connect("/ar/sense/v1/viewer") as viewer:
            assert exchange(viewer, {"type": "hello"})["type"] == "ready"
            assert len(msgpack.unpackb(viewer.receive_bytes())["sources"]) == 3
    assert len(RoomStore(tmp_path).load("hall")) > 500
    with client.websocket_connect(url) as again:
        assert exchange(again, {"type": "hello", "space": "a", "resume": ready["session"]})[
            "resumed"
        ]
    scene = client.get("/ar/sense/v1/rooms/export?room=hall&format=json").json()
    assert [surface["kind"] for surface in scene["surfaces"]] == ["floor"]
    cloud = client.get("/ar/sense/v1/rooms/export?room=hall").content
    assert client.post("/ar/sense/v1/segment?up=y", content=cloud).content.startswith(b"ply")
    page = client.get("/ar/sense")
    for link in re.findall(r'(?:href|src)="([^"]+)"', page.text):
        assert client.get(page.url.join(link)).status_code == 200


def test_the_token_and_origin_checks_hold_when_mounted():
    client = TestClient(mounted(token="sesame", save_rooms=False))
    statuses = [
        client.get("/ar/sense/v1/rooms", headers=headers).status_code
        for headers in ({}, BEARER, BEARER | {"Origin": "https://evil.example"})
    ]
    assert statuses == [401, 200, 403]
    for path in "/ar/sense/v1/stream", "/ar/sense/v1/viewer":
        for hello, outcome in [
            ({"token": "wrong"}, "bad_token"),
            ({"token": "sesame", "padding": bytes(2 << 20)}, "too_large"),
            ({"token": "sesame"}, None),
        ]:
            with client.websocket_connect(path) as socket:
                assert exchange(socket, {"type": "hello", **hello}).get("code") == outcome
        foreign = client.websocket_connect(path, headers={"Origin": "https://evil.example"})
        with pytest.raises(WebSocketDisconnect), foreign:
            pass


def test_without_a_token_only_this_machine_is_served():
    """Another ASGI server may listen on any address, and a client may claim any host name."""
    app = create_app(model="sparse", save_rooms=False)
    for peer, host, status in [
        ("127.0.0.1", "localhost", 200),
        ("::ffff:127.0.0.1", "localhost", 200),
        ("192.0.2.7", "localhost", 403),
        ("192.0.2.7", "testserver", 403),
        ("127.0.0.1", "evil.example", 403),
    ]:
        client = TestClient(app, client=(peer, 5000))
        assert client.get("/v1/rooms", headers={"Host": host}).status_code == status


def test_an_app_can_be_started_again_after_a_stop(tmp_path):
    app = create_app(model="sparse", data_dir=tmp_path)
    for source in "sparse", "memory":
        with TestClient(app) as client, client.websocket_connect("/v1/stream?room=a") as socket:
            assert client.get("/readyz").status_code == 200
            exchange(socket, {"type": "hello", "space": "a"})
            assert exchange(socket, FLOOR)["source"] == source


@pytest.mark.parametrize(
    ("settings", "cause"),
    [({"tokn": "x"}, "no setting 'tokn'"), ({"port": 80}, "your ASGI server"),
     ({"max_rooms": 0}, "max_rooms"), ({"memory_mb": 50, "model": "sparse"}, "memory limit of 50"),
     ({"data_dir": __file__}, "cannot keep rooms")],
)  # fmt: skip
def test_a_wrong_setting_is_named(settings, cause):
    with pytest.raises(InputError, match=cause):
        create_app(**settings)


@pytest.mark.parametrize(
    ("arguments", "prefix"),
    [([EXAMPLES / "05_mount_in_fastapi.py", 0], "/roomsense"),
     (["-m", "hypercorn", FACTORY, "--bind=127.0.0.1:0", "--workers=0"], "")],
    ids=["the example", "hypercorn"],
)  # fmt: skip
def test_another_server_labels_frames_and_its_stop_loses_no_room(arguments, prefix, tmp_path):
    with other_server(*arguments, folder=tmp_path) as (process, address):
        server = SimpleNamespace(url=f"{address}{prefix}/v1/stream")
        assert http(server, "/v1/rooms", Origin="https://evil.example")[0] == 403
        example = [sys.executable, EXAMPLES / "02_stream_depth.py", address + prefix]
        assert "is floor" in subprocess.check_output(example, text=True)
        with stream(server, "hall", space="anchor") as (connection, _):
            assert ask(connection, FLOOR)["type"] == "labels"
            (listed,) = json.loads(http(server, "/v1/rooms")[1])["rooms"]
            process.terminate()
            if "hypercorn" in arguments:  # It stops only once its clients have left.
                connection.close()
            process.wait(60)
    assert len(RoomStore(tmp_path).load("hall")) == listed["voxels"]
