"""What a client sends, checked. docs/protocol.md describes each message."""

from dataclasses import dataclass, field
from typing import Annotated, Literal

from pydantic import Field, ValidationError

from roomsense.frames.anchor import checked_anchor
from roomsense.frames.packed import depth_bytes
from roomsense.support.arrays import Array
from roomsense.support.errors import InputError
from roomsense.support.packing import Fields, message_id, unpack
from roomsense.support.schema import WireFields, describe
from roomsense.support.stopwatch import Stopwatch


class Hello(WireFields):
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
    compression: list[str] = Field(default_factory=list)  # the client's first choice first
    confidence: bool = True


class _LastAnswer(WireFields):
    id: int
    round_trip_ms: Annotated[float, Field(ge=0, allow_inf_nan=False)]


@dataclass(frozen=True, eq=False)
class FrameRequest:
    """Its fields are checked only when its turn comes, since it may be dropped before."""

    id: int
    fields: Fields = field(repr=False)
    size: int = 0  # in bytes, once unpacked
    stopwatch: Stopwatch = field(default_factory=Stopwatch)
    last_answer: tuple[int, float] | None = None  # its id, and its round trip in milliseconds


@dataclass(frozen=True, eq=False)
class SceneRequest:
    id: int | None = None
    watch: bool | None = None  # None leaves it as it is.


@dataclass(frozen=True, eq=False)
class MeshRequest:
    id: int | None = None
    since: int = 0


@dataclass(frozen=True, eq=False)
class AnchorRequest:
    id: int | None
    name: str
    pose: Array | None  # None deletes the anchor.
    data: bytes


@dataclass(frozen=True, eq=False)
class ResetRequest:
    id: int | None = None


@dataclass(frozen=True, eq=False)
class BadRequest:
    error: InputError
    id: int | None = None


SlowRequest = SceneRequest | MeshRequest  # Later frames do not wait for these.
Request = FrameRequest | SlowRequest | AnchorRequest | ResetRequest


def read_hello(message: Fields) -> Hello:
    try:
        return Hello.model_validate(message)
    except ValidationError as error:
        raise InputError(describe(error), "bad_hello") from error


def read_request(data: bytes) -> Request | BadRequest:
    """A message that follows `ready`."""
    stopwatch = Stopwatch()
    try:
        message = unpack(data)
    except InputError as error:
        return BadRequest(error)
    number = message_id(message)
    match message["type"]:
        case "frame":
            if number is None:
                return BadRequest(InputError("id must be an integer"))
            try:
                last_answer = _last_answer(message)
            except ValidationError as error:
                return BadRequest(InputError(f"last_answer: {describe(error)}"), number)
            stopwatch.lap("decode")
            size = max(len(data), depth_bytes(message))
            return FrameRequest(number, message, size, stopwatch, last_answer)
        case "scene":
            if not isinstance(watch := message.get("watch"), bool | None):
                return BadRequest(InputError("watch must be true or false", "bad_message"), number)
            return SceneRequest(number, watch)
        case "mesh":
            if type(since := message.get("since", 0)) is not int:
                text = "since must be the integer `version` of an earlier mesh"
                return BadRequest(InputError(text, "bad_message"), number)
            return MeshRequest(number, since)
        case "anchor":
            given = message.get("name"), message.get("pose"), message.get("data", b"")
            try:
                return AnchorRequest(number, *checked_anchor(*given))
            except InputError as error:
                return BadRequest(error, number)
        case "reset":
            return ResetRequest(number)
    known = "frame, scene, mesh, anchor or reset"
    text = f"type {message['type'][:40]!r} is not understood here: send {known}"
    return BadRequest(InputError(text, "unknown_type"), number)


def _last_answer(frame: Fields) -> tuple[int, float] | None:
    if "last_answer" not in frame:
        return None
    checked = _LastAnswer.model_validate(frame["last_answer"])
    return checked.id, checked.round_trip_ms
