"""What a recording is, whichever app made it."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

from roomsense.frame import Frame

TimedFrame = tuple[float, Frame]  # seconds from the first frame


@dataclass(frozen=True)
class Recording:
    """Frames are read as they are asked for, so a recording may be larger than memory.

    `frames(with_images)` yields frames ready for the wire: uint16 millimetre depth, confidence on
    the protocol's scale, and JPEG images of at most 640 pixels a side.
    """

    kind: str
    up: str
    length: int
    frames: Callable[[bool], Iterator[TimedFrame]]
