"""From a frame in the caller's coordinates to a cloud in the pipeline's."""

import math
from dataclasses import dataclass

import numpy as np

from roomsense.frames.cloud import Cloud
from roomsense.frames.frame import MAX_IMAGE_PIXELS, MAX_REACH, Camera, Frame
from roomsense.frames.view import View
from roomsense.geometry.jit import read_only
from roomsense.geometry.projection import (
    finite_bounds,
    image_projection,
    move_finite,
    split_by_score,
    unproject,
)
from roomsense.geometry.rotations import TO_Z_UP, yaw_rotation
from roomsense.support.arrays import Array, Bytes, Floats, Indices
from roomsense.support.errors import InputError

MIN_CONFIDENCE = 127  # ARKit's medium
_ASPECT_TOLERANCE = 0.02


@dataclass(frozen=True, eq=False)
class Readings:
    """A frame's usable points. A cloud point is `rotation @ (world point - origin)`."""

    cloud: Cloud
    indices: Indices  # each point's index among the frame's points or pixels
    doubtful: Floats  # the points whose confidence is too low for the cloud
    doubtful_indices: Indices
    origin: Array
    rotation: Array
    up: str
    has_confidence: bool  # whether the sensor has vouched for the cloud's points

    def world_points(self) -> Array:
        return np.asarray(self.cloud.points @ self.rotation + self.origin)

    @property
    def to_world(self) -> Array:
        """The 4 x 4 map from the cloud to the frame's world."""
        matrix = np.eye(4)
        matrix[:3, :3], matrix[:3, 3] = self.rotation.T, self.origin
        return matrix

    def projection(self, camera: Camera) -> Array:
        """The 3 x 4 map from the cloud to (x, y, 1) times depth; x and y run from 0 to 1."""
        return _projection(camera, self.origin, self.rotation)


def decode(frame: Frame) -> Readings:
    """Unproject a frame, leaving out missing readings and setting doubtful ones aside.

    The cloud's origin and heading come from the frame, so labels do not depend on the world's.
    """
    origin, rotation = _local_axes(frame)
    if frame.depth is not None:
        assert frame.camera is not None
        in_metres = frame.depth.dtype.kind == "f"
        rays = rotation @ frame.camera.pose[:3, :3] @ frame.camera.pixel_rays
        rays = (rays if in_metres else rays / 1000).astype(np.float32)
        points, indices = unproject(_for_kernel(frame.depth, np.uint16, np.float32), rays)
    else:
        assert frame.points is not None
        given = _for_kernel(frame.points, np.float32, np.float64)
        points, indices = move_finite(given, origin, rotation)
    _check_reach(points, frame)
    doubtful, doubtful_indices, has_confidence = points[:0], indices[:0], False
    if frame.confidence is not None:
        parts = split_by_score(
            points, indices, read_only(frame.confidence).reshape(-1), MIN_CONFIDENCE
        )
        if (
            has_confidence := len(parts[0]) > 0
        ):  # Otherwise doubtful readings are the best that there is.
            points, indices, doubtful, doubtful_indices = parts
    colors, view = _given_colors(frame, indices), _view(frame, origin, rotation)
    cloud = Cloud(points, colors, frame.camera is not None, view)
    return Readings(
        cloud, indices, doubtful, doubtful_indices, origin, rotation, frame.up, has_confidence
    )


def _for_kernel(array: Array, usual: type, other: type) -> Array:
    return read_only(np.asarray(array, usual if array.dtype == usual else other))


def _local_axes(frame: Frame) -> tuple[Array, Array]:
    upright = TO_Z_UP[frame.up]
    if frame.camera is None:
        assert frame.points is not None
        return _cloud_origin(frame.points, upright[2]), upright
    (right_x, _, back_x), (right_y, _, back_y), _ = (upright @ frame.camera.pose[:3, :3]).tolist()
    ahead = (-back_x, -back_y) if math.hypot(back_x, back_y) > 1e-3 else (right_x, right_y)
    return frame.camera.pose[:3, 3].copy(), yaw_rotation(math.atan2(*ahead)) @ upright


def _cloud_origin(points: Array, up: Array) -> Array:
    """The middle of the top of the cloud's box.

    It moves with the cloud. The points' order, repeats and reflections in a floor do not move it.
    """
    low, high = finite_bounds(_for_kernel(points, np.float32, np.float64))
    return np.where(up != 0, high, low / 2 + high / 2) if low[0] <= high[0] else np.zeros(3)


def _check_reach(points: Floats, frame: Frame) -> None:
    lens, is_short = frame.camera, frame.depth is not None and frame.depth.dtype == np.uint16
    if lens and is_short and (1 + lens.width / lens.fx + lens.height / lens.fy) * 66 < MAX_REACH:
        return  # Millimetres in 16 bits end at 65.5 m, so no reading can be too far.
    if len(points) and not max(points.max(), -points.min()) <= MAX_REACH:
        field = "points" if frame.depth is None else "depth"
        centre = "the rest" if frame.camera is None else "the camera"
        raise InputError(
            f"{field} has readings over {MAX_REACH:.0f} m from {centre}: the unit must be metres",
            "too_large",
        )


def _given_colors(frame: Frame, indices: Indices) -> Bytes | None:
    if frame.colors is None:
        return None
    colors = np.full((len(indices), 4), 255, np.uint8)
    colors[:, :3] = frame.colors.reshape(-1, 3).take(indices, axis=0)
    return colors


def _view(frame: Frame, origin: Array, rotation: Array) -> View | None:
    camera = frame.image_camera or frame.camera
    if frame.image is None or camera is None:
        return None
    view = View(frame.image, _projection(camera, origin, rotation))
    _check_image_size(*view.size, camera)
    return view


def _projection(camera: Camera, origin: Array, rotation: Array) -> Array:
    width, height = camera.width, camera.height
    lens = (
        camera.fx / width,
        camera.fy / height,
        (camera.cx + 0.5) / width,
        (camera.cy + 0.5) / height,
    )
    return image_projection(*lens, camera.pose, origin, rotation)


def _check_image_size(width: int, height: int, camera: Camera) -> None:
    if width * height > MAX_IMAGE_PIXELS:
        raise InputError(
            f"image is {width}x{height}, over the limit of {MAX_IMAGE_PIXELS} pixels", "too_large"
        )
    if not height or abs(width / height * camera.height / camera.width - 1) > _ASPECT_TOLERANCE:
        raise InputError(
            f"image is {width}x{height} but its camera is {camera.width}x{camera.height}: "
            "crop the image to the same view, or send image_camera",
            "bad_image",
        )
