"""A room's voxels at one moment."""

from dataclasses import dataclass

import numpy as np

from roomsense.geometry.projection import transformed
from roomsense.geometry.voxels import cell_keys
from roomsense.room.blocks import first_of_each
from roomsense.support.arrays import Array, Bytes, Floats

VOXEL = 0.05


@dataclass(frozen=True, eq=False)
class Snapshot:
    """One row for each occupied voxel, in the room's coordinates: metres, z up."""

    points: Floats  # the mean of the readings in the voxel
    toward: Floats  # the mean unit direction to the cameras that saw it, toward empty space
    evidence: Bytes  # voxels x the model's classes: probabilities times 255
    classes: tuple[str, ...]

    def joined(self, other: "Snapshot", pose: Array) -> "Snapshot":
        """With the voxels of `other`, moved by a 4 x 4 pose, in the cells where this has none."""
        points = np.concatenate([self.points, transformed(other.points, pose.astype(np.float32))])
        toward = np.concatenate([self.toward, other.toward @ pose[:3, :3].T.astype(np.float32)])
        evidence = np.concatenate([self.evidence, other.evidence])
        rows = first_of_each(cell_keys(points, VOXEL))
        return Snapshot(points[rows], toward[rows], evidence[rows], self.classes)
