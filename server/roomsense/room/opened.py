"""A named room that a program uses without a server, and who may join one."""

from os import PathLike
from pathlib import Path

from roomsense.labels import room_classes
from roomsense.room.room import Room
from roomsense.room.store import RoomStore, default_folder
from roomsense.support.errors import InputError


class OpenedRoom:
    """It is locked against servers and other programs until `close`, which saves it."""

    def __init__(
        self, name: str, space: str | None, classes: tuple[str, ...],
        folder: str | PathLike[str] | None,
    ) -> None:  # fmt: skip
        self._store = RoomStore(default_folder() if folder is None else Path(folder))
        self._store.folder.mkdir(0o700, parents=True, exist_ok=True)
        self._lock, classes = self._store.lock(name), room_classes(classes)
        try:
            saved = self._store.load(name)
            self.room = Room(classes, name=name) if saved is None else saved
            check_joining(self.room, space, None, classes)
        except BaseException:
            self._lock.release()
            raise

    def save_ids(self, room: Room) -> int:
        """Save the room if it has given out new ids. Returns the first id that is not saved."""
        if room is self.room and room.last_scene.next_id > self._store.first_unsaved_id(room):
            self._store.save(room)
        return room.last_scene.next_id

    def close(self) -> None:
        """If the save fails, the room stays open, and this may be called again."""
        if not self._store.is_saved(self.room):
            self._store.save(self.room)
        self._lock.release()


def check_joining(room: Room, space: str | None, up: str | None, classes: tuple[str, ...]) -> None:
    """A client that gives no `space` is located in the room, whatever its axes."""
    if classes != room.classes:
        option, advice = "model", "use the same"
    elif space and room.space and (space != room.space or up not in (None, room.up)):
        option = "space" if space != room.space else "up"
        advice = "use the same, leave out `space` to be located in it"
    else:
        return
    text = f"room {room.name!r} was made with another `{option}`: {advice}"
    raise InputError(f"{text}, choose another room, or delete it", "bad_room")
