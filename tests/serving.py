"""Real servers, and a client written from docs/protocol.md alone."""

import io
import json
import os
import re
import socket
import subprocess
import sys
import time
import urllib.error
import urllib.request
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from types import SimpleNamespace
from urllib.parse import quote, urlsplit

import msgpack
import numpy as np
from PIL import Image
from websockets.sync.client import connect

POSE = [1, 0, 0, 0.5, 0, 0, 1, 1.4, 0, -1, 0, 2, 0, 0, 0, 1]  # looking down from 1.4 m
CAMERA = {"width": 64, "height": 48, "fx": 50, "fy": 50, "cx": 31.5, "cy": 23.5, "pose": POSE}
FLOOR = {"type": "frame", "id": 7, "camera": CAMERA, "depth": np.full(3072, 1400, "<u2").tobytes()}


@dataclass
class Running:
    url: str
    process: subprocess.Popen
    log: Path


@contextmanager
def running(folder, *options, patch=""):
    """A server whose process and log a test can reach. `patch` is Python that runs first."""
    program = f"{patch}\nfrom roomsense.cli.main import main\nmain()"
    environment = {**os.environ, "XDG_DATA_HOME": str(folder / "share")}
    command = [sys.executable, "-c", program, "serve", "--port", "0", "--model", "sparse"]
    with (
        (folder / "server.log").open("a") as log,
        subprocess.Popen(
            [*command, *map(str, options)],
            stdout=subprocess.PIPE,
            stderr=log,
            text=True,
            env=environment,
        ) as process,
    ):
        try:
            url = re.search(r"wss?://\S+", process.stdout.readline())
            assert url, (folder / "server.log").read_text()
            yield Running(url[0], process, folder / "server.log")
        finally:
            process.terminate()


def ask(connection, message):
    connection.send(msgpack.packb(message) if isinstance(message, dict) else message)
    return take(connection)


def take(connection):
    return msgpack.unpackb(connection.recv(120))


@contextmanager
def stream(server, room=None, **hello):
    url = server.url if room is None else f"{server.url}?room={quote(room, safe='')}"
    with connect(url, max_size=None, proxy=None) as connection:
        yield connection, ask(connection, {"type": "hello", **hello})


def http(server, path, body=None, method=None, **headers):
    url = server.url.replace("ws:", "http:").replace("/v1/stream", path)
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    try:
        with opener.open(urllib.request.Request(url, body, headers, method=method)) as response:
            return response.status, response.read()
    except urllib.error.HTTPError as error:
        return error.code, error.read()


def jpeg(width, height):
    Image.new("RGB", (width, height)).save(buffer := io.BytesIO(), "JPEG")
    return buffer.getvalue()


def camera(**changes):
    return {"camera": {**CAMERA, **changes}}


def floor_at(x):
    """The floor, from `x` metres along."""
    return {**FLOOR, **camera(pose=[*POSE[:3], x, *POSE[4:]])}


def eventually(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "it never came true"
        time.sleep(0.02)
    return value


def rooms(server):
    return {each.get("name"): each for each in json.loads(http(server, "/v1/rooms")[1])["rooms"]}


def export(server, name, form="ply"):
    return http(server, f"/v1/rooms/export?room={quote(name, safe='')}&format={form}")


def request_export(server, query):
    """A request whose answer is not read."""
    address = urlsplit(server.url)
    connection = socket.create_connection((address.hostname, address.port))
    connection.sendall(f"GET /v1/rooms/export?{query} HTTP/1.1\r\nHost: localhost\r\n\r\n".encode())
    return connection


def visit(server, name, frame=FLOOR):
    with stream(server, name, space="anchor") as (connection, ready):
        answer = ask(connection, frame) if ready["type"] == "ready" else ready
    eventually(lambda: not rooms(server).get(name, {}).get("clients"))
    return answer


def metric(server, name):
    lines = http(server, "/metrics")[1].decode().splitlines()
    return next(float(line.split()[1]) for line in lines if line.startswith(f"{name} "))


def gate(folder, module, function, condition="True"):
    """`patch` makes a server's calls of a function wait until `open`. `calls` counts them."""
    calls, is_open = folder / f"{function}.calls", folder / f"{function}.open"
    calls.touch()
    patch = f"""
import os, time, {module} as module
real = module.{function}
def gated(*arguments):
    if {condition}:
        with open({str(calls)!r}, "a") as calls:
            calls.write(".")
        while not os.path.exists({str(is_open)!r}):
            time.sleep(0.01)
    return real(*arguments)
module.{function} = gated
"""
    return SimpleNamespace(
        patch=patch, open=is_open.touch, close=is_open.unlink, calls=lambda: calls.stat().st_size
    )
