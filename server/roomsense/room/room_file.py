"""A saved room: a zip of `room.json` and NumPy arrays. docs/rooms.md describes the format."""

import json
import zipfile
from pathlib import Path
from typing import Annotated, Final, Literal

import numpy as np
from pydantic import Field, ValidationError

from roomsense.formats.guards import reading
from roomsense.geometry.voxels import BIAS, BITS, number_cells
from roomsense.labels import room_classes
from roomsense.room.blocks import BLOCK_MASK, lazy_zeros
from roomsense.room.room import DEFAULT_VOXELS, MAX_VOXELS, Room
from roomsense.room.snapshot import VOXEL
from roomsense.room.stored_scene import Scene
from roomsense.support.arrays import Array, Keys
from roomsense.support.atomic import replacing
from roomsense.support.errors import InputError
from roomsense.support.schema import Strict, describe

FORMAT: Final = 1
_HEADER, _MAX_HEADER_BYTES = "room.json", 16 << 20
_IDENTITY = "identity.txt"
_READ_BYTES = 4 << 20
_SHIFTS = (2 * BITS, BITS, 0)


class Header(Strict):
    format: Literal[1]
    name: str
    space: str
    up: Literal["y", "z"]
    classes: Annotated[tuple[str, ...], Field(min_length=1, max_length=255)]
    origin: tuple[float, float, float]
    voxels: Annotated[int, Field(ge=0, le=MAX_VOXELS)]
    scene: Scene


def save_room(room: Room, path: Path) -> None:
    """Uncompressed, since deflate would take ten times as long, and a stop must save every room."""
    version = room.version
    columns = room.columns("keys", "seen", "points", "toward", "evidence", "weights")
    if room.version != version:  # A voxel that was forgotten and seen again may be there twice.
        numbers, keys = number_cells(columns["keys"])
        if len(keys) < len(numbers):
            _, rows = np.unique(numbers, return_index=True)
            columns = {name: values.take(rows, axis=0) for name, values in columns.items()}
    columns["cells"] = _cells(columns.pop("keys"))
    fields = {name: getattr(room, name) for name in ("name", "space", "up", "classes", "origin")}
    header = Header(format=FORMAT, voxels=len(columns["cells"]), scene=room.last_scene, **fields)
    with (
        replacing(path, draft=path.with_suffix(".partial")) as file,
        zipfile.ZipFile(file, "w") as archive,
    ):
        archive.writestr(_HEADER, header.model_dump_json())
        archive.writestr(_IDENTITY, room.identity)
        for name, values in columns.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                np.save(member, values, allow_pickle=False)


def read_header(path: Path) -> Header:
    with reading(path), zipfile.ZipFile(path) as archive:
        return _header(archive)


def load_room(path: Path, capacity: int = DEFAULT_VOXELS) -> Room:
    """A room that was saved under a higher cap than `capacity` keeps its size.

    One with NYUv2's 40 classes gains the ten finer ones, with no evidence for them yet.
    """
    with reading(path), zipfile.ZipFile(path) as archive:
        header = _header(archive)
        count = header.voxels
        layout = {
            "cells": ("<i4", (count, 3)),
            "seen": ("<i8", (count,)),
            "points": ("<f4", (count, 3)),
            "toward": ("<f4", (count, 3)),
            "evidence": ("u1", (count, len(header.classes))),
            "weights": ("<f4", (count,)),
        }
        columns = {name: _column(archive, name, *form) for name, form in layout.items()}
        keys = _keys(columns["cells"])
        _check(columns.pop("cells"), keys, columns)
        if any(not 0 <= box.label < len(header.classes) for box in header.scene.objects):
            raise InputError("an object's label is not one of its classes")
        if not all(np.linalg.norm(surface.across()) > 0 for surface in header.scene.surfaces):
            raise InputError("a surface has no area")
        blocks = len(number_cells(keys & BLOCK_MASK)[1])
        # The added classes come last, so the evidence and the objects' labels keep their places.
        classes = room_classes(header.classes)
        room = Room(classes, header.up, max(capacity, count), header.name, header.space, blocks)
        room.origin, room.last_scene = np.array(header.origin), header.scene
        room.identity = _identity(archive)
        room.restore(keys, columns.pop("seen"), columns)
        return room


def _header(archive: zipfile.ZipFile) -> Header:
    with archive.open(_HEADER) as member:
        fields = json.loads(member.read(_MAX_HEADER_BYTES))
    if fields["format"] != FORMAT:
        raise InputError(f"it has format {fields['format']}, which needs a later roomsense")
    try:
        return Header.model_validate(fields)
    except ValidationError as error:
        raise InputError(describe(error)) from error


def _identity(archive: zipfile.ZipFile) -> str:
    if _IDENTITY not in archive.namelist():
        return ""
    with archive.open(_IDENTITY) as member:
        return member.read(64).decode("ascii")


def _cells(keys: Keys) -> Array:
    cells = np.empty((len(keys), 3), np.int32)
    for axis, shift in enumerate(_SHIFTS):
        cells[:, axis] = (keys >> shift & (1 << BITS) - 1) - BIAS
    return cells


def _keys(cells: Array) -> Keys:
    x, y, z = (cells[:, axis].astype(np.int64) + BIAS << _SHIFTS[axis] for axis in range(3))
    return x | y | z


def _column(archive: zipfile.ZipFile, name: str, dtype: str, shape: tuple[int, ...]) -> Array:
    """The shape is checked first, so a damaged file cannot ask for more memory than a room."""
    with archive.open(f"{name}.npy") as member:
        np.lib.format.read_magic(member)
        if np.lib.format.read_array_header_1_0(member) != (shape, False, np.dtype(dtype)):
            raise InputError(f"{name} is not {np.dtype(dtype).name} of shape {shape}")
        # This memory goes back to the system at once, so a load needs little beyond the room.
        column = lazy_zeros((shape[0] + 1, *shape[1:]), dtype)[:-1]
        content = column.reshape(-1).view(np.uint8)
        for start in range(0, len(content), _READ_BYTES):
            part = content[start : start + _READ_BYTES]
            part[:] = np.frombuffer(member.read(len(part)), np.uint8, len(part))
        if member.read(1):  # Reaching the end is also what checks the checksum.
            raise InputError(f"{name} is longer than its shape")
        return column


def _check(cells: Array, keys: Array, columns: dict[str, Array]) -> None:
    is_sound = (
        ((cells > -BIAS // 2) & (cells < BIAS // 2)).all()
        and len(number_cells(keys)[1]) == len(keys)
        and all(
            (np.abs(columns["points"][:, i] - cells[:, i] * VOXEL) < VOXEL).all() for i in range(3)
        )
        and (np.abs(columns["toward"]) < 2).all()
        and ((columns["weights"] > 0) & (columns["weights"] < np.inf)).all()
        and ((columns["seen"] >= 0) & (columns["seen"] < 1 << 62)).all()
    )
    if not is_sound:
        raise InputError("its voxels are damaged")
