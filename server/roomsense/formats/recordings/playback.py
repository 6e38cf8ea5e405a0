"""Playing a recording: its listed files are decoded into frames as they are asked for."""

import io
import logging
import math
from collections import Counter
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from functools import partial
from itertools import tee
from pathlib import Path
from typing import NamedTuple

import numpy as np

from roomsense.formats.files import Files
from roomsense.formats.guards import check_complete, reading
from roomsense.formats.images import decode_image, small_jpeg
from roomsense.formats.npy_header import npy_header
from roomsense.formats.recording import Recording, TimedFrame
from roomsense.formats.recordings.levelling import recording_orientation
from roomsense.frames.frame import Camera, Frame
from roomsense.frames.motion import KeyFrames, in_other_world
from roomsense.frames.orientation import Orientation
from roomsense.support.arrays import Array, Bytes
from roomsense.support.errors import InputError

ARKIT_IMAGE_SIZE = (1920, 1440)
Pictures = Generator[bytes | None]

_log = logging.getLogger("roomsense")
_FRAMES_FOR_UP = 12
_MAX_SECONDS = 1e12  # far past any clock's reading
_FROM_ARKIT_LEVELS = np.array([0, 127, 255], np.uint8)


class FrameEntry(NamedTuple):
    """One frame's files, and a call for its camera at any resolution. There can be very many."""

    time: float
    camera: Callable[[], Camera]
    depth: str
    confidence: str | None = None
    image: str | None = None


def decode_map(name: str, content: bytes) -> Array:
    if name.endswith(".npy"):
        shape, _, kind = npy_header(io.BytesIO(content))
        check_complete(len(content), math.prod(shape) * kind.itemsize, "bytes")
        return np.load(io.BytesIO(content), allow_pickle=False)
    return decode_image(content)


@dataclass
class FrameListing:
    """The frames that a layout's reader found, and what is missing or damaged."""

    files: Files
    decode: Callable[[str, bytes], Array] = decode_map  # for depth and confidence files
    video: Callable[[Iterable[FrameEntry]], Pictures] | None = None  # a picture for each entry
    is_from_gravity: bool = True  # whether the poses should be level
    entries: list[FrameEntry] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    faults: Counter[str] = field(default_factory=Counter)  # frames, by what is wrong with them

    def add(self, entry: FrameEntry) -> None:
        if not abs(entry.time) < _MAX_SECONDS:
            raise InputError(f"its time is {entry.time}")
        if entry.depth in self.files:
            self.entries.append(entry)
        else:
            self.faults["without depth"] += 1

    def count_unposed(self, count: int) -> None:
        self.faults["without a pose"] += max(count, 0)

    @contextmanager
    def tolerating(self, fault: str, name: str) -> Iterator[None]:
        """Count an error as `fault` and go on. The first error of each fault is kept as a note."""
        try:
            with reading(name):
                yield
        except InputError as error:
            if not self.faults[fault]:
                self.notes.append(str(error))
            self.faults[fault] += 1

    def count_fault(self, fault: str, name: str, error: Exception) -> None:
        """The same for an error that was caught, in loops where `tolerating` would be too slow."""
        with self.tolerating(fault, name):
            raise error

    def summary(self) -> str:
        counts = [f"{n} frame{'s' * (n > 1)} {fault}" for fault, n in self.faults.items() if n]
        return "; ".join(counts + self.notes)


