"""One room's memory: class evidence in voxels, which any number of streams share."""

import secrets
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from roomsense.frames.decode import Readings
from roomsense.geometry.projection import transformed
from roomsense.geometry.rotations import TO_Z_UP
from roomsense.geometry.simplify import GridSubset, grid_subset
from roomsense.labels import NO_LABEL, LabelSet, floor_classes, label_sets
from roomsense.room.blocks import last_seen, lazy_zeros, slots_around
from roomsense.room.evidence import (
    SATURATION,
    add_evidence,
    add_readings,
    share_probabilities,
    start_voxels,
)
from roomsense.room.grid import VoxelGrid
from roomsense.room.snapshot import VOXEL, Snapshot
from roomsense.room.stored_scene import Scene
from roomsense.room.visibility import DepthMap, Overlap, compare_with_depth, in_view, unlink_missed
from roomsense.support.arrays import Array, Bytes, Floats, Indices, Keys
from roomsense.support.errors import InputError

DEFAULT_VOXELS, MAX_VOXELS = 1_000_000, 20_000_000
_ROWS_A_TURN = 16_384  # Whoever reads the whole room lets frames in after this many slots.
# The floor under a camera is the median of about half a square metre. A large room is sampled.
_FLOOR_VOXELS, _FLOOR_SAMPLE, _HIGHEST_CAMERA = 200, 20_000, 2.3


@dataclass(frozen=True, eq=False)
class Recall:
    """Some points in the room's coordinates, and what it knew of each voxel that they fall in."""

    points: Floats
    grid: GridSubset
    decided: Bytes  # label and confidence
    weights: Floats  # 0 where neither the voxel nor an adjacent one is known
    is_own: Array  # whether the voxel itself is known, and not only an adjacent one

    @cached_property
    def unknown_share(self) -> float:
        """The share of the points that the room knows nothing of."""
        if self.weights.all():
            return 0
        return np.count_nonzero((self.weights == 0).take(self.grid.cell_of)) / len(self.points)


class Changes(NamedTuple):
    clock: int  # Pass it as `since` next time.
    slots: Indices
    points: Floats  # in the room's coordinates
    labels: Bytes  # in the room's default label set; NO_LABEL where the voxel has gone


