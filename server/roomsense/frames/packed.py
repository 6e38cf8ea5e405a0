"""A frame as a msgpack message, as it is sent to a server and kept in a recorded session."""

import math
from collections.abc import Callable
from dataclasses import fields
from typing import Annotated

import msgpack
import numpy as np
from pydantic import Field, ValidationError

from roomsense.frames.frame import Camera, Frame
from roomsense.frames.jpeg import encode_jpeg
from roomsense.support.arrays import Array
from roomsense.support.errors import InputError
from roomsense.support.packing import Fields, pack
from roomsense.support.schema import WireFields, describe

MAX_FRAME_POINTS = 1 << 20


class _CameraFields(WireFields):
    # Some encoders write every number as a float.
    width: Annotated[int, Field(strict=False, gt=0, le=1 << 16)]
    height: Annotated[int, Field(strict=False, gt=0, le=1 << 16)]
    fx: float
    fy: float
    cx: float
    cy: float
    pose: list[float]


class _FrameFields(WireFields):
    id: int
    camera: _CameraFields | None = None
    depth: bytes | None = None
    confidence: bytes | None = None
    points: bytes | None = None
    colors: bytes | None = None
    image: bytes | None = None
    image_camera: _CameraFields | None = None


def read_frame(message: Fields, up: str) -> Frame:
    given = _checked(message)
    camera = _camera(given.camera, "camera")
    if (given.depth is None) == (given.points is None):
        raise InputError("a frame needs exactly one of depth and points")
    shape: tuple[int, ...]
    if given.points is not None:
        shape = (len(given.points) // 12,)
        if len(given.points) % 12:
            raise InputError(
                f"points has {len(given.points)} bytes; each point is 3 float32, 12 bytes"
            )
    elif camera is None:
        raise InputError("depth needs a camera", "bad_camera")
    else:
        shape = camera.height, camera.width
    if math.prod(shape) > MAX_FRAME_POINTS:
        field = "depth" if given.points is None else "points"
        raise InputError(
            f"{field} has {math.prod(shape)} points; the limit is {MAX_FRAME_POINTS}", "too_large"
        )
    return Frame(
        depth=_array("depth", given.depth, "<u2", shape),
        points=_array("points", given.points, "<f4", (*shape, 3)),
        confidence=_array("confidence", given.confidence, "u1", shape),
        colors=_array("colors", given.colors, "u1", (*shape, 3)),
        camera=camera,
        image=given.image,
        image_camera=_camera(given.image_camera, "image_camera"),
        up=up,
    )


def frame_template(frame: Frame) -> bytes:
    """A packed frame that lacks only its id's value, so that it can be sent many times cheaply."""
    message: Fields = {"type": "frame"}
    for field in fields(frame):
        value = getattr(frame, field.name)
        if isinstance(value, Camera):
            numbers = {name: np.asarray(number).tolist() for name, number in vars(value).items()}
            message[field.name] = {**numbers, "pose": value.pose.ravel().tolist()}
        elif isinstance(value, np.ndarray):
            message[field.name] = _WIRE_FORMS.get(field.name, np.ndarray.tobytes)(value)
        elif isinstance(value, bytes | float):
            message[field.name] = value
    return pack({**message, "id": 0})[:-1]


def with_id(template: bytes, number: int) -> bytes:
    return template + msgpack.packb(number)


def _millimetres(depth: Array) -> bytes:
    if depth.dtype == "<u2":
        return depth.tobytes()
    scaled = np.rint(depth * np.float32(1000)) if depth.dtype.kind == "f" else depth
    return np.where((scaled > 0) & (scaled <= 65535), scaled, 0).astype("<u2").tobytes()


_WIRE_FORMS: dict[str, Callable[[Array], bytes]] = {
    "depth": _millimetres,
    "points": lambda p: p.astype("<f4").tobytes(),
    "image": encode_jpeg,
}


def _checked(message: Fields) -> _FrameFields:
    try:
        return _FrameFields.model_validate(message)
    except ValidationError as error:
        place = str(error.errors()[0]["loc"])
        code = "bad_pose" if "pose" in place else "bad_camera" if "camera" in place else "bad_frame"
        raise InputError(describe(error), code) from error


def _camera(given: _CameraFields | None, field: str) -> Camera | None:
    try:
        return None if given is None else Camera(**vars(given))
    except InputError as error:
        raise InputError(str(error).replace("camera.", f"{field}."), error.code) from error


def _array(field: str, data: bytes | None, dtype: str, shape: tuple[int, ...]) -> Array | None:
    if data is None:
        return None
    expected = math.prod(shape) * np.dtype(dtype).itemsize
    if len(data) != expected:
        values = f"{' x '.join(map(str, shape))} {np.dtype(dtype).name}"
        raise InputError(f"{field} has {len(data)} bytes; expected {expected} ({values}, unpadded)")
    return np.frombuffer(data, dtype).reshape(shape)
