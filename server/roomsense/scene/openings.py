"""A wall's doors, windows and open doorways, from its cells and from where it was seen through."""

from typing import NamedTuple

import numpy as np

from roomsense.geometry.cuboid import Cuboid
from roomsense.geometry.jit import kernel
from roomsense.scene.cells import CELL
from roomsense.scene.observed import Observed
from roomsense.scene.structure import DOOR, PLAIN, WINDOW
from roomsense.scene.walls import Wall
from roomsense.support.arrays import Array

THICKNESS = 0.05  # of the box of an opening, a door or a window
_UNSEEN, _SOLID, _THROUGH = range(3)
_LEAST_SIDE, _LEAST_CELLS = 0.25, 6
_LEAST_SHUT = {"door": (0.55, 1.5), "window": (0.4, 0.4)}  # width and height
_LEAST_FILLED = 0.35  # the share of a shut door or window that was seen as one
_HIGHEST_SILL = 0.45  # of a doorway
_GLAZED = 0.3  # A doorway with this many cells of window for each open one is a glass wall.
_OPEN_ROWS, _SOLID_WORTH = 1.5, 3  # in rows of cells that were seen through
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
    states, parts = _elevation(wall, counts, steps, observed)
    rows = _rows_under_its_top(states)
    wall.high[2] = wall.low[2] + rows * steps[1]
    states, parts, holes = states[:, :rows], parts[:, :rows], []
    for left, right, bottom, top in rectangles(np.where(parts == PLAIN, states, _THROUGH)):
        own = np.s_[left:right, bottom:top]
        is_through, is_low = states[own] == _THROUGH, bottom * steps[1] < _HIGHEST_SILL
        name = _name_of(int(is_through.sum()), parts[own], is_low)
        bottom = 0 if is_low and name != "window" else bottom
        (x0, z0), (x1, z1) = wall.low[::2] + steps * [(left, bottom), (right, top)]
        y0, y1 = wall.low[1] + np.array([-0.5, 0.5]) * THICKNESS
        box = Cuboid(wall.yaw, np.array([x0, y0, z0]), np.array([x1, y1, z1]))
        is_open = bool(is_through.sum() >= _LEAST_CELLS)
        confidence = float(np.mean(is_through | (parts[own] != PLAIN)))
        least = _LEAST_SIDE if is_open else _LEAST_SHUT.get(name, np.inf)
        if (box.size[::2] > least).all() and (is_open or confidence > _LEAST_FILLED):
            holes.append(Hole(name, box, confidence, is_open))
    return holes


def _elevation(wall: Wall, counts: Array, steps: Array, observed: Observed) -> tuple[Array, Array]:
    """The wall as a grid, along it and then up: each cell's state, and which part it is."""
    along, heights = (wall.low[::2][k] + steps[k] * (np.arange(counts[k]) + 0.5) for k in (0, 1))
    on, behind = observed.is_empty(np.array([wall.points_at(along, heights, b) for b in (0, CELL)]))
    states, parts = np.where(on & behind, _THROUGH, _UNSEEN), np.full(counts, PLAIN)
    places = np.column_stack([wall.cells.rows[:, :2] @ wall.direction, wall.cells.rows[:, 2]])
    x, z = np.clip((places - wall.low[::2]) / steps, 0, counts - 1).astype(int).T
    states[x, z], parts[x, z] = np.where(on[x, z], states[x, z], _SOLID), wall.cells.parts
    return states, parts


def _rows_under_its_top(states: Array) -> int:
    """The top is where the most open rows would be cut off, for the fewest solid ones."""
    solid, through = ((states == state).mean(axis=0) for state in (_SOLID, _THROUGH))
    gains = np.cumsum((through - _SOLID_WORTH * solid)[::-1])
    (kept,) = np.nonzero(solid[: len(solid) - 1 - gains.argmax()])
    return int(kept[-1]) + 1 if gains.max() > _OPEN_ROWS and len(kept) else len(solid)


def _name_of(through: int, parts: Array, is_low: bool) -> str:
    doors, windows = np.sum(parts == DOOR), np.sum(parts == WINDOW)
    if doors > max(windows, through):
        return "door"
    return "opening" if is_low and windows < _GLAZED * through else "window"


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