def playable(path: Path, kind: str, up: str, stated_up: str, listing: FrameListing) -> Recording:
    """`up` is the layout's own axis, and `stated_up` what the user says of this file, or "auto"."""
    entries = sorted(listing.entries, key=lambda entry: entry.time)
    if not entries:
        raise InputError(
            f"this {kind} recording has no frame with both depth and a pose: "
            + (listing.summary() or "it is empty")
        )
    without_confidence = sum(entry.confidence not in listing.files.names for entry in entries)
    listing.faults["without confidence"] = (
        without_confidence if without_confidence < len(entries) else 0
    )
    _warn(path, listing)
    few = entries[:: -(-len(entries) // _FRAMES_FOR_UP)]
    frames = (frame for _, frame in _read(FrameListing(listing.files, listing.decode), few, up))
    orientation = recording_orientation(frames, up, stated_up, listing.is_from_gravity)
    play = partial(_play, path, up, orientation, listing, entries)
    return Recording(kind, up, len(entries), entries[-1].time - entries[0].time, orientation, play)


def _play(
    path: Path, up: str, orientation: Orientation, listing: FrameListing,
    entries: list[FrameEntry], with_images: bool, keys: KeyFrames | None,
) -> Iterator[TimedFrame]:  # fmt: skip
    playing = FrameListing(listing.files, listing.decode, listing.video)  # It has its own faults.
    start, levelling = None, np.eye(4)
    levelling[:3, :3] = orientation.from_level(up).T
    is_level = orientation.is_usual and orientation.up == up
    for time, frame in _read(playing, entries, up, with_images, keys):
        start = time if start is None else start
        yield time - start, frame if is_level else in_other_world(frame, levelling)
    if start is None:
        raise InputError(f"no frame of {path} can be read: {playing.summary()}", "bad_file")
    _warn(path, playing)


def _read(
    playing: FrameListing, entries: list[FrameEntry], up: str, with_images: bool = False,
    keys: KeyFrames | None = None,
) -> Iterator[TimedFrame]:  # fmt: skip
    chosen, pictured = tee(_chosen(playing, entries, with_images, keys))
    if with_images and playing.video:
        pictures = playing.video(pictured)
    else:
        pictures = (_picture(playing, entry.image) for entry in pictured)
    with closing(pictures):
        for entry in chosen:
            image = frame = None
            with playing.tolerating("where the video ends", "the video"):
                image = next(pictures, None)
            with playing.tolerating("with unreadable depth", entry.depth):
                frame = _frame(playing, entry, image, up)
            if frame is not None:
                yield entry.time, frame


def _chosen(
    playing: FrameListing, entries: list[FrameEntry], with_images: bool, keys: KeyFrames | None
) -> Iterator[FrameEntry]:
    """The entries that have a pose and are wanted, without the images that are not."""
    for entry in entries:
        camera = None
        with playing.tolerating("with an unreadable pose", f"the pose for {entry.depth}"):
            camera = entry.camera()
        if camera is not None:
            has_image = with_images and entry.image in playing.files.names
            taken = keys.take(entry.time, camera, has_image) if keys else "image"
            if taken is not None:
                yield entry._replace(image=entry.image if has_image and taken == "image" else None)


def _frame(playing: FrameListing, entry: FrameEntry, image: bytes | None, up: str) -> Frame:
    depth = _millimetres(playing.decode(entry.depth, playing.files.read(entry.depth)))
    height, width = depth.shape
    confidence = None
    if entry.confidence and entry.confidence in playing.files:
        with playing.tolerating("with unreadable confidence", entry.confidence):
            levels = playing.decode(entry.confidence, playing.files.read(entry.confidence))
            confidence = _on_wire_scale(levels, depth.shape)
    camera = entry.camera().resized(width, height)
    return Frame(depth=depth, camera=camera, confidence=confidence, image=image, up=up)


def _millimetres(depth: Array) -> Array:
    if depth.ndim != 2 or depth.dtype.itemsize < 2:
        raise InputError("it is not a depth map: expected one channel of 16 bits or more")
    if depth.dtype.kind == "f":
        depth = np.rint(depth.astype(np.float64) * 1000)
    return np.where((depth > 0) & (depth < 65535), depth, 0).astype(np.uint16)


def _on_wire_scale(levels: Array, shape: tuple[int, ...]) -> Bytes:
    levels = levels[..., 0] if levels.ndim == 3 else levels  # Grey may be saved as RGB.
    if levels.shape != shape:
        raise InputError(f"its shape is {levels.shape}, but the depth's is {shape}")
    levels = levels.astype(np.uint8)
    if levels.max() <= 2:
        return _FROM_ARKIT_LEVELS[levels]
    # Polycam writes medium as 127 or as 54.
    return np.where((levels > 0) & (levels < 255), _FROM_ARKIT_LEVELS[1], levels)


def _picture(playing: FrameListing, name: str | None) -> bytes | None:
    if name:
        with playing.tolerating("with an unreadable image", name):
            return small_jpeg(playing.files.read(name))
    return None


def _warn(path: Path, listing: FrameListing) -> None:
    if summary := listing.summary():
        _log.warning("%s is incomplete: %s", path, summary)
