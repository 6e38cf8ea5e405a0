"""A client's side of a session, which outlives its connections: each request gets one answer."""

from itertools import count
from typing import Literal

from roomsense.frames.packed import with_id
from roomsense.protocol.replies import Dropped, Ready, Reply, SceneReply
from roomsense.protocol.scene_changes import changed_scene
from roomsense.support.errors import InputError, RoomsenseError
from roomsense.support.packing import Fields, pack

RequestKind = Literal["frame", "scene", "mesh", "anchor", "reset"]

POLICY_VIOLATION = 1008  # the close code after which no other connection will do
_PASSING_ERRORS = ("server_full", "room_busy")
_CLOSING_ERRORS = ("idle", "resumed")
# Resuming this fails. That gives a new session with an unused epoch, whereas a hello without
# `resume` would count from 0 again, and so could hide that the memory is another.
_UNKNOWN_SESSION = "none"


class ClientSession:
    """It is told what was sent, received and lost, and says what follows from that."""

    def __init__(self, room: str | None, options: Fields) -> None:
        self.room = room
        self.ready: Ready | None = None  # of the latest connection
        self.reconnects = 0
        self.resets = 0  # Frames from before and after a change of this are in other coordinates.
        self.is_stopping = False  # The server takes no more frames on this connection.
        self.watched: SceneReply | None = None  # the scene, if this connection watches it
        self._options, self._ids = options, count()
        self._unanswered: dict[int, RequestKind] = {}
        self._unreadable = 0  # how many of those have had an error that could not name them
        self._can_resume = True

    def hello(self) -> bytes:
        message = {**self._options, "type": "hello"}
        if self.ready:
            message["resume"] = self.ready["session"] if self._can_resume else _UNKNOWN_SESSION
        return pack(message)

    def connected(self, ready: Ready) -> None:
        if self.ready:
            if ready["classes"] != self.ready["classes"]:
                raise RoomsenseError("the server came back with other classes")
            self.reconnects += 1
        self.ready, self.is_stopping, self._can_resume = ready, False, True

    @property
    def is_window_full(self) -> bool:
        frames = sum(kind == "frame" for kind in self._unanswered.values()) - self._unreadable
        return self.ready is not None and frames >= self.ready["window"]

    def leave_room(self) -> None:
        """The coordinates have changed, whether or not the server ever hears of it."""
        self.room, self._can_resume = None, False
        self.resets += 1

    def request(self, kind: RequestKind, content: bytes | Fields = b"") -> tuple[int, bytes]:
        """The next id, and the message to send now, from a `frame_template` or other fields."""
        assert self.ready is not None
        number = next(self._ids)
        if isinstance(content, bytes) and kind == "frame":
            message = with_id(content, number)
        else:
            fields = {} if isinstance(content, bytes) else content
            message = pack({"type": kind, "id": number, **fields})
        # The server could refuse it only by closing the connection.
        if len(message) > (limit := self.ready["limits"]["message_bytes"]):
            raise InputError(
                f"the frame has {len(message)} bytes; the limit is {limit}", "too_large"
            )
        if kind == "reset":
            self.leave_room()
        self._unanswered[number] = kind
        return number, message

    def received(self, reply: Reply) -> bool:
        """False for an error that answers nothing, and only announces a close."""
        if reply["type"] == "scene_change":
            self.watched = self.watched and changed_scene(self.watched, reply)
            return True
        if reply["type"] == "scene" and reply.get("watch"):
            self.watched = reply
        if "id" not in reply:
            if reply.get("code") in _CLOSING_ERRORS:
                return False
            self._unreadable += 1
            return True
        self._unanswered.pop(reply["id"], None)
        if reply["type"] == "reset":
            self._can_resume = "reset" not in self._unanswered.values()
        self.is_stopping |= reply.get("reason") == "stopping"
        return True

    def disconnected(self) -> list[Dropped]:
        """Answers for the requests that were lost with the connection, oldest first."""
        self.watched = None
        lost, self._unanswered, self._unreadable = self._unanswered, {}, 0
        return [Dropped(type="dropped", id=number, reason="disconnected") for number in lost]


def is_lost(reply: Reply) -> bool:
    """Whether the same request may well be answered on another connection."""
    return reply["type"] == "dropped" and reply["reason"] in ("disconnected", "stopping")


def is_worth_retrying(refusal: RoomsenseError) -> bool:
    """Whether the server may later admit the hello that it has refused."""
    return refusal.code in _PASSING_ERRORS


def raise_if_error(reply: Reply | Ready) -> None:
    if reply["type"] == "error":
        raise InputError(reply["message"], reply["code"])
