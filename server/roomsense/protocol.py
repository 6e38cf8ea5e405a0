"""Wire protocol 1: messages to values and back. No I/O. docs/protocol.md is its reference."""

import math
from collections.abc import Callable
from dataclasses import fields
from typing import Annotated, Any, Literal, TypeVar

import msgpack
import numpy as np
from pydantic import BaseModel, ConfigDict, Field, ValidationError

from roomsense.arrays import Array
from roomsense.errors import InputError, RoomsenseError
from roomsense.formats.images import encode_jpeg
from roomsense.frame import MAX_IMAGE_PIXELS, MAX_REACH, Camera, Frame
from roomsense.schema import describe

VERSION = 1
PATH = "/v1/stream"
WINDOW = 2  # One frame being labelled, and one on its way.
MAX_MESSAGE_BYTES = 32 << 20
MAX_POINTS = 1 << 20
MAX_UPLOAD_BYTES = 512 << 20
MAX_UPLOAD_POINTS = 30_000_000
MAX_HELLO_BYTES = 1 << 20
HELLO_SECONDS, RESUME_SECONDS = 10, 30
# msgpack's own limits let a message of empty maps grow 73-fold in memory.
_MAX_ITEMS, _MAX_NESTING = 4096, 32
_TOO_DEEP = f"its nesting is over the limit of {_MAX_NESTING}"
LIMITS: dict[str, float] = {
    "message_bytes": MAX_MESSAGE_BYTES,
    "points": MAX_POINTS,
    "image_pixels": MAX_IMAGE_PIXELS,
    "upload_bytes": MAX_UPLOAD_BYTES,
    "upload_points": MAX_UPLOAD_POINTS,
    "items": _MAX_ITEMS,
    "nesting": _MAX_NESTING,
    "extent_metres": MAX_REACH,
    "hello_bytes": MAX_HELLO_BYTES,
    "hello_seconds": HELLO_SECONDS,
    "resume_seconds": RESUME_SECONDS,
}

Message = dict[str, Any]


class _Fields(BaseModel):
    model_config = ConfigDict(strict=True, extra="ignore", frozen=True)


class Hello(_Fields):
    token: str | None = None
    up: Literal["y", "z"] = "y"
    model: Annotated[str, Field(max_length=255)] | None = None
    labels: Annotated[str, Field(max_length=255)] | None = None
    budget_ms: Annotated[float, Field(ge=0, allow_inf_nan=False)] = 33
    fuse: bool = True
    space: Annotated[str, Field(max_length=255)] | None = None
    resume: Annotated[str, Field(max_length=255)] | None = None
    simplify: Annotated[str, Field(max_length=255)] | None = None
    cell: float | None = None
    ratio: float | None = None
    cluster_size: float | None = None
    k: int | None = None


class _Camera(_Fields):
    # Some encoders write every number as a float.
    width: Annotated[int, Field(strict=False, gt=0, le=1 << 16)]
    height: Annotated[int, Field(strict=False, gt=0, le=1 << 16)]
    fx: float
    fy: float
    cx: float
    cy: float
    pose: list[float]


class _Frame(_Fields):
    id: int
    camera: _Camera | None = None
    depth: bytes | None = None
    confidence: bytes | None = None
    points: bytes | None = None
    colors: bytes | None = None
    image: bytes | None = None
    image_camera: _Camera | None = None


Parsed = TypeVar("Parsed", bound=_Fields)


def pack(message: Message) -> bytes:
    return msgpack.packb(message)


def unpack(data: bytes) -> Message:
    """A client's message, without the fields that are nil."""
    items, depths = 0, dict[int, int]()

    def count(container: Any) -> Any:
        nonlocal items
        items += len(container) + 1
        if items > _MAX_ITEMS:
            raise ValueError(f"it has over {_MAX_ITEMS} list and map items")
        inner = container.values() if isinstance(container, dict) else container
        depth = 1 + max((depths[id(v)] for v in inner if type(v) in (dict, list)), default=0)
        if depth > _MAX_NESTING:
            raise ValueError(_TOO_DEEP)
        depths[id(container)] = depth
        return container

    try:
        message = msgpack.unpackb(
            data,
            max_array_len=_MAX_ITEMS,
            max_map_len=_MAX_ITEMS,
            list_hook=count,
            object_hook=count,
        )
    except (ValueError, TypeError, msgpack.UnpackException) as error:
        is_deep = isinstance(error, msgpack.StackError)
        cause = _TOO_DEEP if is_deep else str(error)[:200] or "it is malformed"
        raise InputError(
            f"the message is not one msgpack map with its arrays as bin: {cause}", "bad_message"
        ) from error
    if not isinstance(message, dict) or not isinstance(message.get("type"), str):
        raise InputError("a message must be a msgpack map with a string `type`", "bad_message")
    return {name: value for name, value in message.items() if value is not None}


def read_hello(message: Message) -> Hello:
    return _parse(Hello, message, "bad_hello")


def read_request(data: bytes) -> Message:
    """A message that follows `ready`."""
    message = unpack(data)
    if message["type"] not in ("frame", "scene", "reset"):
        text = f"type {message['type'][:40]!r} is not understood here: send frame, scene or reset"
        raise InputError(text, "unknown_type")
    if message["type"] == "frame" and frame_id(message) is None:
        raise InputError("id must be an integer")
    return message


def frame_id(message: Message) -> int | None:
    return message["id"] if type(message.get("id")) is int else None


def read_frame(message: Message, up: str) -> Frame:
    given = _parse(_Frame, message, "bad_frame")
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
    if math.prod(shape) > MAX_POINTS:
        field = "depth" if given.points is None else "points"
        raise InputError(
            f"{field} has {math.prod(shape)} points; the limit is {MAX_POINTS}", "too_large"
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
    message: Message = {"type": "frame"}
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


def error_message(error: RoomsenseError, number: int | None = None) -> Message:
    message = {"type": "error", "code": error.code, "message": str(error)}
    return message if number is None else {**message, "id": number}


def _millimetres(depth: Array) -> bytes:
    scaled = np.rint(depth * np.float32(1000)) if depth.dtype.kind == "f" else depth
    return np.where((scaled > 0) & (scaled <= 65535), scaled, 0).astype("<u2").tobytes()


_WIRE_FORMS: dict[str, Callable[[Array], bytes]] = {
    "depth": _millimetres,
    "points": lambda p: p.astype("<f4").tobytes(),
    "image": encode_jpeg,
}


def _parse(kind: type[Parsed], message: Message, code: str) -> Parsed:
    try:
        return kind.model_validate(message)
    except ValidationError as error:
        place = error.errors()[0]["loc"]
        code = "bad_pose" if "pose" in place else "bad_camera" if "camera" in str(place) else code
        raise InputError(describe(error), code) from error


def _camera(given: _Camera | None, field: str) -> Camera | None:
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
