"""A room's voxels at one moment."""

from dataclasses import dataclass

from roomsense.support.arrays import Bytes, Floats

VOXEL = 0.05


@dataclass(frozen=True, eq=False)
class Snapshot:
    """One row for each occupied voxel, in the room's coordinates: metres, z up."""

    points: Floats  # the mean of the readings in the voxel
    toward: Floats  # the mean unit direction to the cameras that saw it, toward empty space
    evidence: Bytes  # voxels x the model's classes: probabilities times 255
    classes: tuple[str, ...]
