"""Stalls, jumps, wrong coordinates and drift, added to a walk whose poses are good."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from roomsense.evaluation.maps.walks import SPACE, Stream, Walk
from roomsense.frames.decode import decode
from roomsense.frames.frame import Frame
from roomsense.frames.motion import in_other_world
from roomsense.geometry.rotations import TO_Z_UP, level_motion, random_origin
from roomsense.pipeline.pipeline import Pipeline
from roomsense.room.room import Room
from roomsense.segmenters.models import Model
from roomsense.support.arrays import Array

_BEFORE_SECONDS, _AFTER_SECONDS = 15, 4
_DRIFT_RADIANS, _DRIFT_METRES = np.radians(5), 0.3
_MISPLACED, _ANCHOR_RANGE = 0.25, 3.0  # metres


class Placed(NamedTuple):
    seconds: float | None  # until the stream was in its room
    is_misplaced: bool


def stall_changes_epoch(model: Model, walk: Walk, at: float, seconds: float) -> bool:
    before = walk.part(max(at - _BEFORE_SECONDS, 0), min(at, _BEFORE_SECONDS))
    after = walk.part(at + seconds, _AFTER_SECONDS)
    pipeline = Pipeline(model, fuse=True)
    for number, frame in enumerate(before.frames + after.frames, 1 - len(before.frames)):
        pipeline.label(frame)
        if number % 10 == 0 and number > 0:
            pipeline.mesh()  # Asking forces a decision on what came after the stall.
    return pipeline.mesh().epoch != 0


def jump(model: Model, walk: Walk, at: float, rng: Generator) -> Placed:
    """The client's coordinates change at `at`, and it walks on."""
    stream, world = Stream(model), random_origin(rng, walk.up)
    stream.play(walk.part(max(at - _BEFORE_SECONDS, 0), min(at, _BEFORE_SECONDS)).frames)
    return _placed(stream, walk.part(at, _AFTER_SECONDS).moved(world), world @ stream.to_client())


def join_with_space(model: Model, room: Room, walk: Walk, world: Array) -> tuple[Placed, bool]:
    """The client claims the room's `space`, but is in `world`. Also gives whether it wrote."""
    stream = Stream(model, room, SPACE)
    before, placed = stream.room.revision, _placed(stream, walk.moved(world), world)
    return placed, stream.leave().revision != before


def drifting(walk: Walk, rng: Generator) -> Iterator[tuple[Frame, Array]]:
    """Each frame with its share of 5 degrees and 30 cm, and the map from the true world to its."""
    first = walk.frames[0].camera
    assert first is not None
    start, heading = first.pose[:3, 3], rng.uniform(0, 2 * np.pi)
    shift = _DRIFT_METRES * np.array([np.cos(heading), np.sin(heading), 0]) @ TO_Z_UP[walk.up]
    turn = rng.choice([-1, 1]) * _DRIFT_RADIANS
    for frame, share in zip(walk.frames, np.linspace(0, 1, len(walk.frames)), strict=True):
        world = level_motion(share * turn, start + share * shift, walk.up) @ level_motion(0, -start)
        yield in_other_world(frame, world), world


def anchor_in_view(frame: Frame) -> Array | None:
    """A pose on the flat surface in the middle of a frame, with its z axis along the normal."""
    assert frame.camera is not None
    points = decode(frame).world_points()
    ahead = (points - frame.camera.pose[:3, 3]) @ frame.camera.pose[:3, :3]
    middle = points[np.argmin(np.hypot(ahead[:, 0], ahead[:, 1]) / -ahead[:, 2])]
    near = points[np.linalg.norm(points - middle, axis=1) < 0.1]
    if len(near) < 30 or np.linalg.norm(middle - frame.camera.pose[:3, 3]) > _ANCHOR_RANGE:
        return None
    variances, axes = np.linalg.eigh(np.cov(near.T))
    pose = np.eye(4)
    pose[:3, :3], pose[:3, 3] = axes[:, ::-1] * np.linalg.det(axes[:, ::-1]), near.mean(axis=0)
    return pose if variances[0] < 0.005**2 else None


def gaps_to_surface(stream: Stream, frame: Frame) -> dict[str, float]:
    """For each anchor in sight: metres along its normal to the surface that this frame shows."""
    camera = frame.camera
    assert camera is not None
    points, gaps = decode(frame).world_points(), {}
    to_client = np.linalg.inv(stream.pipeline.memory.view().pose)
    for name, anchor in stream.room.anchors.by_name.items():
        pose = to_client @ anchor.pose
        local = (points - pose[:3, 3]) @ pose[:3, :3]
        heights = local[
            (np.hypot(local[:, 0], local[:, 1]) < 0.05) & (np.abs(local[:, 2]) < 0.4), 2
        ]
        is_near = np.linalg.norm(pose[:3, 3] - camera.pose[:3, 3]) < _ANCHOR_RANGE
        if is_near and len(heights) >= 10 and np.ptp(heights) < 0.05:
            gaps[name] = abs(float(np.median(heights)))
    return gaps


def _placed(stream: Stream, walk: Walk, true_room_pose: Array) -> Placed:
    for time, frame in zip(walk.times, walk.frames, strict=True):
        if stream.pipeline.label(frame).located:
            is_misplaced = stream.error(true_room_pose, frame)[0] > _MISPLACED
            return Placed(time - walk.times[0], is_misplaced)
    return Placed(None, False)
