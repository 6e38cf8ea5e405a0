"""A room's labelled surface, in pieces that are made again only where the room has changed."""

import secrets
import threading
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from roomsense.formats.labelled_mesh import LabelledMesh
from roomsense.geometry.voxels import KEY_STEPS, cell_keys, number_cells
from roomsense.labels import NO_LABEL, LabelSet
from roomsense.room.blocks import SIDE, aligned_keys
from roomsense.room.room import Room
from roomsense.room.snapshot import VOXEL
from roomsense.room.surface_nets import CHUNK, chunk_quads
from roomsense.support.arrays import Array, Bytes, Floats
from roomsense.support.errors import InputError

_TWO_TRIANGLES = [0, 1, 2, 0, 2, 3]
_UNNOTICED = 0.002  # A piece whose vertices moved by less than this has not changed.


class Piece(NamedTuple):
    """The surface in one cube of 80 cm, in the room's coordinates."""

    vertices: Floats
    triangles: Array  # uint16, N x 3, counter-clockwise seen from empty space
    labels: Bytes  # one for each triangle

    def is_like(self, other: Piece) -> bool:
        return (
            np.array_equal(self.triangles, other.triangles)
            and np.array_equal(self.labels, other.labels)
            and bool(np.abs(self.vertices - other.vertices).max(initial=0) < _UNNOTICED)
        )


_NOTHING = Piece(np.empty((0, 3), np.float32), np.empty((0, 3), np.uint16), np.empty(0, np.uint8))


class RoomMesh:
    """For one room and one label set. Safe to use from several threads."""

    def __init__(self, label_set: LabelSet) -> None:
        self._label_set, self._lock = label_set, threading.Lock()
        self._pieces: dict[int, tuple[int, Piece]] = {}  # by key, with the version that changed it
        self.tag = secrets.randbits(20)  # tells its versions from those of another mesh
        self.version = self._voxel_clock = self._field_clock = self._removals = 0

    def changes(self, room: Room, since: int) -> tuple[int, dict[int, Piece]]:
        """The present version, and the pieces that changed after `since`. Gone ones are empty."""
        with self._lock:
            version = self.version + 1
            for key in self._stale_keys(room):
                piece = self._piece(room, key)
                if not piece.is_like(self._pieces.get(key, (0, _NOTHING))[1]):
                    self._pieces[key], self.version = (version, piece), version
            return self.version, {
                key: piece
                for key, (changed, piece) in sorted(self._pieces.items())
                if changed > since and (since or len(piece.labels))
            }

    def _stale_keys(self, room: Room) -> list[int]:
        field, field_clock, removals = room.field, room.field.version, room.field.removals
        keys = field.seen_since(self._field_clock)
        if self.version:
            self._voxel_clock, points = room.changed_points(self._voxel_clock)
            keys = np.concatenate([keys, aligned_keys(cell_keys(points, VOXEL), SIDE)])
            # A piece also depends on the places and voxels just outside it.
            keys = (number_cells(keys)[1][:, None] + SIDE * KEY_STEPS).ravel()
        else:
            self._voxel_clock = room.clock
        stale = set(number_cells(aligned_keys(keys, CHUNK))[1].tolist())
        if removals != self._removals:
            stale |= self._pieces.keys()
        self._field_clock, self._removals = field_clock, removals
        return list(stale)

    def _piece(self, room: Room, key: int) -> Piece:
        """Surface that has no voxel near it is left out, so what the room forgets goes at once."""
        vertices, quads, middles = chunk_quads(room.field.blocks, key)
        if not len(quads):
            return _NOTHING
        labels = room.labels_near(middles, self._label_set)
        if not (is_kept := labels != NO_LABEL).all():
            used, renumbered = np.unique(quads[is_kept], return_inverse=True)
            vertices, quads, labels = vertices[used], renumbered.reshape(-1, 4), labels[is_kept]
        triangles = quads[:, _TWO_TRIANGLES].reshape(-1, 3).astype(np.uint16)
        return Piece(vertices, triangles, labels.repeat(2))


_meshes = WeakKeyDictionary[Room, dict[LabelSet, RoomMesh]]()


def mesh_of(room: Room, label_set: LabelSet) -> RoomMesh:
    """All who ask for a room's mesh share one, for as long as the room is in memory."""
    return _meshes.setdefault(room, {}).setdefault(label_set, RoomMesh(label_set))


def whole_mesh(room: Room, label_set: LabelSet) -> LabelledMesh:
    """In the coordinates of the room's first client."""
    if not (pieces := mesh_of(room, label_set).changes(room, 0)[1].values()):
        raise InputError("the room has no surface yet: scan more of it", "not_found")
    vertices, triangles, labels = zip(*pieces, strict=True)
    firsts = np.cumsum([0, *map(len, vertices[:-1])])
    joined = np.concatenate([each + first for each, first in zip(triangles, firsts, strict=True)])
    in_world = room.to_world(np.concatenate(vertices))
    return LabelledMesh(in_world, joined, np.concatenate(labels), label_set.classes, room.up)
