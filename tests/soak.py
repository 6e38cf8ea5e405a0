"""Long trials of a server of its own, too slow and too timed for the test suite.

Usage: python tests/soak.py overload|flood|mutations|leaks|hour|exports|stop|reloads|memory
"""

import socket
import struct
import sys
import threading
import time
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace

import msgpack
import numpy as np
import psutil

import soak_rooms
from roomsense.client.encoded import EncodedFrames
from roomsense.client.local_server import local_server
from roomsense.client.replay import replay
from roomsense.client.report import summarise
from roomsense.frames.packed import frame_template, with_id
from roomsense.synthetic.phone import phone_camera, render, walk
from roomsense.synthetic.room import generate_room
from serving import FLOOR, ask, camera, eventually, http, jpeg, stream, take


def lap(frames=300):
    return EncodedFrames.encode(
        (n / 30, view.frame) for n, view in enumerate(walk(generate_room(0), frames))
    )


def flood(server, encoded, rate, seconds, fuse=False):
    """Send at `rate`, whatever the window. Returns each answer's due time, age and type."""
    answers, count = {}, int(rate * seconds)
    with stream(server, up="z", fuse=fuse, budget_ms=0) as (connection, _):
        started, sent = time.perf_counter(), []

        def send():
            for number in range(count):
                time.sleep(max(started + number / rate - time.perf_counter(), 0))
                if time.perf_counter() > started + seconds:
                    break
                sent.append(time.perf_counter())
                connection.send(with_id(encoded.kept[number % len(encoded.kept)].template, number))
            connection.send(msgpack.packb({"type": "reset"}))

        threading.Thread(target=send).start()
        while (answer := take(connection))["type"] != "reset":
            assert answer["id"] not in answers, "a frame was answered twice"
            at = sent[answer["id"]]
            answers[answer["id"]] = at - started, 1000 * (time.perf_counter() - at), answer["type"]
    assert len(answers) == len(sent), "a frame was not answered"
    return list(answers.values())


def overload(server):
    encoded = lap(60)
    hello = {"fuse": False, "budget_ms": 0, "model": "sparse"}
    capacity = summarise(replay(encoded, server.url, hello, 4, 0, 5))["answered_fps"]
    with ProcessPoolExecutor(4) as pool:
        floods = [pool.submit(flood, server, encoded, 3 * capacity / 4, 60) for _ in range(4)]
        answers = [answer for each in floods for answer in each.result()]
    print(
        f"capacity {capacity:.0f} frames a second; {len(answers) / 60:.0f} sent, each answered once"
    )
    for start in range(0, 60, 10):
        ages = [age for at, age, kind in answers if kind == "labels" and 0 <= at - start < 10]
        print(
            f"from {start:2} s: age p50 {np.median(ages):.0f} ms, p99 {np.percentile(ages, 99):.0f}"
        )


def beside_a_flood(server):
    encoded = lap()
    for fuse in True, False:
        with ProcessPoolExecutor(1) as pool:
            flooding = pool.submit(flood, server, encoded, 100_000, 21)
            report = summarise(replay(encoded, server.url, {"fuse": fuse}, 1, 30, 20))
        within = report["round_trips_within_budget"] * report["answered"] / report["offered"]
        rate = len(flooding.result()) / 21
        print(f"fuse {fuse}: {within:.1%} within 33 ms, beside {rate:.0f} frames a second")


def mutations(server):
    rng, small = np.random.default_rng(0), camera(width=8, height=6, fx=6.0, fy=6.0, cx=4.0, cy=3.0)
    depth = {**FLOOR, **small, "depth": b"\5" * 96, "confidence": b"\xff" * 48}
    cloud = {**FLOOR, **small, "depth": None, "points": rng.random(30, "f").tobytes()}
    pictured = {**depth, "image": jpeg(8, 6)}
    seeds = *(depth, cloud, pictured) * 6, {"type": "scene"}, {"type": "reset"}
    packed, outcomes = [msgpack.packb(seed) for seed in seeds], Counter()
    with stream(server) as (connection, _):
        for number in range(100_000):
            message = bytearray(packed[number % len(packed)])
            for place in rng.integers(0, len(message), rng.integers(1, 4)):
                message[place : place + rng.choice([1, 1, 1, 0, 4])] = rng.bytes(1)
            answer = ask(connection, bytes(message))
            outcomes[answer.get("code", answer["type"])] += 1
        ask(connection, {"type": "reset"})
        assert set(ask(connection, FLOOR)["labels"]) == {1}, "the floor is no longer floor"
    print(dict(outcomes))
    assert "model_failed" not in outcomes


