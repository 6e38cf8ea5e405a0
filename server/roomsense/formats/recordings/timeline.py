"""Joining streams that each have their own times."""

from bisect import bisect_left
from collections.abc import Iterable, Mapping
from contextlib import suppress

import numpy as np

from roomsense.support.arrays import Array


class Timeline[Item]:
    def __init__(self, items: Mapping[float, Item], tolerance: float) -> None:
        self._items, self._times, self._tolerance = items, sorted(items), tolerance

    def at(self, time: float) -> Item | None:
        """The item nearest in time, if it is near enough."""
        after = bisect_left(self._times, time)
        around = self._times[max(after - 1, 0) : after + 1]
        nearest = min(around, key=lambda other: abs(other - time), default=np.inf)
        return self._items[nearest] if abs(nearest - time) <= self._tolerance else None


def timed_rows(lines: Iterable[str], count: int) -> dict[float, Array]:
    """The lines that hold a time and `count` more numbers; a line cut short is left out."""
    rows = {}
    for line in lines:
        with suppress(ValueError):
            numbers = np.array(line.split(), np.float64).reshape(count + 1)
            rows[float(numbers[0])] = numbers[1:]
    return rows
