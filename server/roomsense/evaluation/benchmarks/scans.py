"""Whole scans of growing size, through the library, the command line and HTTP."""

import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing
from dataclasses import replace
from functools import partial
from http.client import HTTPConnection
from pathlib import Path
from time import perf_counter
from urllib.parse import urlsplit

import numpy as np

from roomsense.client.connection import Client
from roomsense.client.local_server import local_server
from roomsense.evaluation.benchmarks.peers import stock_calls
from roomsense.evaluation.benchmarks.rows import Row, milliseconds
from roomsense.evaluation.peak_memory import peak_bytes, resident_bytes
from roomsense.formats.ply.write import labelled_columns, write_ply
from roomsense.frames.frame import Frame
from roomsense.pipeline.scans import label
from roomsense.segmenters.vision.encoder import is_cached
from roomsense.support.errors import RoomsenseError
from roomsense.synthetic.phone import walk
from roomsense.synthetic.room import generate_room
from roomsense.synthetic.scanner import scan

_ROOM_POINTS, _ROOM_SPACING = 50_000, 8  # metres
_MOST_FOR_STOCK = 1_000_000
# The command prints its own peak memory, because getrusage would include this process's.
_RUN_AND_PRINT_PEAK = """
import sys
from roomsense.cli.main import main
main(sys.argv[1:])
from roomsense.evaluation.peak_memory import resident_bytes
print(resident_bytes("VmHWM"))
"""


def building(points: int) -> Frame:
    """Generated rooms side by side, so that the work grows with the points."""
    rng, count = np.random.default_rng(0), -(-points // _ROOM_POINTS)
    rooms = [scan(generate_room(100 + seed), rng).frame for seed in range(min(count, 8))]
    side, places, colors = int(np.ceil(count**0.5)), [], []
    for number in range(count):
        room = rooms[number % len(rooms)]
        assert room.points is not None and room.colors is not None
        kept = np.sort(rng.choice(len(room.points), _ROOM_POINTS, replace=False))
        places.append(room.points[kept] + _ROOM_SPACING * np.array([*divmod(number, side), 0]))
        colors.append(room.colors[kept])
    cloud = np.concatenate(places, dtype=np.float32)
    return Frame(points=cloud[:points], colors=np.concatenate(colors)[:points], up="z")


def measured(inputs: str, task: str, call: Callable[[], object], pid: int | None = None) -> Row:
    """The best of three runs, or of fewer if they are long, with the first one's memory."""
    times: list[float] = []
    peak = peak_bytes(lambda: times.append(milliseconds(call)), pid)
    while len(times) < 3 and sum(times) < 3000:
        times.append(milliseconds(call))
    return Row(inputs, task, min(times), peak_mb=peak / 1e6)


def scan_sizes(sizes: Sequence[int]) -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as folder, local_server("--model", "sparse") as server:
        path = Path(folder, "scan.ply")
        for size in _ROOM_POINTS, *sizes:  # The first pass only loads the kernels.
            frame, name = building(size), f"{size:,} points"
            assert frame.points is not None
            nothing = np.zeros(size, np.uint8)
            is_first = not path.exists()
            write_ply(
                path, {"vertex": labelled_columns(frame.points, frame.colors, nothing, nothing)}
            )
            rows = [
                measured(
                    name,
                    f"{model}, library",
                    partial(label, frame.points, frame.colors, model=model),
                )
                for model in ("sparse", "gsip")
            ]
            output = path.with_name("labelled.ply")
            rows.append(_command(name, "segment", path, "--model", "sparse", "-o", output))
            rows.append(
                measured(name, "POST /v1/segment", partial(post, server.url, path), server.pid)
            )
            if is_first:
                continue
            if size <= _MOST_FOR_STOCK:
                peer, (call,) = stock_calls([frame])
                rows[0] = replace(rows[0], peer=peer, peer_ms=milliseconds(call))
                rows[1] = replace(rows[1], peer=peer, peer_ms=rows[0].peer_ms)
            yield from rows


def starts() -> Iterator[Row]:
    """Start-up times once the kernels are compiled and cached, as on every start but the first."""
    command = [sys.executable, "-m", "roomsense", "--help"]
    yield Row("start", "--help", min(milliseconds(partial(_run, command)) for _ in range(5)))
    frame = next(walk(generate_room(0), 1)).frame
    for model in "sparse", *["auto"] * is_cached():
        with ExitStack() as stack:
            started = perf_counter()
            server = stack.enter_context(local_server("--model", model))
            ready_ms = 1000 * (perf_counter() - started)
            client = stack.enter_context(Client(server.url, up="z"))
            first_ms = milliseconds(partial(client.label, frame))
            yield Row("start", f"serve --model {model}", ready_ms, peak_mb=_peak_mb(server.pid))
            yield Row("start", "its first frame", first_ms)


def _peak_mb(pid: int) -> float | None:
    return resident_bytes("VmHWM", pid) / 1e6 or None


def _command(inputs: str, *arguments: object) -> Row:
    command, output = [sys.executable, "-c", _RUN_AND_PRINT_PEAK, *map(str, arguments)], []
    row = measured(inputs, f"roomsense {arguments[0]}", lambda: output.append(_run(command)))
    return replace(row, peak_mb=int(output[0].split()[-1]) / 1e6 or None)


def _run(command: list[str]) -> str:
    done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode:
        raise RoomsenseError(done.stderr)
    return done.stdout


def post(url: str, path: Path) -> None:
    with (
        closing(HTTPConnection(urlsplit(url).netloc, blocksize=1 << 20)) as http,
        path.open("rb") as file,
    ):
        http.request("POST", "/v1/segment", file)
        answer = http.getresponse()
        if answer.status != 200:
            raise RoomsenseError(answer.read().decode())
        while answer.read(1 << 20):
            pass
