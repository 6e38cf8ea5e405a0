"""Scenes, meshes and exports: slow work on a whole room, within the memory limit."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from weakref import WeakValueDictionary

from roomsense.formats.export_forms import check_form
from roomsense.frames.mesh import PackedMesh
from roomsense.labels import LabelSet
from roomsense.pipeline.room_view import RoomView, SceneOfClient
from roomsense.room.room import Room
from roomsense.scene.export import export_room
from roomsense.scene.find import current_scene
from roomsense.service import housekeeping
from roomsense.service.memory_limit import MemoryLimit
from roomsense.service.rooms import Rooms
from roomsense.service.waiting import in_pool
from roomsense.support.errors import InputError
from roomsense.support.pools import Work

_BYTES_A_VOXEL = {"scene": 450, "mesh": 100, "ply": 150, "glb": 400, "obj": 600}


@dataclass(eq=False)
class Export:
    content: bytes


def stopping_error() -> InputError:
    return InputError("the server is stopping", "stopping")


def _scene_bytes(room: Room) -> int:
    return 0 if room.has_current_scene else _BYTES_A_VOXEL["scene"] * len(room)


class Scenes:
    def __init__(self, rooms: Rooms, memory: MemoryLimit) -> None:
        self.is_stopping = False
        self._rooms, self._memory = rooms, memory
        self._export_turn = asyncio.Lock()
        self._being_sent = WeakValueDictionary[tuple[Room, object, str, str | None], Export]()

    def find(self, room: Room) -> None:
        """Bring the room's `last_scene` up to date. For a thread of a pool."""
        with self._memory.reserved(_scene_bytes(room), "this room's scene"):
            current_scene(room)
        if self._rooms.is_closed(room):  # An open room is saved soon in any case.
            self._save_ids(room)

    def scene(self, view: RoomView, label_set: LabelSet) -> SceneOfClient:
        """For a thread of a pool."""
        rooms = view.room, *(room for room, _ in view.guests)
        size = _BYTES_A_VOXEL["scene"] * sum(map(len, rooms))
        with self._memory.reserved(
            size if view.guests else _scene_bytes(view.room), "this room's scene"
        ):
            return view.scene(label_set)

    def mesh(self, view: RoomView, label_set: LabelSet, since: int) -> PackedMesh:
        """For a thread of a pool."""
        with self._memory.reserved(len(view.room) * _BYTES_A_VOXEL["mesh"], "this room's mesh"):
            return view.mesh(label_set, since).packed()

    async def export(
        self, read: Callable[[], Awaitable[Room]], form: str, labels: str | None
    ) -> Export:
        """For the housekeeping loop. An export loads its room only when its turn has come."""
        check_form(form)
        async with self._export_turn:
            if self.is_stopping:
                raise stopping_error()
            room = await read()
            key = room, room.revision, form, labels
            if (export := self._being_sent.get(key)) is None:
                content = await in_pool(Work.EXPORTS, self._export, room, form, labels)
                export = self._being_sent[key] = Export(content)
            return export

    def _export(self, room: Room, form: str, labels: str | None) -> bytes:
        size = len(room) * _BYTES_A_VOXEL.get(form, 0)
        size += _scene_bytes(room) if form in ("json", "glb", "svg") else 0
        with self._memory.reserved(size, "this export"):
            return export_room(room, form, labels, None if room.name is None else self._save_ids)

    def _save_ids(self, room: Room) -> int:
        return housekeeping.start(self._rooms.save_ids(room)).result()
