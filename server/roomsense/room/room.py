"""One room's memory, which any number of streams share: class evidence, shape and anchors."""

import math
import secrets
import threading
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from roomsense.geometry.projection import transformed
from roomsense.geometry.rotations import TO_Z_UP
from roomsense.geometry.simplify import GridSubset, grid_subset
from roomsense.geometry.voxels import cell_keys
from roomsense.labels import NO_LABEL, LabelSet, floor_classes, label_sets
from roomsense.room.anchors import Anchors
from roomsense.room.blocks import lazy_zeros, slots_around, slots_under
from roomsense.room.depth_map import DepthMap
from roomsense.room.evidence import (
    SATURATION,
    add_evidence,
    add_readings,
    mix_evidence,
    share_probabilities,
    start_voxels,
)
from roomsense.room.field import DistanceField
from roomsense.room.grid import VoxelGrid
from roomsense.room.rebuilding import rebuild_field
from roomsense.room.snapshot import VOXEL, Snapshot
from roomsense.room.stored_scene import Scene
from roomsense.room.visibility import (
    ON_SURFACE,
    SEEN_THROUGH,
    compare_with_depth,
    in_view,
    unlink_missed,
)
from roomsense.support.arrays import Array, Bytes, Floats, Indices, Keys
from roomsense.support.threads import let_frames_in

DEFAULT_VOXELS, MAX_VOXELS = 1_000_000, 20_000_000
_MOST_METRES = 10_000  # from the room's origin, where float32 still holds millimetres
_FEW_VOXELS = 500  # A share of fewer voxels than this would be chance.
_ROWS_A_TURN = 16_384  # Whoever reads the whole room lets frames in after this many slots.
# The floor under a camera is the median of about half a square metre. A large room is sampled.
_FLOOR_VOXELS, _FLOOR_SAMPLE, _HIGHEST_CAMERA = 200, 20_000, 2.3


