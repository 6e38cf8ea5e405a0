"""What a frame is, in the caller's coordinates. Constructing one checks it."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from roomsense.geometry.rotations import TO_Z_UP
from roomsense.support.arrays import Array, Bytes
from roomsense.support.errors import InputError

MAX_IMAGE_PIXELS = 4096 * 4096
MAX_REACH = 1000.0  # metres from the camera, or from the rest of the cloud

_POSE_TOLERANCE = 5e-3  # This accepts poses that were printed with three decimals.
_MAX_TAN_HALF_VIEW = 12.0  # 85 degrees off the axis


@dataclass(frozen=True, eq=False)
class Camera:
    """Pinhole intrinsics in pixels, and a 4 x 4 camera-to-world pose (x right, y up, -z ahead)."""

    width: int
    height: int
    fx: float
    fy: float
    cx: float
    cy: float
    pose: Array

    def __post_init__(self) -> None:
        _check_axis("width", self.width, "fx", self.fx, "cx", self.cx)
        _check_axis("height", self.height, "fy", self.fy, "cy", self.cy)
        object.__setattr__(self, "pose", checked_pose(self.pose, "camera.pose"))

    @property
    def pixel_rays(self) -> Array:
        """The matrix from (column, row, 1) to the camera point at depth 1."""
        fx, fy = self.fx, self.fy
        return np.array([[1 / fx, 0, -self.cx / fx], [0, -1 / fy, self.cy / fy], [0, 0, -1]])

    def resized(self, width: int, height: int) -> Camera:
        """The same view at another resolution."""
        sx, sy = width / self.width, height / self.height
        cx, cy = (self.cx + 0.5) * sx - 0.5, (self.cy + 0.5) * sy - 0.5
        return Camera(width, height, self.fx * sx, self.fy * sy, cx, cy, self.pose)


@dataclass(frozen=True, eq=False)
class Frame:
    """Either `depth` with a `camera`, or `points`.

    `depth` is height x width: integer millimetres or float metres. `points` is N x 3, in metres.
    `colors` is 8-bit RGB for each point or pixel; `image` is a JPEG or a rows x columns x 3 array.
    """

    depth: Array | None = None
    points: Array | None = None
    camera: Camera | None = None
    confidence: Bytes | None = None
    colors: Bytes | None = None
    image: bytes | Bytes | None = None
    image_camera: Camera | None = None
    up: str = "y"
    time: float | None = None  # seconds, on the sender's clock

    def __post_init__(self) -> None:
        if self.up not in TO_Z_UP:
            raise InputError(f"up must be 'y' or 'z', not {self.up!r}")
        if (self.depth is None) == (self.points is None):
            raise InputError("a frame needs exactly one of depth and points")
        if self.depth is not None:
            if self.camera is None:
                raise InputError("depth needs a camera", "bad_camera")
            self._check("depth", "iuf", (self.camera.height, self.camera.width))
        else:
            self._check("points", "iuf", (*np.shape(np.asarray(self.points))[:1], 3))
        if self.image is not None and self.camera is None:
            raise InputError("image needs a camera", "bad_camera")
        self._check_bytes("confidence", self.shape)
        self._check_bytes("colors", (*self.shape, 3))
        if not isinstance(self.image, bytes | None):
            self._check_bytes("image", (*np.shape(self.image)[:2], 3))

    @property
    def shape(self) -> tuple[int, ...]:
        """The shape of this frame's labels."""
        if self.depth is not None:
            return self.depth.shape
        assert self.points is not None
        return self.points.shape[:1]

    def _check(self, name: str, kinds: str, shape: tuple[int, ...]) -> Array:
        array = np.asarray(getattr(self, name))
        if array.shape != shape:
            raise InputError(f"{name} has shape {array.shape}; expected {shape}")
        if array.dtype.kind not in kinds:
            wanted = "numbers" if "f" in kinds else "integers from 0 to 255"
            raise InputError(f"{name} must hold {wanted}, not {array.dtype}")
        object.__setattr__(self, name, array)
        return array

    def _check_bytes(self, name: str, shape: tuple[int, ...]) -> None:
        if getattr(self, name) is None:
            return
        array = self._check(name, "iu", shape)
        if array.dtype != np.uint8 and array.size and not 0 <= array.min() <= array.max() <= 255:
            raise InputError(f"{name} must hold integers from 0 to 255")
        object.__setattr__(self, name, array.astype(np.uint8, copy=False))


def _check_axis(
    size_name: str, size: int, focal_name: str, focal: float, centre_name: str, centre: float
) -> None:
    scale_hint = "scale the intrinsics to this image's size, in pixels"
    if not isinstance(size, int | np.integer) or size < 1:
        raise InputError(f"camera.{size_name} must be a positive integer", "bad_camera")
    if not size / 2 / _MAX_TAN_HALF_VIEW <= focal <= 1e4 * size:
        raise InputError(
            f"camera.{focal_name} is {focal}, not a focal length for a {size_name} of {size}: "
            + scale_hint,
            "bad_camera",
        )
    if not -0.5 <= centre <= size:
        raise InputError(
            f"camera.{centre_name} is {centre}, outside a {size_name} of {size}: {scale_hint}",
            "bad_camera",
        )


def checked_pose(values: Any, field: str) -> Array:
    """Check a pose in plain floats, because on 16 numbers NumPy's calls take ten times as long."""
    try:
        pose = np.array(values, np.float64)
    except ValueError, TypeError:
        pose = np.empty(0)
    numbers = pose.ravel().tolist()
    if pose.shape not in ((16,), (4, 4)) or not math.hypot(*numbers) < 1e9:
        raise InputError(f"{field} must be 16 finite numbers, row by row", "bad_pose")
    if math.dist(numbers[12:], (0, 0, 0, 1)) > 2e-4:
        if math.dist(numbers[3::4], (0, 0, 0, 1)) <= 2e-4:
            raise InputError(
                f"{field} is column by column: transpose it and send it row by row", "bad_pose"
            )
        raise InputError(f"{field} must end with the row 0, 0, 0, 1", "bad_pose")
    a, b, c, _, d, e, f, _, g, h, i, *_ = numbers
    lengths = a * a + b * b + c * c - 1, d * d + e * e + f * f - 1, g * g + h * h + i * i - 1
    angles = a * d + b * e + c * f, a * g + b * h + c * i, d * g + e * h + f * i
    if max(map(abs, lengths + angles)) > _POSE_TOLERANCE:
        raise InputError(f"{field} is not rigid: remove its scale or shear", "bad_pose")
    if a * (e * i - f * h) + b * (f * g - d * i) + c * (d * h - e * g) < 0:
        raise InputError(f"{field} is mirrored: make it right-handed", "bad_pose")
    return pose.reshape(4, 4)
