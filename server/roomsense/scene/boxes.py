"""From a box that is being fitted to the one that is stored, and back."""

import numpy as np

from roomsense.geometry.rotations import yaw_rotation
from roomsense.room.stored_scene import Box
from roomsense.scene.fitting import TurnedBox
from roomsense.scene.voxels import SceneVoxels
from roomsense.support.arrays import Array


def stored_box(block: TurnedBox, voxels: SceneVoxels, members: Array, kind: int) -> Box:
    """Its sides are named so that it is turned by at most an eighth of a circle."""
    quarters = round(block.yaw / (np.pi / 2))
    label = voxels.label(members, kind)
    return Box(
        label=label,
        confidence=min(voxels.mean_shares(members)[voxels.kinds.of_class[label]], 1),
        center=block.centre.tolist(),
        size=block.size[[1, 0, 2] if quarters % 2 else [0, 1, 2]].tolist(),
        yaw=block.yaw - quarters * np.pi / 2,
    )


def turned_box(box: Box) -> TurnedBox:
    middle, half = box.center @ yaw_rotation(box.yaw), np.divide(box.size, 2)
    return TurnedBox(box.yaw, middle - half, middle + half)
