"""From a thing's vote to the box that is reported: fitted to what was seen, and kept steady."""

import math
from itertools import product
from typing import Any

import numpy as np

from roomsense.geometry.cuboid import Cuboid
from roomsense.room.snapshot import VOXEL
from roomsense.room.stored_scene import Box
from roomsense.scene.kinds import KINDS, among
from roomsense.scene.observed import Observed
from roomsense.scene.things import Thing
from roomsense.scene.votes import CLEAR, FRONT, SIDES, SQUARE

_NEAR_FACE, _MOSTLY, _STANDING = 0.16, 0.6, 0.2
_STRAYS = (
    0.02,
    0.06,
)  # A face lies between the places that leave these shares of the voxels outside.
_FACELESS = among("table", "lamp", "plant", "bin", "person", "stairs", "curtain", "bathtub")


def fitted(thing: Thing, earlier: Box | None, observed: Observed) -> Box | None:
    """What is unclear now stays as it was `earlier`. None if the model has no name for it."""
    if not thing.grouped.kinds.is_thing(label := _label(thing, earlier)):
        return None
    box = thing.box.nearest_to_yaw(earlier.yaw if earlier else 0)
    if earlier and (
        abs(box.yaw - earlier.yaw) < SQUARE / 3 or math.hypot(*thing.vote[SIDES]) < CLEAR
    ):
        box = Cuboid.at(box.centre, box.size, earlier.yaw)
    _onto_what_was_seen(box, thing, observed)
    missing = np.maximum(VOXEL - box.size, 0) / 2
    box = Cuboid(box.yaw, box.low - missing, box.high + missing)
    return stored_box(
        box, label=label, confidence=thing.confidence, front=_front(thing, box.yaw, earlier)
    )


def stored_box(box: Cuboid, **fields: Any) -> Box:
    return Box(center=box.centre.tolist(), size=box.size.tolist(), yaw=box.yaw, **fields)


def _label(thing: Thing, earlier: Box | None) -> int:
    kinds = thing.grouped.kinds
    if earlier and thing.odds_of(kinds.of_class[earlier.label]) > thing.odds.max() / 2:
        return earlier.label
    evidence = thing.grouped.voxels.evidence.take(thing.members[::3], axis=0)
    return kinds.label(thing.kind, evidence.mean(axis=0))


def _front(thing: Thing, yaw: float, earlier: Box | None) -> float | None:
    """The heading of the side of its box that it faces."""
    if thing.kind >= len(KINDS) or _FACELESS[thing.kind]:
        return None
    x, y = thing.vote[FRONT]
    front = math.atan2(y, x) + thing.grouped.yaw
    if earlier and earlier.front is not None and math.hypot(x, y) < CLEAR:
        front = earlier.front
    return yaw + round((front - yaw) / (math.pi / 2)) * math.pi / 2


def _onto_what_was_seen(box: Cuboid, thing: Thing, observed: Observed) -> None:
    """Each face moves to among the thing's last voxels, unless no camera saw what lies between."""
    points = thing.points
    if (grounds := thing.grouped.grounds) is not None:
        ground = np.sort(grounds[thing.members])[len(points) // 2]
        is_off_the_floor = points[:, 2] > ground + VOXEL
        points = points[is_off_the_floor] if is_off_the_floor.any() else points
    outer, inner = (Cuboid.around(points, box.yaw, stray) for stray in _STRAYS)
    for axis, (side, sign) in product(range(3), (("low", -1), ("high", 1))):
        own, last, sure = (getattr(each, side) for each in (box, outer, inner))
        if (gap := sign * (own[axis] - last[axis])) > _NEAR_FACE:
            slab = box.grown(0)
            (slab.low if sign > 0 else slab.high)[axis] = last[axis] + sign * VOXEL
            is_legs = (axis, sign) == (2, -1)  # Thin legs are seldom seen.
            gap *= is_legs or observed.empty_share(slab) < _MOSTLY
        if (axis, sign) == (2, 1) and grounds is None:
            gap = 0  # Without a floor, the voted height is a guess.
        if gap <= _NEAR_FACE:
            own[axis] = sorted((own[axis], last[axis], sure[axis]))[1]
    if grounds is not None and box.low[2] < ground + _STANDING:
        box.low[2] = ground
