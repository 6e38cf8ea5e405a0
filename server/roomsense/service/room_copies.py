"""Loads saved rooms, so that all who use one at the same time share one copy."""

from weakref import WeakValueDictionary

from roomsense.room.room import Room
from roomsense.room.store import RoomStore
from roomsense.service.memory_limit import MemoryLimit

# Some of the file's arrays are in memory beside the room's tables.
_LOADING_BYTES_A_VOXEL, _LOADING_BYTES_A_BLOCK = 200, 550


class RoomCopies:
    """A copy lasts for as long as anything refers to it."""

    def __init__(self, store: RoomStore, capacity: int, memory: MemoryLimit) -> None:
        self._store, self._capacity, self._memory = store, capacity, memory
        self._copies = WeakValueDictionary[str, Room]()

    @property
    def in_memory(self) -> list[Room]:
        return [room for ref in self._copies.valuerefs() if (room := ref()) is not None]

    def load(self, name: str) -> Room | None:
        """Reads the disk, where another server may have changed the room. None if there is none."""
        room = self._copies.get(name)
        if room is None or not self._store.is_current(room):
            voxels, blocks = self._store.size(name)
            size = _LOADING_BYTES_A_VOXEL * voxels + _LOADING_BYTES_A_BLOCK * blocks
            with self._memory.reserved(size, f"room {name!r}"):
                room = self._store.load(name, self._capacity)
            if room is not None:
                self._copies[name] = room
        return room

    def add(self, name: str, room: Room) -> None:
        self._copies[name] = room
