"""A stream's rooms: the one that it started in, and the visits that have yet to be placed."""

from typing import NamedTuple

import numpy as np

from roomsense.frames.frame import Camera
from roomsense.frames.result import EpochReason
from roomsense.pipeline.visits import Found, Visit
from roomsense.room.locating import is_same_place
from roomsense.room.merging import merge
from roomsense.room.room import Room
from roomsense.support.arrays import Array

_MOST_VISITS = 3


class Shown(NamedTuple):
    """The earliest room that hints still lead back to."""

    room: Room
    pose: Array | None  # to it from the client's world
    guests: list[tuple[Room, Array]]  # the visits on the way, each with its claimed pose in it


class Trail:
    """Frames go to its last room. Any thread may read `rooms` and `shown`."""

    def __init__(self, base: Room) -> None:
        self.base = base
        self.pose: Array | None = None  # 4 x 4, from the client's world to the last room
        self._visits: list[Visit] = []  # It is replaced at each change, never altered.

    @property
    def visit(self) -> Visit | None:
        return self._visits[-1] if self._visits else None

    @property
    def rooms(self) -> list[Room]:
        return [self.base, *(visit.room for visit in self._visits)]

    def shown(self) -> Shown:
        pose, guests = self.pose, list[tuple[Room, Array]]()
        for visit in self._visits[::-1]:
            if (hint := visit.hint) is None or pose is None:
                return Shown(visit.room, pose, guests)
            guests = [(visit.room, hint), *((room, hint @ each) for room, each in guests)]
            pose = hint @ pose
        return Shown(self.base, pose, guests)

    def replace_base(self, room: Room) -> None:
        self.base = room
        for visit in self._visits:
            visit.earlier[0] = room

    def begin_visit(
        self, position: Array, up: str, left_from: Camera | None, undone_step: Array | None
    ) -> None:
        """The present pose, if there is one, becomes the visit's hint."""
        if len(self._visits) == _MOST_VISITS:
            self._drop_smallest_visit()
        room, hint, unmoved = self.base.fresh(), None, None
        room.claim(position, up)
        if self.pose is not None:
            to_world = np.linalg.inv(room.from_world)
            hint = self.pose @ to_world
            unmoved = None if undone_step is None else self.pose @ undone_step @ to_world
        self._visits = [*self._visits, Visit(room, self.rooms, hint, left_from, unmoved)]
        self.pose = room.from_world

    def drop_visit(self) -> None:
        """Go back along the last visit's hint, and forget what it saw."""
        assert self.visit is not None and self.visit.hint is not None
        self._visits, self.pose = self._visits[:-1], self.visit.hint @ self.pose

    def take_outcome(self, wait: bool) -> EpochReason | None:
        """Act on a search that has ended. Returns why the client must start afresh, if it must."""
        if (visit := self.visit) is None or (outcome := visit.take_outcome(wait)) is None:
            return None
        if isinstance(outcome, Found):
            return None if self._arrive(outcome) else "located"
        visit.doubt = outcome.doubt
        if not outcome.is_hint_refuted:
            return None
        visit.hint = None
        return "wrong_space" if visit.left_from is None else "jump"

    def _arrive(self, found: Found) -> bool:
        """Go on in the room that the last visit was merged into. True if its hints led there."""
        index = self.rooms.index(found.room)
        claimed, between = np.eye(4), []
        for visit in self._visits[index:]:
            if visit.hint is None:
                is_as_hinted = False
                break
            between.append((visit.room, claimed := claimed @ visit.hint))
        else:
            is_as_hinted = is_same_place(found.pose, claimed, found.eye)
        for room, pose in between[:-1] if is_as_hinted else ():
            merge(room, found.room, pose)
        self._visits, self.pose = self._visits[:index], found.pose @ self.pose
        return is_as_hinted

    def _drop_smallest_visit(self) -> None:
        """The latest stays, as the next one's hint will refer to it."""
        index = min(range(len(self._visits) - 1), key=lambda i: len(self._visits[i].room))
        gone, after = self._visits[index : index + 2]
        after.unmoved = None
        after.hint = None if gone.hint is None or after.hint is None else gone.hint @ after.hint
        self._visits = [visit for visit in self._visits if visit is not gone]
        for visit in self._visits[index:]:
            visit.earlier.remove(gone.room)
