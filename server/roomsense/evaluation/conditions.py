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
from roomsense.labels import NO_LABEL, NYU50, label_sets
from roomsense.support.errors import InputError
from roomsense.synthetic.sensors import ARCORE_RAW, ARCORE_SMOOTHED, Sensor, degrade, narrowed

_UPRIGHT_PHONE_DEGREES = 34  # across the short side of a 16:9 view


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
    frame, camera = example.frame, _on_its_side(_depth_camera(example, "--portrait"))
    image_camera = frame.image_camera and _on_its_side(frame.image_camera)
    buffers = {
        name: np.rot90(buffer)
        for name in ("depth", "confidence", "colors")
        if (buffer := getattr(frame, name)) is not None
    }
    if (view := decode(frame).cloud.view) is not None:
        buffers["image"] = np.rot90(view.pixels(max(view.size)))
    turned = replace(frame, camera=camera, image_camera=image_camera, **buffers)
    return Example(turned, np.rot90(example.labels))


def _on_its_side(old: Camera) -> Camera:
    turn = np.eye(4)
    turn[:3, :3] = yaw_rotation(-np.pi / 2)
    return Camera(
        old.height, old.width, old.fy, old.fx, old.cy, old.width - 1 - old.cx, old.pose @ turn
    )


def moved(example: Example) -> Example:
    """In a world that is yawed by 2 radians and whose origin is 100 m away."""
    frame, upright = example.frame, TO_Z_UP[example.frame.up]
    motion = np.eye(4)
    motion[:3, :3], motion[:3, 3] = upright.T @ yaw_rotation(2) @ upright, (60, 48, -64)
    points = None if frame.points is None else frame.points @ motion[:3, :3].T + motion[:3, 3]
    camera, image_camera = (
        each and replace(each, pose=motion @ each.pose)
        for each in (frame.camera, frame.image_camera)
    )
    frame = replace(frame, points=points, camera=camera, image_camera=image_camera)
    return replace(example, frame=frame)


def like_arcore(example: Example) -> Example:
    """160 pixels wide, blurred, 2.4 cm of error at 2 m and 10 cm at 4 m, and 30% missing."""
    degraded = _sensed(example, ARCORE_RAW, "--arcore")
    assert degraded.frame.depth is not None
    # A pixel with no reading has no label to judge.
    return replace(degraded, labels=np.where(degraded.frame.depth > 0, degraded.labels, NO_LABEL))


def like_smoothed_arcore(example: Example) -> Example:
    """160 pixels wide, with soft edges and slow waves, and no holes."""
    return _sensed(example, ARCORE_SMOOTHED, "--arcore-smoothed")


def like_upright_phone(example: Example) -> Example:
    _depth_camera(example, "--narrow")
    return narrowed(example, _UPRIGHT_PHONE_DEGREES)


def scored_like_arcore(example: Example) -> Example:
    """The clean frame, judged only where `like_arcore` has readings."""
    height, width = example.labels.shape
    judged = Image.fromarray(like_arcore(example).labels).resize(
        (width, height), Image.Resampling.NEAREST
    )
    return replace(
        example, labels=np.where(np.asarray(judged) == NO_LABEL, NO_LABEL, example.labels)
    )


def _sensed(example: Example, sensor: Sensor, option: str) -> Example:
    """The noise is seeded by the example, so a figure does not depend on which others are used."""
    _depth_camera(example, option)
    # The seed takes NYU50's labels as NYU40's, so it is the same with and without the fine masks.
    as_nyu40 = label_sets(NYU50)["nyu40"].regroup(example.labels)
    return degrade(example, np.random.default_rng(zlib.crc32(as_nyu40.tobytes())), sensor)


def _depth_camera(example: Example, option: str) -> Camera:
    if example.frame.depth is None or example.frame.camera is None:
        raise InputError(f"{option} needs a dataset of depth frames")
    return example.frame.camera


CONDITIONS: dict[str, Callable[[Example], Example]] = {
    "arcore": like_arcore,
    "arcore_smoothed": like_smoothed_arcore,
    "arcore_pixels": scored_like_arcore,
    "narrow": like_upright_phone,
    "portrait": in_portrait,
    "no_color": without_color,
    "no_camera": without_camera,
    "moved": moved,
}
