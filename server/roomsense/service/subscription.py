"""What a viewer can watch, and what it has not yet been told of the one that it watches."""

import asyncio
from collections.abc import Callable

import numpy as np

from roomsense.geometry.rotations import TO_Z_UP
from roomsense.room.room import Changes, Room
from roomsense.room.snapshot import VOXEL
from roomsense.room.stored_scene import Scene
from roomsense.scene.describe import describe
from roomsense.service.engine import Engine
from roomsense.service.sessions import Session
from roomsense.support.errors import RoomsenseError
from roomsense.support.packing import Fields

VOXELS_AN_UPDATE = 32_768  # About half a megabyte, which the event loop writes without a pause.


async def list_sources(engine: Engine) -> list[Fields]:
    rooms = [entry["name"] for entry in await engine.rooms.entries() if "name" in entry]
    return [
        {"id": f"session:{_tag(each)}", "session": _tag(each), "room": each.room_name}
        | {"model": each.pipeline.model.name}
        for each in engine.sessions.live.values()
    ] + [{"id": f"room:{name}", "room": name} for name in sorted(rooms)]


class Watch:
    """Follows a source from room to room, and stays with the last when its sessions end."""

    def __init__(self, source: str, engine: Engine) -> None:
        self.source, self._engine = source, engine
        self._kind, _, self._name = source.partition(":")
        self._cursor: _Cursor | None = None
        self._room: Room | None = None
        self._may_load = self._kind == "room"

    @property
    def has_backlog(self) -> bool:
        return self._cursor is not None and self._cursor.has_backlog

    def follow(self) -> list[Session]:
        """The source's sessions. Their room is noted, as they may end before the next update."""
        sessions = [each for each in self._engine.sessions.live.values() if self._takes(each)]
        self._room = sessions[0].memory.room if sessions else self._room
        return sessions

    async def news(self, ask_for_scene: Callable[[Room], None]) -> Fields:
        if self._may_load:
            self._may_load = False
            try:
                self._room = await self._engine.rooms.read(self._name)
            except RoomsenseError as error:
                return {"problem": str(error)}
        sessions, news = self.follow(), Fields()
        if self._room is None:
            return news
        if self._cursor is None or self._cursor.room is not self._room:
            self._cursor = _Cursor(self._room)
            news["start"] = {"voxel": VOXEL, "classes": self._room.label_set.described()}
        news |= self._cursor.frames(sessions) | self._cursor.objects()
        return news | await self._cursor.voxels(ask_for_scene)

    def _takes(self, session: Session) -> bool:
        if self._kind == "room":
            return session.memory.room.name == self._name and not session.memory.room.is_deleted
        return self._kind == "session" and _tag(session) == self._name


class _Cursor:
    """How far a viewer has come in one room. All that it gives is in the room's coordinates."""

    def __init__(self, room: Room) -> None:
        self.room, self._scene = room, Scene()
        self._changes: Changes | None = None
        self._voxels_sent = 0
        self._frames_sent: dict[Session, int] = {}

    @property
    def has_backlog(self) -> bool:
        return self._changes is not None and self._voxels_sent < len(self._changes.slots)

    async def voxels(self, ask_for_scene: Callable[[Room], None]) -> Fields:
        since = 0 if self._changes is None else self._changes.clock
        if not self.has_backlog and self.room.version > since:
            self._changes, self._voxels_sent = await asyncio.to_thread(self.room.changes, since), 0
            ask_for_scene(self.room)
        if self._changes is None or not self.has_backlog:
            return {}
        part = slice(self._voxels_sent, self._voxels_sent + VOXELS_AN_UPDATE)
        self._voxels_sent = part.stop
        types = {"slots": "<u4", "points": "<f4", "labels": "u1"}
        columns = {name: getattr(self._changes, name)[part].astype(types[name]) for name in types}
        return {"voxels": {name: values.tobytes() for name, values in columns.items()}}

    def objects(self) -> Fields:
        earlier, self._scene = self._scene, self.room.last_scene
        if self._scene.objects == earlier.objects:
            return {}
        return {"objects": describe(self._scene, np.zeros(3), "z", self.room.label_set)["objects"]}

    def frames(self, sessions: list[Session]) -> Fields:
        to_room = TO_Z_UP[self.room.up] @ np.column_stack([np.eye(3), -self.room.origin])
        frames = []
        for session in sessions:
            unsent = session.labelled - self._frames_sent.get(session, 0)
            for entry in list(session.recent)[-unsent:] if unsent else ():
                # A pose of an earlier epoch is in other coordinates.
                is_here = entry["pose"] is not None and entry["epoch"] == session.memory.epoch
                frames.append(
                    {name: entry[name] for name in ("timing", "source", "kept", "over_budget")}
                    | {"session": _tag(session), "budget_ms": session.hello.budget_ms}
                    | {"pose": (to_room @ entry["pose"]).ravel().tolist() if is_here else None}
                )
        self._frames_sent = {session: session.labelled for session in sessions}
        return {"frames": frames} if frames else {}


def _tag(session: Session) -> str:
    """Enough to find a session in the latency log. Its whole id would let a viewer resume it."""
    return session.id[:8]
