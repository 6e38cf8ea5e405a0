"""Labelled frames gathered into one cloud."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from roomsense.arrays import Array, Bytes
from roomsense.decode import decode
from roomsense.errors import InputError
from roomsense.frame import Frame
from roomsense.geometry.simplify import grid_subset

_CELL = 0.02


@dataclass(frozen=True, eq=False)
class LabelledCloud:
    points: Array  # in the frames' world coordinates
    labels: Bytes
    confidence: Bytes


def gather(frames: Iterable[tuple[Frame, Bytes]]) -> LabelledCloud:
    """One point for each 2 cm cell, with the label that most frames gave it and their share."""
    parts: list[tuple[Array, Array, Array]] = []
    origin = None
    for frame, labels in frames:
        readings = decode(frame)
        origin = readings.origin if origin is None else origin
        points = (readings.world_points() - origin).astype(np.float32)
        kept = grid_subset(points, _CELL).kept
        parts.append((points[kept], labels.take(readings.indices[kept]), np.ones(len(kept))))
        # Merging as it goes keeps memory in step with the room's size, not the recording's length.
        if sum(len(part[0]) for part in parts[1:]) > max(len(parts[0][0]), 1_000_000):
            parts = [_tally(parts)[:3]]
    if origin is None:
        raise InputError("there are no labelled frames")
    points, labels, votes, cell_of = _tally(parts)
    order = np.lexsort((-votes, cell_of))
    best = order[np.flatnonzero(np.diff(cell_of[order], prepend=-1))]
    share = votes[best] / np.bincount(cell_of, votes)
    return LabelledCloud(points[best] + origin, labels[best], np.rint(255 * share).astype(np.uint8))


def _tally(parts: list[tuple[Array, Array, Array]]) -> tuple[Array, Array, Array, Array]:
    """One row for each label in each cell: a point, the label, its votes, and the cell."""
    points, labels, votes = (np.concatenate(column) for column in zip(*parts, strict=True))
    cell_of = grid_subset(points, _CELL).cell_of.astype(np.int64)
    _, first, row_of = np.unique(cell_of << 8 | labels, return_index=True, return_inverse=True)
    return points[first], labels[first], np.bincount(row_of, votes), cell_of[first]
