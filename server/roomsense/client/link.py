"""A session that outlives its connections: every frame still gets exactly one answer."""

import math
import random
import threading
from collections import deque
from time import monotonic

import msgpack

from roomsense.client.address import Address, Unreachable
from roomsense.client.wire import Wire
from roomsense.support.errors import InputError, RoomsenseError
from roomsense.support.packing import Fields, pack

LOST = ("disconnected", "stopping")  # reasons for a drop after which another connection will do
_START_SECONDS = 180  # The server may first have to compile for the model that was asked for.
_CONNECT_SECONDS, _RECONNECT_SECONDS = 10, 2
_FIRST_PAUSE, _LONGEST_PAUSE = 0.05, 0.5
_PASSING_ERRORS = ("server_full", "room_busy")
_CLOSING_ERRORS = ("idle", "resumed")
_POLICY_VIOLATION = 1008
_STOP_SECONDS = 5  # for a stopping server to answer the frames that it has in hand


class Link:
    """A lost connection is made again when there is something to send."""

    def __init__(self, address: Address, room: str | None, hello: Fields, patience: float) -> None:
        self._address, self._room, self._hello, self._patience = address, room, hello, patience
        self._lock, self._sending = threading.Lock(), threading.Lock()
        self._closed = threading.Event()
        self._refusal: RoomsenseError | None = None  # why there will be no other connection
        self._unanswered: list[int] = []
        self._answers: deque[Fields] = deque()
        self._asked: str | None = None  # "scene" or "reset", until `_reply` is there
        self._reply: Fields | None = None
        self._is_stopping = False
        self._epoch = self._epoch_shift = 0
        self.reconnects = 0
        self._wire, self.ready = self._open(_CONNECT_SECONDS)

    def close(self) -> None:
        self._refusal = RoomsenseError("the client is closed")
        self._closed.set()
        self._wire.close()

    def send(self, number: int, frame: bytes) -> None:
        with self._sending:
            wire = self._connected()
            with self._lock:
                self._unanswered.append(number)
            wire.send(frame)

    def receive(self, timeout: float | None) -> Fields | None:
        deadline = math.inf if timeout is None else monotonic() + timeout
        while not self._answers:
            if self._refusal:
                raise self._refusal
            wire = self._wire
            if wire.loss and not (wire.messages or self._unanswered):
                self._closed.wait(min(deadline - monotonic(), 0.05))  # Another thread may send.
            wire.wait(deadline - monotonic())
            self._collect()
            if monotonic() >= deadline:
                break
        with self._lock:
            return self._answers.popleft() if self._answers else None

    def ask(self, kind: str) -> Fields | None:
        """The reply to a message without fields, or None if the connection is lost first."""
        with self._sending:
            if kind == "reset":
                # Whatever comes of it, the room and the old memory are in other coordinates now.
                self._room, self._hello = None, {**self._hello, "resume": None}
            wire = self._connected()
            self._asked, self._reply = kind, None
            wire.send(pack({"type": kind}))
            while self._asked:
                wire.wait(math.inf)
                self._collect()
            if self._reply:
                self._hello = {**self._hello, "resume": self.ready["session"]}
            return self._reply

    def _collect(self) -> None:
        with self._lock:
            wire = self._wire
            is_lost = wire.loss is not None
            while wire.messages:
                self._sort(msgpack.unpackb(wire.messages.popleft()))
            if is_lost:
                for number in self._unanswered:
                    self._answers.append(
                        {"type": "dropped", "id": number, "reason": "disconnected"}
                    )
                self._unanswered.clear()
                self._asked = None
                if wire.close_code == _POLICY_VIOLATION and not self._refusal:
                    self._refusal = wire.loss

    def _sort(self, message: Fields) -> None:
        self._shift_epoch(message)
        self._is_stopping |= message.get("reason") == "stopping"
        if message.get("id") in self._unanswered:
            self._unanswered.remove(message["id"])
            self._answers.append(message)
        elif message.get("code") in _CLOSING_ERRORS:
            pass  # It only announces a close.
        elif self._asked and message["type"] in (self._asked, "error"):
            self._reply, self._asked = message, None
        else:
            self._answers.append(message)

    def _shift_epoch(self, message: Fields) -> None:
        """Each new session counts from 0, which would hide that the memory has been lost."""
        if "epoch" in message:
            message["epoch"] += self._epoch_shift
            self._epoch = max(self._epoch, message["epoch"])

    def _connected(self) -> Wire:
        if self._is_stopping:
            deadline = monotonic() + _STOP_SECONDS
            while not self._wire.loss and monotonic() < deadline:
                self._wire.wait(math.inf)
                self._collect()
            self._wire.close()
        self._wire.exchange()  # A frame should not be spent on finding out about a close.
        if self._wire.loss:
            self._collect()
            self._reconnect()
        return self._wire

    def _reconnect(self) -> None:
        deadline, pause = monotonic() + self._patience, _FIRST_PAUSE
        while not self._refusal:
            try:
                wire, ready = self._open(_RECONNECT_SECONDS)
            except RoomsenseError as error:
                if not (isinstance(error, Unreachable) or error.code in _PASSING_ERRORS):
                    self._refusal = error
                elif monotonic() >= deadline:
                    raise
                else:
                    # At random, so that one server's clients do not all come back in step.
                    self._closed.wait(pause * random.uniform(0.5, 1))
                    pause = min(2 * pause, _LONGEST_PAUSE)
                continue
            if ready["classes"] != self.ready["classes"]:
                self._refusal = RoomsenseError(f"{self._address} came back with other classes")
            with self._lock:
                if not ready.get("resumed"):
                    self._epoch_shift = self._epoch + 1
                self._shift_epoch(ready)
                self._wire, self.ready, self._is_stopping = wire, ready, False
                self.reconnects += 1
            if not self._refusal:
                return
            wire.close()
        raise self._refusal

    def _open(self, timeout: float) -> tuple[Wire, Fields]:
        wire = Wire(self._address, self._room, timeout)
        try:
            wire.send(pack({**self._hello, "type": "hello"}))
            deadline = monotonic() + _START_SECONDS
            while not (wire.messages or wire.loss or self._refusal or monotonic() > deadline):
                wire.wait(math.inf)
            if not wire.messages:
                if wire.close_code == _POLICY_VIOLATION:
                    raise RoomsenseError(str(wire.loss))
                raise wire.loss or self._address.failure("no answer to hello")
            ready = checked(msgpack.unpackb(wire.messages.popleft()))
        except BaseException:
            wire.close()
            raise
        self._hello = {**self._hello, "resume": ready["session"]}
        return wire, ready


def checked(answer: Fields) -> Fields:
    if answer["type"] == "error":
        raise InputError(answer["message"], answer["code"])
    return answer
