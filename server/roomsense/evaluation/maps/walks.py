"""Walks to play into rooms, and where a stream believes that they lie."""

import math
import tempfile
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from roomsense.formats.recordings import open_recording
from roomsense.frames.frame import Frame
from roomsense.frames.motion import in_other_world
from roomsense.frames.result import Result
from roomsense.pipeline.memory import StreamMemory
from roomsense.pipeline.pipeline import Pipeline
from roomsense.room.room import Room
from roomsense.room.room_file import load_room, save_room
from roomsense.segmenters.models import Model
from roomsense.support.arrays import Array
from roomsense.synthetic.phone import walk as walk_through
from roomsense.synthetic.room import GeneratedRoom

SPACE = "shared"


@dataclass(frozen=True)
class Walk:
    name: str
    times: list[float]
    frames: list[Frame]

    @classmethod
    def read(cls, path: Path, with_images: bool = False) -> Walk:
        times, frames = zip(*open_recording(path).frames(with_images), strict=True)
        return cls(path.name, list(times), list(frames))

    @property
    def seconds(self) -> float:
        return self.times[-1] - self.times[0]

    @property
    def up(self) -> str:
        return self.frames[0].up

    def part(self, start: float, seconds: float = math.inf) -> Walk:
        rows = slice(*np.searchsorted(self.times, np.add(self.times[0], (start, start + seconds))))
        return Walk(self.name, self.times[rows], self.frames[rows])

    def without(self, part: Walk) -> Walk:
        rows = [
            n for n, time in enumerate(self.times) if not part.times[0] <= time <= part.times[-1]
        ]
        return Walk(self.name, [self.times[n] for n in rows], [self.frames[n] for n in rows])

    def moved(self, world: Array) -> Walk:
        return replace(self, frames=[in_other_world(frame, world) for frame in self.frames])

    def without_confidence(self) -> Walk:
        return replace(self, frames=[replace(frame, confidence=None) for frame in self.frames])


def lap_of(room: GeneratedRoom, frames: int = 100) -> Walk:
    """Once round a generated room in 20 s."""
    views = [view.frame for view in walk_through(room, frames, (128, 96))]
    return Walk("generated", np.linspace(0, 20, frames, endpoint=False).tolist(), views)


class Stream:
    """A client without a budget, in a copy of `room` or else in a new named room."""

    def __init__(self, model: Model, room: Room | None = None, space: str | None = None) -> None:
        self.room = Room(model.classes, name="room") if room is None else saved_and_loaded(room)
        memory = StreamMemory(self.room, SPACE if room is None else space)
        self.pipeline = Pipeline(model, fuse=True, memory=memory)

    def play(self, frames: Iterable[Frame]) -> list[Result]:
        return list(self.results(frames))

    def results(self, frames: Iterable[Frame]) -> Iterator[Result]:
        return map(self.pipeline.label, frames)

    def leave(self) -> Room:
        self.pipeline.memory.pause()
        return self.room

    def to_client(self) -> Array:
        """`room_pose` as it is now."""
        return self.pipeline.memory.view().room_pose

    def error(self, true_room_pose: Array, frame: Frame) -> tuple[float, float]:
        """Metres at this frame's camera, and degrees."""
        assert frame.camera is not None
        poses = np.linalg.inv([self.to_client(), true_room_pose])
        return pose_error(poses[0], poses[1], frame.camera.pose[:3, 3])


def pose_error(pose: Array, truth: Array, eye: Array) -> tuple[float, float]:
    """How far apart two 4 x 4 maps put a camera at `eye`, in metres and in degrees."""
    cos = (np.vdot(pose[:3, :3], truth[:3, :3]) - 1) / 2
    metres = np.linalg.norm((pose - truth) @ np.append(eye, 1))
    return float(metres), math.degrees(math.acos(np.clip(cos, -1, 1)))


def scanned(model: Model, frames: Iterable[Frame]) -> Room:
    stream = Stream(model)
    stream.play(frames)
    return stream.leave()


def saved_and_loaded(room: Room) -> Room:
    with tempfile.TemporaryDirectory() as folder:
        save_room(room, path := Path(folder, "a.room"))
        return load_room(path)
