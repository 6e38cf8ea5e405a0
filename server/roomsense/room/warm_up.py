"""Compile the kernels of locating, merging and meshing, as compiling holds the GIL for seconds."""

import numpy as np

from roomsense.room.locating import Comparison
from roomsense.room.merging import merge
from roomsense.room.mesh import mesh_of
from roomsense.room.room import Room
from roomsense.room.snapshot import VOXEL


def corner_room(classes: tuple[str, ...]) -> Room:
    """A floor and two walls, which have these three classes."""
    sheet = np.mgrid[:20, :20, :1].reshape(3, -1).T * VOXEL
    corner = np.concatenate([np.roll(sheet, turn, axis=1) for turn in range(3)]).astype("f4", "C")
    room, rows = Room(classes, "z", 10_000), np.arange(3, dtype=np.int32).repeat(len(sheet))
    seen = room.recall(corner, np.eye(4), room.label_set)
    room.fuse(seen, np.ones(3, np.float32), np.eye(3, dtype=np.float32), rows, 1)
    room.rebuild_field()
    return room


def warm_up_rooms() -> None:
    room, eye = corner_room(("floor", "wall", "door")), np.ones(3, np.float32)
    Comparison(room, eye, room).search()
    merge(room, room.fresh(), np.eye(4))
    mesh_of(room, room.label_set).changes(room, 0)
    room.columns("seen")
