"""A wall's doors, windows and open doorways, from its cells and from where it was seen through."""

from typing import NamedTuple

import numpy as np

from roomsense.geometry.cuboid import Cuboid
from roomsense.geometry.jit import kernel
from roomsense.scene.cells import CELL
from roomsense.scene.observed import Observed
from roomsense.scene.structure import PLAIN
from roomsense.scene.walls import Wall
from roomsense.support.arrays import Array

THICKNESS = 0.05  # of the box of an opening, a door or a window
_UNSEEN, _SOLID, _THROUGH = range(3)
_LEAST_SIDE, _LEAST_CELLS = 0.25, 6
_LEAST_SHUT = {"door": (0.55, 1.5), "window": (0.4, 0.4)}  # width and height
_HIGHEST_SILL = 0.45  # of a doorway
_MOST_GROWTH = 8  # cells; a hole may be this much larger than the part that was seen through


class Hole(NamedTuple):
    name: str  # door, window or opening
    box: Cuboid
    confidence: float
    is_open: bool  # whether a camera saw through it


def trim_and_pierce(wall: Wall, observed: Observed) -> list[Hole]:
    """Lower the wall's top to beneath what is open above it, and return its holes."""
    counts = np.maximum(np.rint(wall.size[::2] / CELL), 1).astype(int)
    steps = wall.size[::2] / counts
    along, heights = (
        low + step * (np.arange(count) + 0.5)
        for low, step, count in zip(wall.low[::2], steps, counts, strict=True)
    )
    on, behind = observed.is_empty(np.array([wall.points_at(along, heights, b) for b in (0, CELL)]))
    states = np.where(on & behind, _THROUGH, _UNSEEN).astype(np.uint8)
    places = np.column_stack([wall.cells.rows[:, :2] @ wall.direction, wall.cells.rows[:, 2]])
    x, z = np.clip((places - wall.low[::2]) / steps, 0, counts - 1).astype(int).T
    states[x, z] = np.where(on[x, z], states[x, z], _SOLID)
    parts = np.full(counts, PLAIN, np.uint8)
    parts[x, z] = wall.cells.parts

    solid, through = ((states == state).mean(axis=0) for state in (_SOLID, _THROUGH))
    # The top is where the most open rows would be cut off, for the fewest solid ones.
    gains = np.cumsum((through - 3 * solid)[::-1])
    if gains.max() > 1.5 and (rows := counts[1] - 1 - gains.argmax()) * steps[1] > _LEAST_SIDE:
        rows = max(np.flatnonzero(solid[:rows] > 0).max(initial=0) + 1, 3)
        wall.high[2], states, parts = (
            wall.low[2] + rows * steps[1],
            states[:, :rows],
            parts[:, :rows],
        )
    is_through, holes = states == _THROUGH, []
    for left, right, bottom, top in rectangles(
        np.where(parts == PLAIN, states, np.uint8(_THROUGH))
    ):
        own = np.s_[left:right, bottom:top]
        through, (_, doors, windows) = (
            is_through[own].sum(),
            np.bincount(parts[own].ravel(), minlength=3),
        )
        is_low = bottom * steps[1] < _HIGHEST_SILL
        name = "door" if doors > max(windows, through) else "window"
        name = "opening" if name == "window" and is_low and windows < 0.3 * through else name
        (x0, z0), (x1, z1) = wall.low[::2] + steps * [
            (left, bottom * (name == "window" or not is_low)),
            (right, top),
        ]
        is_open = through >= _LEAST_CELLS
        width, height = (
            (_LEAST_SIDE, _LEAST_SIDE) if is_open else _LEAST_SHUT.get(name, (np.inf, 0))
        )
        if x1 - x0 > width and z1 - z0 > height:
            y0, y1 = wall.low[1] + np.array([-0.5, 0.5]) * THICKNESS
            box = Cuboid(wall.yaw, np.array([x0, y0, z0]), np.array([x1, y1, z1]))
            confidence = (is_through[own] | (parts[own] != PLAIN)).mean()
            holes.append(Hole(name, box, float(confidence), bool(is_open)))
    return holes


@kernel
def _count(states: Array, box: Array, state: int) -> int:
    count = 0
    for x in range(box[0], box[1]):
        for z in range(box[2], box[3]):
            count += states[x, z] == state
    return count


@kernel
def rectangles(states: Array) -> Array:
    """Left, right, bottom and top of each hole. A hole grows until its sides meet solid wall."""
    states, found = states.copy(), 0
    boxes, strip = np.empty((states.size, 4), np.int64), np.empty(4, np.int64)
    for x in range(states.shape[0]):
        for z in range(states.shape[1]):
            if states[x, z] != _THROUGH:
                continue
            box, blind, has_grown = boxes[found], np.zeros(4, np.int64), True
            box[0], box[1], box[2], box[3] = x, x + 1, z, z + 1
            while has_grown:
                has_grown = False
                for side in range(4):
                    for k in range(4):
                        strip[k] = box[k]
                    strip[side ^ 1], strip[side] = box[side], box[side] + (1 if side & 1 else -1)
                    if not 0 <= strip[side] <= states.shape[side >> 1]:
                        continue
                    through, solid = _count(states, strip, _THROUGH), _count(states, strip, _SOLID)
                    if through > solid / 2 or (solid == 0 and blind[side] < _MOST_GROWTH):
                        blind[side] = 0 if through else blind[side] + 1
                        box[side], has_grown = strip[side], True
            for side in range(4):  # Unseen rows are open only if they end at wall or at the floor.
                is_at_edge = side != 2 and box[side] == (side & 1) * states.shape[side >> 1]
                if is_at_edge or blind[side] == _MOST_GROWTH:
                    box[side] -= blind[side] * (1 if side & 1 else -1)
            if _count(states, box, _THROUGH) >= _LEAST_CELLS:
                found += 1
            for a in range(box[0], box[1]):
                for b in range(box[2], box[3]):
                    states[a, b] = _SOLID
    return boxes[:found]
