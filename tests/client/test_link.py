"""Compression, pacing and the emulated link, against a real server."""

import asyncio
import json
import subprocess
import sys
import time
from dataclasses import replace

import numpy as np
import pytest

from roomsense import Client, open_recording
from roomsense.client.address import Address
from roomsense.client.encoded import EncodedFrames
from roomsense.client.link import Link, emulated
from roomsense.client.local_server import local_server
from roomsense.client.replay import replay
from roomsense.frames.compression import COMPRESSIONS
from roomsense.frames.packed import frame_template, with_id
from roomsense.protocol.requests import read_request

EXACT = {"up": "z", "fuse": False, "budget_ms": 0}


@pytest.mark.parametrize("method", COMPRESSIONS)
def test_compression_changes_nothing_but_the_bytes(server, views, method):
    frame = replace(views[0].frame, image=None)
    with (
        Client(server.url, **EXACT) as plain,
        Client(server.url, **EXACT, compression=["brotli", method, "zstd"]) as packing,
    ):
        expected, result = plain.label(frame), packing.label(frame)
        assert (plain.ready["compression"], packing.ready["compression"]) == (None, method)
    np.testing.assert_array_equal(result.labels, expected.labels)
    np.testing.assert_array_equal(result.confidence, expected.confidence)
    assert packing.traffic.sent < 0.6 * plain.traffic.sent
    assert packing.traffic.received < 0.4 * plain.traffic.received


@pytest.mark.parametrize("compression", [[], ["zstd"]])
def test_confidence_can_be_left_out(server, views, compression):
    with Client(server.url, **EXACT, confidence=False, compression=compression) as client:
        client.send(views[0].frame)
        answer = client.receive()
        assert "confidence" not in answer
        result = client.result(answer, views[0].frame.shape)
    assert (result.labels.shape, result.confidence.size) == ((192, 256), 0)


def test_only_another_machine_gets_compression_unasked():
    here = ["localhost:1", "127.0.0.2:1", "ws://[::1]:1"]
    elsewhere = ["192.168.1.2:1", "box.local:1", "localhost.example:1"]
    assert [url for url in here + elsewhere if Address.parse(url).is_this_machine] == here


@pytest.mark.parametrize("report", [3, {"id": 1}, {"id": 1, "round_trip_ms": float("nan")}])
def test_a_bad_report_is_named(views, report):
    request = read_request(with_id(frame_template(views[0].frame), 2, {"last_answer": report}))
    assert request.id == 2 and str(request.error).startswith("last_answer: ")


def test_the_link_keeps_the_bytes_and_is_never_quicker_than_it_says():
    sent = np.random.default_rng(0).bytes(200_000)

    async def echo(reader, writer):
        writer.write(await reader.readexactly(len(sent)))
        writer.close()

    async def round_trip():
        async with (
            await asyncio.start_server(echo, "127.0.0.1", 0) as far,
            emulated(Link(40, 25), *far.sockets[0].getsockname()) as port,
        ):
            reader, writer = await asyncio.open_connection("127.0.0.1", port)
            started = time.monotonic()
            writer.write(sent)
            back = await reader.read()
            writer.close()
            return back, time.monotonic() - started

    back, seconds = asyncio.run(round_trip())
    assert back == sent and seconds > 2 * (0.040 + 0.025) - 0.005


def test_over_a_long_link_the_window_grows(server, views):
    frames = EncodedFrames.encode([(0, views[0].frame)], "zstd")
    (log,) = replay(frames, server.url, {}, fps=30, duration=2.5, link=Link(1000, 75))
    assert log.ready["compression"] == "zstd"
    assert max(answer.get("window", 0) for answer in log.answers) > log.ready["window"]


def test_a_client_that_sends_whenever_it_may_loses_no_frame(server, views):
    template, answers = frame_template(views[0].frame), []
    with Client(server.url, up="z") as client:
        for _ in range(200):
            while not client.wants_frame:
                answers.append(client.receive())
            client.send(template)
    assert {answer["type"] for answer in answers} == {"labels"}
    assert max(answer.get("window", 0) for answer in answers) > 2


def test_images_are_asked_for_only_while_keyframes_need_them(encoder, views):
    frame = views[0].frame
    with local_server("--model", "vision-small") as box:
        with Client(box.url, up="z", fuse=False) as client:
            client.label(frame)
            assert client.wants_image and not client.ready["asks_for_images"]
        with Client(box.url, up="z") as client:
            bare = replace(frame, image=None)
            assert client.wants_image
            result = client.label(frame)
            while not result.keyframes:
                result = client.label(bare)
            assert not client.label(bare).wants_image and not client.wants_image
            for _ in range(3):  # The room knows nothing of this other view.
                client.label(replace(views[3].frame, image=None))
            assert client.wants_image
            client.label(views[3].frame)
            assert not client.wants_image


def test_a_compressed_session_is_recorded_and_played_over_a_link(tmp_path, server, views):
    with (
        local_server("--model", "sparse", "--record", str(tmp_path)) as box,
        Client(box.url, **EXACT, compression=["deflate"]) as client,
    ):
        for view in views[:3]:
            client.label(view.frame)
    (path,) = tmp_path.glob("*.rsrec")
    depths = [frame.depth for _, frame in open_recording(path).frames()]
    np.testing.assert_array_equal(depths, [view.frame.depth for view in views[:3]])
    command = ["replay", path, "--url", server.url, "--link", "100,5", "--json"]
    report = json.loads(subprocess.check_output([sys.executable, "-m", "roomsense", *command]))
    assert report["answered"] == 3
    assert report["bytes_up_a_frame"] == pytest.approx(path.stat().st_size / 3, rel=0.02)
    assert report["bytes_down_a_frame"] < 40_000
