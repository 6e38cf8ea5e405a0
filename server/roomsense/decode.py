"""From a frame in the caller's coordinates to a cloud in the pipeline's."""

import io
from dataclasses import dataclass

import numpy as np
from PIL import Image
from PIL.JpegImagePlugin import JpegImageFile

from roomsense.arrays import Array, Bytes, Floats, Indices
from roomsense.errors import InputError
from roomsense.frame import TO_Z_UP, Camera, Frame
from roomsense.geometry.cloud import Cloud, yaw_rotation
from roomsense.geometry.projection import move_finite, sample_colors, unproject
from roomsense.geometry.voxels import MAX_REACH

MAX_IMAGE_PIXELS = 4096 * 4096
_COLOR_SIDE = 192  # JPEGs are decoded no finer than needed for this many pixels on the short side.
_ASPECT_TOLERANCE = 0.02


@dataclass(frozen=True, eq=False)
class Readings:
    """A frame's usable points. A cloud point is `rotation @ (world point - origin)`."""

    cloud: Cloud
    indices: Indices  # of each point among the frame's points or pixels
    origin: Array
    rotation: Array

    def world_points(self) -> Array:
        return np.asarray(self.cloud.points @ self.rotation + self.origin)


def decode(frame: Frame) -> Readings:
    """Unproject and colour a frame, leaving out missing readings.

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
    colors = _colors(frame, points, indices, origin, rotation)
    return Readings(Cloud(points, colors, frame.camera is not None), indices, origin, rotation)


def _for_kernel(array: Array, usual: type, other: type) -> Array:
    """Read-only, contiguous and of one of two types, since each variant compiles a new kernel."""
    view: Array = np.require(array, usual if array.dtype == usual else other, "CA").view()
    view.flags.writeable = False
    return view


def _local_axes(frame: Frame) -> tuple[Array, Array]:
    upright = TO_Z_UP[frame.up]
    if frame.camera is None:
        assert frame.points is not None
        return _anchor(frame.points), upright
    right, _, back = (upright @ frame.camera.pose[:3, :3]).T
    ahead = -back if np.hypot(back[0], back[1]) > 1e-3 else right
    return frame.camera.pose[:3, 3].copy(), yaw_rotation(np.arctan2(ahead[0], ahead[1])) @ upright


def _anchor(points: Array, sample: int = 31) -> Array:
    """The median of the first finite points: it moves with the cloud, and no stray can drag it."""
    for head in (points[: 32 * sample], points):
        finite = head[np.isfinite(head).all(axis=1)][:sample]
        if len(finite) == sample:
            break
    if not len(finite):
        return np.zeros(3)
    return np.asarray(np.sort(finite, axis=0)[len(finite) // 2], np.float64)


def _check_reach(points: Floats, frame: Frame) -> None:
    if len(points) and not max(points.max(), -points.min()) <= MAX_REACH:
        field = "points" if frame.depth is None else "depth"
        centre = "the rest" if frame.camera is None else "the camera"
        raise InputError(
            f"{field} has readings over {MAX_REACH:.0f} m from {centre}: the unit must be metres",
            "too_large",
        )


def _colors(
    frame: Frame, points: Floats, indices: Indices, origin: Array, rotation: Array
) -> Bytes | None:
    if frame.colors is not None:
        colors = np.full((len(indices), 4), 255, np.uint8)
        colors[:, :3] = frame.colors.reshape(-1, 3).take(indices, axis=0)
        return colors
    camera = frame.image_camera or frame.camera
    if frame.image is None or camera is None:
        return None
    image = _pixels(frame.image, camera)
    sx, sy = image.shape[1] / camera.width, image.shape[0] / camera.height
    from_corner = np.array([[sx, 0, sx / 2], [0, sy, sy / 2], [0, 0, 1]])
    to_pixels = from_corner @ np.linalg.inv(camera.pose[:3, :3] @ camera.pixel_rays)
    projection = to_pixels @ np.column_stack([rotation.T, origin - camera.pose[:3, 3]])
    return sample_colors(points, projection.astype(np.float32), image)


def _pixels(image: bytes | Bytes, camera: Camera) -> Bytes:
    if not isinstance(image, bytes):
        _check_image_size(image.shape[1], image.shape[0], camera)
        return _for_kernel(image, np.uint8, np.uint8)
    try:
        with JpegImageFile(io.BytesIO(image)) as jpeg:
            _check_image_size(*jpeg.size, camera)
            jpeg.draft("RGB", (_COLOR_SIDE, _COLOR_SIDE))
            return _for_kernel(np.asarray(jpeg.convert("RGB")), np.uint8, np.uint8)
    except InputError:
        raise
    except (OSError, SyntaxError, ValueError, Image.DecompressionBombError) as error:
        raise InputError(f"image is not a readable JPEG: {error}", "bad_image") from error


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