class Room:
    """A room point is `TO_Z_UP[up] @ (world point - origin)`. Safe to use from several threads."""

    def __init__(
        self, classes: Sequence[str], up: str = "y", capacity: int = DEFAULT_VOXELS,
        name: str | None = None, space: str | None = None, least_blocks: int = 0,
    ) -> None:  # fmt: skip
        self.classes, self.up, self.name, self.space = tuple(classes), up, name, space
        self.label_set = next(iter(label_sets(classes).values()))
        self.origin = np.zeros(3)
        self.identity = secrets.token_hex(16)  # tells it from a later room of the same name
        self.is_deleted = False
        self.clock = 0  # counts the frames recalled and the results fused
        self.version = 0  # the clock at the last change
        self.last_scene, self._scene_version = Scene(), 0
        self._grid = VoxelGrid(capacity, len(classes), least_blocks)
        self._decided: dict[LabelSet, Bytes] = {}
        self._marks = lazy_zeros((capacity + 1,), np.uint32)
        self._lock, self._finding_scene = threading.Lock(), threading.Lock()
        self._decisions(self.label_set)

    def __len__(self) -> int:
        return len(self._grid)

    def fresh(self) -> "Room":
        """An empty private room of the same kind."""
        return Room(self.classes, self.up, self._grid.capacity)

    def placement(self, readings: Readings) -> Array:
        """The 4 x 4 map from a frame's cloud to the room. The first frame sets the axes."""
        with self._lock:
            if not self.clock:
                self.origin, self.up, self.clock = np.rint(readings.origin), readings.up, 1
        if readings.up != self.up:
            raise InputError(f"the frame has up={readings.up!r}, but earlier ones had {self.up!r}")
        upright, placed = TO_Z_UP[self.up], np.eye(4)
        placed[:3, :3] = upright @ readings.rotation.T
        placed[:3, 3] = upright @ (readings.origin - self.origin)
        return placed

    def check(self, depth: DepthMap, placement: Array, forget: bool) -> Overlap:
        """Compare the room with a depth image, and `forget` what is seen through."""
        projection, grid = depth.seen_from(np.linalg.inv(placement)), self._grid
        with self._lock:
            places, points = in_view(
                grid.blocks, grid.block_count, grid.voxels.points, depth.nearest, projection
            )
            verdicts = compare_with_depth(points, depth.nearest, projection)
            if forget and len(gone := unlink_missed(grid.blocks, grid.voxels, places, verdicts)):
                self.version = self.clock = self.clock + 1
                grid.release(gone, self.clock)
        return Overlap.of(verdicts)

    def recall(self, cloud_points: Floats, placement: Array, label_set: LabelSet) -> Recall:
        points = transformed(cloud_points, placement.astype(np.float32))
        grid = grid_subset(points, VOXEL)
        return self.recall_again(points, grid, label_set)

    def recall_again(self, points: Floats, grid: GridSubset, label_set: LabelSet) -> Recall:
        with self._lock:
            self.clock += 1
            slots, is_own = self._grid.find(grid.cells, self.clock)
            decided = self._decisions(label_set).take(slots, axis=0)
            return Recall(points, grid, decided, self._grid.voxels.weights.take(slots), is_own)

    def fuse(
        self, seen: Recall, eye: Floats, probabilities: Floats, rows: Indices, strength: float,
        may_grow: bool = True,
    ) -> None:  # fmt: skip
        """Add a model's result: a row of `probabilities` for each of the seen points.

        Unless it `may_grow`, the room gains no voxels.
        """
        grid, keys, kept = self._grid, seen.grid.cells, seen.grid.kept
        points = seen.points.take(kept, axis=0)
        with self._lock:
            self.version = self.clock = self.clock + 1
            slots, is_own = grid.find(keys, self.clock)
            made = np.empty(0, np.int32)
            if may_grow and not is_own.all():
                (new,) = np.nonzero(~is_own)
                made = grid.add(keys[new], np.full(len(new), self.clock))
                new = new[: len(made)]
                start_voxels(grid.voxels, made, slots[new], points[new], self.clock)
                slots[new], is_own[new] = made, True
            add_readings(grid.voxels, slots[is_own], points[is_own], eye)
            around, most = slots_around(grid.blocks, keys, 27), float(SATURATION * strength)
            touched, sums, totals = share_probabilities(
                grid.voxels, around, points, probabilities, rows.take(kept), most, self._marks
            )
            add_evidence(grid.voxels, touched, sums, totals, float(strength))
            # A new voxel that inherited more weight than this result can give was not touched.
            self._decide(np.concatenate([touched, made[grid.voxels.weights[made] > most]]))

    def floor_under(self, eye: Array) -> float | None:
        """The height of the nearest known floor on the storey of a camera at `eye`."""
        if not (floors := floor_classes(self.label_set.classes)):
            return None
        with self._lock:
            voxels, end = self._grid.voxels, self._grid.end
            step = end // _FLOOR_SAMPLE + 1
            slots = step * np.flatnonzero(self._decided[self.label_set][:end:step, 0] == floors[0])
            offsets = voxels.points[slots[voxels.weights[slots] > 0]] - eye.astype(np.float32)
        offsets = offsets[(offsets[:, 2] < 0) & (offsets[:, 2] > -_HIGHEST_CAMERA)]
        if len(offsets) <= (count := _FLOOR_VOXELS // step + 1):
            return None
        nearest = np.argpartition(offsets[:, 0] ** 2 + offsets[:, 1] ** 2, count)[:count]
        return float(eye[2] + np.sort(offsets[nearest, 2])[count // 2])

    def changes(self, since: int) -> Changes:
        """The voxels that came, went or changed label after the clock `since`; 0 gives them all."""
        clock, voxels, end, count = self.clock, self._grid.voxels, self._grid.end, 0
        copies = lazy_zeros((end,), "i4"), lazy_zeros((end, 3), "f4"), lazy_zeros((end,), "u1")
        for turn in self._turns(end):
            is_news = voxels.changed[turn] > since if since else voxels.weights[turn]
            slots = turn.start + np.flatnonzero(is_news)
            labels = self._decided[self.label_set][slots, 0]
            labels[voxels.weights[slots] == 0] = NO_LABEL
            for copy, rows in zip(copies, (slots, voxels.points[slots], labels), strict=True):
                copy[count : count + len(slots)] = rows
            count += len(slots)
        return Changes(clock, *(copy[:count] for copy in copies))

    def columns(self, *names: str) -> dict[str, Array]:
        """Copies of some fields of `VoxelColumns`, or of "seen", for every voxel."""
        grid, end, count = self._grid, self._grid.end, 0
        tables = {name: getattr(grid.voxels, "keys" if name == "seen" else name) for name in names}
        # These go back to the system when they are dropped, which the allocator's memory may not.
        copies = {name: lazy_zeros(t[:end].shape, t.dtype) for name, t in tables.items()}
        for turn in self._turns(end):
            slots = turn.start + np.flatnonzero(grid.voxels.weights[turn])
            for name, table in tables.items():
                rows = table.take(slots, axis=0)
                rows = last_seen(grid.blocks, rows) if name == "seen" else rows
                copies[name][count : count + len(slots)] = rows
            count += len(slots)
        return {name: copy[:count] for name, copy in copies.items()}

    def restore(self, keys: Keys, seen: Keys, columns: dict[str, Array]) -> None:
        """Fill an empty room with what `columns` gave. The dict is emptied, to free its memory."""
        slots = self._grid.add(keys, seen)
        used = slice(1, len(slots) + 1)  # An empty room gives out its slots in order.
        for name in list(columns):
            rows = columns.pop(name)
            getattr(self._grid.voxels, name)[(used, *map(slice, rows.shape[1:]))] = rows
        self.version = self.clock = int(seen.max(initial=0)) + 1
        self._grid.voxels.changed[used] = self.clock
        self._decided.clear()
        self._decisions(self.label_set)

    def snapshot(self) -> Snapshot:
        return Snapshot(**self.columns("points", "toward", "evidence"), classes=self.classes)

    @property
    def has_current_scene(self) -> bool:
        return self.version == self._scene_version

    def update_scene(self, find: Callable[[Snapshot, Scene], Scene]) -> Scene:
        """`find` gets the voxels and the last scene, and is called only if they have changed."""
        with self._finding_scene:
            if (version := self.version) != self._scene_version:
                self.last_scene = find(self.snapshot(), self.last_scene)
                self._scene_version = version
            return self.last_scene

    def to_world(self, points: Floats) -> Array:
        return np.asarray(points @ TO_Z_UP[self.up] + self.origin)

    def _turns(self, end: int) -> Iterator[slice]:
        """The slots up to `end`, a few at a time, with the lock held for each few."""
        for start in range(0, end, _ROWS_A_TURN):
            if start:
                time.sleep(1e-4)  # Without a pause, a waiting frame would never get the lock.
            with self._lock:
                yield slice(start, min(start + _ROWS_A_TURN, end))

    def _decisions(self, label_set: LabelSet) -> Bytes:
        """Each slot's label and confidence, kept ready for every label set in use."""
        if label_set not in self._decided:
            table = self._decided[label_set] = lazy_zeros((self._grid.capacity + 1, 2), np.uint8)
            table[: self._grid.end] = label_set.decide(self._grid.voxels.evidence[: self._grid.end])
            table[0] = NO_LABEL
        return self._decided[label_set]

    def _decide(self, slots: Indices) -> None:
        evidence = self._grid.voxels.evidence.take(slots, axis=0)
        for label_set, table in self._decided.items():
            decided = label_set.decide(evidence)
            if label_set == self.label_set:
                self._grid.voxels.changed[slots[table[slots, 0] != decided[:, 0]]] = self.clock
            table.view(np.uint16)[slots] = decided.view(np.uint16)
