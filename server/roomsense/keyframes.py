"""The frames of a recording that show something new."""

from collections.abc import Iterable, Iterator

import numpy as np

from roomsense.frame import Frame

_METRES, _RADIANS = 0.1, np.radians(6)


def keyframes(frames: Iterable[Frame]) -> Iterator[Frame]:
    """Those taken after the camera moved or turned, and the first there with an image."""
    last = None
    for frame in frames:
        if (
            last is None
            or _has_moved(last, frame)
            or (last.image is None and frame.image is not None)
        ):
            last = frame
            yield frame


def _has_moved(before: Frame, after: Frame) -> bool:
    if before.camera is None or after.camera is None:
        return True
    change = np.linalg.inv(before.camera.pose) @ after.camera.pose
    cos_turn = (np.trace(change[:3, :3]) - 1) / 2
    return bool(np.linalg.norm(change[:3, 3]) > _METRES or cos_turn < np.cos(_RADIANS))
