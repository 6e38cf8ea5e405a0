"""How many phones this machine carries at 30 Hz, and what its memory does for their labels."""

from collections.abc import Iterator, Sequence

import numpy as np

from roomsense.client.encoded import EncodedFrames
from roomsense.client.local_server import local_server
from roomsense.client.replay import replay
from roomsense.client.replay_log import ReplayLog
from roomsense.client.report import summarise
from roomsense.evaluation.benchmarks.rows import Row
from roomsense.evaluation.peak_memory import resident_bytes
from roomsense.evaluation.steadiness import agreement, flicker
from roomsense.segmenters.vision.encoder import is_cached

FPS, _BUDGET_MS, _MOST_LOST = 30, 33, 0.01
_CLIENT_COUNTS = 1, 2, 4, 6, 8, 10, 12, 16, 24, 32


def best_model() -> str:
    """A benchmark downloads nothing."""
    return "auto" if is_cached() else "sparse"


def phones(name: str, frames: EncodedFrames, most: int) -> Iterator[Row]:
    """Add clients until the server falls behind. Each sends all the frames into its own room."""
    with local_server("--model", best_model()) as server:
        for count in (count for count in _CLIENT_COUNTS if count <= most):
            playbacks = replay(frames, server.url, {}, count, FPS, keep_labels="all")
            report = summarise(playbacks)
            lost = 1 - report["answered"] / report["offered"]
            holds = report["round_trip_ms"]["p99"] <= _BUDGET_MS and lost < _MOST_LOST
            details = {
                "p99 ms": round(report["round_trip_ms"]["p99"], 1),
                "lost": f"{lost:.1%}",
                "from memory": f"{report['memory_share']:.0%}",
                "keyframes/s": _format_range(report["keyframes_per_second"], "{:.1f}"),
                "holds": "yes" if holds else "no",
            }
            if count == 1:
                single_client, peak_mb = playbacks[0], resident_bytes("VmHWM", server.pid) / 1e6
                unfused = replay(frames, server.url, {"fuse": False}, 1, FPS, keep_labels="all")[0]
                details["flicker"] = f"{_flicker(frames, single_client):.2%}"
                details["unfused"] = f"{_flicker(frames, unfused):.2%}"
            else:
                shares = [
                    agreement(playback.history, dict(single_client.history))
                    for playback in playbacks
                ]
                details["agree"] = f"{np.mean(shares):.1%} ({_format_range(shares, '{:.1%}')})"
                peak_mb = resident_bytes("VmHWM", server.pid) / 1e6
            p50 = report["round_trip_ms"]["p50"]
            yield Row(name, f"{count} at {FPS} Hz", p50, peak_mb=peak_mb or None, details=details)
            if not holds:
                break


def advice(rows: Sequence[Row]) -> str:
    held = [row for row in rows if row.details["holds"] == "yes"]
    if not held:
        return f"This machine does not keep one phone within {_BUDGET_MS} ms at {FPS} Hz."
    count, is_more = held[-1].task.split()[0], len(held) == len(rows)
    carried = f"This machine carries {'at least ' * is_more}{count} of these phones at {FPS} Hz"
    if not is_cached():
        return f"{carried} with sparse. For the better model auto, run `roomsense pull`."
    rate = held[-1].details["keyframes/s"]
    keyframes = "" if rate == "0.0" else f", each with {rate} vision keyframes a second"
    return f"{carried} with the default model, auto{keyframes}."


def _flicker(frames: EncodedFrames, playback: ReplayLog) -> float:
    return flicker(
        (frames.kept[i].decoded(frames.up), np.frombuffer(labels, np.uint8))
        for i, labels in playback.history
    )


def _format_range(values: Sequence[float], form: str) -> str:
    return " to ".join(dict.fromkeys(form.format(each) for each in (min(values), max(values))))
