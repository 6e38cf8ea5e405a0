"""List, export or delete named rooms, through a server or in its data folder."""

import json
import os
import sys
from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from roomsense.cli import connecting, options
from roomsense.formats.export_forms import SUFFIXES, form_of
from roomsense.support.atomic import replacing
from roomsense.support.errors import InputError
from roomsense.support.terminal import escaped, format_table

if TYPE_CHECKING:
    from roomsense.client.rooms import RemoteRooms


def add_arguments(parser: ArgumentParser) -> None:
    actions = parser.add_subparsers(required=True, dest="action")
    listing = actions.add_parser("list", help="names and sizes")
    export = actions.add_parser("export", help="the voxels, the scene, the mesh or a floor plan")
    delete = actions.add_parser("delete", help="erase a room for good")
    options.add_json(listing)
    for action in export, delete:
        action.add_argument("name", metavar="NAME")
    export.add_argument("-o", "--output", type=options.output_path, required=True, help=SUFFIXES)
    export.add_argument("--session", action="store_true", help="NAME is a session's id")
    options.add_labels(export)
    for action in listing, export, delete:
        place = action.add_mutually_exclusive_group()
        place.add_argument("--data-dir", type=Path, metavar="DIR", help="instead of a server")
        connecting.add_url(place)
        connecting.add_token(action)
        action.set_defaults(default_url=action.get_default("url"))


def run(args: Namespace) -> None:
    from roomsense.client.address import Unreachable
    from roomsense.client.rooms import RemoteRooms

    if args.data_dir:
        _act(args, _SavedRooms(args.data_dir))
        return
    try:
        _act(args, RemoteRooms(args.url, connecting.token(args)))
    except Unreachable as error:
        is_absent = isinstance(error.__cause__, ConnectionRefusedError)
        if not (is_absent and args.url == args.default_url):
            raise
        from roomsense.room.store import default_folder  # It brings Numba.

        folder = Path(os.environ.get("ROOMSENSE_DATA_DIR") or default_folder())
        if not folder.is_dir():
            raise
        print(f"No server is running, so this uses the rooms in {folder}", file=sys.stderr)
        _act(args, _SavedRooms(folder))


def _act(args: Namespace, rooms: RemoteRooms | _SavedRooms) -> None:
    if args.action == "list":
        entries = rooms.entries()
        print(json.dumps(entries, indent=2) if args.json else _table(entries))
    elif args.action == "export":
        of = "session" if args.session else "room"
        content = rooms.export(args.name, form_of(args.output), args.labels, of)
        with replacing(args.output) as file:
            file.write(content)
        print(f"Wrote {args.output}")
    else:
        rooms.delete(args.name)
        print(f"Deleted {args.name!r}")


class _SavedRooms:
    def __init__(self, folder: Path) -> None:
        from roomsense.room.store import RoomStore

        next(folder.iterdir(), None)  # A folder that cannot be read must not pass for an empty one.
        self._store = RoomStore(folder)
        self.entries, self.delete = self._store.entries, self._store.delete_closed

    def export(self, name: str, form: str, labels: str | None, of: str) -> bytes:
        from roomsense.room.store import not_found
        from roomsense.scene.export import export_room

        if of == "session":
            raise InputError("a session's room is only in the server that it is connected to")
        if (room := self._store.load(name)) is None:
            raise not_found(name)
        return export_room(room, form, labels, self._store.save_ids_of_closed)


def _table(entries: list[Any]) -> str:
    rooms = [entry for entry in entries if "error" not in entry]
    columns = [
        name for name in ("name", "space", "up", "voxels", "clients") if rooms and name in rooms[0]
    ]
    rows = [["" if room[name] is None else room[name] for name in columns] for room in rooms]
    faults = [escaped(entry["error"]) for entry in entries if "error" in entry]
    return "\n".join([format_table([columns, *rows], left=3) if rows else "No rooms.", *faults])
