"""The true boxes and planes of a generated room."""

from dataclasses import dataclass

import numpy as np

from roomsense.geometry.rotations import yaw_rotation
from roomsense.labels import NYU40
from roomsense.support.arrays import Array
from roomsense.synthetic.room import GeneratedRoom

_CLUTTER = ("otherprop", "box")


@dataclass(frozen=True, eq=False)
class TrueBox:
    name: str  # an NYU50 class
    centre: Array
    size: Array
    yaw: float  # At 0 its front faces +y.


@dataclass(frozen=True, eq=False)
class TruePlane:
    kind: str
    centre: Array
    normal: Array


def true_boxes(room: GeneratedRoom) -> list[TrueBox]:
    """The furniture's boxes. A bed includes its pillows, and a counter the cabinet beneath it."""
    names, boxes = np.array(NYU40)[room.labels], []
    names[names == "pillow"] = "bed"
    for piece in range(1, room.pieces.max() + 1):
        is_own = (room.pieces == piece) & ~np.isin(names, _CLUTTER)
        if (is_top := is_own & (names == "counter")).any():
            names[is_own & (room.boxes[:, 2] < room.boxes[is_top, 2])] = "counter"
        for name in dict.fromkeys(names[is_own].tolist()):
            parts = room.boxes[is_own & (names == name)]
            turn = yaw_rotation(yaw := parts[0, 6])
            centres, halves = parts[:, :3] @ turn, parts[:, 3:6]
            low, high = (centres - halves).min(axis=0), (centres + halves).max(axis=0)
            boxes.append(TrueBox(name, turn @ (low + high) / 2, high - low, yaw))
    return boxes


def true_planes(room: GeneratedRoom) -> list[TruePlane]:
    x, y, up = np.eye(3)
    middle = up * room.size / 2
    shell = [("floor", up), ("ceiling", -up), *(("wall", n) for n in (x, -x, y, -y))]
    return [TruePlane(kind, middle - n * room.size / 2, n) for kind, n in shell] + [
        TruePlane("top", box.centre + up * box.size / 2, up)
        for box in true_boxes(room)
        if box.name in ("table", "counter")
    ]
