"""A folder of saved rooms, which several processes may share."""

import errno
import hashlib
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple, NotRequired, TypedDict
from weakref import WeakKeyDictionary

from filelock import BaseFileLock, FileLock, Timeout
from platformdirs import user_data_path

from roomsense.room.room import DEFAULT_VOXELS, Room
from roomsense.room.room_file import load_room, read_header, save_room
from roomsense.support.errors import InputError, RoomsenseError

MAX_NAME_LENGTH = 128
# A room that cannot be read for these reasons may be whole, so nobody is told to delete it.
_NOT_DAMAGE = (errno.EACCES, errno.EMFILE, errno.ENFILE, errno.ENOMEM, errno.EIO)


def checked_name(name: str) -> str:
    if not (0 < len(name) <= MAX_NAME_LENGTH and name.isprintable()):
        raise InputError(f"room must be 1 to {MAX_NAME_LENGTH} printable characters", "bad_room")
    return name


def not_found(name: str) -> InputError:
    return InputError(f"there is no room {name!r}", "not_found")


def _digest(name: str) -> str:
    return hashlib.sha256(checked_name(name).encode()).hexdigest()[:32]


def default_folder() -> Path:
    return user_data_path("roomsense", appauthor=False) / "rooms"


class ListedRoom(TypedDict):
    name: str
    space: str | None
    up: str
    voxels: int
    clients: NotRequired[int]


class DamagedRoom(TypedDict):
    file: str
    error: str
    clients: NotRequired[int]


class _OnDisk(NamedTuple):
    """The state of a room when it was last loaded or saved."""

    stamp: tuple[int, int, int] | None = None  # changes whenever the file is replaced
    revision: tuple[int, int, int] = (0, 0, 0)
    next_id: int = 1


class RoomStore:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._on_disk = WeakKeyDictionary[Room, _OnDisk]()

    def path(self, name: str) -> Path:
        """The hash tells rooms apart; the letters before it are only for people."""
        return self.folder / f"{re.sub('[^a-z0-9]+', '_', name.lower())[:32]}-{_digest(name)}.room"

    def entries(self) -> list[ListedRoom | DamagedRoom]:
        entries: list[ListedRoom | DamagedRoom] = []
        for path in self.paths():
            try:
                header = read_header(path)
                entries.append(
                    ListedRoom(
                        name=header.name, space=header.space, up=header.up, voxels=header.voxels
                    )
                )
            except InputError as error:
                entries.append({"file": path.name, "error": self._without_folder(error)})
        return entries

    def lock(self, name: str) -> BaseFileLock:
        """Hold it to change a room. It ends with its process, however that ends."""
        # The file outlasts a deleted room, so it does not spell out the name.
        lock = FileLock(self.folder / ".locks" / _digest(name), timeout=0, thread_local=False)
        try:
            lock.acquire()
        except Timeout:
            raise InputError(f"room {name!r} is open in another server", "room_busy") from None
        except OSError as error:
            raise RoomsenseError(f"cannot lock room {name!r}: {error.strerror}") from error
        return lock

    def size(self, name: str) -> tuple[int, int]:
        """A saved room's voxels and blocks. They are 0 for one that `load` would not give."""
        try:
            header = read_header(self.path(name))
        except InputError:
            return 0, 0
        return header.voxels, header.blocks

    def load(self, name: str, capacity: int = DEFAULT_VOXELS) -> Room | None:
        if (stamp := self._stamp(name)) is None:
            return None
        try:
            room = load_room(self.path(name), capacity)
        except InputError as error:
            cause = error.__cause__
            if isinstance(cause, MemoryError) or getattr(cause, "errno", None) in _NOT_DAMAGE:
                raise RoomsenseError(self._without_folder(error)) from error
            advice = f"restore the file or delete the room {name!r}"
            raise InputError(f"{self._without_folder(error)}; {advice}", "bad_room") from error
        room.name = name  # The file may be a copy of another room's.
        self._on_disk[room] = _OnDisk(stamp, room.revision, room.last_scene.next_id)
        return room

    def is_current(self, room: Room) -> bool:
        """Whether the file is still the one that this room was loaded from or saved to."""
        stamp = self._saved(room).stamp
        return room.name is not None and stamp is not None and stamp == self._stamp(room.name)

    def is_saved(self, room: Room) -> bool:
        """Whether the file has all that the room holds, and all the ids that it has given out."""
        return self._saved(room)[1:] == (room.revision, room.last_scene.next_id)

    def first_unsaved_id(self, room: Room) -> int:
        return self._saved(room).next_id

    def save(self, room: Room) -> None:
        """For the holder of the room's lock."""
        assert room.name is not None
        state = room.revision, room.last_scene.next_id
        save_room(room, self.path(room.name))
        self._on_disk[room] = _OnDisk(self._stamp(room.name), *state)

    def save_ids_of_closed(self, room: Room) -> int:
        """Save a room that was loaded without its lock, if it has new ids and its file is the same.

        Returns the first id that is not saved.
        """
        assert room.name is not None
        if room.last_scene.next_id > self.first_unsaved_id(room):
            with suppress(RoomsenseError), self._locked(room.name):
                if self.is_current(room):
                    self.save(room)
        return self.first_unsaved_id(room)

    def delete(self, name: str) -> None:
        """For the holder of the room's lock."""
        for path in self.path(name), self.path(name).with_suffix(".partial"):
            path.unlink(missing_ok=True)

    def delete_closed(self, name: str) -> None:
        if not self.path(name).exists():
            raise not_found(name)
        with self._locked(name):
            self.delete(name)

    def paths(self) -> list[Path]:
        return sorted(self.folder.glob("*.room"))

    @contextmanager
    def _locked(self, name: str) -> Iterator[None]:
        lock = self.lock(name)
        try:
            yield
        finally:
            lock.release()

    def _saved(self, room: Room) -> _OnDisk:
        return self._on_disk.get(room, _OnDisk())

    def _stamp(self, name: str) -> tuple[int, int, int] | None:
        try:
            status = self.path(name).stat()
        except FileNotFoundError:
            return None
        except OSError as error:
            raise RoomsenseError(f"cannot read room {name!r}: {error.strerror}") from error
        return status.st_ino, status.st_mtime_ns, status.st_size

    def _without_folder(self, error: InputError) -> str:
        return str(error).replace(str(self.folder / "x")[:-1], "")
