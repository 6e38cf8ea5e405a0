"""Rooms as a Quest scanned them: NAME.ply is the mesh, and NAME.json lists the true things."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from pydantic import BaseModel, Field, TypeAdapter

from roomsense.formats.guards import reading


class QuestThing(BaseModel):
    name: str
    # x and z of the two ends of a flat thing, or of the four corners of another
    footprint: Annotated[list[tuple[float, float]], Field(min_length=2, max_length=4)]
    y: tuple[float, float]


@dataclass(frozen=True)
class QuestRoom:
    mesh: Path  # in metres, with y up
    things: list[QuestThing]


def quest_rooms(folder: Path) -> list[QuestRoom]:
    """It is empty for a folder with another layout."""
    rooms = []
    for path in sorted(folder.glob("*.json")):
        if (mesh := path.with_suffix(".ply")).is_file() and not path.name.startswith("."):
            with reading(path):
                # A labelled PLY may have notes of its own beside it.
                if b'"footprint"' in (text := path.read_bytes()):
                    rooms.append(QuestRoom(mesh, TypeAdapter(list[QuestThing]).validate_json(text)))
    return rooms
