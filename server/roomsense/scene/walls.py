"""Walls as far as they were seen: one upright rectangle for each, across its doorways."""

import math
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np
import shapely

from roomsense.geometry.cuboid import Cuboid
from roomsense.geometry.lines import find_lines
from roomsense.geometry.rotations import yaw_rotation
from roomsense.geometry.voxels import cell_keys, number_cells
from roomsense.scene.cells import CELL
from roomsense.scene.observed import Observed
from roomsense.scene.structure import Structure
from roomsense.support.arrays import Array

_LEAST_AREA, _LEAST_ASKEW_AREA, _LEAST_HEIGHT = 0.25, 1.2, 0.6
_SQUARE, _BEND = math.radians(12), 0.05  # Making a wall square may move its ends this far.
_SHORT = 1.5  # A shorter wall's own direction is unsure.
_BREAK, _WIDEST_DOORWAY, _LONGEST_UNSEEN = 0.35, 2.4, 4.0
_RECESS = 0.8  # A wall this near behind a gap makes the gap a recess, and no doorway.
_SAME_WALL = 0.3
_PROBE_HEIGHTS = np.array([0.5, 1.1, 1.7])


@dataclass(eq=False)
class Wall(Cuboid):
    """A box without thickness. Its own x runs along the wall, and its y points into the room."""

    cells: Structure  # those in its plane

    @property
    def normal(self) -> Array:
        return np.array([-math.sin(self.yaw), math.cos(self.yaw)])

    @property
    def direction(self) -> Array:
        return np.array([math.cos(self.yaw), math.sin(self.yaw)])

    def points_at(self, along: Array, heights: Array, behind: float = 0) -> Array:
        """A grid of points on its plane, or behind that: `along` x `heights` x 3."""
        points = np.empty((len(along), len(heights), 3), np.float32)
        points[..., :2] = (along[:, None] * self.direction + (self.low[1] - behind) * self.normal)[
            :, None
        ]
        points[..., 2] = heights
        return points

    def polygon(self) -> Array:
        (left, y, bottom), (right, _, top) = self.low, self.high
        local = [(right, y, bottom), (left, y, bottom), (left, y, top), (right, y, top)]
        return np.array(local) @ yaw_rotation(-self.yaw)

    def ends(self) -> Array:
        return self.polygon()[1::-1, :2]

    def foot(self) -> shapely.LineString:
        """A line on the floor just in front of it."""
        return shapely.LineString(self.ends() + CELL * self.normal)

    def between(self, start: float, stop: float) -> Wall:
        along = self.cells.rows[:, :2] @ self.direction
        low, high = np.array([start, *self.low[1:]]), np.array([stop, *self.high[1:]])
        return replace(
            self, low=low, high=high, cells=self.cells.where((along > start) & (along < stop))
        )

    def is_open_at(self, along: Array, observed: Observed) -> Array:
        return _is_open(self.points_at(along, np.zeros(1))[:, 0, :2], self.low[2], observed)


def find_walls(cells: Structure, yaw: float, floor: float, observed: Observed) -> list[Wall]:
    """From the wall cells of one storey, whose lowest floor has the height `floor`."""
    points = cells.points
    quarter = np.rint((np.arctan2(*cells.normals.T[::-1]) - yaw) / (math.pi / 2)) % 4
    keys = cell_keys(np.column_stack([points[:, :2], quarter]).astype(np.float32), CELL)
    column_of, _ = number_cells(keys)
    areas = np.bincount(column_of, cells.areas) + 1e-9
    sums = [np.bincount(column_of, cells.areas * c) for c in (*points.T[:2], *cells.normals.T)]
    columns = np.column_stack(sums) / areas[:, None]
    columns[:, 2:] /= np.hypot(*columns[:, 2:].T)[:, None] + 1e-9
    # A beam or a lintel has air under it, and does not show where a wall stands.
    is_standing = ~_is_open(columns[:, :2], floor, observed)
    line_of, normals = find_lines(columns, areas * is_standing, _LEAST_AREA / 2)

    walls: list[Wall] = []
    line_of, is_standing = line_of[column_of], is_standing[column_of]
    for line, (x, y) in enumerate(normals.tolist()):
        heading, is_own = math.atan2(-x, y), line_of == line
        for piece in _pieces(cells.where(is_own & is_standing), heading, floor, columns, observed):
            if (box := _fitted(piece, heading, yaw, floor)) is not None:
                walls.append(Wall(box.yaw, box.low, box.high, cells.where(is_own)))
    return without_copies(walls)


