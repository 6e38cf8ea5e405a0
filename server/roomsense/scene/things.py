"""The things of a window: groups of cells that vote for one box."""

import math
from dataclasses import dataclass

import numpy as np

from roomsense.geometry.cuboid import Cuboid, shared_volumes, volumes
from roomsense.geometry.regions import connected
from roomsense.geometry.voxels import build_levels, cell_keys, number_cells
from roomsense.room.snapshot import VOXEL
from roomsense.scene.cells import CELL
from roomsense.scene.grouping import Grouped, main_yaw
from roomsense.scene.kinds import IS_THING, KINDS, among
from roomsense.scene.votes import CLEAR, COLUMNS, QUALITY, SIDES, SQUARE, cluster, voted_box
from roomsense.support.arrays import Array, Floats

# A thing is reported once its confidence passes the first, and until it falls under the second.
ESTABLISHED, DOUBTED = 0.3, 0.15
_ENOUGH_CELLS = 12  # With this many sound cells, a thing has 63% of the confidence that it could.
_LEAST_VOXELS = 30  # of a class that the network does not know
_IS_BOXED = (IS_THING & ~among("door", "window")).astype(np.float32)  # Walls have those two.
# Boxes of one kind that share more than the first of the smaller are one thing. Those of a kind
# that comes in any length are joined from the second on.
_SAME_THING, _JOINED = 0.5, 0.15
_ANY_LENGTH = [KINDS.index(name) for name in ("shelf",)]


@dataclass(eq=False)
class Thing:
    """Its vote is in the turned coordinates of `grouped`, and all else in the room's."""

    grouped: Grouped
    members: Array  # its voxels
    odds: Floats  # of each kind
    vote: Floats
    confidence: float
    box: Cuboid

    @property
    def kind(self) -> int:
        return int(self.odds.argmax())

    def odds_of(self, kind: int) -> float:
        return float(self.odds[kind]) if kind < len(self.odds) else 0

    @property
    def points(self) -> Floats:
        return self.grouped.voxels.points.take(self.members, axis=0)


def find_things(grouped: Grouped) -> list[Thing]:
    """The most confident first."""
    weights = grouped.odds @ _IS_BOXED
    weights *= weights > 0.4
    owners = cluster(grouped.votes, grouped.odds, weights)
    (cells,) = np.nonzero(owners >= 0)
    cells = cells[np.argsort(owners[cells], kind="stable")]
    starts = np.flatnonzero(np.diff(owners[cells], prepend=-1))
    trust = (weights * grouped.votes[:, QUALITY] + 1e-6)[cells, None]
    columns = grouped.votes[cells] * trust, grouped.odds[cells] * trust * _IS_BOXED, trust
    votes, odds, totals = (np.add.reduceat(column, starts) for column in columns)
    votes, odds = votes / totals, odds / totals
    support = np.add.reduceat((weights * grouped.soundness)[cells], starts)
    sureness = support / np.diff(starts, append=len(cells)) * odds.max(axis=1)
    confidences = 1.3 * votes[:, QUALITY] * np.sqrt(sureness) * -np.expm1(-support / _ENOUGH_CELLS)

    things, owner_of_voxel = _of_unknown_classes(grouped), owners[grouped.cell_of]
    (owned,) = np.nonzero(owner_of_voxel >= 0)
    for k in np.argsort(-confidences)[: np.count_nonzero(confidences > DOUBTED)]:
        members = owned[owner_of_voxel[owned] == owners[cells[starts[k]]]]
        if grouped.shares[members, len(KINDS) :].sum() < 127 * len(members):
            box, confidence = (
                voted_box(votes[k], _voted_yaw(votes[k])),
                min(float(confidences[k]), 1),
            )
            box.yaw += grouped.yaw
            things.append(Thing(grouped, members, odds[k], votes[k], confidence, box))
    return _without_doubles(things)


def _voted_yaw(vote: Floats) -> float:
    """Most furniture is square to the walls, and a round thing has no direction of its own."""
    x, y = vote[SIDES]
    yaw = math.atan2(y, x) / 4
    return yaw if abs(yaw) > SQUARE and math.hypot(x, y) > CLEAR else 0


def _without_doubles(things: list[Thing]) -> list[Thing]:
    """Two things cannot be in one place. They are parts of a larger one, or the worse is false."""
    boxes, kinds = [thing.box for thing in things], np.array([thing.kind for thing in things])
    shared, sizes = shared_volumes(boxes, boxes), volumes(boxes)
    smaller, larger = np.minimum.outer(sizes, sizes), np.maximum.outer(sizes, sizes)
    is_alike = np.equal.outer(kinds, kinds)
    is_part = is_alike & np.isin(kinds, _ANY_LENGTH) & (shared > _JOINED * smaller)
    is_double = is_part | (shared > _SAME_THING * np.where(is_alike, smaller, larger))
    kept: list[int] = []
    for row, thing in enumerate(things):
        if (better := next((k for k in kept if is_double[row, k]), None)) is None:
            kept.append(row)
        elif is_part[row, better]:
            whole = things[better]
            whole.members = np.concatenate([whole.members, thing.members])
            whole.box = Cuboid.around(
                np.vstack([whole.box.corners(), thing.box.corners()]), whole.box.yaw, 0
            )
    has_grown = any(things[row].box is not boxes[row] for row in kept)
    return (
        _without_doubles([things[row] for row in kept])
        if has_grown
        else [things[row] for row in kept]
    )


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
            points = grouped.voxels.points[members]
            odds = grouped.shares[members].mean(axis=0) / 255
            confidence = float(odds[kind] * grouped.voxels.soundness[members].mean() ** 0.5)
            box = Cuboid.around(points, main_yaw(points)).grown(VOXEL / 4)
            things.append(
                Thing(grouped, members, odds, np.zeros(COLUMNS, np.float32), confidence, box)
            )
    return things
