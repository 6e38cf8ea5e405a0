"""The named rooms, and who is in them. Every coroutine here runs on the housekeeping loop."""

from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass

from roomsense.labels import room_classes
from roomsense.room.opened import check_joining
from roomsense.room.room import Room
from roomsense.room.store import DamagedRoom, ListedRoom, checked_name, not_found
from roomsense.support.errors import InputError


@dataclass(eq=False)
class OpenRoom:
    room: Room
    clients: int = 0
    is_closing: bool = False  # Its last client has left, and it is being saved.


class Rooms:
    """These last until the server stops. `SavedRooms` adds a folder."""

    def __init__(self, most_rooms: int, most_voxels: int) -> None:
        self._most_rooms, self._most_voxels = most_rooms, most_voxels
        self._open: dict[str, OpenRoom] = {}
        self.failing: set[str] = set()  # the rooms whose latest save failed
        self.on_failed_save: Callable[[], None] = lambda: None

    @property
    def in_memory(self) -> list[Room]:
        return [entry.room for entry in list(self._open.values())]

    def is_closed(self, room: Room) -> bool:
        """Whether it is a named room that is in memory only to be read."""
        return room.name is not None and room.name not in self._open

    @asynccontextmanager
    async def joined(
        self, name: str, space: str | None, up: str, classes: tuple[str, ...]
    ) -> AsyncIterator[Room]:
        classes = room_classes(classes)
        if (entry := self._open.get(checked_name(name))) is None:
            entry = await self._open_room(name, Room(classes, up, self._most_voxels, name))
        entry.clients += 1
        try:
            check_joining(entry.room, space, up, classes)
            yield entry.room
        finally:
            entry.clients -= 1
            if not entry.clients:
                entry.is_closing = True
                await self._settle(name, entry)
                entry.is_closing = False

    async def read(self, name: str) -> Room:
        """The room itself, for a caller that does not change its voxels."""
        if (entry := self._open.get(checked_name(name))) is None:
            raise not_found(name)
        return entry.room

    async def entries(self) -> list[ListedRoom | DamagedRoom]:
        """A room's last client is counted until the room has been saved."""
        return [
            ListedRoom(
                name=name,
                space=entry.room.space,
                up=entry.room.up,
                voxels=len(entry.room),
                clients=entry.clients or int(entry.is_closing),
            )
            for name, entry in self._open.items()
        ]

    async def delete(self, name: str) -> None:
        if (entry := self._open.pop(checked_name(name), None)) is None:
            raise not_found(name)
        entry.room.is_deleted = True

    async def save_ids(self, room: Room) -> int:
        """Make the ids that the room has given out last. Returns the first id that may not."""
        return room.last_scene.next_id

    async def save_all(self) -> None:
        """There is nowhere to save these."""

    def unload_unused(self) -> bool:
        """Let go of a room that nobody uses. Returns whether there was one."""
        return False

    async def _open_room(self, name: str, empty: Room) -> OpenRoom:
        self._check_count(len(self._open))
        return self._open.setdefault(name, OpenRoom(empty))

    async def _settle(self, name: str, entry: OpenRoom) -> None:
        """Let go of a room that has no clients, if nothing is lost by that."""
        if self._open.get(name) is entry and entry.room.is_empty:
            del self._open[name]

    def _check_count(self, others: int) -> None:
        if others >= self._most_rooms:
            limit = f"the limit of {self._most_rooms} rooms is reached"
            raise InputError(f"{limit}: delete one, or raise --max-rooms", "server_full")
