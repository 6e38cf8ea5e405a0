"""A measurement, and how it is taken and shown."""

import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from importlib import import_module
from typing import Any

import numpy as np

from roomsense.support.terminal import format_table

Calls = Sequence[Callable[[], object]]


@dataclass(frozen=True)
class Row:
    inputs: str
    task: str
    ours_ms: float
    peer: str | None = None
    peer_ms: float | None = None  # None where the peer is not installed
    limit_ms: float | None = None  # what the hardware's arithmetic or memory traffic would allow
    peak_mb: float | None = None
    details: dict[str, Any] = field(default_factory=dict)

    @property
    def ratio(self) -> float | None:
        return self.peer_ms and self.peer_ms / self.ours_ms

    def described(self) -> dict[str, Any]:
        return asdict(self) | {"ratio": self.ratio}


def medians(tasks: Mapping[str, Calls], rounds: int = 4) -> dict[str, float]:
    """Median milliseconds a call. The tasks take turns, so other load slows them all alike."""
    times: dict[str, list[float]] = {name: [] for name in tasks}
    for _ in range(rounds):
        for name, calls in tasks.items():
            time.sleep(0.1)  # The previous task's threads keep a core busy for a moment.
            calls[0]()
            times[name] += map(milliseconds, calls)
    return {name: float(np.median(each)) for name, each in times.items()}


def milliseconds(call: Callable[[], object]) -> float:
    started = time.perf_counter()
    call()
    return 1000 * (time.perf_counter() - started)


def optional(module: str) -> Any:
    try:
        return import_module(module)
    except ImportError, OSError:
        return None


def format_rows(rows: Iterable[Row]) -> str:
    """Columns that no row fills are left out."""
    cells = [
        {
            "inputs": row.inputs,
            "task": row.task,
            "against": row.peer or "",
            "ours ms": _number(row.ours_ms),
            "theirs ms": _number(row.peer_ms) or ("absent" if row.peer else ""),
            "faster": f"{row.ratio:.1f}x" if row.ratio else "",
            "limit ms": _number(row.limit_ms),
            "peak MB": _number(row.peak_mb),
            **{name: str(value) for name, value in row.details.items()},
        }
        for row in rows
    ]
    names = dict.fromkeys(name for row in cells for name in row)
    filled = [name for name in names if any(row.get(name) for row in cells)]
    lines = [filled, *([row.get(name, "") for name in filled] for row in cells)]
    return format_table(lines, left=2 + ("against" in filled))


def _number(value: float | None) -> str:
    if value is None:
        return ""
    return f"{value:,.{2 if value < 10 else 1 if value < 100 else 0}f}"
