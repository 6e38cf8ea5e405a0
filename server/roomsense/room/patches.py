"""Small flat pieces of surface: what is compared when a frame or a memory is placed in a room."""

from typing import NamedTuple

import numpy as np

from roomsense.support.arrays import Array, Bytes, Floats


class Patches(NamedTuple):
    points: Floats
    normals: Floats  # unit vectors, toward empty space
    weights: Floats  # how much each counts, in square metres of well seen surface
    labels: Bytes

    def take(self, rows: Array) -> Patches:
        return Patches._make(column.take(rows, axis=0) for column in self)

    def weightiest(self, count: int) -> Patches:
        """About `count` of them, spread evenly over their weight, which they share out anew."""
        if len(self.weights) <= count:
            return self
        running = np.cumsum(self.weights, dtype=np.float64)
        share = running[-1] / count
        draws = np.diff(np.floor(running / share + 0.5), prepend=0)
        (rows,) = np.nonzero(draws)
        return self.take(rows)._replace(weights=(draws[rows] * share).astype(np.float32))
