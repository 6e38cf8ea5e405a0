"""Straight lines through weighted points of a plan that each face one way."""

import numpy as np

from roomsense.geometry.jit import inlined, kernel
from roomsense.support.arrays import Array, Indices

_ON_LINE, _CLAIMED = 0.07, 0.14  # metres to either side
_PARALLEL = 0.85  # a cosine
_SEED_REACH = 1.5


@inlined
def _is_on(point: Array, line: Array, width: float) -> bool:
    """Both are x, y and a unit normal."""
    off = (point[0] - line[0]) * line[2] + (point[1] - line[1]) * line[3]
    return bool(abs(off) < width and point[2] * line[2] + point[3] * line[3] > _PARALLEL)


@kernel
def find_lines(points: Array, weights: Array, least: float) -> tuple[Indices, Array]:
    """For each point its line or -1, and the lines' normals, the best supported first.

    `points` has x, y and a unit normal in each row. A line needs `least` weight.
    """
    scores = np.zeros(len(points))
    for i in range(len(points)):
        for j in range(len(points)):
            is_near = (
                abs(points[i, 0] - points[j, 0]) + abs(points[i, 1] - points[j, 1]) < _SEED_REACH
            )
            if is_near and _is_on(points[j], points[i], _ON_LINE):
                scores[i] += weights[j]
    line_of, normals, count = np.full(len(points), -1, np.int32), np.empty((len(points), 2)), 0
    while len(scores) and scores.max() > least:
        seed = scores.argmax()
        line = points[seed].copy()
        scores[seed] = total = 0.0
        for reach in _SEED_REACH, 2 * _SEED_REACH, np.inf:  # Each fit holds farther than the last.
            total = x = y = nx = ny = xx = xy = yy = 0.0
            for i in range(len(points)):
                a, b, w = points[i, 0] - line[0], points[i, 1] - line[1], weights[i]
                if line_of[i] < 0 and abs(a) + abs(b) < reach and _is_on(points[i], line, _ON_LINE):
                    total, x, y = total + w, x + w * a, y + w * b
                    nx, ny = nx + w * points[i, 2], ny + w * points[i, 3]
                    xx, xy, yy = xx + w * a * a, xy + w * a * b, yy + w * b * b
            if total < least:
                break
            # The points' own normals decide on a short line, and their places on a long one.
            xx, xy, yy = xx - x * x / total, xy - x * y / total, yy - y * y / total
            trust = 0.02 / total
            angle = (
                np.arctan2(2 * (trust * nx * ny - xy), yy - xx + trust * (nx * nx - ny * ny)) / 2
            )
            side = np.sign(np.cos(angle) * nx + np.sin(angle) * ny)
            line[0], line[1] = line[0] + x / total, line[1] + y / total
            line[2], line[3] = side * np.cos(angle), side * np.sin(angle)
        if total >= least:
            for i in range(len(points)):
                if line_of[i] < 0 and _is_on(points[i], line, _CLAIMED):
                    line_of[i], scores[i] = count, 0
            normals[count, 0], normals[count, 1], count = line[2], line[3], count + 1
    return line_of, normals[:count]
