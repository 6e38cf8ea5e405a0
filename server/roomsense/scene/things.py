"""Boxes around the cells that vote together, fitted to what was seen."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from roomsense.geometry.cuboid import Cuboid, shared_volumes, volumes
from roomsense.geometry.regions import connected
from roomsense.geometry.rotations import yaw_rotation
from roomsense.geometry.voxels import build_levels, cell_keys, number_cells
from roomsense.room.snapshot import VOXEL
from roomsense.room.stored_scene import Box
from roomsense.scene.cells import CELL
from roomsense.scene.grouping import Grouped, main_yaw
from roomsense.scene.kinds import IS_THING, KINDS, among
from roomsense.scene.observed import Observed
from roomsense.scene.votes import FRONT, QUALITY, SIDES, cluster, voted_box
from roomsense.support.arrays import Array, Floats

# A thing is reported once its confidence passes the first, and until it falls under the second.
ESTABLISHED, DOUBTED = 0.3, 0.15
_ENOUGH_CELLS = 12  # A thing with this many sound cells has 63% of the confidence that it could.
_LEAST_CELLS, _LEAST_VOXELS = 4, 30
_SQUARE = math.radians(7)
_CLEAR = 0.45  # A mean of directions that is longer than this is clear.
_NEAR_FACE = 0.12
_SAME_THING = 0.5  # A box that shares this much of itself with a better one of its kind is dropped.
_IS_BOXED = IS_THING & ~among("door", "window")  # Those two are found in their walls.
_FACELESS = among("table", "lamp", "plant", "bin", "person", "stairs", "curtain", "bathtub")
_ANY_LENGTH, _SHELF = among("shelf", "storage", "counter", "table", "sofa"), KINDS.index("shelf")
_JOINED, _SLACK = 0.15, 1.35
_CORNERS = np.indices((2, 2, 2)).reshape(3, -1).T
_SLAB = (np.indices((4, 4, 4)).reshape(3, -1).T + 0.5) / 4


@dataclass(eq=False)
class Thing:
    """Its vote is in the turned coordinates of `grouped`, and all else in the room's."""

    grouped: Grouped
    members: Array  # its voxels
    odds: Floats  # of each of the grouping's kinds
    vote: Floats
    confidence: float
    box: Cuboid

    @property
    def points(self) -> Floats:
        return self.grouped.voxels.points.take(self.members, axis=0)

    def label(self, kind: int) -> int:
        evidence = self.grouped.voxels.evidence.take(self.members[::3], axis=0).mean(axis=0)
        return self.grouped.kinds.label(kind, evidence)


def find_things(grouped: Grouped) -> list[Thing]:
    """The most confident first."""
    weights = grouped.odds @ _IS_BOXED.astype(np.float32)
    weights *= weights > 0.4
    owners = cluster(grouped.votes, grouped.odds, weights)
    (cells,) = np.nonzero(owners >= 0)
    cells = cells[np.argsort(owners[cells], kind="stable")]
    starts = np.flatnonzero(np.diff(owners[cells], prepend=-1))
    trust = (weights * grouped.votes[:, QUALITY] + 1e-6)[cells, None]
    columns = grouped.votes[cells] * trust, grouped.odds[cells] * trust, trust
    votes, odds, totals = (np.add.reduceat(column, starts) for column in columns)
    votes, odds = votes / totals, odds / totals
    support = np.add.reduceat((weights * grouped.soundness)[cells], starts)
    sizes = np.diff(starts, append=len(cells))
    confidences = votes[:, QUALITY] * np.sqrt(support / sizes * (odds * _IS_BOXED).max(axis=1))
    confidences *= 1.3 * -np.expm1(-support / _ENOUGH_CELLS)
    things, owner_of_voxel = _of_unknown_classes(grouped), owners[grouped.cell_of]
    (owned,) = np.nonzero(owner_of_voxel >= 0)
    for k in np.argsort(-confidences):
        if confidences[k] > DOUBTED and sizes[k] >= _LEAST_CELLS:
            members = owned[owner_of_voxel[owned] == owners[cells[starts[k]]]]
            if grouped.shares[members, len(KINDS) :].sum() < 127 * len(members):
                box = voted_box(votes[k], _voted_yaw(votes[k]))
                box.yaw += grouped.yaw
                confidence = min(float(confidences[k]), 1)
                things.append(
                    Thing(grouped, members, odds[k] * _IS_BOXED, votes[k], confidence, box)
                )
    return _without_doubles(things)


def _voted_yaw(vote: Floats) -> float:
    """Most furniture is square to the walls, and a round thing has no direction of its own."""
    x, y = vote[SIDES]
    yaw = math.atan2(y, x) / 4
    return yaw if abs(yaw) > _SQUARE and math.hypot(x, y) > _CLEAR else 0


def _without_doubles(things: list[Thing]) -> list[Thing]:
    """Two things cannot be in one place. They are parts of a larger one, or the worse is false."""
    kept: list[Thing] = []
    for thing in things:
        boxes = [other.box for other in kept if other.box.may_touch(thing.box)]
        shares = shared_volumes([thing.box], boxes)[0] if boxes else ()
        near = [other for other in kept if other.box in boxes]
        for other, shared in zip(near, shares, strict=True):
            smaller, larger = sorted(volumes([thing.box, other.box]))
            kind, other_kind = thing.odds.argmax(), other.odds.argmax()
            if (
                kind == other_kind
                and kind < len(KINDS)
                and _ANY_LENGTH[kind]
                and shared > _JOINED * smaller
            ):
                whole = Cuboid.around(
                    np.vstack([each.box.at_shares(_CORNERS) for each in (thing, other)]),
                    other.box.yaw,
                    0,
                )
                if whole.size.prod() < _SLACK * (smaller + larger - shared) or kind == _SHELF:
                    other.box, other.members = whole, np.concatenate([other.members, thing.members])
                    break
            if shared > _SAME_THING * (smaller if kind == other_kind else larger):
                break
        else:
            kept.append(thing)
    return kept if len(kept) == len(things) else _without_doubles(kept)


