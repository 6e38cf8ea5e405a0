"""Each frame's times: as JSON lines in a file, and summed up on the console."""

import json
import logging
import time
from pathlib import Path
from typing import Any

import numpy as np

_SUMMARY_SECONDS = 5

log = logging.getLogger("roomsense")


class LatencyLog:
    """Used from the event loop only. It sets no timer, so an idle server does nothing."""

    def __init__(self, path: Path | None) -> None:
        self._file = None if path is None else path.open("ab", buffering=0)
        self._is_failing = False
        self._recent: list[dict[str, Any]] = []

    def record(self, session: str, budget_ms: float, answer: dict[str, Any]) -> None:
        entry = {"time": round(time.time(), 4), "session": session, "budget_ms": budget_ms}
        entry |= answer
        self._write(entry)
        if self._recent and entry["time"] - self._recent[0]["time"] >= _SUMMARY_SECONDS:
            self.summarise()
        self._recent.append(entry)

    def summarise(self) -> None:
        entries, self._recent = self._recent, []
        if not entries:
            return
        labelled = [entry for entry in entries if entry["type"] == "labels"]
        dropped = sum(entry["type"] == "dropped" for entry in entries)
        refused = len(entries) - len(labelled) - dropped
        line = f"{len(labelled)} labelled, {dropped} dropped, {refused} refused"
        if labelled:
            p50, p95 = np.percentile([entry["timing"]["total"] for entry in labelled], (50, 95))
            late = sum(entry["over_budget"] for entry in labelled)
            line += f"; p50 {p50:.1f} ms, p95 {p95:.1f} ms, {late} over budget"
        log.info("last %.1f s: %s", entries[-1]["time"] - entries[0]["time"], line)

    def close(self) -> None:
        self.summarise()
        if self._file is not None:
            self._file.close()

    def _write(self, entry: dict[str, Any]) -> None:
        if self._file is None:
            return
        try:
            self._file.write(json.dumps(entry).encode() + b"\n")
            self._is_failing = False
        except OSError as error:  # A full disk must not stop the labels.
            if not self._is_failing:
                log.error("cannot write the latency log: %s", error)
            self._is_failing = True
