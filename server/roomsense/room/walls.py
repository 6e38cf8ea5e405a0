"""Walls: one upright rectangle for each, through its doors, windows and pictures."""

from dataclasses import dataclass

import numpy as np

from roomsense.arrays import Array
from roomsense.geometry.cloud import yaw_rotation
from roomsense.room.fitting import Block
from roomsense.room.kinds import ON_WALLS
from roomsense.room.matter import Patch, members_of
from roomsense.room.storey import Storey

_PARALLEL = 0.94  # a cosine
_SAME_PLANE = 0.13
_DOORWAY, _LONGEST_GAP = 1.3, 5.0
_LEAST_AREA, _LEAST_SIDE = 0.4, 0.3
OVER_FURNITURE = 2.25
_MOST_HIDDEN = 1.3  # Furniture hides this much of a wall's foot, and cameras miss as much above.
_CORNER_REACH = 0.8
_THINNEST_SKIN, _THICKEST_SKIN, _BEHIND = 0.015, 0.1, 0.3


@dataclass(eq=False)
class Wall(Block):
    """A block without thickness. Its own x runs along it, and its y points into the room."""

    @property
    def normal(self) -> Array:
        return np.array([-np.sin(self.yaw), np.cos(self.yaw), 0])

    def corners(self) -> Array:
        (left, y, bottom), (right, _, top) = self.low, self.high
        local = [(right, y, bottom), (left, y, bottom), (left, y, top), (right, y, top)]
        return np.array(local) @ yaw_rotation(-self.yaw)

    def slab(self, behind: float, ahead: float) -> Block:
        return Block(self.yaw, self.low - (0, behind, 0), self.high + (0, ahead, 0))


def find_walls(storey: Storey, ceiling: float | None) -> list[Wall]:
    """Also takes their voxels."""
    upright = [patch for patch in storey.patches if not patch.normal[2]]
    centres, normals = np.array([p.centre for p in upright]), np.array([p.normal for p in upright])
    is_open, found = np.ones(len(upright), bool), []
    for index, patch in enumerate(upright):
        if not is_open[index] or patch.area < _LEAST_AREA / 3 or not _is_wall(storey, patch):
            continue
        group, is_open[index] = [patch], False
        wall = _fitted(storey, group)
        for _ in range(4):  # Each fit is truer, so it may reach more.
            offsets = np.abs(centres @ wall.normal - wall.low[1])
            in_plane = is_open & (normals @ wall.normal > _PARALLEL) & (offsets < _SAME_PLANE)
            joined = [k for k in np.flatnonzero(in_plane) if _joins(storey, wall, upright[k])]
            if not joined:
                break
            is_open[joined] = False
            group += [upright[k] for k in joined]
            wall = _fitted(storey, group)
        if sum(p.area for p in group) >= _LEAST_AREA and wall.size[::2].min() >= _LEAST_SIDE:
            found.append((wall, members_of(group)))

    seen = [wall for wall, _ in found]
    found = [(wall, members) for wall, members in found if not _is_furniture(storey, wall, seen)]
    walls = [wall for wall, _ in found]
    for wall in walls:
        if storey.floor and storey.above_floor(wall.low[2]) < _MOST_HIDDEN:
            wall.low[2] = storey.floor.height
        if ceiling is not None and ceiling - wall.high[2] < _MOST_HIDDEN:
            wall.high[2] = max(ceiling, wall.low[2] + _LEAST_SIDE)
    _meet_at_corners(walls)
    for wall, members in found:
        _take(storey, wall, members)
    return walls


def _take(storey: Storey, wall: Wall, members: Array) -> None:
    """All that is within the wall's own noise, and a little further if it is not furniture."""
    matter, normal, offset = storey.matter, wall.normal, wall.low[1]
    noise = np.median(np.abs(matter.points.take(members, 0) @ normal - offset))
    skin = np.clip(3 * noise, _THINNEST_SKIN, _THICKEST_SKIN)
    slab = wall.slab(_BEHIND, _THICKEST_SKIN)
    near = storey.within(slab.grown(0, slab.low[2] - 0.2, slab.high[2] + 0.2))
    is_skin = matter.points.take(near, 0) @ normal - offset < skin
    matter.is_free[near[is_skin | (matter.share(near, matter.kinds.is_furniture) < 0.25)]] = False


