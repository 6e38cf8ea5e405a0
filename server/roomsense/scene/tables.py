"""Tables, desks and counters, found by their tops."""

import numpy as np
import shapely

from roomsense.room.snapshot import VOXEL
from roomsense.room.stored_scene import Box, Surface
from roomsense.scene.boxes import stored_box
from roomsense.scene.fitting import TurnedBox, best_yaw, median
from roomsense.scene.hidden_sides import reach_walls
from roomsense.scene.outlines import corners, outline
from roomsense.scene.splitting import best_cut
from roomsense.scene.storey import Storey
from roomsense.scene.voxels import PlanePatch
from roomsense.scene.walls import Wall
from roomsense.support.arrays import Array

# These are heights above the floor.
_LOWEST, _OVER_SEATS, _OVER_BEDS, _HIGHEST = 0.25, 0.58, 0.68, 1.3
_COUNTERS = (0.84, 0.98)
_LEAST_AREA, _NARROWEST = 0.15, 0.2
_RIM, _APRON, _CLUTTER_GAP, _CLUTTER_HEIGHT = 0.04, 0.13, 1.1, 0.45
_SEATS = ("chair", "sofa")
_STANDS_ON_TABLES = ("television", "lamp", "person", "sink")
_ABOVE = 14  # the column of the voxel above, in the table of neighbours


def find_tables(storey: Storey, walls: list[Wall]) -> list[tuple[Box, Surface]]:
    """Find each table's box and top, and claim its voxels and those of the clutter on it."""
    voxels, tables = storey.voxels, []
    patches = [patch for patch in storey.patches if patch.normal[2] > 0]
    for patch in patches:
        above = storey.above_floor(patch.centre[2])
        if above < _LOWEST or above > _HIGHEST:
            continue
        if patch.area < _LEAST_AREA / 2 or voxels.is_unclaimed.take(patch.members).mean() < 0.5:
            continue
        if (kind := _kind(storey, patch)) is None:
            continue
        height = median(voxels.heights.take(patch.members))
        whole = _whole_top(storey, patch, height, kind)
        if len(whole) * VOXEL**2 < _LEAST_AREA / 2:
            continue
        members, plan, yaw = _largest_arm(storey, whole)
        if plan.area < _LEAST_AREA:
            continue
        box = TurnedBox.around(corners(plan, height, True), yaw, 0)
        if _is_bed(storey, box):
            continue
        box.low[2] = storey.floor.height if storey.floor else _lowest_part(storey, box, kind)
        is_rectangle = plan.area > 0.85 * box.size[:2].prod()
        reach_walls(box, walls, 0.1)
        if is_rectangle:
            plan = shapely.Polygon(box.footprint())
        _claim_voxels(storey, box, plan, kind)
        top = Surface.through("top", corners(plan, height, True))
        tables.append((stored_box(box, voxels, members, kind), top))
        # What is left may be another arm of an L, or another table a little higher or lower.
        left = np.union1d(patch.members, whole)
        is_unclaimed = voxels.is_unclaimed.take(left)
        if not is_unclaimed.all():
            left = left[is_unclaimed & (voxels.normals[left, 2] > 0)]
            patches += map(voxels.patch, voxels.clusters(left, (0.07, 0.07, 0.07), 60))
    return tables


def _kind(storey: Storey, patch: PlanePatch) -> int | None:
    """The kind of furniture that has this top, by its labels or else its shape; None to skip it."""
    kinds, above = storey.voxels.kinds, storey.above_floor(patch.centre[2])
    table, counter, storage = kinds["table"], kinds["counter"], kinds["storage"]
    is_on_cabinets = patch.shares[[counter, storage]].sum() > max(patch.shares[table], 0.25)
    if is_on_cabinets and patch.area > 0.5 and _COUNTERS[0] < above < _COUNTERS[1]:
        if "counter" not in kinds:
            return storage
        if patch.shares[[table, counter]].sum() > 0.03:
            return counter
    if patch.shares[[table, counter]].sum() > 0.4:
        return table if patch.shares[table] >= patch.shares[counter] else counter
    is_seat = patch.shares @ kinds.among(*_SEATS) > 0.5 and above < _OVER_SEATS
    if is_seat or patch.area < 0.3 or kinds.is_unknown(int(patch.shares.argmax())):
        return None
    points = storey.voxels.points.take(patch.members, 0)
    box = TurnedBox.around(points, best_yaw(points, storey.yaw), 0.03)
    return table if _is_hollow(storey, box) else None


def _is_hollow(storey: Storey, top: TurnedBox) -> bool:
    """Whether floor was seen beneath the top. Beds and cabinets hide the floor."""
    if not storey.floor or top.size[:2].min() < 0.3:
        return False
    beneath = top.grown(-0.1, storey.floor.height - 0.1, storey.floor.height + 0.1)
    return bool(len(storey.within(beneath)) * VOXEL**2 > 0.2 * beneath.size[:2].prod())


