"""How steady a stream's labels are: from frame to frame, and from client to client."""

from collections.abc import Iterable, Mapping

import numpy as np

from roomsense.frames.decode import decode
from roomsense.frames.frame import Frame
from roomsense.geometry.propagate import nearest_in_tree
from roomsense.labels import NO_LABEL
from roomsense.support.arrays import Bytes

_SAME_POINT = 0.02  # metres
_SAMPLE_STEP = 11


def flicker(stream: Iterable[tuple[Frame, Bytes]]) -> float:
    """The share of points whose label differs from that of the same spot in the frame before."""
    changed = compared = 0
    before = None
    for frame, labels in stream:
        readings = decode(frame)
        points, labels = readings.world_points(), labels.take(readings.indices)
        if before is not None and len(points) and len(before[0]):
            nearest = nearest_in_tree(before[0], points[::_SAMPLE_STEP].copy())[:, 0]
            is_same = (
                np.linalg.norm(before[0][nearest] - points[::_SAMPLE_STEP], axis=1) < _SAME_POINT
            )
            changed += int(np.sum(is_same & (before[1][nearest] != labels[::_SAMPLE_STEP])))
            compared += int(is_same.sum())
        before = points, labels
    return changed / max(compared, 1)


def agreement(answers: Iterable[tuple[int, bytes]], reference: Mapping[int, bytes]) -> float:
    """The share of labelled points where each answer equals the reference's for that frame."""
    same = labelled = 0
    for place, answer in answers:
        ours, theirs = np.frombuffer(answer, np.uint8), np.frombuffer(reference[place], np.uint8)
        same += int(np.sum((ours == theirs) & (theirs != NO_LABEL)))
        labelled += int(np.sum(theirs != NO_LABEL))
    return same / max(labelled, 1)
