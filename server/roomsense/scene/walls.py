"""Walls: one upright rectangle for each, through its doors, windows and pictures."""

import math
from dataclasses import dataclass

import numpy as np

from roomsense.geometry.rotations import yaw_rotation
from roomsense.room.snapshot import VOXEL
from roomsense.scene.fitting import TurnedBox, median
from roomsense.scene.kinds import ON_WALLS
from roomsense.scene.storey import SQUARE_ANGLE, Storey
from roomsense.scene.voxels import PlanePatch, members_of
from roomsense.support.arrays import Array, Floats

_PARALLEL = 0.94  # a cosine
_SAME_PLANE = 0.13
_DOORWAY, _LONGEST_GAP = 1.3, 5.0
_LEAST_AREA, _LEAST_SIDE = 0.4, 0.3
_WIDEST_CUPBOARD = 1.7
OVER_FURNITURE, _WIDEST_FURNITURE, _FURNITURE_DEPTH = 2.25, 3.0, 0.9
# Furniture can hide this much of a wall's foot, and cameras can miss as much of its top.
_MOST_HIDDEN = 1.3
_CORNER_REACH = 0.8
_LEAST_MARGIN, _MOST_MARGIN, _BEHIND = 0.015, 0.1, 0.3


@dataclass(eq=False)
class Wall(TurnedBox):
    """A box without thickness. Its own x runs along the wall, and its y points into the room."""

    noise_margin: float = 0  # how far noise scatters its readings

    @property
    def normal(self) -> Array:
        return np.array([-np.sin(self.yaw), np.cos(self.yaw), 0])

    def along_and_ahead(self, x: float, y: float) -> tuple[float, float]:
        """How far a point lies along the wall from its start, and how far ahead of the wall."""
        cos, sin = math.cos(self.yaw), math.sin(self.yaw)
        return x * cos + y * sin - self.low.item(0), y * cos - x * sin - self.low.item(1)

    def corners(self) -> Array:
        (left, y, bottom), (right, _, top) = self.low, self.high
        local = [(right, y, bottom), (left, y, bottom), (left, y, top), (right, y, top)]
        return np.array(local) @ yaw_rotation(-self.yaw)

    def slab(self, behind: float, ahead: float) -> TurnedBox:
        """The box that reaches this far behind the wall and this far ahead of it."""
        return TurnedBox(self.yaw, self.low - (0, behind, 0), np.add(self.high, (0, ahead, 0)))


def find_walls(storey: Storey, ceiling: float | None) -> list[Wall]:
    """Find the storey's walls, and claim their voxels."""
    upright = [patch for patch in storey.patches if not patch.normal[2]]
    centres, normals = np.array([p.centre for p in upright]), np.array([p.normal for p in upright])
    is_ungrouped, found = np.ones(len(upright), bool), []
    for index, patch in enumerate(upright):
        if not is_ungrouped[index] or patch.area < _LEAST_AREA / 3 or not _is_wall(storey, patch):
            continue
        group, is_ungrouped[index] = [patch], False
        wall = _fitted(storey, group)
        # A short wall's direction is unsure, so it is made square to the room.
        if wall.size[0] < 2 and abs(storey.skew(wall.yaw)) < 2 * SQUARE_ANGLE:
            points = storey.voxels.points.take(patch.members, 0)
            wall = _at_yaw(points, wall.yaw - storey.skew(wall.yaw))
        for _ in range(4):  # Each fit is more exact than the last, so more patches may join.
            offsets = np.abs(centres @ wall.normal - wall.low[1])
            in_plane = is_ungrouped & (normals @ wall.normal > _PARALLEL) & (offsets < _SAME_PLANE)
            joined = [k for k in np.flatnonzero(in_plane) if _joins(storey, wall, upright[k])]
            is_ungrouped[joined] = False
            group += [upright[k] for k in joined]
            if joined or len(group) == 1:
                wall = _fitted(storey, group)
            if not joined:
                break
        if _is_solid(storey, wall, members := members_of(group)):
            found.append((wall, members))

    seen = [wall for wall, _ in found]
    found = [(wall, members) for wall, members in found if not _is_spurious(storey, wall, seen)]
    walls = [wall for wall, _ in found]
    for wall in walls:
        if storey.floor and storey.above_floor(wall.low[2]) < _MOST_HIDDEN:
            wall.low[2] = storey.floor.height
        if ceiling is not None and ceiling - wall.high[2] < _MOST_HIDDEN:
            wall.high[2] = max(ceiling, wall.low[2] + _LEAST_SIDE)
    _meet_at_corners(walls)
    for wall, members in found:
        _claim_voxels(storey, wall, members)
    return walls


