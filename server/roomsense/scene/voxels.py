"""A snapshot made ready for finding things in: smoothed, cut into flat patches, and searchable."""

import math
from dataclasses import dataclass

import numpy as np

from roomsense.geometry.regions import connected, grow_planes, local_means, mean_of_rows
from roomsense.geometry.surface import FLATNESS_COLUMN, local_shape
from roomsense.geometry.top_view import in_box
from roomsense.geometry.voxels import build_levels, cell_keys, number_cells
from roomsense.room.snapshot import VOXEL, Snapshot
from roomsense.scene.fitting import TurnedBox
from roomsense.scene.kinds import kinds_of
from roomsense.support.arrays import Array, Floats

_LEVEL, _UPRIGHT = 0.8, 0.2  # the square of a normal's z
_LEAST_PATCH = 12
_MOST_GROUPS = 2000  # Noise makes countless groups, and each costs time in Python.
_TILE, _TILES_A_ROW = 0.5, 1 << 24


@dataclass(frozen=True, eq=False)
class PlanePatch:
    """Connected voxels on one level or upright plane."""

    members: Array
    centre: Array
    normal: Array  # towards free space
    shares: Array  # the mean probability of each kind

    @property
    def area(self) -> float:
        """An estimate from the number of voxels, which is too high for a thick surface."""
        return len(self.members) * VOXEL**2


class SceneVoxels:
    """A snapshot's voxels, sorted by square tiles of the floor so that a box's are found quickly.

    Each step of `find_scene` claims the voxels that it explains, by clearing `is_unclaimed`.
    """

    def __init__(self, snapshot: Snapshot) -> None:
        points = np.array(snapshot.points, np.float32, order="C")
        # A voxel's mean can round into the next voxel. Where two then share a cell, one is kept.
        cell_of, cells = number_cells(cell_keys(points, VOXEL))
        rows = np.empty(len(cells), np.intp)
        rows[cell_of] = np.arange(len(points))
        tiles = _tiles(points[:, 0].take(rows)) * _TILES_A_ROW + _tiles(points[:, 1].take(rows))
        by_tile = np.argsort(tiles)
        self._tiles, self._rows, cells = tiles[by_tile], rows[by_tile], cells[by_tile]
        self._evidence = np.require(snapshot.evidence, requirements=["C", "W"])
        self.points = points.take(self._rows, 0)
        self.toward = snapshot.toward.take(self._rows, 0).astype(np.float32, copy=False)
        self.heights = self.points[:, 2].copy()
        self.kinds = kinds_of(snapshot.classes)
        self.is_unclaimed = np.ones(len(cells), bool)  # not yet part of a surface or an object

        neighbours = self.neighbours = build_levels(cells, 4)[0].neighbours
        shares = self.kinds.shares(self._evidence).take(self._rows, 0)
        thinned, self.shares = local_means(self.points, shares, neighbours)
        self.kind = self.shares.argmax(axis=1)
        self.normals = _normals(local_shape(thinned, neighbours, VOXEL), self.toward)
        order, ends = grow_planes(thinned, self.normals, neighbours)
        self.patches = [self.patch(members) for members in _largest(order, ends, _LEAST_PATCH)]

    def within(self, box: TurnedBox) -> Array:
        tiles = _tiles(box.footprint())
        (left, front), (right, back) = tiles.min(axis=0), tiles.max(axis=0)
        ends = np.arange(left, right + 1)[:, None] * _TILES_A_ROW + (front, back + 1)
        return in_box(self.points, self._tiles.searchsorted(ends), box.yaw, box.low, box.high)

    def mean_shares(self, members: Array) -> Array:
        return mean_of_rows(self.shares, members) / 255

    def mean_toward(self, members: Array) -> Array:
        return mean_of_rows(self.toward, members)

    def share(self, members: Array, is_counted: Array) -> Array:
        """How much of each member's evidence is for these kinds."""
        weights = is_counted.astype(np.uint8)
        return np.einsum("ij,j->i", self.shares.take(members, 0), weights, dtype=np.uint16) / 255

    def label(self, members: Array, kind: int) -> int:
        return self.kinds.label(kind, mean_of_rows(self._evidence, self._rows.take(members)))

    def clusters(
        self, members: Array, cell: tuple[float, float, float], least: int, apart: Array | int = 0
    ) -> list[Array]:
        """The groups of at least `least` members whose cells touch, the largest first.

        Members with different values in `apart` are never in one group.
        """
        if len(members) < least:
            return []
        scaled = self.points.take(members, 0)
        scaled /= cell
        scaled[:, 2] += 1024 * apart
        cell_of, cells = number_cells(cell_keys(scaled, 1.0))
        first = connected(build_levels(cells, 2)[0].neighbours).take(cell_of)
        ends = np.bincount(first).cumsum()
        return _largest(members.take(np.argsort(first)), ends, least)

    def patch(self, members: Array) -> PlanePatch:
        centre, normal = mean_of_rows(self.points, members), mean_of_rows(self.normals, members)
        return PlanePatch(members, centre, normal / math.hypot(*normal), self.mean_shares(members))


def members_of(patches: list[PlanePatch]) -> Array:
    return np.concatenate([patch.members for patch in patches])


def _tiles(plan: Array) -> Array:
    return np.floor(plan / _TILE).astype(np.int64)


def _largest(order: Array, ends: Array, least: int) -> list[Array]:
    """The groups of `least` voxels or more, largest first. `ends` cuts `order` into groups."""
    sizes = np.diff(ends, prepend=0)
    chosen = np.flatnonzero(sizes >= least)
    chosen = chosen[np.argsort(-sizes[chosen], kind="stable")[:_MOST_GROUPS]]
    return [order[ends[k] - sizes[k] : ends[k]] for k in chosen]


def _normals(shape: Floats, toward: Floats) -> Floats:
    """Normals made exactly vertical or horizontal, facing the cameras; zero on slopes and edges."""
    flatness = shape[:, FLATNESS_COLUMN]
    heading = np.arctan2(2 * shape[:, 1], shape[:, 0] - shape[:, 3]) / 2
    x, y = np.cos(heading), np.sin(heading)
    side = np.sign(x * toward[:, 0] + y * toward[:, 1]) * (flatness < _UPRIGHT)
    z = np.sign(toward[:, 2]) * (flatness > _LEVEL)
    return np.column_stack([x * side, y * side, z]).astype(np.float32, copy=False)
