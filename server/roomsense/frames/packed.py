"""A frame as a msgpack message, as it is sent to a server and kept in a recorded session."""

import math
from collections.abc import Container
from dataclasses import fields
from typing import Annotated

import msgpack
import numpy as np
from pydantic import Field, ValidationError

from roomsense.frames.compression import (
    Compression,
    compress,
    decompress,
    depth_from_residuals,
    depth_residuals,
)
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
    compression: Compression | None = None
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
        depth=_depth(given, shape),
        points=_array("points", given.points, "<f4", (*shape, 3)),
        confidence=_array("confidence", given.confidence, "u1", shape, given.compression),
        colors=_array("colors", given.colors, "u1", (*shape, 3), given.compression),
        camera=camera,
        image=given.image,
        image_camera=_camera(given.image_camera, "image_camera"),
        up=up,
    )


def depth_bytes(message: Fields) -> int:
    """The size that an unchecked frame claims for its depth, once that is unpacked."""
    match message:
        case {
            "depth": bytes(),
            "camera": {"width": int(w) | float(w), "height": int(h) | float(h)},
        }:
            return int(2 * w * h) if 0 < w * h <= MAX_FRAME_POINTS else 0
    return 0


def frame_template(frame: Frame, compression: Compression | None = None) -> bytes:
    """A packed frame that lacks only its id's value, so that it can be sent many times cheaply."""
    message: Fields = {"type": "frame"} | ({"compression": compression} if compression else {})
    for field in fields(frame):
        value = getattr(frame, field.name)
        if isinstance(value, Camera):
            numbers = {name: np.asarray(number).tolist() for name, number in vars(value).items()}
            message[field.name] = {**numbers, "pose": value.pose.ravel().tolist()}
        elif isinstance(value, np.ndarray):
            message[field.name] = _wire_form(field.name, value, compression)
        elif isinstance(value, bytes | float):
            message[field.name] = value
    return pack({**message, "id": 0})[:-1]


def with_id(template: bytes, number: int, more: Fields | None = None) -> bytes:
    """The message to send. `more` has fields that the template does not."""
    if not more:
        return template + msgpack.packb(number)
    reader, packer = msgpack.Unpacker(read_size=8), msgpack.Packer()
    reader.feed(template[:8])
    header = packer.pack_map_header(reader.read_map_header() + len(more))
    added = [packer.pack(each) for pair in more.items() for each in pair]
    return b"".join([header, *added, memoryview(template)[reader.tell() :], packer.pack(number)])


def template_without(message: bytes, left_out: Container[str]) -> bytes:
    """A whole message as a template. The other fields keep their very bytes."""
    reader, kept = msgpack.Unpacker(read_size=len(message)), []
    reader.feed(message)
    for _ in range(reader.read_map_header()):
        start, name = reader.tell(), reader.unpack()
        reader.skip()
        if name != "id" and name not in left_out:
            kept.append(message[start : reader.tell()])
    header = msgpack.Packer().pack_map_header(len(kept) + 1)
    return b"".join([header, *kept, msgpack.packb("id")])


def _wire_form(field: str, array: Array, compression: Compression | None) -> bytes:
    if field == "image":
        return encode_jpeg(array)
    if field == "points":
        return array.astype("<f4").tobytes()
    if field == "depth":
        array = _millimetres(array)
    if compression is None:
        return array.tobytes()
    return compress(depth_residuals(array) if field == "depth" else array.tobytes(), compression)


def _millimetres(depth: Array) -> Array:
    if depth.dtype == "<u2":
        return depth
    scaled = np.rint(depth * np.float32(1000)) if depth.dtype.kind == "f" else depth
    return np.where((scaled > 0) & (scaled <= 65535), scaled, 0).astype("<u2")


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


def _depth(given: _FrameFields, shape: tuple[int, ...]) -> Array | None:
    depth = _array("depth", given.depth, "<u2", shape, given.compression)
    if depth is None or given.compression is None:
        return depth
    return depth_from_residuals(depth.view(np.uint8).reshape(2, *shape))


def _array(
    field: str,
    data: bytes | None,
    dtype: str,
    shape: tuple[int, ...],
    compression: Compression | None = None,
) -> Array | None:
    if data is None:
        return None
    expected = math.prod(shape) * np.dtype(dtype).itemsize
    if compression is not None:
        data = decompress(field, data, compression, expected)
    if len(data) != expected:
        values = f"{' x '.join(map(str, shape))} {np.dtype(dtype).name}"
        raise InputError(f"{field} has {len(data)} bytes; expected {expected} ({values}, unpadded)")
    return np.frombuffer(data, dtype).reshape(shape)
