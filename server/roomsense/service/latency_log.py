"""Each frame's times: as JSON lines in a file, and summed up on the console."""

import json
import logging
import threading
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from roomsense.protocol.replies import FrameAnswer
from roomsense.support.pools import POOLS, Work

_SUMMARY_SECONDS = 5
_MOST_WAITING = 10_000  # While the disk or the console is stuck, lines past this many are lost.

log = logging.getLogger("roomsense")

Entry = dict[str, Any]


class LatencyLog:
    """It writes on a thread of its own, and sets no timer, so an idle server does nothing."""

    def __init__(self, path: Path | None) -> None:
        self._file = None if path is None else path.open("ab", buffering=0)
        self._is_failing = False
        self._recent: list[Entry] = []
        self._places = threading.Semaphore(_MOST_WAITING)

    def record(self, session: str, budget_ms: float, answer: FrameAnswer) -> None:
        entry: Entry = {"time": round(time.time(), 4), "session": session, "budget_ms": budget_ms}
        entry |= {name: value for name, value in answer.items() if not isinstance(value, bytes)}
        if self._file is not None:
            self._later(self._write, [entry])
        if (recent := self._recent) and entry["time"] - recent[0]["time"] >= _SUMMARY_SECONDS:
            self.summarise()
        self._recent.append(entry)

    def summarise(self) -> None:
        entries, self._recent = self._recent, []
        if entries:
            self._later(_log_summary, entries)

    def _later(self, job: Callable[[list[Entry]], None], entries: list[Entry]) -> None:
        if self._places.acquire(blocking=False):
            future = POOLS.submit(Work.LATENCY_LOG, job, entries)
            future.add_done_callback(lambda _: self._places.release())

    def _write(self, entries: list[Entry]) -> None:
        assert self._file is not None
        try:
            self._file.writelines(json.dumps(entry).encode() + b"\n" for entry in entries)
            self._is_failing = False
        except OSError as error:  # A full disk must not stop the labels.
            if not self._is_failing:
                log.error("cannot write the latency log: %s", error)
            self._is_failing = True


def _log_summary(entries: list[Entry]) -> None:
    labelled = [entry for entry in entries if entry["type"] == "labels"]
    dropped = sum(entry["type"] == "dropped" for entry in entries)
    refused = len(entries) - len(labelled) - dropped
    line = f"{len(labelled)} labelled, {dropped} dropped, {refused} refused"
    if labelled:
        p50, p95 = np.percentile([entry["timing"]["total"] for entry in labelled], (50, 95))
        late = sum(entry["over_budget"] for entry in labelled)
        line += f"; p50 {p50:.1f} ms, p95 {p95:.1f} ms, {late} over budget"
        if seconds := max(entry.get("keyframe_lag_ms", 0) for entry in labelled) / 1000:
            line += f"; keyframes lag by up to {seconds:.1f} s for want of idle cores"
    log.info("last %.1f s: %s", entries[-1]["time"] - entries[0]["time"], line)
