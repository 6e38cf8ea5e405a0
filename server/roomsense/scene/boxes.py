"""Conversion between a `TurnedBox`, which is being fitted, and a `Box`, which is stored."""

import numpy as np

from roomsense.geometry.rotations import yaw_rotation
from roomsense.room.stored_scene import Box
from roomsense.scene.fitting import TurnedBox
from roomsense.scene.voxels import SceneVoxels
from roomsense.support.arrays import Array


def stored_box(turned: TurnedBox, voxels: SceneVoxels, members: Array, kind: int) -> Box:
    """The box to store, with its axes swapped so that its yaw is within 45 degrees of zero."""
    quarters = round(turned.yaw / (np.pi / 2))
    label = voxels.label(members, kind)
    return Box(
        label=label,
        confidence=min(voxels.mean_shares(members)[voxels.kinds.of_class[label]], 1),
        center=turned.centre.tolist(),
        size=turned.size[[1, 0, 2] if quarters % 2 else [0, 1, 2]].tolist(),
        yaw=turned.yaw - quarters * np.pi / 2,
    )


def turned_box(box: Box) -> TurnedBox:
    centre, half = box.center @ yaw_rotation(box.yaw), np.divide(box.size, 2)
    return TurnedBox(box.yaw, centre - half, centre + half)
