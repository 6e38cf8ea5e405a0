"""What a server tells a client about its pace: how many frames to have under way, and which images.

Clients only report and obey, so these rules need not be written again in each language.
"""

from dataclasses import dataclass
from math import inf

from roomsense.protocol.limits import MOST_WINDOW, WINDOW

_MOST_QUEUE_MS = 30  # A frame that waits this long has been overtaken by the next.
_ROUND = 3  # The least of this many delays is judged, since Wi-Fi holds up single frames at random.
_CAUTIOUS_ROUNDS = 20  # For this long, a size that made frames queue is not tried again.
_REMEMBERED = 2 * MOST_WINDOW
_ASK_AGAIN_FRAMES = 15  # The frame with the image may have been dropped.


@dataclass
class _Answered:
    place: int  # among this connection's labelled frames
    sent_under: int | None  # the change of size that its client knew of, until its delay is counted
    size: int
    told: int  # the change that its answer told of
    work_ms: float


class Window:
    """It grows while the client fills it, and is at least halved when frames start to queue.

    A frame's delay is its round trip less the server's work on it. Any delay beyond the least that
    this link has shown is time in a queue.
    """

    def __init__(self) -> None:
        self.size = WINDOW
        self._answered: dict[int, _Answered] = {}
        self._frames = self._changes = self._cautious_rounds = 0
        self._delays: list[float] = []
        self._least_delay, self._ceiling = inf, MOST_WINDOW
        self._was_filled = self._last_grew = False
        self._is_starting = True  # It doubles until it first has no need to grow.

    @property
    def most_under_way(self) -> int:
        """How many frames a client may have sent, as it learns of a smaller size only later."""
        return max(WINDOW, self.size, *(each.size for each in self._answered.values()))

    def for_answer(self, number: int, work_ms: float, last: tuple[int, float] | None) -> int:
        """`last` is the id and round trip of the latest answer that this frame's client had."""
        self._frames += 1
        sent_under = 0
        if last is not None and (earlier := self._answered.get(last[0])) is not None:
            sent_under = earlier.told
            if sent_under == self._changes:
                self._was_filled |= self._frames - earlier.place >= self.size
            if earlier.sent_under == self._changes:
                earlier.sent_under = None
                self._count(max(last[1] - earlier.work_ms, 0))
        self._answered.pop(number, None)  # A client may use an id again.
        self._answered[number] = _Answered(
            self._frames, sent_under, self.size, self._changes, work_ms
        )
        if len(self._answered) > _REMEMBERED:
            del self._answered[next(iter(self._answered))]
        return self.size

    def _count(self, delay_ms: float) -> None:
        self._delays.append(delay_ms)
        if len(self._delays) <= _ROUND:
            return
        # The first frame after a change still finds the link as it was.
        delay, size = min(self._delays[1:]), self.size
        # A lone frame waits behind no other, so this is how a link that has slowed is learned.
        self._least_delay = delay if size == 1 else min(*self._delays, self._least_delay)
        self._cautious_rounds -= 1
        if delay > (limit := self._least_delay + _MOST_QUEUE_MS):
            if self._last_grew:
                self._ceiling, self._cautious_rounds = size - 1, _CAUTIOUS_ROUNDS
            size = max(int(size * min(limit / delay, 0.5)), 1)
        elif self._was_filled and delay_ms <= limit:
            most = self._ceiling if self._cautious_rounds > 0 else MOST_WINDOW
            size = min(2 * size if self._is_starting else size + 1, most)
        self._is_starting &= size > self.size
        if size != self.size:
            self._changes, self._last_grew, self.size = self._changes + 1, size > self.size, size
        self._delays, self._was_filled = [], False


class ImageRequests:
    """Asks once for each image, although the wish lasts until that image has crossed the link."""

    def __init__(self) -> None:
        self._frames_to_wait = _ASK_AGAIN_FRAMES  # A client sends its first image unasked.

    def for_answer(self, had_image: bool, is_wanted: bool) -> bool:
        self._frames_to_wait = 0 if had_image else self._frames_to_wait - 1
        if is_asking := is_wanted and self._frames_to_wait <= 0:
            self._frames_to_wait = _ASK_AGAIN_FRAMES
        return is_asking
