"""The sessions: those that are connected, and those that may still be resumed."""

import asyncio
import logging
import secrets
from collections import deque
from collections.abc import AsyncIterator, Callable
from concurrent.futures import Future, InvalidStateError
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from roomsense.pipeline.memory import StreamMemory
from roomsense.pipeline.pipeline import Pipeline
from roomsense.protocol.limits import RESUME_SECONDS
from roomsense.protocol.requests import Hello
from roomsense.protocol.resume import BRIEF_FRAMES, EndedSessions, Terms
from roomsense.room.room import Room
from roomsense.service.rooms import Rooms
from roomsense.service.waiting import in_pool, until_done
from roomsense.support.arrays import Array
from roomsense.support.errors import InputError
from roomsense.support.pools import Work
from roomsense.support.startup import return_freed_memory

_RECENT_FRAMES = 300
_LAST_FRAME_SECONDS = 10  # A session whose frame takes longer than this to end cannot be resumed.
_TIDY_SECONDS = 1

log = logging.getLogger("roomsense")


class RecentFrame(NamedTuple):
    """What the viewer shows of a labelled frame."""

    timing: dict[str, float]
    source: str
    kept: int
    over_budget: bool
    epoch: int
    pose: Array | None  # of its camera, in the room that the client is shown


@dataclass(eq=False)
class Session:
    """One connection. All that its stream remembers is in its `pipeline`."""

    id: str
    hello: Hello
    pipeline: Pipeline
    room_name: str | None
    is_resumed: bool
    recent: deque[RecentFrame] = field(default_factory=lambda: deque(maxlen=_RECENT_FRAMES))
    labelled: int = 0  # how many frames have ever gone into `recent`
    last_frame: Future[Any] | None = None  # It may still be running when the connection ends.
    ending: Future[InputError] = field(default_factory=Future)
    ended: asyncio.Event = field(default_factory=asyncio.Event)  # of the housekeeping loop

    def end(self, reason: InputError) -> None:
        with suppress(InvalidStateError):  # It is ending already.
            self.ending.set_result(reason)


class Sessions:
    """Changed only on the housekeeping loop. Any thread may read `connected` and `notify`."""

    def __init__(self, rooms: Rooms, most: int, room_voxels: int) -> None:
        # Each is called when a session has news, with whether sessions or rooms came or went.
        self.watchers: set[Callable[[bool], None]] = set()
        self._rooms, self._most, self._room_voxels = rooms, most, room_voxels
        self._connected: dict[str, Session] = {}
        self._ended = EndedSessions[StreamMemory](most)
        self._places_taken = 0
        self._tidying: asyncio.TimerHandle | None = None

    @property
    def connected(self) -> list[Session]:
        return list(self._connected.values())

    @property
    def private_rooms(self) -> list[Room]:
        memories = [
            *(each.pipeline.memory for each in self.connected),
            *self._ended.states.values(),
        ]
        return [room for memory in memories for room in memory.trail.rooms if room.name is None]

    def notify(self, came_or_went: bool = False) -> None:
        for watcher in list(self.watchers):
            watcher(came_or_went)

    def knows(self, session: str | None) -> bool:
        return session in self._connected or session in self._ended

    async def room_of(self, session: str) -> Room:
        """For a connected or resumable session, by its id or by the id's first 8 characters."""
        memories = {each.id: each.pipeline.memory for each in self.connected} | self._ended.states
        for name, memory in memories.items():
            if session in (name, name[:8]):
                room = memory.room
                return room if room.name is None else await self._rooms.read(room.name)
        raise InputError(f"no session {session[:40]!r} is connected or has just ended", "not_found")

    def forget_oldest_ended(self) -> bool:
        return self._ended.forget_oldest()

    @asynccontextmanager
    async def open(
        self, hello: Hello, room_name: str | None, classes: tuple[str, ...],
        make_pipeline: Callable[[StreamMemory], Pipeline],
    ) -> AsyncIterator[Session]:  # fmt: skip
        while (old := self._connected.get(hello.resume or "")) is not None:
            # A phone may know that its connection is dead long before the server does.
            old.end(InputError("another connection has resumed this session", "resumed"))
            await old.ended.wait()
        if self._places_taken >= self._most:
            raise InputError(f"the limit of {self._most} sessions is reached", "server_full")
        async with AsyncExitStack() as stack:
            stack.callback(self.notify, came_or_went=True)
            self._places_taken += 1
            try:
                room = None
                if room_name is not None:
                    joining = self._rooms.joined(room_name, hello.space, hello.up, classes)
                    room = await stack.enter_async_context(joining)
                identity = None if room is None else room.identity
                terms = Terms(hello.up, classes, hello.space, room_name, identity)
                session = self._start(hello, terms, room, make_pipeline)
                try:
                    yield session
                finally:
                    await self._end(session, terms)
            finally:
                self._places_taken -= 1  # The next client need not wait for the room's save.

    def _start(
        self, hello: Hello, terms: Terms, room: Room | None,
        make_pipeline: Callable[[StreamMemory], Pipeline],
    ) -> Session:  # fmt: skip
        name = hello.resume or ""
        memory = self._ended.take(name, terms, asyncio.get_running_loop().time())
        is_resumed = memory is not None
        if memory is not None:
            memory.resume(room)
        else:
            name = secrets.token_hex(8)
            room = Room(terms.classes, hello.up, self._room_voxels) if room is None else room
            memory = StreamMemory(room, hello.space or None, hello.up)
            if hello.resume:  # The client's last epoch is not known, and must not seem to go on.
                memory.begin_epoch("not_resumed", secrets.randbelow(1 << 30) + (1 << 20))
        session = Session(name, hello, make_pipeline(memory), terms.room, is_resumed)
        self._connected[name] = session
        self.notify(came_or_went=True)
        return session

    async def _end(self, session: Session, terms: Terms) -> None:
        """The room is saved, and the memory handed on, only once no frame is changing them."""
        loop, last_frame = asyncio.get_running_loop(), session.last_frame
        session.pipeline.close()
        if last_frame is not None and not last_frame.done():
            await until_done(last_frame, _LAST_FRAME_SECONDS)
        if last_frame is None or last_frame.done():
            memory = session.pipeline.memory
            try:
                await in_pool(Work.SLOW_FRAMES, memory.pause)
            except Exception:
                log.exception("session %s: its last frames could not be merged", session.id)
            if memory.home is None:
                terms = replace(terms, has_left_room=terms.room is not None)
            elif memory.home.is_empty:  # An empty room is not saved, so it will be a new one.
                terms = replace(terms, room_identity=None)
            memory.suspend()
            is_brief = session.labelled < BRIEF_FRAMES and not session.is_resumed
            self._ended.keep(session.id, memory, terms, is_brief, loop.time())
            loop.call_later(RESUME_SECONDS + 0.1, lambda: self._ended.expire(loop.time()))
        del self._connected[session.id]
        session.ended.set()
        self.notify(came_or_went=True)
        if self._tidying is not None:
            self._tidying.cancel()
        self._tidying = loop.call_later(_TIDY_SECONDS, self._tidy)

    def _tidy(self) -> None:
        """Only with nobody connected, as it holds up every allocation for some milliseconds."""
        if not self._connected:
            return_freed_memory()
