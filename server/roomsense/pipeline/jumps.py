"""Notice a jump in the pose, which would smear the room."""

from dataclasses import dataclass

import numpy as np

from roomsense.frames.decode import Readings
from roomsense.frames.frame import Camera
from roomsense.room.visibility import DepthMap, Overlap, compare_with_depth
from roomsense.support.arrays import Array

_SAMPLES = 1000
_LEAST_OVERLAP = 0.15
_GOOD_FIT, _FAIR_FIT = 0.15, 0.3  # shares of points that miss the surfaces
_FAR = 0.3  # metres


@dataclass(eq=False)
class PosedFrame:
    """A frame that has a camera."""

    camera: Camera
    readings: Readings
    _depth: DepthMap | None = None

    @property  # Not a cached_property, which in Python 3.11 has one lock for all sessions.
    def depth(self) -> DepthMap:
        self._depth = self._depth or DepthMap.of(self.readings, self.camera)
        return self._depth

    @property
    def to_world(self) -> Array:
        matrix = np.eye(4)
        matrix[:3, :3], matrix[:3, 3] = self.readings.rotation.T, self.readings.origin
        return matrix


def follows_from(earlier: Camera, before: PosedFrame, now: PosedFrame, frames: int) -> bool | None:
    """Whether the depth confirms the move that the poses claim; None if it cannot tell.

    A jump shows as depth that fits far better if the camera stood still, or went on for these
    `frames` as it had from `earlier`. No clock is used, so any pace of replay is judged alike.
    """
    pose = before.camera.pose
    onward = pose @ np.linalg.matrix_power(np.linalg.inv(earlier.pose) @ pose, frames)
    claimed, *guessed = (_misfit(before, now, each) for each in (now.camera.pose, pose, onward))
    unclaimed = min((each for each in guessed if each is not None), default=1)
    if claimed is None:
        distance = np.linalg.norm(now.readings.origin - before.readings.origin)
        return False if unclaimed < _GOOD_FIT and distance > _FAR else None
    if unclaimed < _FAIR_FIT and claimed > 2 * unclaimed + 0.05:
        return False
    return True if claimed < _GOOD_FIT else None


def _misfit(before: PosedFrame, now: PosedFrame, pose: Array) -> float | None:
    """If `now` was taken at `pose`, the share of earlier points in sight that are off a surface."""
    points = before.readings.cloud.points
    sample = points[:: len(points) // _SAMPLES | 1].copy()
    to_cloud = np.linalg.inv(now.to_world) @ now.camera.pose @ np.linalg.inv(pose) @ before.to_world
    overlap = Overlap.of(
        compare_with_depth(sample, now.depth.nearest, now.depth.seen_from(to_cloud))
    )
    in_sight = sum(overlap)
    return 1 - overlap.on_surface / in_sight if in_sight > _LEAST_OVERLAP * len(sample) else None
