"""From the parts that a layout's reader found to frames ready for the wire."""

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
Pictures = Generator[bytes | None, None, None]

_log = logging.getLogger("roomsense")
_MAX_SECONDS = 1e12  # far past any clock's reading
_FROM_ARKIT_LEVELS = np.array([0, 127, 255], np.uint8)


@dataclass(frozen=True)
class Shot:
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
class Contents:
    """What a reader found, and what it missed."""

    files: Files
    decode: Callable[[str, bytes], Array] = decode_map  # for depth and confidence files
    video: Callable[[Sequence[Shot]], Pictures] | None = None  # a picture for each shot
    shots: list[Shot] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    gaps: Counter[str] = field(default_factory=Counter)  # frames, by what is wrong with them

    def add(self, shot: Shot) -> None:
        if not abs(shot.time) < _MAX_SECONDS:
            raise InputError(f"its time is {shot.time}")
        if shot.depth in self.files:
            self.shots.append(shot)
        else:
            self.gaps["without depth"] += 1

    def count_unposed(self, count: int) -> None:
        self.gaps["without a pose"] += max(count, 0)

    @contextmanager
    def tolerating(self, gap: str, name: str) -> Iterator[None]:
        """Count a damaged part and go on; the first of its kind is described."""
        try:
            with reading(name):
                yield
        except InputError as error:
            if not self.gaps[gap]:
                self.notes.append(str(error))
            self.gaps[gap] += 1

    def summary(self) -> str:
        counts = [f"{n} frame{'s' * (n > 1)} {gap}" for gap, n in self.gaps.items() if n]
        return "; ".join(counts + self.notes)


def playable(path: Path, kind: str, up: str, contents: Contents) -> Recording:
    shots = sorted(contents.shots, key=lambda shot: shot.time)
    if not shots:
        raise InputError(
            f"this {kind} recording has no frame with both depth and a pose: "
            + (contents.summary() or "it is empty")
        )
    unrated = sum(shot.confidence not in contents.files.names for shot in shots)
    contents.gaps["without confidence"] = unrated if unrated < len(shots) else 0
    _warn(path, contents)
    return Recording(kind, up, len(shots), partial(_play, path, up, contents, shots))


def _play(
    path: Path, up: str, contents: Contents, shots: list[Shot], with_images: bool
) -> Iterator[TimedFrame]:
    run = Contents(contents.files, contents.decode)  # Each playing counts its own gaps.
    start = None
    if with_images and contents.video:
        pictures = contents.video(shots)
    else:
        pictures = (_picture(run, shot.image) if with_images else None for shot in shots)
    with closing(pictures):
        for shot in shots:
            image = frame = None
            with run.tolerating("where the video ends", "the video"):
                image = next(pictures, None)
            with run.tolerating("with unreadable depth", shot.depth):
                frame = _frame(run, shot, image, up)
            if frame is not None:
                start = shot.time if start is None else start
                yield shot.time - start, frame
    if start is None:
        raise InputError(f"no frame of {path} can be read: {run.summary()}", "bad_file")
    _warn(path, run)


def _frame(run: Contents, shot: Shot, image: bytes | None, up: str) -> Frame:
    depth = _millimetres(run.decode(shot.depth, run.files.read(shot.depth)))
    height, width = depth.shape
    confidence = None
    if shot.confidence and shot.confidence in run.files:
        with run.tolerating("with unreadable confidence", shot.confidence):
            levels = run.decode(shot.confidence, run.files.read(shot.confidence))
            confidence = _on_wire_scale(levels, depth.shape)
    camera = shot.camera.resized(width, height)
    return Frame(depth=depth, camera=camera, confidence=confidence, image=image, up=up)


def _millimetres(depth: Array) -> Array:
    if depth.ndim != 2 or depth.dtype.itemsize < 2:
        raise InputError("it is not a depth map: expected one channel of 16 bits or more")
    if depth.dtype.kind == "f":
        depth = np.rint(depth.astype(np.float64) * 1000)
    return np.where((depth > 0) & (depth < 65535), depth, 0).astype(np.uint16)


def _on_wire_scale(levels: Array, shape: tuple[int, ...]) -> Bytes:
    levels = levels[..., 0] if levels.ndim == 3 else levels  # grey, saved as RGB
    if levels.shape != shape:
        raise InputError(f"its shape is {levels.shape}, but the depth's is {shape}")
    levels = levels.astype(np.uint8)
    return _FROM_ARKIT_LEVELS[levels] if levels.max() <= 2 else levels


def _picture(run: Contents, name: str | None) -> bytes | None:
    if name and name in run.files:
        with run.tolerating("with an unreadable image", name):
            return small_jpeg(run.files.read(name))
    return None


def _warn(path: Path, contents: Contents) -> None:
    if summary := contents.summary():
        _log.warning("%s is incomplete: %s", path, summary)