def without_copies(walls: list[Wall]) -> list[Wall]:
    """The earlier walls are the better ones."""
    kept: list[Wall] = []
    for wall in walls:
        if not any(_is_copy(wall, other) for other in kept):
            kept.append(wall)
    return kept


def _is_open(plan: Array, floor: float, observed: Observed) -> Array:
    """For each spot, whether a camera saw through most of the heights at which someone walks."""
    probes = np.empty((len(plan), len(_PROBE_HEIGHTS), 3), np.float32)
    probes[..., :2], probes[..., 2] = plan[:, None], floor + _PROBE_HEIGHTS
    return observed.is_empty(probes).sum(axis=1) > 1


def _pieces(
    cells: Structure, yaw: float, floor: float, columns: Array, observed: Observed
) -> list[Structure]:
    """The cells of one line, cut at each gap that is neither a doorway nor merely unseen."""
    turn = yaw_rotation(yaw)[:2, :2]
    along, across = (cells.rows[:, :2] @ turn).T
    order = np.argsort(along)
    cells, along, offset = cells.where(order), along[order], float(across.mean())
    runs = list(pairwise([0, *(np.flatnonzero(np.diff(along) > _BREAK) + 1), len(along)]))
    runs = [run for run in runs if cells.areas[slice(*run)].sum() > _LEAST_AREA / 4]
    pieces = runs[:1]
    for first, last in runs[1:]:
        steps = np.arange(along[pieces[-1][1] - 1], along[first], CELL)
        x, y = (columns[:, :2] @ turn).T
        is_behind = (x > steps[0]) & (x < steps[-1]) & (columns[:, 2:] @ turn[:, 1] > 0.8)
        is_behind &= (y < offset - 2 * CELL) & (y > offset - _RECESS)
        gap = steps[:, None] * turn[:, 0] + offset * turn[:, 1]
        is_bridged = (
            len(steps) * CELL < _LONGEST_UNSEEN
            and is_behind.sum() < len(steps) / 3
            and _is_open(gap, floor, observed).sum() * CELL < _WIDEST_DOORWAY
        )
        pieces.append((pieces.pop()[0] if is_bridged else first, last))
    return [cells.where(slice(*piece)) for piece in pieces]


def _fitted(cells: Structure, yaw: float, main_yaw: float, floor: float) -> Cuboid | None:
    points, area = cells.points, cells.areas.sum()
    box, skew = Cuboid.around(points, yaw, 0.005), math.remainder(yaw - main_yaw, math.pi / 2)
    if area < (_LEAST_AREA if abs(skew) < _SQUARE else _LEAST_ASKEW_AREA):
        return None
    if box.size[2] < _LEAST_HEIGHT:
        return None
    if abs(skew) < _SQUARE and (box.size[0] < _SHORT or abs(skew) * box.size[0] / 2 < _BEND):
        box = Cuboid.around(points, yaw - skew, 0.005)
    box, across = box.grown(CELL / 4), box.local(points)[:, 1]
    order = np.argsort(across)
    box.low[1] = box.high[1] = across[order[cells.areas[order].cumsum().searchsorted(area / 2)]]
    box.low[2] = floor
    return box


def _is_copy(wall: Wall, other: Wall) -> bool:
    """Whether it lies close along a better wall, as a window's frame or a thick surface does."""
    if math.cos(wall.yaw - other.yaw) < 0.9:
        return False
    (start, stop), across = (wall.ends() @ yaw_rotation(other.yaw)[:2, :2]).T
    shared = min(stop, other.high[0]) - max(start, other.low[0])
    return bool(abs(across.mean() - other.low[1]) < _SAME_WALL and shared > 0.7 * wall.size[0])
