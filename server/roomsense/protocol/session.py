"""The rules of a session after `ready`: the window, the drops, and the order of answers."""

from collections import deque

from roomsense.protocol.limits import WINDOW
from roomsense.protocol.replies import Dropped, DropReason, Error, error_reply
from roomsense.protocol.requests import BadRequest, FrameRequest, Request, SlowRequest

MOST_OTHER_REQUESTS = 8  # unanswered messages that are not frames, before reading pauses
_MOST_BYTES = 16 << 20  # A larger window than the usual one holds no more than this.


class RequestQueue:
    """Give it each message that arrives, work on what `start_next` gives, and then `finish` that.

    Requests start in order of arrival. Each must finish before the next starts, except for a scene
    or a mesh, which takes far longer than a frame.
    """

    def __init__(self, window: int = WINDOW) -> None:
        self.is_stopping = False
        self.window = window
        self._waiting: deque[Request] = deque()
        self._running: Request | None = None
        self._unanswered_frames = self._unanswered_others = self._unanswered_bytes = 0

    @property
    def may_read(self) -> bool:
        """Frames are always read, or stale ones would wait in the network's buffers."""
        return self._unanswered_others < MOST_OTHER_REQUESTS

    @property
    def has_stopped(self) -> bool:
        """Whether every frame that came before `stop` is finished."""
        return self.is_stopping and not self._waiting and self._running is None

    def add(self, request: Request | BadRequest) -> Dropped | Error | None:
        """Returns what must be sent at once, if anything."""
        if isinstance(request, BadRequest):
            return error_reply(request.error, request.id)
        if self.is_stopping:
            return _dropped(request, "stopping") if isinstance(request, FrameRequest) else None
        self._waiting.append(request)
        self._count(request, 1)
        frames, held = self._unanswered_frames, self._unanswered_bytes
        if frames <= self.window and (frames <= WINDOW or held <= _MOST_BYTES):
            return None
        oldest = next(each for each in self._waiting if isinstance(each, FrameRequest))
        self._waiting.remove(oldest)
        self._count(oldest, -1)
        return _dropped(oldest, "superseded")

    def start_next(self) -> Request | None:
        if self._running is not None or not self._waiting:
            return None
        request = self._waiting.popleft()
        if not isinstance(request, SlowRequest):
            self._running = request
        return request

    def finish(self, request: Request) -> None:
        """Call it before sending the answer, as the client may then send another frame at once."""
        if request is self._running:
            self._running = None
        self._count(request, -1)

    def stop(self) -> None:
        """Take no more requests. Those that are here still get their turn."""
        self.is_stopping = True

    def _count(self, request: Request, change: int) -> None:
        if isinstance(request, FrameRequest):
            self._unanswered_frames += change
            self._unanswered_bytes += change * request.size
        else:
            self._unanswered_others += change


def _dropped(frame: FrameRequest, reason: DropReason) -> Dropped:
    return {"type": "dropped", "id": frame.id, "reason": reason}