def _is_bed(storey: Storey, top: TurnedBox) -> bool:
    """Whether the top is a bed's: low and wide, with sides beneath it."""
    (width, length), height = sorted(top.size[:2]), top.high[2]
    is_low = storey.above_floor(height) < _OVER_BEDS
    if not ("bed" in storey.voxels.kinds and is_low and width > 0.85 and 1.4 < length < 2.3):
        return False
    beneath = storey.within(top.grown(0.1, height - 0.3, height - 0.15))
    sides = np.count_nonzero(storey.voxels.is_unclaimed.take(beneath)) * VOXEL**2 / 0.15
    return sides > 0.8 * width and not _is_hollow(storey, top)


def _whole_top(storey: Storey, patch: PlanePatch, height: float, kind: int) -> Array:
    """The voxels of a top, with its rim and the parts that clutter cuts off from the patch.

    The result is empty if the patch is too rough to be a top.
    """
    voxels = storey.voxels
    offsets = np.abs(voxels.heights.take(patch.members) - height)
    if (roughness := median(offsets)) > (0.03 if patch.area > 0.5 else 0.015):
        return patch.members[:0]
    flush = max(4 * roughness, 0.015)  # Seats are sometimes nearly as high.
    is_own = np.zeros(len(voxels.points) + 1, bool)
    is_own[patch.members] = offsets < flush

    box = TurnedBox.around(voxels.points.take(patch.members, 0), storey.yaw, 0)
    near = storey.within(box.grown(2.0, height - _RIM, height + _RIM))
    near = near[voxels.is_unclaimed.take(near)]
    rises, is_level = voxels.heights.take(near) - height, voxels.normals[near, 2] > 0
    is_bare = voxels.neighbours[near, _ABOVE] == len(voxels.points)
    is_rim = ~is_level & (is_bare | (voxels.kind.take(near) == kind))
    is_top = (rises < flush) & (is_rim | (is_level & (rises > -flush)))
    for part in voxels.clusters(near[is_top], (0.07, 0.07, 10), 12):
        is_own[part] |= is_own.take(part).any()
    others = near[~is_own.take(near)]
    is_own[others] = is_own.take(voxels.neighbours.take(others, 0)).any(axis=1)
    members = np.flatnonzero(is_own)
    if storey.above_floor(height) < _OVER_SEATS:
        members = members[voxels.share(members, voxels.kinds.among(*_SEATS)) < 0.3]
    if storey.above_floor(height) < _OVER_BEDS and patch.shares[kind] > 0.4:
        members = members[voxels.share(members, voxels.kinds.among("bed")) < 0.8]
    return members


def _largest_arm(storey: Storey, members: Array) -> tuple[Array, shapely.Polygon, float]:
    """The voxels, outline and yaw of a top, or of its larger arm if it is shaped like an L.

    One box around an L-shaped counter would take in half the kitchen.
    """
    points = storey.voxels.points.take(members, 0)
    yaw = best_yaw(points, storey.yaw)
    plan = outline(points, yaw, _CLUTTER_GAP, _NARROWEST)
    is_bent = 0.5 < plan.area < 0.55 * TurnedBox.around(points, yaw).size[:2].prod()
    if not is_bent or (is_first := best_cut(storey.voxels, members, yaw)) is None:
        return members, plan, yaw
    return _largest_arm(storey, members[is_first if is_first.mean() > 0.5 else ~is_first])


def _lowest_part(storey: Storey, top: TurnedBox, kind: int) -> float:
    voxels, height = storey.voxels, top.high[2]
    beneath = storey.within(top.grown(0, height - _HIGHEST, height))
    own = beneath[voxels.kind.take(beneath) == kind]
    return float(voxels.heights.take(own).min(initial=height - VOXEL))


def _claim_voxels(storey: Storey, box: TurnedBox, plan: shapely.Polygon, kind: int) -> None:
    voxels, height = storey.voxels, box.high[2]
    near = storey.within(box.grown(0.1, box.low[2], height + _CLUTTER_HEIGHT))
    near = near[voxels.is_unclaimed.take(near)]
    x, y, z = voxels.points.take(near, 0).T
    kinds, among = voxels.kind.take(near), voxels.kinds.among
    is_board = (z > height - _APRON) & (z < height + VOXEL)
    stays = np.where(z > height, among(*_STANDS_ON_TABLES)[kinds], among(*_SEATS)[kinds])
    is_over = shapely.contains_xy(plan.buffer(0.06, join_style="mitre"), x, y)
    voxels.is_unclaimed[near[(is_over & (is_board | ~stays)) | (kinds == kind)]] = False
