"""The Python client."""

from itertools import count
from typing import Any, Self

import numpy as np

from roomsense.client.address import Address
from roomsense.client.link import LOST, Link, checked
from roomsense.frames.frame import Frame
from roomsense.frames.packed import frame_template, with_id
from roomsense.frames.result import Result
from roomsense.support.errors import InputError, RoomsenseError
from roomsense.support.packing import Fields

_TRIES = 4  # A message that takes down each server it reaches must not go round for ever.


class Client:
    """`url` may be a pairing link. `options` are the fields of `hello`, such as `labels` or `up`.

    `label` sends a frame and waits. `send` and `receive` allow `window` frames to be under way.
    After a lost connection, the next call that sends tries for `reconnect_seconds` to resume.
    """

    def __init__(
        self,
        url: str = "ws://127.0.0.1:8765",
        *,
        room: str | None = None,
        reconnect_seconds: float = 30,
        **options: Any,
    ) -> None:
        address = Address.parse(url)
        hello = {**options, "token": options.get("token") or address.token}
        room = address.query.get("room") if room is None else room
        self._up, self._ids = options.get("up") or "y", count()
        self._link = Link(address, room, hello, reconnect_seconds)
        self.window: int = self.ready["window"]
        self.classes = tuple(entry["name"] for entry in self.ready["classes"])

    @property
    def ready(self) -> Fields:
        """Of the latest connection."""
        return self._link.ready

    @property
    def reconnects(self) -> int:
        return self._link.reconnects

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._link.close()

    def label(self, frame: Frame) -> Result:
        template = self._template(frame)
        for _ in range(_TRIES):
            number = self.send(template)
            answer = self.receive()
            if answer is None or answer.get("id", number) != number:
                raise RoomsenseError("receive the answers to earlier frames before calling label")
            if answer.get("reason") not in LOST:
                return self.result(answer, frame.shape)
        raise RoomsenseError(f"the connection was lost {_TRIES} times while labelling one frame")

    def send(self, frame: Frame | bytes) -> int:
        """Send a frame, or one from `frame_template`. Returns the id that it was given."""
        number = next(self._ids)
        message = with_id(self._template(frame), number)
        # The server could refuse it only by closing the connection.
        if len(message) > (limit := self.ready["limits"]["message_bytes"]):
            raise InputError(
                f"the frame has {len(message)} bytes; the limit is {limit}", "too_large"
            )
        self._link.send(number, message)
        return number

    def receive(self, timeout: float | None = None) -> Fields | None:
        """The next answer as the protocol has it, or None after `timeout` seconds.

        A frame that was lost with its connection is `dropped`, with the reason "disconnected".
        """
        return self._link.receive(timeout)

    def result(self, answer: Fields, shape: tuple[int, ...]) -> Result:
        if checked(answer)["type"] == "dropped":
            raise RoomsenseError(f"frame {answer['id']} was dropped: {answer['reason']}")
        labels, confidence = (
            np.frombuffer(answer[name], np.uint8).reshape(shape)
            for name in ("labels", "confidence")
        )
        names = "kept", "source", "timing", "over_budget", "epoch"
        return Result(labels, confidence, self.classes, **{name: answer[name] for name in names})

    def scene(self) -> Fields:
        """The room's `surfaces` and `objects`, and its `epoch`, as the protocol has them."""
        return self._ask("scene")

    def reset(self) -> None:
        """Say that the world's coordinates have changed. This leaves a named room."""
        self._ask("reset")

    def _ask(self, kind: str) -> Fields:
        for _ in range(_TRIES):
            if (reply := self._link.ask(kind)) is not None:
                return checked(reply)
        raise RoomsenseError(f"the connection was lost {_TRIES} times while waiting for {kind}")

    def _template(self, frame: Frame | bytes) -> bytes:
        if isinstance(frame, bytes):
            return frame
        if frame.up != self._up:
            raise InputError(f"the frame has up={frame.up!r}: pass the same to the Client")
        return frame_template(frame)
