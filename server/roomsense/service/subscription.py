"""What a viewer can watch, and what it has not yet been told of the one that it watches."""

from typing import NotRequired, TypedDict

import numpy as np

from roomsense.labels import DescribedClass
from roomsense.room.room import Changes, Room
from roomsense.room.snapshot import VOXEL
from roomsense.room.stored_scene import Scene
from roomsense.scene.describe import DescribedObject, describe
from roomsense.service import housekeeping
from roomsense.service.engine import Engine
from roomsense.service.sessions import Session
from roomsense.service.waiting import in_pool
from roomsense.support.errors import RoomsenseError
from roomsense.support.pools import Work

VOXELS_AN_UPDATE = 32_768  # About half a megabyte, which the event loop writes without a pause.


class Source(TypedDict):
    id: str
    room: str | None
    session: NotRequired[str]
    model: NotRequired[str]


class _Start(TypedDict):
    voxel: float
    classes: list[DescribedClass]


class _ViewedFrame(TypedDict):
    session: str
    timing: dict[str, float]
    source: str
    kept: int
    budget_ms: float
    over_budget: bool
    pose: list[float] | None


class Update(TypedDict, total=False):
    """docs/viewer.md describes these."""

    sources: list[Source]
    start: _Start
    voxels: dict[str, bytes]
    objects: list[DescribedObject]
    frames: list[_ViewedFrame]
    problem: str


async def list_sources(engine: Engine) -> list[Source]:
    entries = await housekeeping.run(engine.rooms.entries())
    names = sorted(str(name) for entry in entries if (name := entry.get("name")))
    return [
        Source(
            id=f"session:{_short_id(each)}",
            session=_short_id(each),
            room=each.room_name,
            model=each.pipeline.model.name,
        )
        for each in engine.sessions.connected
    ] + [Source(id=f"room:{name}", room=name) for name in names]


class Subscription:
    """Follows a source from room to room, and stays with the last when its sessions end."""

    def __init__(self, source: str, engine: Engine) -> None:
        self.source, self._engine = source, engine
        self.room: Room | None = None
        self._kind, _, self._name = source.partition(":")
        self._cursor: _Cursor | None = None
        self._may_load = self._kind == "room"

    @property
    def has_backlog(self) -> bool:
        return self._cursor is not None and self._cursor.has_backlog

    def follow(self) -> list[Session]:
        """The source's sessions. Their room is noted, as they may end before the next update."""
        sessions = [each for each in self._engine.sessions.connected if self._takes(each)]
        self.room = sessions[0].pipeline.memory.room if sessions else self.room
        return sessions

    async def news(self) -> Update:
        if self._may_load:
            self._may_load = False
            try:
                self.room = await housekeeping.run(self._engine.rooms.read(self._name))
            except RoomsenseError as error:
                return {"problem": str(error)}
        sessions, room, news = self.follow(), self.room, Update()
        if room is None:
            return news
        if self._cursor is None or self._cursor.room is not room:
            self._cursor = _Cursor(room)
            news["start"] = {"voxel": VOXEL, "classes": room.label_set.described()}
        news |= self._cursor.frames(sessions) | self._cursor.objects()
        return news | await self._cursor.voxels()

    def _takes(self, session: Session) -> bool:
        if self._kind == "room":
            room = session.pipeline.memory.room
            return room.name == self._name and not room.is_deleted
        return self._kind == "session" and _short_id(session) == self._name


class _Cursor:
    """How far a viewer has come in one room. All that it gives is in the room's coordinates."""

    def __init__(self, room: Room) -> None:
        self.room, self._scene = room, Scene()
        self._unsent: Changes | None = None
        self._since = self._voxels_sent = 0
        self._frames_sent: dict[Session, int] = {}

    @property
    def has_backlog(self) -> bool:
        return self._unsent is not None

    async def voxels(self) -> Update:
        if self._unsent is None and self.room.version > self._since:
            self._unsent = await in_pool(Work.READING, self.room.changes, self._since)
            self._since, self._voxels_sent = self._unsent.clock, 0
        if (changes := self._unsent) is None:
            return {}
        part = slice(self._voxels_sent, self._voxels_sent + VOXELS_AN_UPDATE)
        self._voxels_sent = part.stop
        if part.stop >= len(changes.slots):
            self._unsent = None
        types = {"slots": "<u4", "points": "<f4", "labels": "u1"}
        columns = {name: getattr(changes, name)[part].astype(types[name]) for name in types}
        voxels = {name: values.tobytes() for name, values in columns.items()}
        return {"voxels": voxels} if len(changes.slots) else {}

    def objects(self) -> Update:
        earlier, self._scene = self._scene, self.room.last_scene
        if self._scene.objects == earlier.objects:
            return {}
        return {"objects": describe(self._scene, np.eye(4), "z", self.room.label_set)["objects"]}

    def frames(self, sessions: list[Session]) -> Update:
        frames, sent = [], {session: session.labelled for session in sessions}
        for session in sessions:
            unsent = sent[session] - self._frames_sent.get(session, 0)
            for frame in list(session.recent)[-unsent:] if unsent else ():
                # A pose of an earlier epoch is in other coordinates.
                pose = frame.pose if frame.epoch == session.pipeline.memory.epoch else None
                frames.append(
                    _ViewedFrame(
                        session=_short_id(session),
                        timing=frame.timing,
                        source=frame.source,
                        kept=frame.kept,
                        budget_ms=session.hello.budget_ms,
                        over_budget=frame.over_budget,
                        pose=None if pose is None else pose[:3].ravel().tolist(),
                    )
                )
        self._frames_sent = sent
        return {"frames": frames} if frames else {}


def _short_id(session: Session) -> str:
    """Enough to find a session in the latency log. Its whole id would let a viewer resume it."""
    return session.id[:8]
