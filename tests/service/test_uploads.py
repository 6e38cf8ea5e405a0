"""Uploads that take long, because they are labelled through pictures."""

import io
import json
import socket
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import urlsplit

import numpy as np
import pytest

from roomsense.formats.labelled_cloud import LabelledCloud
from roomsense.frames.orientation import Orientation
from serving import eventually, gate, http, running


@pytest.fixture
def coloured_scan(room):
    points, colors = room.frame.points[::3], room.frame.colors[::3]
    labels, file = np.zeros(len(points), np.uint8), io.BytesIO()
    LabelledCloud(points, labels, labels, ("any",), Orientation.level("z"), colors).save(file)
    return file.getvalue()


def progress(server, job):
    status, body = http(server, f"/v1/segment?job={job}")
    return json.loads(body)["done"] if status == 200 else None


def test_an_upload_tells_its_progress_and_ends_when_its_client_goes(
    tmp_path, encoder, coloured_scan
):
    views = gate(tmp_path, "roomsense.pipeline.scan_views", "on_all_cores")
    # Each batch of views waits at the gate, which shuts again behind it.
    shut = f"lambda: os.remove({str(tmp_path / 'on_all_cores.open')!r})"
    patch = f"{views.patch}\nmodule._VIEWS_AT_ONCE, module._look = 1, lambda *_: {shut}"
    path = "/v1/segment?model=auto&up=z&job=mine"
    with running(tmp_path, patch=patch) as server, ThreadPoolExecutor() as pool:
        assert progress(server, "mine") is None
        address = urlsplit(server.url)
        with socket.create_connection((address.hostname, address.port)) as connection:
            head = (
                f"POST {path} HTTP/1.1\r\nHost: localhost\r\nContent-Length: {len(coloured_scan)}"
            )
            connection.sendall(f"{head}\r\n\r\n".encode() + coloured_scan)
            eventually(lambda: views.calls() == 1)
            assert progress(server, "mine") == 0
            views.open()
            eventually(lambda: views.calls() == 2)
            assert 0 < progress(server, "mine") < 0.5
            status, body = http(server, path, b"0 0 0")
            assert (status, b"another upload" in body) == (400, True)
        waiting = pool.submit(http, server, "/v1/segment?model=sparse&up=z", coloured_scan)
        eventually(lambda: views.open() or progress(server, "mine") is None)
        assert waiting.result()[0] == 200
        assert views.calls() <= 3
