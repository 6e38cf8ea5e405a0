"""What a recording is, whichever app made it."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from roomsense.frames.frame import Frame
from roomsense.frames.motion import KeyFrames
from roomsense.frames.orientation import Orientation

TimedFrame = tuple[float, Frame]  # seconds from the first frame


class SentFrame(NamedTuple):
    """A frame's message as a server got it, which may be a bad one."""

    time: float
    stretch: int  # how many resets came before it
    message: bytes


@dataclass(frozen=True)
class Recording:
    """Depth frames with poses. They are read on demand, so they may be larger than memory.

    - `kind` names the app or dataset, such as "Stray Scanner", or is "session".
    - `up` is the up axis of its frames, "y" or "z".
    - `orientation` says which way is up in the file. If that is not `up`, the frames are levelled.
    - `seconds` is the time from its first frame to its last.
    - `length` is the number of frames. `frames` yields fewer if some turn out to be damaged.

    A session that a server recorded also has its `hello`, and its frames as they were `sent`.
    """

    kind: str
    up: str
    length: int
    seconds: float = field(repr=False)
    orientation: Orientation = field(repr=False)
    _read_frames: Callable[[bool, KeyFrames | None], Iterator[TimedFrame]] = field(repr=False)
    hello: dict[str, Any] = field(default_factory=dict, repr=False)
    sent: Callable[[], Iterator[SentFrame]] | None = field(default=None, repr=False)

    def frames(self, with_images: bool = True) -> Iterator[TimedFrame]:
        """Each frame as `(seconds since the first, Frame)`. Every call starts from the beginning.

        Depth is uint16 millimetres, confidence runs from 0 to 255, and images are JPEGs, which
        from an app's files have at most 640 pixels a side. Reading is faster without images.
        """
        return self._read_frames(with_images, None)

    def key_frames(self, image_seconds: float = 0) -> Iterator[TimedFrame]:
        """Those of `frames` that add something, with an image a second or every `image_seconds`."""
        return self._read_frames(True, KeyFrames(image_seconds))
