"""What a recording is, whichever app made it."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from roomsense.frames.frame import Frame

TimedFrame = tuple[float, Frame]  # seconds from the first frame


class SentFrame(NamedTuple):
    """A frame's message as a server got it, which may be a bad one."""

    time: float
    stretch: int  # how many resets came before it
    message: bytes


@dataclass(frozen=True)
class Recording:
    """Frames are read as they are asked for, so a recording may be larger than memory.

    `frames(with_images)` yields frames ready for the wire: uint16 millimetre depth, confidence on
    the protocol's scale, and JPEG images, which from an app's files have at most 640 pixels a side.
    A session that a server recorded also has its `hello`, and its frames as they were `sent`.
    """

    kind: str
    up: str
    length: int
    frames: Callable[[bool], Iterator[TimedFrame]]
    hello: dict[str, Any] = field(default_factory=dict)
    sent: Callable[[], Iterator[SentFrame]] | None = None
