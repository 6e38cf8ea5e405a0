"""The parts of `Client` and `AsyncClient` that never wait."""

from functools import cached_property

import numpy as np

from roomsense.client.address import Address
from roomsense.client.dispatcher import Dispatcher
from roomsense.client.websocket import Traffic
from roomsense.frames.compression import COMPRESSIONS
from roomsense.frames.frame import Frame
from roomsense.frames.packed import frame_template
from roomsense.frames.result import Result
from roomsense.protocol import DEFAULT_PORT
from roomsense.protocol.client_session import ClientSession, raise_if_error
from roomsense.protocol.replies import FrameAnswer, Ready
from roomsense.support.errors import InputError, RoomsenseError
from roomsense.support.packing import Fields

DEFAULT_URL = f"ws://127.0.0.1:{DEFAULT_PORT}"


class BaseClient:
    def __init__(
        self, url: str | Address, room: str | None, reconnect_seconds: float, hello: Fields
    ) -> None:
        address = url if isinstance(url, Address) else Address.parse(url)
        # Within one machine, compressing takes longer than sending.
        hello = {"compression": [] if address.is_this_machine else list(COMPRESSIONS)} | hello
        room = address.query.get("room") if room is None else room
        self._up = hello.get("up") or "y"
        self._session = ClientSession(room, {**hello, "token": hello.get("token") or address.token})
        self._dispatcher = Dispatcher(address, self._session, reconnect_seconds)

    @property
    def ready(self) -> Ready:
        """The server's answer to the latest connection's hello."""
        if self._session.ready is None:
            raise RoomsenseError("the client has not connected yet: use it in `async with`")
        return self._session.ready

    @property
    def window(self) -> int:
        return self.ready["window"]

    @property
    def wants_frame(self) -> bool:
        """Whether a frame that is sent now would neither wait on the link nor leave it idle."""
        return self._session.frames_under_way < self._session.link_window

    @property
    def wants_image(self) -> bool:
        """Whether the next frame should have an image. The server has no use for others."""
        return self._session.wants_image

    @property
    def traffic(self) -> Traffic:
        """The bytes of all messages so far."""
        return self._dispatcher.traffic

    @cached_property
    def classes(self) -> tuple[str, ...]:
        return tuple(entry["name"] for entry in self.ready["classes"])

    @property
    def reconnects(self) -> int:
        return self._session.reconnects

    def note_image(self) -> None:
        """Say that the next frame from `frame_template` has an image, as its bytes do not show."""
        self._session.note_image()

    def result(self, answer: FrameAnswer, shape: tuple[int, ...]) -> Result:
        """An answer from `receive` as arrays. Raises if the frame was refused or dropped."""
        raise_if_error(answer)
        if answer["type"] == "dropped":
            raise RoomsenseError(f"frame {answer['id']} was dropped: {answer['reason']}")
        assert answer["type"] == "labels"
        confidence = np.frombuffer(answer.get("confidence", b""), np.uint8)
        return Result(
            np.frombuffer(answer["labels"], np.uint8).reshape(shape),
            confidence.reshape(shape) if confidence.size else confidence,
            self.classes,
            answer["kept"],
            answer["source"],
            answer["timing"],
            answer["over_budget"],
            answer["epoch"],
            answer.get("keyframes", 0),
            answer.get("epoch_reason"),
            answer.get("located", False),
            answer.get("search"),
            keyframe_lag_ms=answer.get("keyframe_lag_ms", 0),
            wants_image=answer.get("wants_image", False),
        )

    def _encode(self, frame: Frame | bytes) -> bytes:
        if isinstance(frame, bytes):
            return frame
        if frame.up != self._up:
            raise InputError(f"the frame has up={frame.up!r}: pass the same to the client")
        if frame.image is not None:
            self.note_image()
        return frame_template(frame, self._session.ready and self._session.ready.get("compression"))
