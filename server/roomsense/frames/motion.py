"""How a camera moves between frames."""

import math
from dataclasses import replace
from typing import Any, Literal

import numpy as np

from roomsense.frames.frame import Camera, Frame
from roomsense.geometry.rotations import TO_Z_UP, level_motion
from roomsense.support.arrays import Array

_METRES, _RADIANS = 0.1, math.radians(6)
_NEAR_METRES, _NEAR_RADIANS = 0.5, math.radians(35)
# An image takes a good part of a second to label. Depth is cheap, and repeats steady the surface.
_IMAGE_SECONDS, _DEPTH_SECONDS = 0.95, 0.25


class KeyFrames:
    """Picks the frames of a recording that are worth labelling, from their poses alone."""

    def __init__(self, image_seconds: float = 0) -> None:
        self._image_seconds = max(image_seconds, _IMAGE_SECONDS)
        self._camera: Camera | None = None
        self._time = self._image_time = -math.inf
        self._image_camera: Camera | None = None

    def take(
        self, time: float, camera: Camera | None, has_image: bool
    ) -> Literal["image", "depth"] | None:
        """Whether to label this frame, and whether with its image."""
        is_due = time - self._image_time >= self._image_seconds
        if has_image and is_due and has_moved(self._image_camera, camera):
            self._camera = self._image_camera = camera
            self._time = self._image_time = time
            return "image"
        if time - self._time >= _DEPTH_SECONDS or has_moved(self._camera, camera):
            self._camera, self._time = camera, time
            return "depth"
        return None


def in_other_world(frame: Frame, world: Array) -> Frame:
    """The frame as a client would send it whose coordinates are the 4 x 4 map `world` of these."""
    changes: dict[str, Any] = {
        name: replace(camera, pose=world @ camera.pose)
        for name in ("camera", "image_camera")
        if (camera := getattr(frame, name)) is not None
    }
    if frame.points is not None:
        changes["points"] = frame.points @ world[:3, :3].T + world[:3, 3]
    return replace(frame, **changes)


def is_near(first: Camera, second: Camera) -> bool:
    """Whether two views share much of what they see."""
    return not has_moved(first, second, _NEAR_METRES, _NEAR_RADIANS)


def is_smooth(earlier: Camera, last: Camera, now: Camera) -> bool:
    """Whether the camera stayed or went on as before. No clock is used, so any pace will do."""
    if not has_moved(last, now):
        return True
    onward = last.pose @ np.linalg.inv(earlier.pose) @ last.pose
    return is_near(last, now) and not _is_beyond(onward, now.pose, _METRES, _RADIANS)


def undo_step(before: Camera, after: Camera, up: str) -> Array:
    """The turn about `up` and the shift of the world that take one camera back to the other."""
    turn = TO_Z_UP[up] @ before.pose[:3, :3] @ after.pose[:3, :3].T @ TO_Z_UP[up].T
    yaw = math.atan2(turn[1, 0] - turn[0, 1], turn[0, 0] + turn[1, 1])
    return level_motion(yaw, before.pose[:3, 3], up) @ level_motion(0, -after.pose[:3, 3])


def has_moved(
    before: Camera | None, after: Camera | None, metres: float = _METRES, radians: float = _RADIANS
) -> bool:
    if before is None or after is None:
        return True
    return _is_beyond(before.pose, after.pose, metres, radians)


def _is_beyond(before: Array, after: Array, metres: float, radians: float) -> bool:
    cos_turn = (np.vdot(before[:3, :3], after[:3, :3]) - 1) / 2
    distance = math.dist(before[:3, 3], after[:3, 3])
    return bool(distance > metres or cos_turn < math.cos(radians))
