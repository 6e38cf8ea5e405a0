"""The same examples as they would come from other devices, to see what a model loses."""

import zlib
from collections.abc import Callable
from dataclasses import replace

import numpy as np
from PIL import Image

from roomsense.formats.dataset import Example
from roomsense.frames.decode import decode
from roomsense.frames.frame import Camera, Frame
from roomsense.geometry.rotations import TO_Z_UP, yaw_rotation
from roomsense.labels import NO_LABEL
from roomsense.support.errors import InputError
from roomsense.synthetic.sensors import ARCORE_RAW, degrade


def without_color(example: Example) -> Example:
    return replace(example, frame=replace(example.frame, image=None, colors=None))


def without_camera(example: Example) -> Example:
    """A bare cloud, with the image's colours."""
    readings = decode(example.frame)
    colors = readings.cloud.colored().colors
    colors = None if colors is None else colors[:, :3]
    frame = Frame(points=readings.world_points(), colors=colors, up=example.frame.up)
    return Example(frame, np.take(example.labels, readings.indices))


def in_portrait(example: Example) -> Example:
    """The same view from a sensor that lies on its side: every buffer gets a quarter turn."""
    frame, old = example.frame, _depth_camera(example, "--portrait")
    turn = np.eye(4)
    turn[:3, :3] = yaw_rotation(-np.pi / 2)
    camera = Camera(
        old.height, old.width, old.fy, old.fx, old.cy, old.width - 1 - old.cx, old.pose @ turn
    )
    buffers = {
        name: np.rot90(buffer)
        for name in ("depth", "confidence", "colors")
        if (buffer := getattr(frame, name)) is not None
    }
    if (view := decode(frame).cloud.view) is not None:
        buffers["image"] = np.rot90(view.pixels(max(view.size)))
    return Example(replace(frame, camera=camera, **buffers), np.rot90(example.labels))


def moved(example: Example) -> Example:
    """In a world that is yawed by 2 radians and whose origin is 100 m away."""
    frame, upright = example.frame, TO_Z_UP[example.frame.up]
    motion = np.eye(4)
    motion[:3, :3], motion[:3, 3] = upright.T @ yaw_rotation(2) @ upright, (60, 48, -64)
    points = None if frame.points is None else frame.points @ motion[:3, :3].T + motion[:3, 3]
    camera = frame.camera and replace(frame.camera, pose=motion @ frame.camera.pose)
    return replace(example, frame=replace(frame, points=points, camera=camera))


def like_arcore(example: Example) -> Example:
    """160 pixels wide, blurred, 2.4 cm of error at 2 m and 10 cm at 4 m, and 30% missing."""
    _depth_camera(example, "--arcore")
    rng = np.random.default_rng(zlib.crc32(example.labels.tobytes()))
    degraded = degrade(example, rng, ARCORE_RAW)
    assert degraded.frame.depth is not None
    # A pixel with no reading has no label to judge.
    return replace(degraded, labels=np.where(degraded.frame.depth > 0, degraded.labels, NO_LABEL))


def scored_like_arcore(example: Example) -> Example:
    """The clean frame, judged only where `like_arcore` has readings."""
    height, width = example.labels.shape
    judged = Image.fromarray(like_arcore(example).labels).resize(
        (width, height), Image.Resampling.NEAREST
    )
    return replace(
        example, labels=np.where(np.asarray(judged) == NO_LABEL, NO_LABEL, example.labels)
    )


def _depth_camera(example: Example, option: str) -> Camera:
    if example.frame.depth is None or example.frame.camera is None:
        raise InputError(f"{option} needs a dataset of depth frames")
    return example.frame.camera


CONDITIONS: dict[str, Callable[[Example], Example]] = {
    "arcore": like_arcore,
    "arcore_pixels": scored_like_arcore,
    "portrait": in_portrait,
    "no_color": without_color,
    "no_camera": without_camera,
    "moved": moved,
}
