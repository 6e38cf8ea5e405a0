"""A connection to a server."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from itertools import count
from typing import Any, Self
from urllib.parse import urlsplit

import msgpack
import numpy as np
from websockets.exceptions import WebSocketException
from websockets.sync.client import connect

from roomsense.errors import InputError, RoomsenseError
from roomsense.frame import Frame
from roomsense.result import Result
from roomsense.service import protocol
from roomsense.service.protocol import Message

_START_SECONDS = 180  # The server may first have to compile for the model that was asked for.


class Client:
    """`options` are the fields of `hello`, such as `labels`, `budget_ms`, `up` or `token`.

    `label` sends a frame and waits. `send` and `receive` allow `window` frames to be under way.
    """

    def __init__(self, url: str = "ws://127.0.0.1:8765", **options: Any) -> None:
        self._url, self._up, self._ids = _stream_url(url), options.get("up", "y"), count()
        with ExitStack() as stack, self._explained():
            # A proxy from the environment is no way to a server on the LAN.
            opening = connect(self._url, compression=None, max_size=None, proxy=None)
            self._socket = stack.enter_context(opening)
            self._socket.send(protocol.pack({**options, "type": "hello"}))
            self.ready = checked(msgpack.unpackb(self._socket.recv(_START_SECONDS)))
            self._open = stack.pop_all()
        self.window: int = self.ready["window"]
        self.classes = tuple(entry["name"] for entry in self.ready["classes"])

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._open.close()

    def label(self, frame: Frame) -> Result:
        number = self.send(frame)
        answer = self.receive()
        if answer is None or answer.get("id") != number:
            raise RoomsenseError("receive the answers to earlier frames before calling label")
        return self.result(answer, frame.shape)

    def send(self, frame: Frame | bytes) -> int:
        """Send a frame, or one from `protocol.frame_template`. Returns the id that it was given."""
        if isinstance(frame, Frame):
            if frame.up != self._up:
                raise InputError(f"the frame has up={frame.up!r}: pass the same to the Client")
            frame = protocol.frame_template(frame)
        number = next(self._ids)
        with self._explained():
            self._socket.send(protocol.with_id(frame, number))
        return number

    def receive(self, timeout: float | None = None) -> Message | None:
        """The next answer as the protocol has it, or None after `timeout` seconds."""
        with self._explained():
            try:
                return msgpack.unpackb(self._socket.recv(timeout))
            except TimeoutError:
                return None

    def result(self, answer: Message, shape: tuple[int, ...]) -> Result:
        labels, confidence = (
            np.frombuffer(checked(answer)[name], np.uint8).reshape(shape)
            for name in ("labels", "confidence")
        )
        rest = {name: answer[name] for name in ("kept", "source", "timing", "over_budget")}
        return Result(labels, confidence, self.classes, **rest)

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except ConnectionRefusedError as error:
            raise RoomsenseError(f"no server at {self._url}: start `roomsense serve`") from error
        except (OSError, WebSocketException) as error:
            raise RoomsenseError(f"the connection to {self._url} failed: {error}") from error


def checked(answer: Message) -> Message:
    if answer["type"] == "error":
        raise InputError(answer["message"], answer["code"])
    return answer


def _stream_url(url: str) -> str:
    try:
        parts = urlsplit(url if "://" in url else f"ws://{url}")
    except ValueError as error:
        raise InputError(f"{url!r} is not a URL: {error}") from error
    scheme = {"http": "ws", "https": "wss"}.get(parts.scheme, parts.scheme)
    return parts._replace(scheme=scheme, path=parts.path.rstrip("/") or protocol.PATH).geturl()
