"""Kernels for upright shapes as seen from above: their directions and outlines."""

import numpy as np

from roomsense.geometry.jit import kernel
from roomsense.support.arrays import Array, Bytes, Floats

_BINS = 256


@kernel
def squareness(points: Floats, yaws: Array, cell: float) -> Array:
    """For each yaw, how sharply the density of points changes along its two axes.

    Faces and straight edges both count. The smallest enclosing rectangle would not do: around the
    two faces that a camera sees of a cabinet, it is as likely to lie on the diagonal.
    """
    scores, counts = np.zeros(len(yaws)), np.zeros(_BINS + 3)
    for turn in range(2 * len(yaws)):
        angle = yaws[turn >> 1] + (turn & 1) * np.pi / 2
        cos, sin = np.cos(angle) / cell, np.sin(angle) / cell
        for i in range(len(points)):
            along = (points[i, 0] - points[0, 0]) * cos + (points[i, 1] - points[0, 1]) * sin
            whole = np.floor(along)
            place = int(whole) + _BINS // 2
            counts[place & (_BINS - 1)] += 1 - (along - whole)
            counts[(place + 1) & (_BINS - 1)] += along - whole
        for k in range(_BINS):
            # Two bins on each side are summed, or the voxel grid itself would look like edges.
            scores[turn >> 1] += (counts[k] + counts[k + 1] - counts[k + 2] - counts[k + 3]) ** 2
            counts[k] = 0
    return scores


@kernel
def bridge_rows(marks: Bytes, longest: int, barrier: int) -> Bytes:
    """A mask of the marks, and of the gaps up to `longest` between two marks in a row.

    A gap stays open if the marks at both of its ends are `barrier`.
    """
    filled = np.zeros(marks.shape, np.uint8)
    for row in range(marks.shape[0]):
        last = -longest - 2
        for column in range(marks.shape[1]):
            if not marks[row, column]:
                continue
            is_near = column - last <= longest + 1
            if is_near and (marks[row, column] != barrier or marks[row, last] != barrier):
                for between in range(last, column):
                    filled[row, between] = 1
            filled[row, column], last = 1, column
    return filled
