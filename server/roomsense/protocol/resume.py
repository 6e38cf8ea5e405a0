"""The rules of resuming: which ended sessions are kept, for how long, and who may take one up."""

from dataclasses import dataclass
from typing import NamedTuple

from roomsense.protocol.limits import RESUME_SECONDS

BRIEF_FRAMES, MOST_BRIEF = 10, 8


@dataclass(frozen=True)
class Terms:
    """What a session's memory depends on."""

    up: str
    classes: tuple[str, ...]
    space: str | None = None
    room: str | None = None
    # Which room of that name it is. None stands for any, when the session saw nothing in it.
    room_identity: str | None = None
    has_left_room: bool = False  # for good, by a reset or because the room was deleted

    def allow(self, new: Terms) -> bool:
        """Whether a session that ended on these terms may go on under the `new` ones."""
        is_same_kind = (self.up, self.classes) == (new.up, new.classes)
        is_same_place = (self.space, self.room) == (new.space, new.room)
        is_same_room = self.room_identity in (None, new.room_identity)
        return is_same_kind and (self.has_left_room or (is_same_place and is_same_room))


class _Kept[State](NamedTuple):
    state: State
    terms: Terms
    expiry: float
    is_brief: bool


class EndedSessions[State]:
    """Times are the caller's, in seconds."""

    def __init__(self, most: int) -> None:
        self._most = most
        self._kept: dict[str, _Kept[State]] = {}  # the oldest first

    def __contains__(self, session: object) -> bool:
        return session in self._kept

    @property
    def states(self) -> dict[str, State]:
        return {session: kept.state for session, kept in list(self._kept.items())}

    def keep(self, session: str, state: State, terms: Terms, is_brief: bool, now: float) -> None:
        """A brief session loses little, so a flood of them does not push out the others."""
        brief = [name for name, kept in self._kept.items() if kept.is_brief]
        if len(brief) >= MOST_BRIEF or len(self._kept) >= self._most:
            del self._kept[next(iter(brief or self._kept))]
        self._kept[session] = _Kept(state, terms, now + RESUME_SECONDS, is_brief)

    def take(self, session: str, terms: Terms, now: float) -> State | None:
        """The session's state if it may be resumed. Either way, it is no longer kept."""
        self.expire(now)
        kept = self._kept.pop(session, None)
        return kept.state if kept is not None and kept.terms.allow(terms) else None

    def expire(self, now: float) -> None:
        self._kept = {name: kept for name, kept in self._kept.items() if kept.expiry > now}

    def forget_oldest(self) -> bool:
        """Returns whether there was one."""
        return self._kept.pop(next(iter(self._kept), ""), None) is not None
