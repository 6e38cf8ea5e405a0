"""Many labelled frames as one labelled cloud."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np

from roomsense.formats.guards import check_count
from roomsense.formats.labelled_cloud import LabelledCloud
from roomsense.frames.decode import decode
from roomsense.frames.frame import Frame
from roomsense.frames.orientation import Orientation
from roomsense.geometry.directions import room_size
from roomsense.geometry.rotations import TO_Z_UP
from roomsense.geometry.simplify import grid_subset
from roomsense.support.arrays import Array, Bytes
from roomsense.support.errors import InputError

_CELL = 0.02
# Geometry alone cannot see a door, so frames without an image must not outvote those with one.
_WEIGHT_WITHOUT_IMAGE = 0.1


def gather(
    frames: Iterable[tuple[Frame, Bytes]], classes: Sequence[str], orientation: Orientation
) -> LabelledCloud:
    """One point for each 2 cm cell, with its majority label and that label's share of the votes.

    The frames are level, and the cloud has the coordinates that `orientation` describes.
    """
    parts: list[tuple[Array, Array, Array]] = []
    origin = None
    for frame, labels in frames:
        readings = decode(frame)
        origin, up = readings.origin if origin is None else origin, frame.up
        points = (readings.world_points() - origin).astype(np.float32)
        kept = grid_subset(points, _CELL).kept
        weight = 1.0 if frame.image is not None else _WEIGHT_WITHOUT_IMAGE
        parts.append(
            (points[kept], labels.take(readings.indices[kept]), np.full(len(kept), weight))
        )
        # Merging along the way makes memory grow with the room, and not with the recording.
        if sum(len(part[0]) for part in parts[1:]) > max(len(parts[0][0]), 1_000_000):
            parts = [_tally(parts)[:3]]
            check_count(len(parts[0][0]))
    if origin is None:
        raise InputError("there are no labelled frames")
    points, labels, votes, cell_of = _tally(parts)
    order = np.lexsort((-votes, cell_of))
    best = order[np.flatnonzero(np.diff(cell_of[order], prepend=-1))]
    share = votes[best] / np.bincount(cell_of, votes)
    confidence = np.rint(255 * share).astype(np.uint8)
    size = room_size(points[best] @ TO_Z_UP[up].T)
    given = (points[best] + origin) @ orientation.from_level(up).T
    return LabelledCloud(given, labels[best], confidence, classes, replace(orientation, size=size))


def _tally(parts: list[tuple[Array, Array, Array]]) -> tuple[Array, Array, Array, Array]:
    """One row for each label in each cell: a point, the label, its votes, and the cell."""
    points, labels, votes = (np.concatenate(column) for column in zip(*parts, strict=True))
    cell_of = grid_subset(points, _CELL).cell_of.astype(np.int64)
    _, first, row_of = np.unique(cell_of << 8 | labels, return_index=True, return_inverse=True)
    return points[first], labels[first], np.bincount(row_of, votes), cell_of[first]
