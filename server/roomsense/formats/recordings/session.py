"""A recorded session as a recording."""

import logging
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

from roomsense.formats.guards import reading
from roomsense.formats.images import decode_image
from roomsense.formats.recording import Recording, SentFrame, TimedFrame
from roomsense.formats.recordings.session_file import read_hello, read_messages
from roomsense.frames.frame import Frame
from roomsense.frames.packed import read_frame
from roomsense.support.errors import InputError
from roomsense.support.packing import message_id, unpack

_log = logging.getLogger("roomsense")


def open_session(path: Path) -> Recording:
    hello = read_hello(path)
    up = hello.pop("up", "y")
    stretches = Counter(frame.stretch for frame in _sent(path, warn=True))
    if not stretches:
        raise InputError("it ends before its first frame")
    frames = partial(_frames, path, up, stretches)
    return Recording("session", up, max(stretches.values()), frames, hello, partial(_sent, path))


def longest_stretch(stretches: Iterable[int]) -> int:
    """The number of the longest run of frames between resets.

    Frames on the two sides of a reset are in different coordinates, so a cloud can use only one
    run.
    """
    counts = Counter(stretches)
    ((longest, count),) = counts.most_common(1)
    if len(counts) > 1:
        _log.warning(
            "The coordinates were reset: using the longest stretch, %d of %d frames",
            count,
            counts.total(),
        )
    return longest


def _sent(path: Path, warn: bool = False) -> Iterator[SentFrame]:
    """The recorded frames. A message that a server could not answer as a frame is left out."""
    stretch = 0
    for time, data in read_messages(path, warn):
        try:
            message = unpack(data)
        except InputError:
            continue
        if message["type"] == "reset":
            stretch += 1
        elif message["type"] == "frame" and message_id(message) is not None:
            yield SentFrame(time, stretch, data)


def _frames(
    path: Path, up: str, stretches: Counter[int], with_images: bool
) -> Iterator[TimedFrame]:
    longest, start, faults = longest_stretch(stretches.elements()), None, []
    for time, stretch, data in _sent(path):
        if stretch != longest:
            continue
        try:
            with reading("a frame"):
                frame = _usable_frame(data, up, with_images)
        except InputError as error:
            faults.append(str(error))
            continue
        start = time if start is None else start
        yield time - start, frame
    if start is None:
        raise InputError(f"{path} has only bad frames: {''.join(faults[:1])}", "bad_file")
    if faults:
        _log.warning("%s has bad frames, %d in all: %s", path, len(faults), faults[0])


def _usable_frame(data: bytes, up: str, with_images: bool) -> Frame:
    from roomsense.frames.decode import decode  # This loads Numba, which a replay does not need.

    frame = read_frame(unpack(data), up)
    if not with_images:
        frame = replace(frame, image=None, image_camera=None)
    decode(frame)
    if isinstance(frame.image, bytes):
        decode_image(frame.image)
    return frame
