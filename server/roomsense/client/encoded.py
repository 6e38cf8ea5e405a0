"""Frames encoded beforehand, so that playing them costs the clients little."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import count

import msgpack
import numpy as np

from roomsense.formats.recording import Recording, TimedFrame
from roomsense.frames.frame import Frame
from roomsense.frames.motion import in_other_world
from roomsense.frames.packed import frame_template, read_frame, with_id
from roomsense.geometry.rotations import random_origin
from roomsense.support.errors import InputError
from roomsense.support.packing import unpack


@dataclass(frozen=True)
class EncodedFrames:
    times: list[float]
    templates: list[bytes]
    up: str
    # Only of a recorded session: how many resets came before each frame.
    stretches: list[int] | None = None

    @classmethod
    def encode(cls, frames: Iterable[TimedFrame]) -> EncodedFrames:
        encoded = [(time, frame_template(frame), frame.up) for time, frame in frames]
        if not encoded:
            raise InputError("there are no frames to play")
        times, templates, ups = zip(*encoded, strict=True)
        return cls(list(times), list(templates), ups[0])

    @classmethod
    def of(
        cls, recording: Recording, with_images: bool = True, origin_seed: int | None = None
    ) -> EncodedFrames:
        """With an `origin_seed`, the frames get a random heading and origin."""
        if origin_seed is not None:
            world = random_origin(np.random.default_rng(origin_seed), recording.up)
            frames = recording.frames(with_images)
            return cls.encode((time, in_other_world(frame, world)) for time, frame in frames)
        if recording.sent is None:
            return cls.encode(recording.frames(with_images))
        left_out = ("id",) if with_images else ("id", "image", "image_camera")
        sent = [(time, _template(data, left_out), n) for time, n, data in recording.sent()]
        times, templates, stretches = map(list, zip(*sent, strict=True))
        return cls(times, templates, recording.up, stretches)

    @property
    def is_session(self) -> bool:
        return self.stretches is not None

    def stretch(self, index: int) -> int:
        return self.stretches[index] if self.stretches else 0

    def frame(self, index: int) -> Frame:
        message = unpack(with_id(self.templates[index], 0))
        return read_frame(message, self.up)

    def schedule(self, start: int, fps: float | None) -> Iterator[tuple[float, int]]:
        """When each frame is due. It turns round at the ends, so that the camera never jumps."""
        last, due, previous = len(self.times) - 1, 0.0, start
        for step in count(start):
            index = last - abs(last - step % (2 * last)) if last else 0
            if step > start and fps != 0:
                due += 1 / fps if fps else abs(self.times[index] - self.times[previous]) or 1 / 30
            yield due, index
            previous = index


def _template(message: bytes, left_out: tuple[str, ...]) -> bytes:
    """The fields keep their very bytes. The id moves to the end, for each client to number."""
    reader, fields = msgpack.Unpacker(), []
    reader.feed(message)
    for _ in range(reader.read_map_header()):
        start, name = reader.tell(), reader.unpack()
        reader.skip()
        if name not in left_out:
            fields.append(message[start : reader.tell()])
    header = msgpack.Packer().pack_map_header(len(fields) + 1)
    return b"".join([header, *fields, msgpack.packb("id")])
