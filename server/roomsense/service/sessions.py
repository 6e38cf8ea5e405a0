"""The sessions: those that are connected, and those that may still be resumed."""

import asyncio
import secrets
from collections import deque
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from typing import Any

from roomsense.pipeline.memory import StreamMemory
from roomsense.pipeline.pipeline import Pipeline
from roomsense.protocol.limits import RESUME_SECONDS
from roomsense.protocol.requests import Hello
from roomsense.room.room import Room
from roomsense.service.rooms import Rooms
from roomsense.support.errors import InputError
from roomsense.support.startup import return_freed_memory

_RECENT_FRAMES = 300
_BRIEF_FRAMES, _MOST_BRIEF = 10, 8
_TIDY_SECONDS = 1


@dataclass(eq=False)
class Session:
    id: str
    hello: Hello
    pipeline: Pipeline
    memory: StreamMemory  # The pipeline uses it unless `fuse` is off.
    room_name: str | None
    is_resumed: bool
    # For the viewer: each `labels` answer without its arrays, plus the camera's `pose` or None.
    recent: deque[dict[str, Any]] = field(default_factory=lambda: deque(maxlen=_RECENT_FRAMES))
    labelled: int = 0  # how many have ever gone into `recent`
    ending: asyncio.Future[InputError] = field(default_factory=asyncio.Future)
    ended: asyncio.Event = field(default_factory=asyncio.Event)

    def end(self, reason: InputError) -> None:
        if not self.ending.done():
            self.ending.set_result(reason)


class Sessions:
    """Used from the event loop only."""

    def __init__(self, rooms: Rooms, most: int, room_voxels: int) -> None:
        self.live: dict[str, Session] = {}
        self.watchers: set[Callable[[], object]] = set()  # called when any session has news
        self._rooms, self._most, self._room_voxels = rooms, most, room_voxels
        self._lost: dict[str, tuple[Session, asyncio.TimerHandle]] = {}
        self._places_taken = 0
        self._tidying: asyncio.TimerHandle | None = None

    @property
    def private_rooms(self) -> list[Room]:
        sessions = [*self.live.values(), *(session for session, _ in self._lost.values())]
        return [each.memory.room for each in sessions if each.memory.room.name is None]

    def notify(self) -> None:
        for watcher in self.watchers:
            watcher()

    @asynccontextmanager
    async def open(
        self, hello: Hello, room_name: str | None, pipeline: Pipeline
    ) -> AsyncIterator[Session]:
        if (old := self.live.get(hello.resume or "")) is not None:
            # A phone may know that its connection is dead long before the server does.
            old.end(InputError("another connection has resumed this session", "resumed"))
            await old.ended.wait()
        if self._places_taken >= self._most:
            raise InputError(f"the limit of {self._most} sessions is reached", "server_full")
        self._places_taken += 1
        classes, room, session = pipeline.model.classes, None, None
        try:
            if room_name is not None:
                room = await self._rooms.join(room_name, hello.space, hello.up, classes)
            session = self._start(hello, room, pipeline)
            self.live[session.id] = session
            self.notify()
            yield session
        finally:
            self._places_taken -= 1
            if room is not None:
                self._rooms.leave(room)
            if session is not None:
                self._keep_for_resuming(session)

    def _start(self, hello: Hello, room: Room | None, pipeline: Pipeline) -> Session:
        name, classes = None if room is None else room.name, pipeline.model.classes
        old = self._forget(hello.resume or "")
        if old is not None and _can_resume(old, hello, name, classes):
            session = Session(old.id, hello, pipeline, old.memory, name, is_resumed=True)
            session.memory.resume(room)
        else:
            memory = StreamMemory(
                Room(classes, hello.up, self._room_voxels) if room is None else room
            )
            if hello.resume:  # Its last epoch is not known, and must not seem to go on.
                memory.epoch = secrets.randbelow(1 << 30) + (1 << 20)
            session = Session(secrets.token_hex(8), hello, pipeline, memory, name, is_resumed=False)
        pipeline.memory = session.memory if hello.fuse else None
        return session

    def _keep_for_resuming(self, session: Session) -> None:
        del self.live[session.id]
        session.recent.clear()
        session.memory.suspend()
        session.pipeline.teacher.withdraw()
        # Sessions that barely began lose little, and a stream of them must not push out the rest.
        brief = [name for name, (each, _) in self._lost.items() if _is_brief(each)]
        if len(brief) >= _MOST_BRIEF or len(self._lost) >= self._most:
            self._forget(next(iter(brief or self._lost)))
        expiry = asyncio.get_running_loop().call_later(RESUME_SECONDS, self._forget, session.id)
        self._lost[session.id] = session, expiry
        session.ended.set()
        if self._tidying is not None:
            self._tidying.cancel()
        self._tidying = asyncio.get_running_loop().call_later(_TIDY_SECONDS, self._tidy)
        self.notify()

    def _tidy(self) -> None:
        """Only with nobody connected, as it holds up every allocation for some milliseconds."""
        if not self.live:
            return_freed_memory()

    def _forget(self, name: str) -> Session | None:
        if name not in self._lost:
            return None
        session, expiry = self._lost.pop(name)
        expiry.cancel()
        return session


def _is_brief(session: Session) -> bool:
    return session.labelled < _BRIEF_FRAMES and not session.is_resumed


def _can_resume(old: Session, hello: Hello, room: str | None, classes: tuple[str, ...]) -> bool:
    """After a reset the memory is private, whatever room and space the client now names."""
    has_left = old.room_name is not None and old.memory.home is None
    is_same_place = (old.room_name, old.hello.space) == (room, hello.space)
    is_same_kind = (old.hello.up, old.memory.room.classes) == (hello.up, classes)
    return is_same_kind and (has_left or is_same_place)
