"""Makes walls meet. With the room on its left, each wall's end leads to another's start."""

import math
from itertools import pairwise

import numpy as np

from roomsense.geometry.cuboid import Cuboid
from roomsense.scene.cells import CELL
from roomsense.scene.observed import Observed
from roomsense.scene.walls import Wall
from roomsense.support.arrays import Array

# A wall may be made this much longer to meet another: where it was hidden, and across a doorway.
_HIDDEN_REACH, _DOORWAY_REACH = 2.5, 1.3
_OVERSHOOT, _SHORTEST, _WIDEST_STEP = 0.3, 0.1, 0.75
_STEPS = np.arange(1, _HIDDEN_REACH / CELL + 1) * CELL
_START, _END = 0, 1


def join_walls(walls: list[Wall], observed: Observed) -> list[Wall]:
    """Walls are lengthened to their corners, and cut where another ends on them."""
    if not walls:
        return []
    spans = np.array([(wall.low[0], wall.high[0]) for wall in walls])
    is_free, cuts = np.ones((len(walls), 2), bool), [list[float]() for _ in walls]
    crossings, options = _options(walls, spans, observed)
    for ends, crossed in options:
        (i, end), j = ends[0], ends[-1][0] if crossed is None else crossed
        if all(is_free[each] for each in ends):
            is_free[i, end], spans[i, end] = False, crossings[i, j]
            if crossed is None:
                is_free[j, _START], spans[j, _START] = False, crossings[j, i]
            else:
                cuts[j].append(crossings[j, i])
    steps = _steps_between(walls, spans, is_free)
    pieces = [
        wall.between(*span)
        for wall, (start, stop), own in zip(walls, spans, cuts, strict=True)
        for span in pairwise([start, *sorted(cut for cut in own if start < cut < stop), stop])
    ]
    pieces = [wall for wall in pieces if len(wall.cells) > 3 and wall.size[0] > _SHORTEST]
    return pieces + steps


def _options(
    walls: list[Wall], spans: Array, observed: Observed
) -> tuple[Array, list[tuple[list[tuple[int, int]], int | None]]]:
    """How far along wall i it crosses wall j, and the ways to meet, the likeliest first.

    A way is the two ends of a corner, or one end and the wall that it runs into.
    """
    normals, offsets = np.array([w.normal for w in walls]), np.array([w.low[1] for w in walls])
    sines = np.array([wall.direction for wall in walls]) @ normals.T
    is_across = np.abs(sines) > 0.25
    crossings = (offsets - offsets[:, None] * (normals @ normals.T)) / np.where(is_across, sines, 1)
    beyond = np.stack([spans[:, :1] - crossings, crossings - spans[:, 1:]])  # end x i x j
    is_open = [
        wall.is_open_at(np.append(start - _STEPS, stop + _STEPS), observed).reshape(2, -1)
        for wall, (start, stop) in zip(walls, spans, strict=True)
    ]
    steps = (beyond / CELL).clip(0, len(_STEPS) - 1).astype(int)
    through = np.take_along_axis(CELL * np.cumsum(is_open, axis=2).swapaxes(0, 1), steps, 2)
    # Only a wall that runs into the face of another can have a doorway there.
    faces_it = np.stack([sines > 0, sines < 0])
    can_reach = is_across & (beyond > -_OVERSHOOT) & (beyond < _HIDDEN_REACH)
    can_reach &= (beyond[::-1] < -_SHORTEST) & (
        through < np.where(faces_it, _DOORWAY_REACH, _OVERSHOOT)
    )
    costs = np.where(can_reach, np.abs(beyond) + 2 * through, np.inf)
    corners = costs[_END] + costs[_START].T
    tees = np.where(faces_it & (beyond.max(axis=0).T < -_OVERSHOOT / 2), costs + _OVERSHOOT, np.inf)
    options: list[tuple[float, list[tuple[int, int]], int | None]] = [
        (corners[i, j], [(i, _END), (j, _START)], None)
        for i, j in np.argwhere(corners < 1.5 * _HIDDEN_REACH)
    ]
    options += [(tees[end, i, j], [(i, end)], j) for end, i, j in np.argwhere(tees < np.inf)]
    return crossings, [option[1:] for option in sorted(options, key=lambda option: option[0])]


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
