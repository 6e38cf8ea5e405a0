"""A private memory that is looking for its place in the rooms that its stream was in before."""

import time
from collections.abc import Sequence
from concurrent.futures import Future
from typing import NamedTuple

from roomsense.frames.frame import Camera
from roomsense.frames.motion import has_moved, is_near
from roomsense.frames.result import Doubt
from roomsense.pipeline.posed_frame import PosedFrame
from roomsense.room.locating import Comparison
from roomsense.room.match import Match
from roomsense.room.merging import merge
from roomsense.room.room import Room, is_within_reach
from roomsense.support.arrays import Array
from roomsense.support.pools import POOLS, Work

_SEARCH_FRAMES = 4  # between searches while the camera moves
_GLITCH_FRAMES = 8
_LONGEST_WAIT = 256  # frames between searches while it is still
_SEARCH_SHARE = 0.3  # of the time, for one stream's searches in the background
# A hint that nothing confirms or refutes is believed after this many frames. A named room waits
# longer, as what is written there stays.
_PRIVATE_PATIENCE, _NAMED_PATIENCE = 90, 900


class Found(NamedTuple):
    """The visit has been merged into `room`."""

    room: Room
    pose: Array  # 4 x 4, from the visit's coordinates to the room's
    eye: Array  # where in the visit it was compared


class NotFound(NamedTuple):
    doubt: Doubt
    is_hint_refuted: bool


class Visit:
    """It came from the last of the `earlier` rooms, and has two guesses at its pose in that one.

    `hint` is what the stream's poses claim, and `unmoved` is right if they jumped while the camera
    stood still. `left_from` is the last camera that was believed there, if any was.
    """

    def __init__(
        self, room: Room, earlier: Sequence[Room], hint: Array | None, left_from: Camera | None,
        unmoved: Array | None,
    ) -> None:  # fmt: skip
        self.room, self.earlier, self.left_from = room, list(earlier), left_from
        self.hint, self.unmoved = hint, unmoved
        self.frames = 0
        self.doubt: Doubt = "pending"
        self._searched_frames, self._wait, self._not_before = 0, _SEARCH_FRAMES, 0.0
        self._searched_camera: Camera | None = None
        self._search: Future[Found | NotFound] | None = None

    @property
    def is_searching(self) -> bool:
        """Whether a search has begun whose outcome has not been taken."""
        return self._search is not None

    def is_glitch(self, frame: PosedFrame, pose: Array) -> bool:
        """Whether this frame, soon after the visit began, is back where the stream left off."""
        if self.hint is None or self.left_from is None or self.frames > _GLITCH_FRAMES:
            return False
        is_back = is_near(self.left_from, frame.camera)
        return is_back and frame.fit(self.earlier[-1], self.hint @ pose).agrees

    def search_if_due(self, camera: Camera, eye: Array, in_background: bool) -> None:
        """Only searches in the background look at the clock."""
        frames = self.frames - self._searched_frames
        is_elsewhere = has_moved(self._searched_camera, camera)
        if self.is_searching or frames < (_SEARCH_FRAMES if is_elsewhere else self._wait):
            return
        if in_background and time.monotonic() < self._not_before:
            return
        self._wait = _SEARCH_FRAMES if is_elsewhere else min(2 * self._wait, _LONGEST_WAIT)
        self._searched_camera = camera
        patience = _NAMED_PATIENCE if self.earlier[-1].name else _PRIVATE_PATIENCE
        self.search(eye, self.frames >= patience, in_background)

    def search(self, eye: Array, is_last_chance: bool, in_background: bool = False) -> None:
        """At its last chance, the hint is believed unless something speaks against it."""
        self._searched_frames = self.frames
        if in_background:
            self._search = POOLS.submit(Work.LOCATING, self._timed_search, eye, is_last_chance)
        else:
            outcome, self._search = self._find_and_merge(eye, is_last_chance), Future()
            self._search.set_result(outcome)

    def take_outcome(self, wait: bool) -> Found | NotFound | None:
        """Of the latest search, once."""
        if (search := self._search) is None or not (wait or search.done()):
            return None
        self._search = None
        return search.result()

    def _timed_search(self, eye: Array, is_last_chance: bool) -> Found | NotFound:
        started = time.monotonic()
        outcome = self._find_and_merge(eye, is_last_chance)
        self._not_before = started + (time.monotonic() - started) / _SEARCH_SHARE
        return outcome

    def _find_and_merge(self, eye: Array, is_last_chance: bool) -> Found | NotFound:
        outcome = self._find_in_latest(eye, is_last_chance)
        for room in reversed(self.earlier[:-1]):
            if isinstance(outcome, NotFound):
                found = Comparison(self.room, eye, room).search()
                outcome = Found(room, found.pose, eye) if isinstance(found, Match) else outcome
        if isinstance(outcome, Found):
            merge(self.room, outcome.room, outcome.pose)
        return outcome

    def _find_in_latest(self, eye: Array, is_last_chance: bool) -> Found | NotFound:
        room, hint = self.earlier[-1], self.hint
        comparison = Comparison(self.room, eye, room)
        if is_absurd := hint is not None and not is_within_reach(hint[:3, 3]):
            hint = None
        hinted = None if hint is None else comparison.refined(hint)
        found = comparison.search(hinted)
        is_adrift = hinted is None or not hinted.has_support
        if not isinstance(found, Match) and is_adrift and self.unmoved is not None:
            unmoved = comparison.refined(self.unmoved, is_rough=True)
            found = unmoved if unmoved.is_plausible else found
        if isinstance(found, Match):
            return Found(room, found.pose, eye)
        if hint is None or hinted is None:
            return NotFound(found, is_absurd)
        if not (is_last_chance and hinted.agrees):
            return NotFound(found, hinted.is_refuted)
        if self._is_false_hint(comparison, hinted, found):
            return NotFound(found, True)
        return Found(room, hint, eye)

    def _is_false_hint(self, comparison: Comparison, hinted: Match, doubt: Doubt) -> bool:
        """Walls at a slant to the room's betray one, and so does a fit in several other places."""
        if hinted.is_fixed or (hinted.touches and self.left_from is not None):
            return False
        return comparison.is_askew(hinted.pose) or (doubt == "ambiguous" and not hinted.touches)