def _claim_voxels(storey: Storey, wall: Wall, members: Array) -> None:
    """Claim the voxels within the wall's noise, and those near it that are not furniture."""
    voxels, normal, offset = storey.voxels, wall.normal, wall.low[1]
    wall.noise_margin = min(max(3 * _noise(storey, wall, members), _LEAST_MARGIN), _MOST_MARGIN)
    slab = wall.slab(_BEHIND, _MOST_MARGIN)
    near = storey.within(slab.grown(0, slab.low[2] - 0.2, slab.high[2] + 0.2))
    is_in_margin = voxels.points.take(near, 0) @ normal - offset < wall.noise_margin
    is_wall = is_in_margin | (voxels.share(near, voxels.kinds.is_furniture) < 0.25)
    voxels.is_unclaimed[near[is_wall]] = False


def _is_wall(storey: Storey, patch: PlanePatch) -> bool:
    kinds, top = storey.voxels.kinds, storey.voxels.heights.take(patch.members).max()
    if "wall" not in kinds:
        return patch.area > 1 and not storey.above_floor(top) < 1.5
    wall, on_walls = patch.shares[kinds["wall"]], patch.shares @ kinds.among(*ON_WALLS)
    is_tall = storey.above_floor(top) > OVER_FURNITURE and patch.area > 1.5
    return bool((wall > 0.2 and on_walls > 0.5) or (is_tall and on_walls > 0.2))


def _fitted(storey: Storey, patches: list[PlanePatch]) -> Wall:
    points = storey.voxels.points.take(members_of(patches), 0)
    x, y = points[:, 0] - points[:, 0].mean(), points[:, 1] - points[:, 1].mean()
    yaw = float(np.arctan2(2 * (x * y).sum(), (x * x - y * y).sum()) / 2)
    facing = np.cos(yaw) * patches[0].normal[1] - np.sin(yaw) * patches[0].normal[0]
    return _at_yaw(points, yaw if facing > 0 else yaw + np.pi)


def _at_yaw(points: Floats, yaw: float) -> Wall:
    box = TurnedBox.around(points, yaw, 0.002)
    wall = Wall(box.yaw, box.low, box.high)
    wall.low[1] = wall.high[1] = median(points @ wall.normal)
    return wall


def _joins(storey: Storey, wall: Wall, patch: PlanePatch) -> bool:
    """Whether a patch in the wall's plane is part of the wall.

    The gap between them may be as wide as a doorway, or wider if nothing was seen behind the gap.
    """
    along, across, _ = wall.local(storey.voxels.points.take(patch.members, 0)).T
    if patch.area < 1 and np.mean(np.abs(across - wall.low[1]) < _SAME_PLANE) < 0.8:
        return False
    start, stop = min(wall.high[0], along.max()), max(wall.low[0], along.min())
    if stop - start > (_LONGEST_GAP if _is_wall(storey, patch) else 0.1):
        return False
    if stop - start <= _DOORWAY:
        return True
    y, (bottom, top) = wall.low[1], (wall.low[2] - _MOST_HIDDEN, wall.low[2] + 0.3)
    behind = TurnedBox(wall.yaw, np.array([start, y - 1, bottom]), np.array([stop, y - 0.2, top]))
    return len(storey.within(behind)) < 20 * (stop - start)