def _of_unknown_classes(grouped: Grouped) -> list[Thing]:
    """A user's model may have classes that the network never met. Their touching voxels are one."""
    if grouped.shares.shape[1] == len(KINDS):
        return []
    kind_of, things = grouped.shares.argmax(axis=1), []
    for kind in np.unique(kind_of[kind_of >= len(KINDS)]):
        (voxels,) = np.nonzero(kind_of == kind)
        cell_of, keys = number_cells(cell_keys(grouped.voxels.points[voxels], CELL))
        parts = connected(build_levels(keys, 2)[0].neighbours)[cell_of]
        for part in np.flatnonzero(np.bincount(parts) >= _LEAST_VOXELS):
            members = voxels[parts == part]
            points, odds = (
                grouped.voxels.points[members],
                grouped.shares[members].mean(axis=0) / 255,
            )
            confidence = float(odds[kind] * grouped.voxels.soundness[members].mean() ** 0.5)
            box = Cuboid.around(points, main_yaw(points)).grown(VOXEL / 4)
            things.append(Thing(grouped, members, odds, 0 * grouped.votes[0], confidence, box))
    return things


def fitted(thing: Thing, earlier: Box | None, walls: Array, observed: Observed) -> Box | None:
    """What is unclear now stays as it was `earlier`. None if the model has no name for the thing.

    `walls` has the two ends of each wall of its storey.
    """
    kinds, kind, box = thing.grouped.kinds, int(thing.odds.argmax()), thing.box
    if earlier is not None:
        then = int(kinds.of_class[earlier.label])
        kind = then if then < len(thing.odds) and thing.odds[then] > thing.odds[kind] / 2 else kind
    label = (
        earlier.label if earlier and kinds.of_class[earlier.label] == kind else thing.label(kind)
    )
    if not kinds.is_thing(label):
        return None
    yaw = box.nearest_to_yaw(earlier.yaw if earlier else 0).yaw
    if earlier and (abs(yaw - earlier.yaw) < _SQUARE or math.hypot(*thing.vote[SIDES]) < _CLEAR):
        yaw = earlier.yaw
    box = box.nearest_to_yaw(yaw)
    box = _onto_what_was_seen(Cuboid.at(box.centre, box.size, yaw), thing, observed)
    _against_walls(box, walls)
    front = None
    if kind < len(KINDS) and not _FACELESS[kind]:
        x, y = thing.vote[FRONT]
        front = math.atan2(y, x) + thing.grouped.yaw
        if earlier and earlier.front is not None and math.hypot(x, y) < _CLEAR:
            front = earlier.front
        front = yaw + round((front - yaw) / (math.pi / 2)) * math.pi / 2
    return stored_box(box, label=label, confidence=thing.confidence, front=front)


def _onto_what_was_seen(box: Cuboid, thing: Thing, observed: Observed) -> Cuboid:
    """A face moves to the thing's last voxels, unless much lies between that no camera saw."""
    seen = Cuboid.around(thing.points, box.yaw)
    for axis in range(3):
        for own, other, sign in (box.low, seen.low, -1), (box.high, seen.high, 1):
            gap = sign * (own[axis] - other[axis])
            if gap > _NEAR_FACE and (axis, sign) != (2, -1):
                slab = Cuboid(box.yaw, box.low.copy(), box.high.copy())
                (slab.low if sign > 0 else slab.high)[axis] = other[axis] + sign * VOXEL
                gap *= observed.is_empty(slab.at_shares(_SLAB)).mean() < 0.6
            if -2 * _NEAR_FACE < gap <= _NEAR_FACE:
                own[axis] = other[axis]
    if (grounds := thing.grouped.grounds) is not None:
        ground = np.sort(grounds[thing.members])[len(thing.members) // 2]
        box.low[2] = ground if box.low[2] < ground + 1.5 * _NEAR_FACE else box.low[2]
    missing = np.maximum(VOXEL - box.size, 0) / 2
    return Cuboid(box.yaw, box.low - missing, box.high + missing)


def _against_walls(box: Cuboid, walls: Array) -> None:
    """A side that is near a wall, or beyond one, moves onto it."""
    ends = walls @ yaw_rotation(box.yaw)[:2, :2]
    middle, runs = (box.low + box.high)[:2] / 2, ends[:, 1] - ends[:, 0]
    for axis in 0, 1:
        along = ends[:, :, 1 - axis]
        is_beside = (along.min(axis=1) < middle[1 - axis]) & (middle[1 - axis] < along.max(axis=1))
        for wall in np.flatnonzero(
            is_beside & (np.abs(runs[:, axis]) < _SQUARE * np.abs(runs[:, 1 - axis]))
        ):
            place = np.interp(
                middle[1 - axis], *ends[wall, np.argsort(along[wall])].T[[1 - axis, axis]]
            )
            faces = np.sign(runs[wall, 1 - axis]) * (1 if axis else -1)
            side = box.low if faces > 0 else box.high
            if (
                faces * (middle[axis] - place) > VOXEL
                and faces * (side[axis] - place) < _NEAR_FACE / 2
            ):
                side[axis] = place


def stored_box(box: Cuboid, **fields: Any) -> Box:
    return Box(center=box.centre.tolist(), size=box.size.tolist(), yaw=box.yaw, **fields)
