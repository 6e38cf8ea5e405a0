"""A saved room: a zip of `room.json` and NumPy arrays. docs/rooms.md describes the format."""

import json
import zipfile
from pathlib import Path
from typing import Annotated, Final, Literal

import numpy as np
from pydantic import ConfigDict, Field, TypeAdapter, ValidationError

from roomsense.formats.guards import reading
from roomsense.frames.anchor import checked_anchor
from roomsense.geometry.voxels import BIAS, number_cells
from roomsense.labels import room_classes
from roomsense.room.anchors import Anchor, Anchors
from roomsense.room.blocks import BLOCK_MASK, SIDE, cells_of, first_of_each, keys_of, lazy_zeros
from roomsense.room.field import BAND, DISTANCE_UNIT, DistanceField
from roomsense.room.room import DEFAULT_VOXELS, MAX_VOXELS, Room
from roomsense.room.snapshot import VOXEL
from roomsense.room.stored_scene import Scene
from roomsense.support.arrays import Array, Keys
from roomsense.support.atomic import replacing
from roomsense.support.errors import InputError
from roomsense.support.schema import Strict, describe

FORMAT: Final = 3
_HEADER, _MAX_HEADER_BYTES = "room.json", 16 << 20
_IDENTITY, _ANCHORS = "identity.txt", "anchors.json"
_READ_BYTES = 4 << 20


class Header(Strict):
    format: Literal[1, 2, 3]
    name: str
    space: str | None
    up: Literal["y", "z"]
    classes: Annotated[tuple[str, ...], Field(min_length=1, max_length=255)]
    origin: tuple[float, float, float]
    voxels: Annotated[int, Field(ge=0, le=MAX_VOXELS)]
    blocks: Annotated[int, Field(ge=0, le=MAX_VOXELS)] = 0
    scene: Scene
    is_scene_current: bool = False


class _StoredAnchor(Strict):
    model_config = ConfigDict(ser_json_bytes="base64", val_json_bytes="base64")

    name: str
    pose: Annotated[tuple[float, ...], Field(min_length=16, max_length=16)]
    data: bytes


_STORED_ANCHORS = TypeAdapter(list[_StoredAnchor])


def save_room(room: Room, path: Path) -> None:
    """Uncompressed, since deflate would take ten times as long, and a stop must save every room."""
    version, revision, scene = room.version, room.revision, room.last_scene
    columns = room.columns("keys", "seen", "points", "toward", "evidence", "weights")
    if room.version != version:  # A voxel that was forgotten and seen again may be there twice.
        rows = first_of_each(columns["keys"])
        columns = {name: values[rows] for name, values in columns.items()}
    columns["cells"] = cells_of(columns.pop("keys"))
    block_keys, columns["places"] = room.field.copy()
    columns["blocks"] = cells_of(block_keys)
    anchors = [
        _StoredAnchor(name=name, pose=tuple(anchor.pose.flat), data=anchor.data)
        for name, anchor in room.anchors.by_name.items()
    ]
    fields = {name: getattr(room, name) for name in ("name", "space", "up", "classes", "origin")}
    fields |= {"voxels": len(columns["cells"]), "blocks": len(block_keys)}
    is_current = room.has_current_scene and room.last_scene is scene and room.revision == revision
    header = Header(format=FORMAT, scene=room.last_scene, is_scene_current=is_current, **fields)
    with (
        replacing(path, draft=path.with_suffix(".partial")) as file,
        zipfile.ZipFile(file, "w") as archive,
    ):
        archive.writestr(_HEADER, header.model_dump_json())
        archive.writestr(_IDENTITY, room.identity)
        archive.writestr(_ANCHORS, _STORED_ANCHORS.dump_json(anchors))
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
        keys = keys_of(columns["cells"])
        _check(columns.pop("cells"), keys, columns)
        if any(not 0 <= box.label < len(header.classes) for box in header.scene.objects):
            raise InputError("an object's label is not one of its classes")
        if not all(np.linalg.norm(surface.across) > 0 for surface in header.scene.surfaces):
            raise InputError("a surface has no area")
        walls = {s.id: len(s.polygon) for s in header.scene.surfaces if s.kind == "wall"}
        holes = [box for box in header.scene.objects if box.wall is not None]
        if set(walls.values()) - {4} or any(b.wall not in walls or b.front is None for b in holes):
            raise InputError("its walls are damaged")
        blocks = len(number_cells(keys & BLOCK_MASK)[1])
        # The added classes come last, so the evidence and the objects' labels keep their places.
        classes = room_classes(header.classes)
        room = Room(classes, header.up, max(capacity, count), header.name, header.space, blocks)
        room.origin, room.last_scene = np.array(header.origin), header.scene
        room.identity = _identity(archive)
        room.restore(keys, columns.pop("seen"), columns)
        if header.format == 1:
            room.rebuild_field()
        else:
            room.field = _read_field(archive, header.blocks, max(capacity, count))
            _read_anchors(archive, room.anchors)
        if header.is_scene_current:
            room.update_scene(lambda: header.scene)
        return room


def _header(archive: zipfile.ZipFile) -> Header:
    with archive.open(_HEADER) as member:
        fields = json.loads(member.read(_MAX_HEADER_BYTES))
    if fields["format"] not in (1, 2, FORMAT):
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


def _read_field(archive: zipfile.ZipFile, count: int, capacity: int) -> DistanceField:
    corners = _column(archive, "blocks", "<i4", (count, 3))
    places = _column(archive, "places", "<i2", (count, SIDE**3, 2))
    keys, most = keys_of(corners), round(BAND / DISTANCE_UNIT)
    is_sound = _are_distinct_cells(corners, keys) and not (corners % SIDE).any()
    distances, weights = places[..., 0], places[..., 1]
    if not is_sound or weights.min(initial=0) < 0 or distances.max(initial=0) > most:
        raise InputError("its distances are damaged")
    field = DistanceField(capacity, count)
    field.restore(keys, places)
    return field


def _read_anchors(archive: zipfile.ZipFile, anchors: Anchors) -> None:
    with archive.open(_ANCHORS) as member:
        for each in _STORED_ANCHORS.validate_json(member.read(_MAX_HEADER_BYTES)):
            name, _, data = checked_anchor(each.name, None, each.data)
            anchors.put(name, Anchor(np.reshape(each.pose, (4, 4)), data))


def _are_distinct_cells(cells: Array, keys: Keys) -> bool:
    is_in_range = ((cells > -BIAS // 2) & (cells < BIAS // 2)).all()
    return bool(is_in_range) and len(number_cells(keys)[1]) == len(keys)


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
        _are_distinct_cells(cells, keys)
        and all(
            (np.abs(columns["points"][:, i] - cells[:, i] * VOXEL) < VOXEL).all() for i in range(3)
        )
        and (np.abs(columns["toward"]) < 2).all()
        and ((columns["weights"] > 0) & (columns["weights"] < np.inf)).all()
        and ((columns["seen"] >= 0) & (columns["seen"] < 1 << 62)).all()
    )
    if not is_sound:
        raise InputError("its voxels are damaged")
