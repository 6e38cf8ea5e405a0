"""The frames of a recording that show something new."""

import math
from collections.abc import Iterable, Iterator

import numpy as np

from roomsense.frames.frame import Camera, Frame

_METRES, _RADIANS = 0.1, math.radians(6)


def new_views(frames: Iterable[Frame]) -> Iterator[Frame]:
    """The frames taken after the camera moved or turned, and each spot's first with an image."""
    last = None
    for frame in frames:
        if (
            last is None
            or has_moved(last.camera, frame.camera)
            or (last.image is None and frame.image is not None)
        ):
            last = frame
            yield frame


def has_moved(before: Camera | None, after: Camera | None) -> bool:
    if before is None or after is None:
        return True
    cos_turn = (np.vdot(before.pose[:3, :3], after.pose[:3, :3]) - 1) / 2
    distance = math.dist(before.pose[:3, 3], after.pose[:3, 3])
    return bool(distance > _METRES or cos_turn < math.cos(_RADIANS))
