"""Generated rooms that are easily taken for one another, or for themselves turned round."""

from dataclasses import replace

import numpy as np

from roomsense.synthetic.room import GeneratedRoom, generate_room

_SHELL = 6  # A generated room's first boxes are its floor, ceiling and walls.


def refurnished(room: GeneratedRoom, seed: int) -> GeneratedRoom:
    """The same walls around another room's furniture, which keeps its distance from them."""
    other = generate_room(seed)
    boxes = other.boxes.copy()
    for piece in np.unique(other.pieces):
        middle = boxes[other.pieces == piece, :2].mean(axis=0)
        is_at_wall = np.abs(middle) > 0.3 * other.size[:2]
        boxes[other.pieces == piece, :2] += (
            is_at_wall * np.sign(middle) * (room.size - other.size)[:2] / 2
        )
    boxes[:_SHELL] = room.boxes[:_SHELL]
    return replace(other, size=room.size, boxes=boxes)


def bare(room: GeneratedRoom) -> GeneratedRoom:
    return _of_boxes(room, np.arange(_SHELL))


def symmetric(room: GeneratedRoom) -> GeneratedRoom:
    """It looks the same after half a turn: each piece of furniture has a twin."""
    count = len(room.boxes)
    doubled = _of_boxes(room, np.r_[:count, _SHELL:count])
    doubled.boxes[count:, :2] *= -1
    doubled.boxes[count:, 6] += np.pi
    return doubled


def _of_boxes(room: GeneratedRoom, rows: np.ndarray) -> GeneratedRoom:
    columns = {name: getattr(room, name)[rows] for name in ("boxes", "labels", "colors", "pieces")}
    return replace(room, **columns)
