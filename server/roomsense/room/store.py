"""A folder of saved rooms, which several processes may share."""

import hashlib
import re
from pathlib import Path
from typing import Any

from filelock import BaseFileLock, FileLock, Timeout

from roomsense.room.room import DEFAULT_VOXELS, Room
from roomsense.room.room_file import load_room, read_header, save_room
from roomsense.support.errors import InputError, RoomsenseError

MAX_NAME_LENGTH = 128


def checked_name(name: str) -> str:
    if not (0 < len(name) <= MAX_NAME_LENGTH and name.isprintable()):
        raise InputError(f"room must be 1 to {MAX_NAME_LENGTH} printable characters", "bad_room")
    return name


def not_found(name: str) -> InputError:
    return InputError(f"there is no room {name!r}", "not_found")


def _digest(name: str) -> str:
    return hashlib.sha256(checked_name(name).encode()).hexdigest()[:32]


class RoomStore:
    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def __len__(self) -> int:
        return len(self._paths())

    def path(self, name: str) -> Path:
        """The hash tells rooms apart; the letters before it are only for people."""
        return self.folder / f"{re.sub('[^a-z0-9]+', '_', name.lower())[:32]}-{_digest(name)}.room"

    def entries(self) -> list[dict[str, Any]]:
        """Each room's name, space, up and voxels; or a file's name and what is wrong with it."""
        entries: list[dict[str, Any]] = []
        for path in self._paths():
            try:
                header = read_header(path)
                entries.append(header.model_dump(include={"name", "space", "up", "voxels"}))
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

    def load(self, name: str, capacity: int = DEFAULT_VOXELS) -> Room | None:
        if not (path := self.path(name)).exists():
            return None
        try:
            room = load_room(path, capacity)
        except InputError as error:
            advice = f"restore the file or delete the room {name!r}"
            raise InputError(f"{self._without_folder(error)}; {advice}", "bad_room") from error
        room.name = name  # The file may be a copy of another room's.
        return room

    def save(self, room: Room) -> None:
        assert room.name is not None
        save_room(room, self.path(room.name))

    def delete(self, name: str) -> None:
        """For the holder of the room's lock."""
        for path in self.path(name), self.path(name).with_suffix(".partial"):
            path.unlink(missing_ok=True)

    def delete_closed(self, name: str) -> None:
        if not self.path(name).exists():
            raise not_found(name)
        lock = self.lock(name)
        try:
            self.delete(name)
        finally:
            lock.release()

    def _paths(self) -> list[Path]:
        return sorted(self.folder.glob("*.room"))

    def _without_folder(self, error: InputError) -> str:
        return str(error).replace(str(self.folder / "x")[:-1], "")
