"""Each model and simplifier at each size of frame, through the socket and the library."""

from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from roomsense.client.local_server import local_server
from roomsense.evaluation.benchmarks.hardware import network_ms, traffic_ms
from roomsense.evaluation.benchmarks.peers import round_trips, stock_calls
from roomsense.evaluation.benchmarks.rows import Calls, Row, medians
from roomsense.frames.decode import decode
from roomsense.frames.frame import Frame
from roomsense.frames.jpeg import encode_jpeg
from roomsense.pipeline.pipeline import Pipeline
from roomsense.pipeline.slimmer import Slimmer
from roomsense.segmenters.vision.encoder import is_cached
from roomsense.synthetic.phone import walk
from roomsense.synthetic.room import generate_room

_SIZES = (160, 90), (256, 192), (640, 480)
_SIMPLIFIERS: dict[str, dict[str, Any]] = {
    "grid by ratio": {"ratio": 0.1},
    "random": {"simplify": "random", "ratio": 0.1},
    "hierarchy": {"simplify": "hierarchy", "cluster_size": 10},
}
# Each pixel's depth is read, its point is written and read, and two bytes of answer are written.
_BYTES_A_PIXEL = 2 + 12 + 12 + 2


def frame_sizes(count: int) -> Iterator[Row]:
    models = ["sparse", "gsip", *["vision-small", "vision"] * is_cached()]
    with local_server("--model", "sparse") as server:
        for size in _SIZES:
            frames = [
                replace(view.frame, image=encode_jpeg(np.asarray(view.frame.image)))
                for view in walk(generate_room(7), count, size)
            ]
            yield from _one_size("{}x{}".format(*size), frames, models, server.url)


def _one_size(name: str, frames: list[Frame], models: list[str], url: str) -> Iterator[Row]:
    peer, calls = stock_calls(frames)
    tasks: dict[str, Calls] = {peer: calls}
    limits = {"memory, socket": traffic_ms(_BYTES_A_PIXEL * int(np.prod(frames[0].shape)))}
    with ExitStack() as stack:
        tasks["memory, socket"] = round_trips(stack, url, frames, "memory")
        for model in models:
            pipeline = Pipeline(model)
            tasks[f"{model}, socket"] = round_trips(stack, url, frames, model)
            tasks[f"{model}, library"] = [partial(pipeline.label, each) for each in frames]
            cell = pipeline.model.with_image[0].cell
            if least := [ms for f in frames if (ms := network_ms(model, cell, decode(f).cloud))]:
                total = float(np.median(least)) + limits["memory, socket"]
                limits |= {f"{model}, {way}": total for way in ("socket", "library")}
        for simplifier, options in _SIMPLIFIERS.items():
            pipeline = Pipeline("sparse", slimmer=Slimmer(**options))
            tasks[f"sparse, {simplifier}"] = [partial(pipeline.label, f) for f in frames]
        times = medians(tasks, rounds=2)
    peer_ms = times.pop(peer)
    return (Row(name, task, ms, peer, peer_ms, limits.get(task)) for task, ms in times.items())
