"""A client's side of a session, which outlives its connections: each request gets one answer."""

from itertools import count
from time import perf_counter
from typing import Literal

from roomsense.frames.packed import with_id
from roomsense.protocol.answers import unpack_arrays
from roomsense.protocol.replies import Dropped, Labels, Ready, Reply, SceneReply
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
        self.wants_image = True
        self.link_window = 0  # how many frames the server now advises to have under way
        self._sent_at: dict[int, float] = {}
        self._report: Fields = {}  # what the next frame says of the last answer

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
        self.wants_image, self.link_window, self._report = True, ready["window"], {}

    @property
    def frames_under_way(self) -> int:
        return len(self._sent_at) - self._unreadable

    @property
    def is_window_full(self) -> bool:
        """Whether one more frame could make the server drop one."""
        return self.ready is not None and self.frames_under_way >= self.ready["window"]

    def note_image(self) -> None:
        """Say that a frame with an image is about to be sent."""
        self.wants_image = not (self.ready and self.ready.get("asks_for_images"))

    def leave_room(self) -> None:
        """The coordinates have changed, whether or not the server ever hears of it."""
        self.room, self._can_resume = None, False
        self.resets += 1

    def request(self, kind: RequestKind, content: bytes | Fields = b"") -> tuple[int, bytes]:
        """The next id, and the message to send now, from a `frame_template` or other fields."""
        assert self.ready is not None
        number = next(self._ids)
        if isinstance(content, bytes) and kind == "frame":
            # A caller who floods wants old frames dropped, and not a wider window to wait in.
            is_paced = self.frames_under_way < self.link_window
            message = with_id(content, number, self._report if is_paced else None)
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
        elif kind == "frame":
            self._sent_at[number] = perf_counter()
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
        sent_at = self._sent_at.pop(reply["id"], None)
        if reply["type"] == "labels":
            self._take_labels(reply, sent_at)
        if reply["type"] == "reset":
            self._can_resume = "reset" not in self._unanswered.values()
        self.is_stopping |= reply.get("reason") == "stopping"
        return True

    def disconnected(self) -> list[Dropped]:
        """Answers for the requests that were lost with the connection, oldest first."""
        self.watched, self._sent_at = None, {}
        lost, self._unanswered, self._unreadable = self._unanswered, {}, 0
        return [Dropped(type="dropped", id=number, reason="disconnected") for number in lost]

    def _take_labels(self, answer: Labels, sent_at: float | None) -> None:
        if sent_at is not None:
            trip = {"id": answer["id"], "round_trip_ms": 1000 * (perf_counter() - sent_at)}
            self._report = {"last_answer": trip}
        self.link_window = answer.get("window", self.link_window)
        self.wants_image |= answer.get("wants_image", False)
        unpack_arrays(answer)


def is_lost(reply: Reply) -> bool:
    """Whether the same request may well be answered on another connection."""
    return reply["type"] == "dropped" and reply["reason"] in ("disconnected", "stopping")


def is_worth_retrying(refusal: RoomsenseError) -> bool:
    """Whether the server may later admit the hello that it has refused."""
    return refusal.code in _PASSING_ERRORS


def raise_if_error(reply: Reply | Ready) -> None:
    if reply["type"] == "error":
        raise InputError(reply["message"], reply["code"])
