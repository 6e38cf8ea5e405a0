"""The named rooms: who is in them, and when they are loaded and saved."""

import asyncio
import logging
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

from filelock import BaseFileLock

from roomsense.room.room import Room
from roomsense.room.store import RoomStore, checked_name, not_found
from roomsense.support.errors import InputError, RoomsenseError

_SAVE_SECONDS = 15

Value = TypeVar("Value")
log = logging.getLogger("roomsense")


@dataclass
class _Open:
    room: Room
    lock: BaseFileLock | None
    saved: tuple[int, int]
    clients: int = 0
    is_failing: bool = False


class Rooms:
    """With a folder, a room is in memory only while it has clients or could not be saved.

    The private methods all run in order on one thread, so they need no lock.
    """

    def __init__(self, folder: Path | None, most_rooms: int, most_voxels: int) -> None:
        if folder is not None:
            folder.mkdir(0o700, parents=True, exist_ok=True)
        self._store = None if folder is None else RoomStore(folder)
        self._most_rooms, self._most_voxels = most_rooms, most_voxels
        self._open: dict[str, _Open] = {}
        self._thread = ThreadPoolExecutor(1, "roomsense-rooms")
        self._saver: asyncio.Task[None] | None = None

    @property
    def in_memory(self) -> list[Room]:
        return [entry.room for entry in list(self._open.values())]

    async def join(self, name: str, space: str | None, up: str, classes: tuple[str, ...]) -> Room:
        if not space:
            raise InputError("a named room needs `space` in hello: its anchor's id", "bad_room")
        room = await self._run(
            self._join, Room(classes, up, self._most_voxels, checked_name(name), space)
        )
        if self._store is not None and (self._saver is None or self._saver.done()):
            self._saver = asyncio.create_task(self._keep_saving())
        return room

    def leave(self, room: Room) -> None:
        self._thread.submit(self._leave, room)

    async def read(self, name: str) -> Room:
        """The live room, or else a copy of the saved one."""
        return await self._run(self._read, checked_name(name))

    async def entries(self) -> list[dict[str, Any]]:
        return await self._run(self._entries)

    async def delete(self, name: str) -> None:
        await self._run(self._delete, checked_name(name))

    async def close(self) -> None:
        if self._saver is not None:
            self._saver.cancel()
        await self._run(self._settle_all)
        lost = [repr(name) for name, entry in self._open.items() if entry.is_failing]
        if lost:
            raise RoomsenseError(f"the latest changes to {', '.join(lost)} could not be saved")

    async def _run(self, job: Callable[..., Value], *arguments: Any) -> Value:
        return await asyncio.get_running_loop().run_in_executor(self._thread, job, *arguments)

    async def _keep_saving(self) -> None:
        while self._open:
            await asyncio.sleep(_SAVE_SECONDS)
            await self._run(self._settle_all)

    def _join(self, wanted: Room) -> Room:
        assert wanted.name is not None
        entry = self._open.get(wanted.name) or self._load(wanted.name, wanted)
        for field, option in ("space", "space"), ("up", "up"), ("classes", "model"):
            if getattr(entry.room, field) != getattr(wanted, field):
                self._settle(wanted.name)
                raise InputError(
                    f"room {wanted.name!r} was made with another `{option}`"
                    ": use the same, choose another room, or delete it",
                    "bad_room",
                )
        entry.clients += 1
        return entry.room

    def _load(self, name: str, empty: Room) -> _Open:
        store = self._store
        if store is None or not store.path(name).exists():
            unsaved = [
                each for each in self._open if store is None or not store.path(each).exists()
            ]
            if len(unsaved) + len(store or ()) >= self._most_rooms:
                limit = f"the limit of {self._most_rooms} rooms is reached"
                raise InputError(f"{limit}: delete one, or raise --max-rooms", "server_full")
        lock = None if store is None else store.lock(name)
        try:
            saved = None if store is None else store.load(name, self._most_voxels)
        except BaseException:
            assert lock is not None
            lock.release()
            raise
        room = empty if saved is None else saved
        return self._open.setdefault(name, _Open(room, lock, _state(room)))

    def _leave(self, room: Room) -> None:
        assert room.name is not None
        if not room.is_deleted:
            self._open[room.name].clients -= 1
            if not self._open[room.name].clients:
                self._settle(room.name)

    def _settle_all(self) -> None:
        for name in list(self._open):
            self._settle(name)

    def _settle(self, name: str) -> None:
        """Save what has changed, and let go of a room that nothing needs in memory."""
        entry = self._open[name]
        if self._store is not None and (state := _state(entry.room)) != entry.saved:
            try:
                self._store.save(entry.room)
                entry.saved, entry.is_failing = state, False
            except RoomsenseError as error:
                if not entry.is_failing:
                    log.error("room %r stays in memory until it can be saved: %s", name, error)
                entry.is_failing = True
                return
        if not entry.clients and (self._store is not None or not len(entry.room)):
            self._drop(name)

    def _drop(self, name: str) -> None:
        if (lock := self._open.pop(name).lock) is not None:
            lock.release()

    def _read(self, name: str) -> Room:
        if name in self._open:
            return self._open[name].room
        if self._store is None or (room := self._store.load(name, self._most_voxels)) is None:
            raise not_found(name)
        return room

    def _entries(self) -> list[dict[str, Any]]:
        saved = [] if self._store is None else self._store.entries()
        return [
            {"name": name, "space": entry.room.space, "up": entry.room.up}
            | {"voxels": len(entry.room), "clients": entry.clients}
            for name, entry in self._open.items()
        ] + [each | {"clients": 0} for each in saved if each.get("name") not in self._open]

    def _delete(self, name: str) -> None:
        if name in self._open:
            if self._store is not None:
                self._store.delete(name)
            self._open[name].room.is_deleted = True
            self._drop(name)
        elif self._store is None:
            raise not_found(name)
        else:
            self._store.delete_closed(name)


def _state(room: Room) -> tuple[int, int]:
    """Changes when the room has something new to save: voxels, or ids given out."""
    return room.version, room.last_scene.next_id
