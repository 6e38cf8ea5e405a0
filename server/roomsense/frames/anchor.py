"""What an app may store as an anchor."""

from typing import Any

from roomsense.frames.frame import checked_pose
from roomsense.support.arrays import Array
from roomsense.support.errors import InputError

MAX_ANCHORS, MAX_ANCHOR_NAME, MAX_ANCHOR_BYTES = 256, 128, 8192


def checked_anchor(name: Any, pose: Any, data: Any) -> tuple[str, Array | None, bytes]:
    """No pose stands for deleting the anchor."""
    if not (isinstance(name, str) and 0 < len(name) <= MAX_ANCHOR_NAME and name.isprintable()):
        raise InputError(f"name must be 1 to {MAX_ANCHOR_NAME} printable characters", "bad_anchor")
    if not isinstance(data, bytes | bytearray):
        raise InputError("data must be bytes: encode text, and send it as bin", "bad_anchor")
    if len(data) > MAX_ANCHOR_BYTES:
        text = f"data has {len(data)} bytes; the limit is {MAX_ANCHOR_BYTES}"
        raise InputError(text, "too_large")
    return name, None if pose is None else checked_pose(pose, "pose"), bytes(data)
