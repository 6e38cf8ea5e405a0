"""Compile every kernel that a scene uses, as compiling holds the GIL for seconds."""

import numpy as np

from roomsense.geometry.lines import find_lines
from roomsense.geometry.top_view import bridge_rows
from roomsense.room.warm_up import corner_room
from roomsense.scene.find import current_scene
from roomsense.scene.openings import rectangles


def warm_up_scene() -> None:
    current_scene(corner_room(("floor", "wall", "box")))
    # These run only for what the network takes for a wall or a floor.
    find_lines(np.zeros((0, 4)), np.zeros(0), 1.0)
    rectangles(np.zeros((1, 1), int))
    bridge_rows(np.zeros((1, 1), np.uint8), 1, 1)