def _is_wall(storey: Storey, patch: Patch) -> bool:
    kinds, top = storey.matter.kinds, storey.matter.heights.take(patch.members).max()
    if "wall" not in kinds:
        return patch.area > 1 and not storey.above_floor(top) < 1.5
    wall, on_walls = patch.shares[kinds["wall"]], patch.shares @ kinds.among(*ON_WALLS)
    is_tall = storey.above_floor(top) > OVER_FURNITURE and patch.area > 1.5
    return bool((wall > 0.2 and on_walls > 0.5) or (is_tall and on_walls > 0.2))


def _fitted(storey: Storey, patches: list[Patch]) -> Wall:
    points = storey.matter.points.take(members_of(patches), 0)
    x, y = points[:, 0] - points[:, 0].mean(), points[:, 1] - points[:, 1].mean()
    yaw = float(np.arctan2(2 * (x * y).sum(), (x * x - y * y).sum()) / 2)
    facing = np.cos(yaw) * patches[0].normal[1] - np.sin(yaw) * patches[0].normal[0]
    block = Block.around(points, yaw if facing > 0 else yaw + np.pi, 0.002)
    wall = Wall(block.yaw, block.low, block.high)
    wall.low[1] = wall.high[1] = np.median(points @ wall.normal)
    return wall


def _joins(storey: Storey, wall: Wall, patch: Patch) -> bool:
    """Across a doorway, or a longer gap unless the room is seen to go on behind that."""
    along = wall.local(storey.matter.points.take(patch.members, 0))[:, 0]
    start, stop = min(wall.high[0], along.max()), max(wall.low[0], along.min())
    if stop - start > (_LONGEST_GAP if _is_wall(storey, patch) else 0.1):
        return False
    if stop - start <= _DOORWAY:
        return True
    y, (bottom, top) = wall.low[1], (wall.low[2] - _MOST_HIDDEN, wall.low[2] + 0.3)
    behind = Block(wall.yaw, np.array([start, y - 1, bottom]), np.array([stop, y - 0.2, top]))
    return len(storey.within(behind)) < 20 * (stop - start)


def _is_furniture(storey: Storey, wall: Wall, walls: list[Wall]) -> bool:
    """Whether a higher wall shows above it, close behind it or at its end."""
    if storey.above_floor(wall.high[2]) > OVER_FURNITURE:
        return False
    centre, width = wall.centre, wall.size[0]
    for other in walls:
        if other.high[2] > wall.high[2] + 0.15:
            along, ahead, _ = other.local(centre) - other.low
            is_parallel = np.cos(other.yaw - wall.yaw) > _PARALLEL
            reach = 0.9 if is_parallel else width / 2 + 0.2 if width < 1 else 0
            if 0 < along < other.size[0] and _SAME_PLANE < ahead < reach:
                return True
    return False


def _meet_at_corners(walls: list[Wall]) -> None:
    """Move each end to where it crosses another wall, if that is near an end of both."""
    if not walls:
        return
    normals = np.array([wall.normal[:2] for wall in walls])
    alongs = normals[:, ::-1] * (1, -1)
    offsets = np.array([wall.low[1] for wall in walls])
    spans = np.array([(wall.low[0], wall.high[0]) for wall in walls])
    sines = alongs @ normals.T
    with np.errstate(divide="ignore", invalid="ignore"):
        # How far along wall i it crosses wall j
        crossings = (offsets - offsets[:, None] * (normals @ normals.T)) / sines
        beyond = np.stack([spans[:, :1] - crossings, crossings - spans[:, 1:]])
        can_meet = (np.abs(sines) > 0.4) & (beyond.max(axis=0).T < _CORNER_REACH)
    for end in (0, 1):
        costs = np.where(can_meet & (beyond[end] > -0.15), np.abs(beyond[end]), np.inf)
        for i, j in enumerate(costs.argmin(axis=1)):
            if costs[i, j] < _CORNER_REACH and beyond[1 - end, i, j] < -_LEAST_SIDE / 2:
                (walls[i].high if end else walls[i].low)[0] = crossings[i, j]