def leaks(server):
    rng, room, process = np.random.default_rng(0), generate_room(0), psutil.Process(server.pid)

    def frame():
        width = rng.integers(16, 641)
        size = width, int(width * rng.uniform(0.5, 0.75))
        pose = np.array([*rng.uniform(-1, 1, 2), 1.4]), rng.uniform(0, 6.3), -0.3
        return with_id(frame_template(render(room, phone_camera(*pose, size)).frame), 0)

    def churn(frames, aborts):
        with stream(server, up="z") as (connection, _):
            assert {ask(connection, frame())["type"] for _ in range(frames)} == {"labels"}
        for _ in range(aborts):
            with stream(server, up="z") as (connection, _):
                connection.send(frame())
                connection.socket.setsockopt(
                    socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0)
                )
                connection.close_socket()
        eventually(lambda: b"roomsense_sessions 0" in http(server, "/metrics")[1])
        time.sleep(3)
        usage = process.memory_info().rss / 1e6, process.num_threads(), process.num_fds()
        print(
            "{:.0f} MB, {} threads, {} files".format(*usage), f"after {frames} and {aborts} aborts"
        )

    churn(500, 100)
    churn(5000, 1000)
    used = sum(process.cpu_times()[:2])
    time.sleep(10)
    print(f"{sum(process.cpu_times()[:2]) - used:.2f} s of CPU in 10 idle seconds")


def hour(server):
    """108,000 frames of a walk at 1 m/s past the same furniture, again and again."""
    room, period, steps = generate_room(0), 8, 240
    furniture = [room.boxes[6:] + np.eye(7)[0] * period * copy for copy in (-1, 0, 1, 2)]
    shell = [[0, 0, -0.05, 99, 3, 0.05, 0], [0, 3, 1.5, 99, 0.05, 1.5, 0]]
    boxes = np.vstack([shell, *furniture])
    hall = replace(room, boxes=boxes, labels=np.resize(room.labels, len(boxes)))
    hall = replace(hall, colors=np.resize(room.colors, (len(boxes), 3)))
    places = (np.array([period * step / steps, -1, 1.45]) for step in range(steps))
    frames = [render(hall, phone_camera(place, 0, -0.3, (160, 120))).frame for place in places]
    messages = [msgpack.unpackb(with_id(frame_template(replace(f, image=None)), 0)) for f in frames]
    times, process = [], psutil.Process(server.pid)
    with stream(server, up="z") as (connection, _):
        for number in range(108_000):
            message = messages[number % steps]
            message["camera"]["pose"][3] = period * number / steps
            answer = ask(connection, message)
            times.append(answer["timing"]["total"])
            if len(times) == 18_000:
                voxels = http(server, "/metrics")[1].split()[-1].decode()
                p50, p99 = np.percentile(times, (50, 99))
                print(
                    f"minute {(number + 1) // 1800}: p50 {p50:.1f} ms, p99 {p99:.1f}, worst "
                    f"{max(times):.0f}; {float(voxels):,.0f} voxels, "
                    f"{process.memory_info().rss / 1e6:.0f} MB, epoch {answer['epoch']}"
                )
                times.clear()


if __name__ == "__main__":
    trials = {"overload": overload, "flood": beside_a_flood, "mutations": mutations}
    if sys.argv[1] in soak_rooms.TRIALS:
        sys.exit(soak_rooms.run(sys.argv[1]))
    trial = (trials | {"leaks": leaks, "hour": hour})[sys.argv[1]]
    with local_server(*["--model", "sparse"] * (trial in (overload, beside_a_flood))) as own:
        trial(own)
