"""Compile the kernels of locating, merging and meshing, as compiling holds the GIL for seconds."""

import numpy as np

from roomsense.room.locating import Comparison
from roomsense.room.merging import merge
from roomsense.room.mesh import mesh_of
from roomsense.room.room import Room
from roomsense.room.snapshot import VOXEL


def warm_up_rooms() -> None:
    sheet = np.mgrid[:20, :20, :1].reshape(3, -1).T * VOXEL
    corner = np.concatenate([np.roll(sheet, turn, axis=1) for turn in range(3)]).astype("f4", "C")
    room, eye = Room(("box",), "z", 10_000), np.ones(3, np.float32)
    seen = room.recall(corner, np.eye(4), room.label_set)
    room.fuse(seen, eye, np.ones((1, 1), np.float32), np.zeros(len(corner), np.int32), 1)
    room.rebuild_field()
    Comparison(room, eye, room).search()
    merge(room, room.fresh(), np.eye(4))
    mesh_of(room, room.label_set).changes(room, 0)
    room.columns("seen")
