"""Makes walls meet. With the room on its left, each wall's end leads to another's start."""

import math
from itertools import pairwise

import numpy as np

from roomsense.geometry.cuboid import Cuboid
from roomsense.scene.cells import CELL
from roomsense.scene.observed import Observed
from roomsense.scene.walls import Wall, without_copies
from roomsense.support.arrays import Array

# A wall may be made this much longer to meet another: where it was hidden, and across a doorway.
_HIDDEN_REACH, _DOORWAY_REACH = 2.5, 1.3
_OVERSHOOT, _SHORTEST, _WIDEST_STEP = 0.3, 0.1, 0.75
_STEPS = np.arange(1, _HIDDEN_REACH / CELL + 1) * CELL
_START, _END = 0, 1


def join_walls(walls: list[Wall], observed: Observed) -> list[Wall]:
    """Walls are lengthened to their corners, and cut where another meets them."""
    if not walls:
        return []
    spans = np.array([(wall.low[0], wall.high[0]) for wall in walls])
    normals, offsets = np.array([w.normal for w in walls]), np.array([w.low[1] for w in walls])
    sines = np.array([wall.direction for wall in walls]) @ normals.T
    # Row i, column j is how far along wall i it crosses wall j. It is NaN if they are parallel.
    crossings = offsets - offsets[:, None] * (normals @ normals.T)
    crossings /= np.where(np.abs(sines) > 0.25, sines, np.nan)
    is_free = np.ones((len(walls), 2), bool)
    for ends in _ways_to_meet(walls, spans, crossings, sines, observed):
        if all(is_free[i, end] for i, end, _ in ends):
            for i, end, j in ends:
                is_free[i, end], spans[i, end] = False, crossings[i, j]
    pieces = _steps_between(walls, spans, is_free)
    beyond = np.maximum(spans[:, :1] - crossings, crossings - spans[:, 1:])
    is_cut = (beyond < -_SHORTEST / 2) & (beyond.T < 1e-6)
    for wall, (start, stop), own, is_own in zip(walls, spans, crossings, is_cut, strict=True):
        for span in pairwise([start, *np.sort(own[is_own]), stop]):
            # A short piece that a cut leaves lies inside another wall, or beyond it.
            piece, shortest = wall.between(*span), _OVERSHOOT if is_own.any() else _SHORTEST
            if len(piece.cells) > 3 and piece.size[0] > shortest:
                pieces.append(piece)
    return without_copies(sorted(pieces, key=lambda wall: -wall.size[0]))


def _ways_to_meet(
    walls: list[Wall], spans: Array, crossings: Array, sines: Array, observed: Observed
) -> list[list[tuple[int, int, int]]]:
    """The likeliest first. Each lists, for one or two walls, an end and the wall that it meets."""
    beyond = np.stack([spans[:, :1] - crossings, crossings - spans[:, 1:]])  # end x i x j
    is_open = [
        wall.is_open_at(np.append(start - _STEPS, stop + _STEPS), observed).reshape(2, -1)
        for wall, (start, stop) in zip(walls, spans, strict=True)
    ]
    steps = np.nan_to_num(beyond / CELL).clip(0, len(_STEPS) - 1).astype(int)
    through = np.take_along_axis(CELL * np.cumsum(is_open, axis=2).swapaxes(0, 1), steps, 2)
    # Only a wall that runs into the face of another can have a doorway there.
    faces_it = np.stack([sines > 0, sines < 0])
    can_reach = (beyond > -_OVERSHOOT) & (beyond < _HIDDEN_REACH) & (beyond[::-1] < -_SHORTEST)
    can_reach &= through < np.where(faces_it, _DOORWAY_REACH, _OVERSHOOT)
    costs = np.where(can_reach, np.abs(beyond) + 2 * through, np.inf)
    corners = costs[_END] + costs[_START].T
    tees = np.where(faces_it & (beyond.max(axis=0).T < -_OVERSHOOT / 2), costs + _OVERSHOOT, np.inf)
    ways = [(tees[end, i, j], [(i, end, j)]) for end, i, j in np.argwhere(tees < np.inf)]
    for i, j in np.argwhere(corners < 1.5 * _HIDDEN_REACH):
        ways.append((corners[i, j], [(i, _END, j), (j, _START, i)]))
    return [ends for _, ends in sorted(ways)]


def _steps_between(walls: list[Wall], spans: Array, is_free: Array) -> list[Wall]:
    """Short walls between loose ends that are near each other. Such a wall is seldom seen well.

    The `spans` of two parallel walls are changed so that it is square to them.
    """
    directions, added = np.array([wall.direction for wall in walls]), []
    offsets = np.array([wall.low[1] * wall.normal for wall in walls])
    ends = spans[:, :, None] * directions[:, None] + offsets[:, None]
    gaps = np.linalg.norm(ends[:, None, _END] - ends[None, :, _START], axis=2)
    np.fill_diagonal(gaps, np.inf)
    for i, j in sorted(np.argwhere(gaps < _WIDEST_STEP), key=lambda pair: gaps[*pair]):
        if is_free[i, _END] and is_free[j, _START]:
            is_free[i, _END] = is_free[j, _START] = False
            if abs(directions[i] @ directions[j]) > 0.95:
                middle = (ends[i, _END] + ends[j, _START]) / 2
                spans[i, _END], spans[j, _START] = directions[[i, j]] @ middle
            start, stop = (
                spans[k, end] * directions[k] + offsets[k] for k, end in ((i, _END), (j, _START))
            )
            yaw, (bottom, top) = (
                math.atan2(*(stop - start)[::-1]),
                (walls[i].low[2], walls[i].high[2]),
            )
            box = Cuboid.around(np.array([(*start, bottom), (*stop, top)]), yaw, 0)
            if box.size[0] > 0.01:
                added.append(Wall(yaw, box.low, box.high, walls[i].cells.where(slice(0))))
    return added