def is_within_reach(point: Array) -> bool:
    return math.hypot(*point) < _MOST_METRES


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
        self.last_scene, self._scene_revision = Scene(), (0, 0)
        self._grid = VoxelGrid(capacity, len(classes), least_blocks)
        self.field, self.anchors = DistanceField(capacity), Anchors()
        self._decided: dict[LabelSet, Bytes] = {}
        self._marks = lazy_zeros((capacity + 1,), np.uint32)
        self._lock, self._finding_scene = threading.Lock(), threading.Lock()
        self._decisions(self.label_set)

    def __len__(self) -> int:
        return len(self._grid)

    @property
    def is_empty(self) -> bool:
        """Whether nothing was ever written to it."""
        return not any(self.revision)

    @property
    def revision(self) -> tuple[int, int, int]:
        """Changes with anything that the room's file holds, apart from its scene."""
        return self.version, self.field.version, self.anchors.version

    @property
    def from_world(self) -> Array:
        """The 4 x 4 map to the room from the world of its first client, which exports are in."""
        pose = np.eye(4)
        pose[:3, :3], pose[:3, 3] = TO_Z_UP[self.up], -TO_Z_UP[self.up] @ self.origin
        return pose

    def fresh(self) -> Room:
        """An empty private room of the same kind."""
        return Room(self.classes, self.up, self._grid.capacity)

    def claim(self, position: Array, up: str, space: str | None = None) -> bool:
        """Give a new room the caller's world, around `position`. False if it has one already."""
        with self._lock:
            if is_new := not self.clock:
                self.origin, self.up, self.space = np.rint(position), up, space or self.space
                self.clock = 1
        return is_new

    def seen_through(self, depth: DepthMap, placement: Array, forget: bool) -> float:
        """The share of the near voxels that a frame sees through. It may `forget` them."""
        projection, grid = depth.seen_from(np.linalg.inv(placement)), self._grid
        with self._lock:
            places, points = in_view(
                grid.blocks, grid.block_count, grid.voxels.points, depth.nearest, projection
            )
            verdicts = compare_with_depth(points, depth.nearest, projection)
            if forget and len(gone := unlink_missed(grid.blocks, grid.voxels, places, verdicts)):
                self.version = self.clock = self.clock + 1
                grid.release(gone, self.clock)
        is_sound = points @ projection[2, :3] + projection[2, 3] < depth.sound_range
        counts = np.bincount(verdicts[is_sound], minlength=3)
        return float(
            counts[SEEN_THROUGH] / max(counts[ON_SURFACE] + counts[SEEN_THROUGH], _FEW_VOXELS)
        )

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
            slots, is_own, new = self._find_or_add(keys, points, may_grow)
            made = slots[new].astype(np.int32)
            add_readings(grid.voxels, slots[is_own], points[is_own], eye)
            around, most = slots_around(grid.blocks, keys, 27), float(SATURATION * strength)
            touched, sums, totals = share_probabilities(
                grid.voxels, around, points, probabilities, rows.take(kept), most, self._marks
            )
            add_evidence(grid.voxels, touched, sums, totals, float(strength))
            # A new voxel that inherited more weight than this result can give was not touched.
            self._decide(np.concatenate([touched, made[grid.voxels.weights[made] > most]]))

    def absorb(self, columns: dict[str, Array]) -> None:
        """Add a few of another room's voxels, given as `columns` in this room's coordinates."""
        grid, points = self._grid, columns["points"]
        cells = grid_subset(points, VOXEL)
        with self._lock:
            self.version = self.clock = self.clock + 1
            slots, is_own, new = self._find_or_add(cells.cells, points[cells.kept], may_grow=True)
            grid.voxels.toward[slots[new]] = columns["toward"][cells.kept[new]]
            slots, rows = slots[is_own], cells.kept[is_own]
            mix_evidence(grid.voxels, slots, columns["evidence"][rows], columns["weights"][rows])
            self._decide(slots.astype(np.int32))

    def labels_near(self, points: Floats, label_set: LabelSet) -> Bytes:
        """The label of each point's voxel or of an adjacent one, or else NO_LABEL."""
        keys, labels = cell_keys(points, VOXEL), np.empty(len(points), np.uint8)
        for turn in self._turns(len(keys)):
            slots = slots_around(self._grid.blocks, keys[turn], 1)[:, 0]
            labels[turn] = self._decisions(label_set)[slots, 0]
        return labels

    def sample_voxels(self, step: int) -> tuple[Floats, Bytes]:
        """The points and labels of one voxel in `step`. It takes no lock, so one may be stale."""
        voxels, part = self._grid.voxels, slice(1, self._grid.end, step)
        slots = 1 + step * np.flatnonzero(voxels.weights[part])
        return voxels.points.take(slots, axis=0), self._decided[self.label_set][slots, 0]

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

    def changed_points(self, since: int) -> tuple[int, Floats]:
        """The clock, and where voxels came, went or changed label after the clock `since`."""
        clock, voxels = self.clock, self._grid.voxels
        return clock, voxels.points[np.flatnonzero(voxels.changed[: self._grid.end] > since)]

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
                rows = grid.blocks.seen[grid.holding(rows)] if name == "seen" else rows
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

    def rebuild_field(self) -> None:
        """For a restored room that came without one."""
        rebuild_field(self._grid, self.field)

    def snapshot(self) -> Snapshot:
        return Snapshot(**self.columns("points", "toward", "evidence"), classes=self.classes)

    def slots_under(self, low: Keys, high: Keys) -> tuple[Indices, Floats, Bytes]:
        """The slots, points and labels of the voxels in a rectangle of whole blocks' cells."""
        with self._lock:
            slots = slots_under(self._grid.blocks, self._grid.block_count, low, high)
        labels = self._decided[self.label_set].take(slots, axis=0)[:, 0]
        return slots, self._grid.voxels.points.take(slots, axis=0), labels

    def snapshot_of(self, slots: Indices) -> Snapshot:
        """It takes no lock, so a row may be a frame newer than the others."""
        voxels = self._grid.voxels
        points, toward = voxels.points.take(slots, axis=0), voxels.toward.take(slots, axis=0)
        return Snapshot(points, toward, voxels.evidence.take(slots, axis=0), self.classes)

    @property
    def has_current_scene(self) -> bool:
        return self.revision[:2] == self._scene_revision

    def update_scene(self, find: Callable[[], Scene], has_guests: bool = False) -> Scene:
        """`find` is called only if the room has changed.

        A scene that `has_guests` includes other rooms' voxels, so it is never taken as current.
        """
        with self._finding_scene:
            if (revision := self.revision[:2]) != self._scene_revision or has_guests:
                self.last_scene = find()
                self._scene_revision = (-1, -1) if has_guests else revision
            return self.last_scene

    def to_world(self, points: Floats) -> Array:
        return np.asarray(points @ TO_Z_UP[self.up] + self.origin)

    def _find_or_add(
        self, keys: Keys, points: Floats, may_grow: bool
    ) -> tuple[Array, Array, Array]:
        """Each key's slot, whether that is its own, and the rows that have just got a voxel."""
        grid = self._grid
        slots, is_own = grid.find(keys, self.clock)
        if not may_grow or is_own.all():
            return slots, is_own, np.empty(0, np.intp)
        (new,) = np.nonzero(~is_own)
        made = grid.add(keys[new], np.full(len(new), self.clock))
        new = new[: len(made)]
        start_voxels(grid.voxels, made, slots[new], points[new], self.clock)
        slots[new], is_own[new] = made, True
        return slots, is_own, new

    def _turns(self, end: int) -> Iterator[slice]:
        """The slots up to `end`, a few at a time, with the lock held for each few."""
        for start in range(0, end, _ROWS_A_TURN):
            if start:
                let_frames_in()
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
            self._grid.voxels.changed[slots[table[slots, 0] != decided[:, 0]]] = self.clock
            table.view(np.uint16)[slots] = decided.view(np.uint16)