def _is_solid(storey: Storey, wall: Wall, members: Array) -> bool:
    """Whether the voxels fill the wall and face the cameras.

    Glass and depth edges leave ragged sheets of readings, askew or edge-on to the camera.
    """
    voxels, area = storey.voxels, len(members) * VOXEL**2
    is_sunk = storey.above_floor(wall.high[2]) < _LEAST_SIDE
    if is_sunk or area < _LEAST_AREA or wall.size[::2].min() < _LEAST_SIDE:
        return False
    facing = voxels.mean_toward(members) @ wall.normal
    fill = area / wall.size[::2].prod()
    if abs(storey.skew(wall.yaw)) < SQUARE_ANGLE:
        return bool(facing > 0.15 and (fill > 0.4 or area > 2))
    is_clear = area > 1.5 or _noise(storey, wall, members) < 0.012
    return bool(facing > 0.2 and (area > 3 or (fill > 0.6 and is_clear)))


def _noise(storey: Storey, wall: Wall, members: Array) -> float:
    offsets = storey.voxels.points.take(members, 0) @ wall.normal - wall.low[1]
    return median(np.abs(offsets))


def _is_spurious(storey: Storey, wall: Wall, walls: list[Wall]) -> bool:
    """Whether the wall is a copy of a longer one, or furniture with more of the room behind it."""
    (x, y, _), width, top = wall.centre.tolist(), wall.size[0], wall.high[2]
    may_be_furniture = width < _WIDEST_FURNITURE and not storey.above_floor(top) > OVER_FURNITURE
    behind = wall.slab(_FURNITURE_DEPTH, -0.2).grown(0, top + VOXEL, top + _MOST_HIDDEN)
    if may_be_furniture and len(storey.within(behind)) * VOXEL**2 > 0.1 * width:
        return True
    if width < _FURNITURE_DEPTH and storey.above_floor(top) < _MOST_HIDDEN:
        return True
    for other in walls:
        along, ahead = other.along_and_ahead(x, y)
        if other is wall or abs(ahead) > _FURNITURE_DEPTH:
            continue
        slack = _DOORWAY if may_be_furniture and width < _WIDEST_CUPBOARD and ahead > 0.25 else 0
        if not -slack < along < other.size[0] + slack:
            continue
        if np.cos(other.yaw - wall.yaw) > _PARALLEL:
            reach = _FURNITURE_DEPTH if may_be_furniture else _SAME_PLANE
            if -_BEHIND < ahead < reach and (slack or other.size[0] > width):
                return True
        elif may_be_furniture and other.high[2] > top + 0.15 and 0 < ahead < width / 2 + 0.2 < 0.7:
            return True  # It is the side of furniture that stands against the other wall.
    return False


def _meet_at_corners(walls: list[Wall]) -> None:
    """Move each wall's end to where it crosses another wall, if that is near an end of both."""
    if not walls:
        return
    normals = np.array([wall.normal[:2] for wall in walls])
    alongs = normals[:, ::-1] * (1, -1)
    offsets = np.array([wall.low[1] for wall in walls])
    spans = np.array([(wall.low[0], wall.high[0]) for wall in walls])
    sines = alongs @ normals.T
    with np.errstate(divide="ignore", invalid="ignore"):
        # Row i, column j is how far along wall i it crosses wall j.
        crossings = (offsets - offsets[:, None] * (normals @ normals.T)) / sines
        beyond = np.stack([spans[:, :1] - crossings, crossings - spans[:, 1:]])
        can_meet = (np.abs(sines) > 0.4) & (beyond.max(axis=0).T < _CORNER_REACH)
    for end in (0, 1):
        costs = np.where(can_meet & (beyond[end] > -0.15), np.abs(beyond[end]), np.inf)
        for i, j in enumerate(costs.argmin(axis=1)):
            if costs[i, j] < _CORNER_REACH and beyond[1 - end, i, j] < -_LEAST_SIDE / 2:
                (walls[i].high if end else walls[i].low)[0] = crossings[i, j]
