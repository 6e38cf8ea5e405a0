"""Notice a jump in the pose, which would smear the room."""

from dataclasses import dataclass

import numpy as np

from roomsense.arrays import Array
from roomsense.decode import Readings
from roomsense.frame import Camera
from roomsense.room.visibility import DepthMap, Overlap, compare

_SAMPLES = 1000
_LEAST_OVERLAP = 0.15
_FAR = 0.3  # metres


@dataclass(frozen=True, eq=False)
class Glimpse:
    """A frame that has a camera."""

    camera: Camera
    readings: Readings
    depth: DepthMap

    @property
    def to_world(self) -> Array:
        matrix = np.eye(4)
        matrix[:3, :3], matrix[:3, 3] = self.readings.rotation.T, self.readings.origin
        return matrix


def follows_from(before: Glimpse, now: Glimpse) -> bool | None:
    """Whether the depth bears out the move that the poses claim; None if it cannot tell.

    It uses no clock, so a recording played at any pace is judged alike.
    """
    claimed = _misfit(before, now, before.to_world)
    # Where the earlier points would be if the camera had stood still and the world had moved.
    unmoved = _misfit(
        before, now, now.camera.pose @ np.linalg.inv(before.camera.pose) @ before.to_world
    )
    if claimed is None:
        distance = np.linalg.norm(now.readings.origin - before.readings.origin)
        return False if unmoved is not None and unmoved < 0.15 and distance > _FAR else None
    if unmoved is not None and unmoved < 0.3 and claimed > 2 * unmoved + 0.05:
        return False
    return True if claimed < 0.15 else None


def _misfit(before: Glimpse, now: Glimpse, to_world: Array) -> float | None:
    """The share of the earlier points in sight that are not on a surface now."""
    points = before.readings.cloud.points
    sample = points[:: len(points) // _SAMPLES | 1].copy()
    projection = now.depth.seen_from(np.linalg.inv(now.to_world) @ to_world)
    overlap = Overlap.of(compare(sample, now.depth.nearest, projection))
    in_sight = sum(overlap)
    return 1 - overlap.on_surface / in_sight if in_sight > _LEAST_OVERLAP * len(sample) else None
