"""A survey made ready for finding things in: smoothed, cut into flat patches, and searchable."""

from dataclasses import dataclass

import numpy as np

from roomsense.arrays import Array, Floats
from roomsense.geometry.jit import read_only
from roomsense.geometry.regions import connected, grow_planes, local_means
from roomsense.geometry.surface import FLATNESS_COLUMN, local_shape
from roomsense.geometry.voxels import build_levels, cell_keys, number_cells
from roomsense.room.kinds import kinds_of
from roomsense.room.survey import VOXEL, Survey

_LEVEL, _UPRIGHT = 0.8, 0.2  # the square of a normal's z
_LEAST_PATCH = 12
_MOST_GROUPS = 2000  # This bounds the Python that noise can cost.
_TILE, _TILES_A_ROW = 0.5, 1 << 24


@dataclass(frozen=True, eq=False)
class Patch:
    """Connected voxels on one level or upright plane."""

    members: Array
    centre: Array
    normal: Array  # towards free space
    shares: Array  # of each kind

    @property
    def area(self) -> float:
        """Too high where the surface is thick."""
        return len(self.members) * VOXEL**2


class Matter:
    def __init__(self, survey: Survey) -> None:
        points = np.array(survey.points, np.float32)
        # A mean can round into the next voxel. Of two in one place, either will do.
        cell_of, cells = number_cells(cell_keys(points, VOXEL))
        self._rows, self._evidence = np.empty(len(cells), np.intp), survey.evidence
        self._rows[cell_of] = np.arange(len(points))
        self.points, self.toward = points.take(self._rows, 0), survey.toward.take(self._rows, 0)
        self.heights = self.points[:, 2].copy()
        self.kinds = kinds_of(survey.classes)
        self.is_free = np.ones(len(cells), bool)  # not yet part of a surface or an object

        neighbours = build_levels(cells, 4)[0].neighbours
        shares = self.kinds.shares(read_only(survey.evidence)).take(self._rows, 0)
        thinned, self.shares = local_means(self.points, shares, neighbours)
        self.kind = self.shares.argmax(axis=1)
        self.normals = _normals(local_shape(thinned, neighbours, VOXEL), self.toward)
        order, ends = grow_planes(thinned, self.normals, neighbours)
        self.patches = [self._patch(members) for members in _largest(order, ends, _LEAST_PATCH)]

        tiles = _tiles(self.points[:, :2]) @ (_TILES_A_ROW, 1)
        self._by_tile = np.argsort(tiles)
        self._tiles = tiles.take(self._by_tile)

    def near(self, corners: Array) -> Array:
        """All voxels, at any height, within the corners' bounds in plan, and some more."""
        (left, front), (right, back) = _tiles(corners.min(axis=0)), _tiles(corners.max(axis=0))
        rows = np.arange(left, right + 1)[:, None] * _TILES_A_ROW + (front, back + 1)
        return np.concatenate([self._by_tile[a:b] for a, b in self._tiles.searchsorted(rows)])

    def mean_shares(self, members: Array) -> Array:
        return _mean(self.shares.take(members, 0)) / 255

    def share(self, members: Array, is_counted: Array) -> Array:
        """How much of each member's evidence is for these kinds."""
        weights = is_counted.astype(np.uint8)
        return np.einsum("ij,j->i", self.shares.take(members, 0), weights, dtype=np.uint16) / 255

    def label(self, members: Array, kind: int) -> int:
        return self.kinds.label(kind, self._evidence.take(self._rows.take(members), 0))

    def clusters(
        self, members: Array, cell: tuple[float, float, float], least: int, apart: Array | int = 0
    ) -> list[Array]:
        """Groups in touching cells, the largest first. Those differing in `apart` never touch."""
        if len(members) < least:
            return []
        scaled = self.points.take(members, 0) / np.array(cell, np.float32)
        scaled[:, 2] += 1024 * apart
        cell_of, cells = number_cells(cell_keys(scaled, 1.0))
        first = connected(build_levels(cells, 2)[0].neighbours).take(cell_of)
        ends = np.bincount(first).cumsum()
        return _largest(members.take(np.argsort(first)), ends, least)

    def _patch(self, members: Array) -> Patch:
        normal = _mean(self.normals.take(members, 0))
        centre = _mean(self.points.take(members, 0))
        return Patch(members, centre, normal / np.linalg.norm(normal), self.mean_shares(members))


def members_of(patches: list[Patch]) -> Array:
    return np.concatenate([patch.members for patch in patches])


def _mean(rows: Array) -> Array:
    return np.einsum("ij->j", rows, dtype=np.float64) / len(rows)  # Faster than mean(axis=0).


def _tiles(plan: Array) -> Array:
    return np.floor(plan / _TILE).astype(np.int64)


def _largest(order: Array, ends: Array, least: int) -> list[Array]:
    sizes = np.diff(ends, prepend=0)
    chosen = np.flatnonzero(sizes >= least)
    chosen = chosen[np.argsort(-sizes[chosen], kind="stable")[:_MOST_GROUPS]]
    return [order[ends[k] - sizes[k] : ends[k]] for k in chosen]


def _normals(shape: Floats, toward: Floats) -> Floats:
    """Exactly vertical or horizontal, facing the cameras; zero on slopes and edges."""
    flatness = shape[:, FLATNESS_COLUMN]
    heading = np.arctan2(2 * shape[:, 1], shape[:, 0] - shape[:, 3]) / 2
    x, y = np.cos(heading), np.sin(heading)
    side = np.sign(x * toward[:, 0] + y * toward[:, 1]) * (flatness < _UPRIGHT)
    z = np.sign(toward[:, 2]) * (flatness > _LEVEL)
    return np.column_stack([x * side, y * side, z]).astype(np.float32, copy=False)
