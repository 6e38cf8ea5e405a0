"""One phone at 30 Hz while the machine does other things."""

import subprocess
import sys
import tempfile
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from functools import partial
from pathlib import Path
from time import perf_counter

import msgpack
import numpy as np
from websockets.sync.client import connect

from roomsense.client.connection import Client
from roomsense.client.encoded import EncodedFrames
from roomsense.client.local_server import local_server
from roomsense.client.replay import replay
from roomsense.client.report import summarise
from roomsense.evaluation.benchmarks.phones import FPS, best_model
from roomsense.evaluation.benchmarks.rows import Row, milliseconds
from roomsense.evaluation.benchmarks.scans import building, post
from roomsense.protocol.limits import STREAM_PATH
from roomsense.service.engine import MOST_VIEWERS
from roomsense.service.feed import FEED_PATH
from roomsense.support.machine import cores
from roomsense.support.packing import pack

_UPLOAD_POINTS, _POLL_SECONDS = 300_000, 0.2


def beside_other_work(name: str, frames: EncodedFrames, most_points: int) -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as folder, local_server("--model", best_model()) as server:
        points = building(min(_UPLOAD_POINTS, most_points)).points
        assert points is not None
        np.save(scan := Path(folder, "scan.npy"), points)
        cases: dict[str, AbstractContextManager[object]] = {
            "alone": nullcontext(),
            f"beside {MOST_VIEWERS} viewers": _repeated(partial(_view, server.url), MOST_VIEWERS),
            "beside uploads": _repeated(lambda _: post(server.url, scan), 1),
            "with every core taken": _other_programs(),
        }
        for task, other_work in cases.items():
            with other_work:
                row = played(name, task, frames, server.url)
            yield row


def after_a_fresh_install(name: str, frames: EncodedFrames) -> Iterator[Row]:
    """With no kernel compiled, it starts, and then another client asks for `gsip`."""
    with tempfile.TemporaryDirectory() as cache, ThreadPoolExecutor() as pool:
        started = perf_counter()
        with local_server("--model", best_model(), kernel_cache=cache) as server:
            yield Row(name, "until ready", 1000 * (perf_counter() - started))
            asking = pool.submit(milliseconds, lambda: Client(server.url, model="gsip").close())
            yield played(name, "beside a compile", frames, server.url)
            yield Row(name, "the first hello for gsip", asking.result())


def played(name: str, task: str, frames: EncodedFrames, url: str) -> Row:
    """A frame that was skipped or dropped is not within its budget."""
    report = summarise(replay(frames, url, {}, fps=FPS))
    in_budget = report["round_trips_within_budget"] * report["answered"] / report["offered"]
    details = {
        "p99 ms": round(report["round_trip_ms"]["p99"], 1),
        "in budget": f"{in_budget:.1%}",
        "keyframes/s": report["keyframes_per_second"][0],
        "said to lag": f"{report['keyframes_late_share']:.0%}",
    }
    return Row(name, task, report["round_trip_ms"]["p50"], details=details)


@contextmanager
def _other_programs() -> Iterator[None]:
    # Each also ends when its input does, so none outlives this process.
    program = "import threading, sys\ndef spin():\n while True: pass\n"
    program += "threading.Thread(target=spin, daemon=True).start(); sys.stdin.read()"
    with ExitStack() as stack:
        for _ in range(cores()):
            stack.enter_context(
                subprocess.Popen([sys.executable, "-c", program], stdin=subprocess.PIPE)
            )
        yield


@contextmanager
def _repeated(job: Callable[[threading.Event], None], threads: int) -> Iterator[None]:
    ending = threading.Event()

    def repeat() -> None:
        while not ending.is_set():
            job(ending)

    with ThreadPoolExecutor(threads) as pool:
        futures = [pool.submit(repeat) for _ in range(threads)]
        try:
            yield
        finally:
            ending.set()
    for each in futures:
        each.result()


def _view(url: str, ending: threading.Event) -> None:
    """Follows the newest session, as the page does, but draws nothing."""
    with connect(url.replace(STREAM_PATH, FEED_PATH), proxy=None, max_size=None) as socket:
        socket.send(pack({"type": "hello"}))
        socket.recv()
        while not ending.is_set():
            try:
                update = msgpack.unpackb(socket.recv(_POLL_SECONDS))
            except TimeoutError:
                continue
            for source in update.get("sources", [])[-1:]:
                socket.send(pack({"type": "watch", "source": source["id"]}))
            socket.send(pack({"type": "ack"}))
