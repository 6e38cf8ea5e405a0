"""A recorded session as a recording."""

import logging
from collections import Counter
from collections.abc import Iterable, Iterator
from copy import copy
from dataclasses import replace
from functools import partial
from itertools import starmap
from pathlib import Path

from roomsense.formats.guards import reading
from roomsense.formats.images import decode_image
from roomsense.formats.recording import Recording, SentFrame, TimedFrame
from roomsense.formats.recordings.session_file import read_hello, read_messages, skim_messages
from roomsense.frames.frame import Frame
from roomsense.frames.motion import KeyFrames
from roomsense.frames.orientation import Orientation
from roomsense.frames.packed import read_frame
from roomsense.support.errors import InputError
from roomsense.support.packing import message_id, unpack

_log = logging.getLogger("roomsense")


def open_session(path: Path, stated_up: str) -> Recording:
    hello = read_hello(path)
    if stated_up not in ("auto", up := hello.pop("up", "y")):
        raise InputError(f"its client said that {up} is up: drop --up")
    sent = [(time, stretch) for time, stretch, _ in _numbered(skim_messages(path))]
    if not (stretches := Counter(stretch for _, stretch in sent)):
        raise InputError("it ends before its first frame")
    ((longest, length),) = stretches.most_common(1)
    times = [time for time, stretch in sent if stretch == longest]
    frames, level = partial(_frames, path, up, stretches), Orientation.level(up)
    return Recording(
        "session", up, length, times[-1] - times[0], level, frames, hello, partial(_sent, path)
    )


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


def _sent(path: Path) -> Iterator[SentFrame]:
    return starmap(SentFrame, _numbered(read_messages(path, warn=False)))


def _numbered[Data: bytes | None](
    messages: Iterable[tuple[float, Data]],
) -> Iterator[tuple[float, int, Data]]:
    """The frames, each with its stretch. What a server could not answer as one is left out."""
    stretch = 0
    for time, data in messages:
        try:
            message = {"type": "frame", "id": 0} if data is None else unpack(data)
        except InputError:
            continue
        if message["type"] == "reset":
            stretch += 1
        elif message["type"] == "frame" and message_id(message) is not None:
            yield time, stretch, data


def _frames(
    path: Path, up: str, stretches: Counter[int], with_images: bool, keys: KeyFrames | None
) -> Iterator[TimedFrame]:
    longest, start, faults = longest_stretch(stretches.elements()), None, []
    for time, stretch, data in _sent(path):
        if stretch != longest:
            continue
        before = copy(keys)
        try:
            with reading("a frame"):
                frame = read_frame(unpack(data), up)
                taken = keys.take(time, frame.camera, frame.image is not None) if keys else "image"
                if taken is None:
                    continue
                frame = _usable(frame, with_images and taken == "image")
        except InputError as error:
            faults.append(str(error))
            keys = before  # A bad frame must not stand in for its view.
            continue
        start = time if start is None else start
        yield time - start, frame
    if start is None:
        raise InputError(f"{path} has only bad frames: {''.join(faults[:1])}", "bad_file")
    if faults:
        _log.warning("%s has bad frames, %d in all: %s", path, len(faults), faults[0])


def _usable(frame: Frame, with_images: bool) -> Frame:
    from roomsense.frames.decode import decode  # This loads Numba, which a replay does not need.

    if not with_images:
        frame = replace(frame, image=None, image_camera=None)
    decode(frame)
    if isinstance(frame.image, bytes):
        decode_image(frame.image)
    return frame
