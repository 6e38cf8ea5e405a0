"""Real servers, and a client written from docs/protocol.md alone."""

import io
import re
import subprocess
import sys
import time
import urllib.error
import urllib.request
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote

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
    command = [sys.executable, "-c", program, "serve", "--port", "0", "--model", "sparse"]
    with (
        (folder / "server.log").open("a") as log,
        subprocess.Popen(
            [*command, *map(str, options)], stdout=subprocess.PIPE, stderr=log, text=True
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
