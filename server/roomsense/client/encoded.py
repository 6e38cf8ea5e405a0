"""Frames encoded beforehand, so that playing them costs the clients little."""

from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, nullcontext
from itertools import chain, count
from typing import NamedTuple

import numpy as np

from roomsense.formats.recording import Recording, TimedFrame
from roomsense.frames.compression import Compression
from roomsense.frames.frame import Frame
from roomsense.frames.motion import in_other_world
from roomsense.frames.packed import frame_template, read_frame, template_without, with_id
from roomsense.geometry.rotations import random_origin
from roomsense.support.errors import InputError
from roomsense.support.packing import unpack

_IMAGE_FIELDS = "image", "image_camera"


class EncodedFrame(NamedTuple):
    number: int
    time: float
    template: bytes
    stretch: int = 0  # In a recorded session, this many resets came before it.
    has_image: bool = False  # In a recorded session it is false, since those go as they came.

    def without_image(self) -> bytes:
        return template_without(with_id(self.template, 0), _IMAGE_FIELDS)

    def decoded(self, up: str) -> Frame:
        return read_frame(unpack(with_id(self.template, 0)), up)


class EncodedFrames:
    """The frames from `first` to `last` are in memory. Here that is all of them."""

    def __init__(self, frames: Iterable[EncodedFrame], up: str, is_session: bool = False) -> None:
        self.kept, self.up, self.is_session = {f.number: f for f in frames}, up, is_session
        self.first, self.last, self.is_complete = 0, len(self.kept) - 1, True

    @classmethod
    def encode(
        cls, frames: Iterable[TimedFrame], compression: Compression | None = None
    ) -> EncodedFrames:
        frames = iter(frames)
        if (first := next(frames, None)) is None:
            raise InputError("there are no frames to play")
        return cls(_encoded(chain([first], frames), compression), first[1].up)

    def playing(self) -> AbstractContextManager[None]:
        return nullcontext()

    def get(self, index: int) -> EncodedFrame | None:
        """None if it has not been read yet."""
        return self.kept.get(index)

    def in_order(self) -> Iterator[EncodedFrame]:
        return iter(self.kept.values())

    def schedule(
        self, start: int, fps: float | None, is_once: bool = False
    ) -> Iterator[tuple[float, EncodedFrame] | None]:
        """Each frame and when it is due, or None while the next is awaited.

        It turns round at the ends, so that the camera never jumps.
        """
        due, index, step, previous = 0.0, start, 1, None
        for played in count():
            while (frame := self.get(index)) is None:
                if self.is_complete and index > self.last:
                    index, step = max(self.last - 1, self.first), -1
                else:
                    yield None
            if is_once and self.is_complete and played > self.last:
                return
            if previous is not None and fps != 0:
                due += 1 / fps if fps else abs(frame.time - previous.time) or 1 / 30
            yield due, frame
            step = 1 if frame.number <= self.first else step
            index, previous = frame.number + step, frame


def encoded_recording(
    recording: Recording,
    with_images: bool = True,
    origin_seed: int | None = None,
    compression: Compression | None = None,
) -> Iterator[EncodedFrame]:
    """With an `origin_seed`, the frames get a random heading and origin."""
    if origin_seed is not None:
        world = random_origin(np.random.default_rng(origin_seed), recording.up)
        return _encoded(
            ((time, in_other_world(f, world)) for time, f in recording.frames(with_images)),
            compression,
        )
    if recording.sent is None:
        return _encoded(recording.frames(with_images), compression)
    left_out = ("last_answer", *(() if with_images else _IMAGE_FIELDS))
    return (
        EncodedFrame(number, time, template_without(data, left_out), stretch)
        for number, (time, stretch, data) in enumerate(recording.sent())
    )


def _encoded(
    frames: Iterable[TimedFrame], compression: Compression | None
) -> Iterator[EncodedFrame]:
    for number, (time, frame) in enumerate(frames):
        yield EncodedFrame(
            number, time, frame_template(frame, compression), 0, frame.image is not None
        )
