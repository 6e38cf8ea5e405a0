"""Playing a recording: its listed files are decoded into frames as they are asked for."""

import io
import logging
import math
from collections import Counter
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import numpy as np

from roomsense.formats.guards import check_complete, reading
from roomsense.formats.images import decode_image, small_jpeg
from roomsense.formats.recording import Recording, TimedFrame
from roomsense.formats.recordings.files import Files
from roomsense.formats.records import npy_header
from roomsense.frames.frame import Camera, Frame
from roomsense.support.arrays import Array, Bytes
from roomsense.support.errors import InputError

ARKIT_IMAGE_SIZE = (1920, 1440)
Pictures = Generator[bytes | None]

_log = logging.getLogger("roomsense")
_MAX_SECONDS = 1e12  # far past any clock's reading
_FROM_ARKIT_LEVELS = np.array([0, 127, 255], np.uint8)


@dataclass(frozen=True)
class FrameEntry:
    """One frame's camera, at any resolution, and the names of its files."""

    time: float
    camera: Camera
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
    video: Callable[[Sequence[FrameEntry]], Pictures] | None = None  # a picture for each entry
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

    def summary(self) -> str:
        counts = [f"{n} frame{'s' * (n > 1)} {fault}" for fault, n in self.faults.items() if n]
        return "; ".join(counts + self.notes)


def playable(path: Path, kind: str, up: str, listing: FrameListing) -> Recording:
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
    return Recording(kind, up, len(entries), partial(_play, path, up, listing, entries))


def _play(
    path: Path, up: str, listing: FrameListing, entries: list[FrameEntry], with_images: bool
) -> Iterator[TimedFrame]:
    playing = FrameListing(listing.files, listing.decode)  # Each playing counts its own faults.
    start = None
    if with_images and listing.video:
        pictures = listing.video(entries)
    else:
        pictures = (_picture(playing, entry.image) if with_images else None for entry in entries)
    with closing(pictures):
        for entry in entries:
            image = frame = None
            with playing.tolerating("where the video ends", "the video"):
                image = next(pictures, None)
            with playing.tolerating("with unreadable depth", entry.depth):
                frame = _frame(playing, entry, image, up)
            if frame is not None:
                start = entry.time if start is None else start
                yield entry.time - start, frame
    if start is None:
        raise InputError(f"no frame of {path} can be read: {playing.summary()}", "bad_file")
    _warn(path, playing)


def _frame(playing: FrameListing, entry: FrameEntry, image: bytes | None, up: str) -> Frame:
    depth = _millimetres(playing.decode(entry.depth, playing.files.read(entry.depth)))
    height, width = depth.shape
    confidence = None
    if entry.confidence and entry.confidence in playing.files:
        with playing.tolerating("with unreadable confidence", entry.confidence):
            levels = playing.decode(entry.confidence, playing.files.read(entry.confidence))
            confidence = _on_wire_scale(levels, depth.shape)
    camera = entry.camera.resized(width, height)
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
    return _FROM_ARKIT_LEVELS[levels] if levels.max() <= 2 else levels


def _picture(playing: FrameListing, name: str | None) -> bytes | None:
    if name and name in playing.files:
        with playing.tolerating("with an unreadable image", name):
            return small_jpeg(playing.files.read(name))
    return None


def _warn(path: Path, listing: FrameListing) -> None:
    if summary := listing.summary():
        _log.warning("%s is incomplete: %s", path, summary)
