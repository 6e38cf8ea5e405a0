"""Running counts of how many points are right, out of how many, for the rows of a table."""

from collections import Counter
from collections.abc import Mapping
from typing import Any

import numpy as np

from roomsense.frames.result import Result
from roomsense.support.arrays import Array
from roomsense.support.terminal import format_table


class Shares:
    def __init__(self) -> None:
        self._right: Counter[str] = Counter()
        self._points: Counter[str] = Counter()

    def add(self, row: str, is_right: Array) -> None:
        self._right[row] += int(np.count_nonzero(is_right))
        self._points[row] += is_right.size

    def summary(self) -> dict[str, dict[str, float]]:
        """Each row's `percent` and `points`. A row without points is left out."""
        return {
            row: {"percent": 100 * self._right[row] / points, "points": points}
            for row, points in self._points.items()
            if points
        }


def is_named(result: Result, *names: str) -> Array:
    """Where the label is one of these names. It is nowhere if the model has none of them."""
    wanted = np.zeros(256, bool)
    wanted[: len(result.classes)] = [name.lower() in names for name in result.classes]
    return wanted[result.labels]


def format_shares(summary: Mapping[str, Any]) -> str:
    rows = [
        (name, f"{row['percent']:.1f}", f"{row['points']:,}")
        for name, row in summary["shares"].items()
    ]
    if "mean" in summary:
        rows += [("", "", ""), ("mean", f"{summary['mean']:.1f}", "")]
    title = "{model}, {measure}: {examples} examples".format(**summary)
    return f"{title}\n\n{format_table([('', '%', 'points'), *rows])}"
