"""Named rooms that are kept in a folder: when they are loaded, saved and unloaded.

Joining, reading and saving each have threads of their own, and each room has its own turns at the
disk. So a save waits for nothing but other saves.
"""

import asyncio
import logging
from pathlib import Path
from weakref import WeakValueDictionary

from filelock import BaseFileLock

from roomsense.room.room import Room
from roomsense.room.store import DamagedRoom, ListedRoom, RoomStore, checked_name, not_found
from roomsense.service.memory_limit import MemoryLimit
from roomsense.service.room_copies import RoomCopies
from roomsense.service.rooms import OpenRoom, Rooms
from roomsense.service.waiting import in_pool
from roomsense.support.errors import RoomsenseError
from roomsense.support.pools import Work

SAVE_SECONDS = 15.0
_LAST_READ_SECONDS = 30  # A viewer that is reloaded finds its room still in memory.

log = logging.getLogger("roomsense")


class SavedRooms(Rooms):
    """A room is open, and its file locked, while it has clients or changes that are not saved."""

    def __init__(
        self, folder: Path, most_rooms: int, most_voxels: int, memory: MemoryLimit
    ) -> None:
        super().__init__(most_rooms, most_voxels)
        self._store = RoomStore(folder)
        self._copies = RoomCopies(self._store, most_voxels, memory)
        self._file_locks: dict[str, BaseFileLock] = {}
        self._turns = WeakValueDictionary[str, asyncio.Lock]()
        self._readers_turn = asyncio.Lock()
        self._last_read: tuple[Room, asyncio.TimerHandle] | None = None
        self._saver: asyncio.Task[None] | None = None

    @property
    def in_memory(self) -> list[Room]:
        return self._copies.in_memory

    async def read(self, name: str) -> Room:
        if checked_name(name) not in self._open:
            # Readers queue before they take the room's turn, so a `hello` waits for one at most.
            async with self._readers_turn, self._turn(name):
                if name not in self._open:
                    return await in_pool(Work.READING, self._read, name, asyncio.get_running_loop())
        return self._open[name].room

    async def entries(self) -> list[ListedRoom | DamagedRoom]:
        now_open = await super().entries()  # First, as one may be saved and closed meanwhile.
        names = {entry.get("name") for entry in now_open}
        saved = await in_pool(Work.READING, self._store.entries)
        for entry in saved:
            entry["clients"] = 0
        return now_open + [entry for entry in saved if entry.get("name") not in names]

    async def delete(self, name: str) -> None:
        async with self._turn(checked_name(name)):
            if name in self._open:
                await in_pool(Work.SAVING, self._store.delete, name)
                await super().delete(name)
                await self._unlock(name)
            else:
                await in_pool(Work.SAVING, self._store.delete_closed, name)
            self.failing.discard(name)
            self.unload_unused()

    async def save_ids(self, room: Room) -> int:
        assert room.name is not None
        async with self._turn(room.name):
            entry = self._open.get(room.name)
            if entry is None or entry.room is not room:
                return await in_pool(Work.SAVING, self._store.save_ids_of_closed, room)
            if room.last_scene.next_id > self._store.first_unsaved_id(room):
                await self._save(room.name, room)
            return self._store.first_unsaved_id(room)

    async def save_all(self) -> None:
        await asyncio.gather(*(self._settle(name, entry) for name, entry in self._open.items()))

    def unload_unused(self) -> bool:
        last_read, self._last_read = self._last_read, None
        if last_read is not None:
            last_read[1].cancel()
        return last_read is not None

    def _turn(self, name: str) -> asyncio.Lock:
        return self._turns.setdefault(name, asyncio.Lock())

    def _read(self, name: str, loop: asyncio.AbstractEventLoop) -> Room:
        """The room is kept even if its reader has gone, as that is what a reload looks like."""
        if (room := self._copies.load(name)) is None:
            raise not_found(name)
        loop.call_soon_threadsafe(self._keep_last_read, room)
        return room

    def _keep_last_read(self, room: Room) -> None:
        self.unload_unused()
        expiry = asyncio.get_running_loop().call_later(_LAST_READ_SECONDS, self.unload_unused)
        self._last_read = room, expiry

    async def _open_room(self, name: str, empty: Room) -> OpenRoom:
        async with self._turn(name):
            if name not in self._open:
                self._file_locks[name] = await in_pool(Work.JOINING, self._store.lock, name)
                try:
                    self._open[name] = OpenRoom(await self._saved_or(empty, name))
                except BaseException:
                    await self._unlock(name)
                    raise
            if self._saver is None or self._saver.done():
                self._saver = asyncio.create_task(self._keep_saving())
            return self._open[name]

    async def _saved_or(self, empty: Room, name: str) -> Room:
        if (saved := await in_pool(Work.JOINING, self._copies.load, name)) is not None:
            return saved
        paths = await in_pool(Work.JOINING, self._store.paths)
        self._check_count(len({*paths, *map(self._store.path, self._open)}))
        self._copies.add(name, empty)
        return empty

    async def _keep_saving(self) -> None:
        while self._open:
            await asyncio.sleep(SAVE_SECONDS)
            await self.save_all()

    async def _settle(self, name: str, entry: OpenRoom) -> None:
        """Save what has changed, and close the room if nothing needs it open."""
        async with self._turn(name):
            if self._open.get(name) is entry:
                await self._save(name, entry.room)
                if not entry.clients and self._store.is_saved(entry.room):
                    del self._open[name]
                    await self._unlock(name)

    async def _save(self, name: str, room: Room) -> None:
        if self._store.is_saved(room) or await in_pool(Work.SAVING, self._try_to_save, room):
            self.failing.discard(name)
        else:
            self.failing.add(name)
            self.on_failed_save()

    def _try_to_save(self, room: Room) -> bool:
        """Never raises, so that one room's fault cannot keep another from being saved."""
        try:
            self._store.save(room)
        except Exception as error:
            if room.name not in self.failing:
                text = "room %r stays in memory until it can be saved: %s"
                log.error(text, room.name, error, exc_info=not isinstance(error, RoomsenseError))
            return False
        return True

    async def _unlock(self, name: str) -> None:
        try:
            await in_pool(Work.JOINING, self._file_locks.pop(name).release)
        except Exception:
            log.exception("room %r could not be unlocked", name)
