"""Tables, desks and counters, found by their tops."""

import numpy as np
import shapely

from roomsense.arrays import Array
from roomsense.room.fitting import Block, best_yaw
from roomsense.room.matter import Patch
from roomsense.room.outlines import corners, outline
from roomsense.room.placing import reach_walls
from roomsense.room.storey import Storey
from roomsense.room.survey import VOXEL
from roomsense.room.things import Box, Surface
from roomsense.room.walls import Wall

_LOWEST, _HIGHEST, _OVER_SEATS = 0.25, 1.3, 0.58
_HIGHEST_BED = 0.68
_LEAST_AREA, _NARROWEST = 0.15, 0.2
_SAME_HEIGHT, _SKIN = 0.04, 0.035
_CLUTTER_GAP, _CLUTTER_HEIGHT, _APRON = 0.6, 0.45, 0.13
_SEATS = ("chair", "sofa")
_STANDS_ON_TABLES = ("television", "lamp", "person", "sink")


def find_tables(storey: Storey, walls: list[Wall]) -> list[tuple[Box, Surface]]:
    """Also takes their voxels, and those of the clutter on them."""
    matter, tables = storey.matter, []
    level = [
        patch
        for patch in storey.patches
        if patch.normal[2] > 0
        and patch.area > 0.05
        and not storey.above_floor(patch.centre[2]) < _LOWEST
        and not storey.above_floor(patch.centre[2]) > _HIGHEST
    ]
    for patch in level:
        if patch.area < _LEAST_AREA / 2 or matter.is_free.take(patch.members).mean() < 0.5:
            continue
        if (kind := _kind(storey, patch)) is None:
            continue
        height = float(np.median(matter.heights.take(patch.members)))
        members = _whole_top(storey, patch, height, kind)
        if storey.above_floor(height) < _OVER_SEATS:  # Seats may be flush with it.
            members = members[matter.share(members, matter.kinds.among(*_SEATS)) < 0.3]
        if len(members) * VOXEL**2 < _LEAST_AREA / 2:
            continue
        points = matter.points.take(members, 0)
        yaw = best_yaw(points, storey.yaw)
        plan = outline(points, yaw, _CLUTTER_GAP, _NARROWEST)
        if plan.area < _LEAST_AREA:
            continue
        block = Block.around(corners(plan, height, True), yaw, 0)
        block.low[2] = storey.floor.height if storey.floor else _lowest_part(storey, block, kind)
        is_rectangle = plan.area > 0.85 * block.size[:2].prod()
        reach_walls(block, walls, 0.1)
        if is_rectangle:
            plan = shapely.Polygon(block.footprint())
        _take(storey, block, plan, kind)
        top = Surface.through("top", corners(plan, height, True))
        tables.append((Box.of(block, matter, members, kind), top))
    return tables


def _kind(storey: Storey, patch: Patch) -> int | None:
    """Table or counter, by its labels or else by its shape."""
    kinds, above = storey.matter.kinds, storey.above_floor(patch.centre[2])
    table, counter = kinds["table"], kinds["counter"]
    if patch.shares[table] + patch.shares[counter] > 0.4:
        if "bed" in kinds and above < _HIGHEST_BED and patch.area > 1 and _has_sides(storey, patch):
            return None
        return table if patch.shares[table] >= patch.shares[counter] else counter
    if "counter" not in kinds and patch.shares[kinds["storage"]] > 0.4 and 0.8 < above < 1.05:
        return kinds["storage"]
    is_seat = patch.shares @ kinds.among(*_SEATS) > 0.5 and above < _OVER_SEATS
    if is_seat or kinds.is_unknown(int(patch.shares.argmax())):
        return None
    return table if storey.floor and patch.area > 0.3 and _is_hollow(storey, patch) else None


def _has_sides(storey: Storey, patch: Patch) -> bool:
    block, height = _around(storey, patch), patch.centre[2]
    band = block.grown(0.1, height - 0.3, height - 0.15)
    sides = len(storey.within(band)) - len(
        storey.within(band.grown(-0.2, band.low[2], band.high[2]))
    )
    is_closed = sides * VOXEL**2 > 0.15 * block.size[:2].sum()
    return bool(is_closed and block.size[:2].min() > 0.85 and not _is_hollow(storey, patch))


def _around(storey: Storey, patch: Patch) -> Block:
    points = storey.matter.points.take(patch.members, 0)
    return Block.around(points, best_yaw(points, storey.yaw), 0.03)


def _is_hollow(storey: Storey, patch: Patch) -> bool:
    """Beds and cabinets have sides, and hide the floor beneath them."""
    assert storey.floor
    floor = storey.floor.height
    beneath = _around(storey, patch).grown(-0.1, floor - 0.1, floor + 0.1)
    if beneath.size.min() < 0.1:
        return False
    return bool(len(storey.within(beneath)) * VOXEL**2 > 0.2 * beneath.size[:2].prod())


def _whole_top(storey: Storey, patch: Patch, height: float, kind: int) -> Array:
    """With its rim, and the parts that clutter cuts off."""
    matter = storey.matter
    block = Block.around(matter.points.take(patch.members, 0), storey.yaw, 0)
    near = storey.within(block.grown(2.0, height - _SAME_HEIGHT, height + _SAME_HEIGHT))
    near = near[matter.is_free.take(near)]
    is_own = np.zeros(len(matter.points), bool)
    is_own[patch.members] = True
    is_top = (matter.normals[near, 2] > 0) | (matter.kind.take(near) == kind)
    for part in matter.clusters(near[is_top], (0.1, 0.1, 10), 1):
        is_own[part] |= is_own.take(part).any()
    core = Block.around(matter.points[is_own], storey.yaw, 0)
    rim = near[core.grown(0.1, height - _SKIN, height + _SKIN).holds(matter.points.take(near, 0))]
    is_own[rim] = True
    return np.flatnonzero(is_own)


def _lowest_part(storey: Storey, top: Block, kind: int) -> float:
    matter, height = storey.matter, top.high[2]
    beneath = storey.within(top.grown(0, height - _HIGHEST, height))
    own = beneath[matter.kind.take(beneath) == kind]
    return float(matter.heights.take(own).min(initial=height - VOXEL))


def _take(storey: Storey, block: Block, plan: shapely.Polygon, kind: int) -> None:
    matter, height = storey.matter, block.high[2]
    near = storey.within(block.grown(0.1, block.low[2], height + _CLUTTER_HEIGHT))
    near = near[matter.is_free.take(near)]
    x, y, z = matter.points.take(near, 0).T
    near_kinds, among = matter.kind.take(near), matter.kinds.among
    is_seat = among(*_SEATS)[near_kinds]
    is_over = shapely.contains_xy(plan.buffer(0.06, join_style="mitre"), x, y)
    is_board = (z > height - _APRON) & (z < height + VOXEL)
    is_clutter = (z > height) & ~among(*_STANDS_ON_TABLES)[near_kinds]
    is_taken = is_over & (is_board | is_clutter | ((z < height) & ~is_seat))
    matter.is_free[near[is_taken | (near_kinds == kind)]] = False
