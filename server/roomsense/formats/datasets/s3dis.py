"""S3DIS as published: Area_N/room/Annotations/class_K.txt, with x y z r g b on each line."""

import re
from functools import partial
from pathlib import Path

import numpy as np

from roomsense.formats.dataset import Dataset, Example
from roomsense.formats.guards import reading
from roomsense.frames.frame import Frame
from roomsense.support.arrays import Array
from roomsense.support.errors import InputError

DEFAULT_FOLD = "area5"
# fmt: off
CLASSES = (
    "ceiling", "floor", "wall", "beam", "column", "window", "door", "table", "chair", "sofa",
    "bookcase", "board", "clutter",
)
# fmt: on

_STRAY_BYTE = re.compile(rb"[^\t-\r -~]")


def s3dis_rooms(folder: Path) -> dict[str, list[Path]]:
    """Each area's annotation folders; empty for another layout."""
    rooms: dict[str, list[Path]] = {}
    for path in sorted(folder.glob("Area_[0-9]/*/Annotations")):
        rooms.setdefault(f"area{path.parent.parent.name[-1]}", []).append(path)
    return rooms


def s3dis_folds(rooms: dict[str, list[Path]], folds: list[str], held_out: bool) -> Dataset:
    """The rooms of the areas in `folds` if `held_out`, else those of all the others."""
    areas = [area for area in rooms if (area in folds) == held_out]
    return Dataset(CLASSES, [partial(_read, room) for area in areas for room in rooms[area]])


def _read(annotations: Path) -> Example:
    paths = sorted(annotations.glob("[!.]*.txt"))
    parts = [_rows(path) for path in paths]
    labels = np.array([_label(path) for path in paths], np.uint8)
    with reading(annotations):
        rows = np.concatenate(parts)
        frame = Frame(points=rows[:, :3].copy(), colors=rows[:, 3:].astype(np.int32), up="z")
    return Example(frame, np.repeat(labels, [len(part) for part in parts]))


def _label(path: Path) -> int:
    name = path.stem.rsplit("_", 1)[0]
    with reading(path):
        if name not in (*CLASSES, "stairs"):
            raise InputError(f"{name!r} is not an S3DIS class")
    return CLASSES.index("clutter" if name == "stairs" else name)


def _rows(path: Path) -> Array:
    with reading(path):
        content = path.read_bytes()
        lines = content.splitlines()
        if _STRAY_BYTE.search(content):
            lines = [_mended(line) for line in lines]
        return np.loadtxt(lines, np.float32, ndmin=2).reshape(-1, 6)


def _mended(line: bytes) -> bytes:
    """A few published files have a control byte in place of a space or a digit."""
    spaced = _STRAY_BYTE.sub(b" ", line)
    return spaced if len(spaced.split()) == 6 else _STRAY_BYTE.sub(b"", line)
