"""The parts of `Client` and `AsyncClient` that never wait."""

from functools import cached_property

import numpy as np

from roomsense.client.address import Address
from roomsense.client.dispatcher import Dispatcher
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
    def __init__(self, url: str, room: str | None, reconnect_seconds: float, hello: Fields) -> None:
        address = Address.parse(url)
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

    @cached_property
    def classes(self) -> tuple[str, ...]:
        return tuple(entry["name"] for entry in self.ready["classes"])

    @property
    def reconnects(self) -> int:
        return self._session.reconnects

    def result(self, answer: FrameAnswer, shape: tuple[int, ...]) -> Result:
        """An answer from `receive` as arrays. Raises if the frame was refused or dropped."""
        raise_if_error(answer)
        if answer["type"] == "dropped":
            raise RoomsenseError(f"frame {answer['id']} was dropped: {answer['reason']}")
        assert answer["type"] == "labels"
        return Result(
            np.frombuffer(answer["labels"], np.uint8).reshape(shape),
            np.frombuffer(answer["confidence"], np.uint8).reshape(shape),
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
        )

    def _encode(self, frame: Frame | bytes) -> bytes:
        if isinstance(frame, bytes):
            return frame
        if frame.up != self._up:
            raise InputError(f"the frame has up={frame.up!r}: pass the same to the client")
        return frame_template(frame)
