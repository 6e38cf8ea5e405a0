"""The things of a window: groups of cells that vote for one box."""

import math
from dataclasses import dataclass, field

import numpy as np

from roomsense.geometry.cuboid import Cuboid, shared_volumes, volumes
from roomsense.geometry.regions import connected
from roomsense.geometry.voxels import build_levels, cell_keys, number_cells
from roomsense.room.snapshot import VOXEL
from roomsense.scene.cells import CELL
from roomsense.scene.grouping import Grouped, main_yaw
from roomsense.scene.kinds import IS_THING, KINDS, among
from roomsense.scene.observed import Observed
from roomsense.scene.votes import CLEAR, COLUMNS, QUALITY, SIDES, SQUARE, cluster, voted_box
from roomsense.support.arrays import Array, Floats

# A thing is reported once its confidence passes the first, and until it falls under the second.
ESTABLISHED, DOUBTED = 0.5, 0.25
# Confidence is a logistic regression on `_signs`, fitted to the boxes of generated homes.
_WEIGHTS = np.array([3.19, 3.43, 0.53, 0.16, 2.81])
_LEAST_CELLS, _LEAST_VOXELS = 3, 30  # The second is for a class that the network does not know.
_IS_BOXED = (IS_THING & ~among("door", "window")).astype(np.float32)  # Walls have those two.
_UPHOLSTERED = [KINDS.index(name) for name in ("sofa", "bed")]  # Nothing stands inside these.
_CUPBOARDS = [KINDS.index(name) for name in ("storage", "counter", "shelf")]
# A box is dropped if better ones of its kind take the first share of it. Shelves come in any size,
# and are joined if they share the second.
_TAKEN, _JOINED = 0.5, 0.15


@dataclass(eq=False)
class Thing:
    """Its vote is in the turned coordinates of `grouped`, and all else in the room's."""

    grouped: Grouped
    members: Array  # its voxels
    odds: Floats  # of each kind
    vote: Floats
    confidence: float
    box: Cuboid
    signs: Array = field(default_factory=lambda: np.empty(0))  # what its confidence comes from

    @property
    def kind(self) -> int:
        return int(self.odds.argmax())

    def odds_of(self, kind: int) -> float:
        return float(self.odds[kind]) if kind < len(self.odds) else 0

    @property
    def points(self) -> Floats:
        return self.grouped.voxels.points.take(self.members, axis=0)


def find_things(grouped: Grouped, observed: Observed) -> list[Thing]:
    """The most confident first."""
    weights = grouped.odds @ _IS_BOXED
    weights *= weights > 0.4
    owners, things = cluster(grouped.votes, grouped.odds, weights), _of_unknown_classes(grouped)
    owner_of_voxel = owners[grouped.cell_of]
    (owned,) = np.nonzero(owner_of_voxel >= 0)
    for owner in np.flatnonzero(np.bincount(owners + 1)[1:] >= _LEAST_CELLS):
        cells, members = np.flatnonzero(owners == owner), owned[owner_of_voxel[owned] == owner]
        trust = weights[cells] * grouped.votes[cells, QUALITY] + 1e-6
        vote, odds = (trust @ each[cells] / trust.sum() for each in (grouped.votes, grouped.odds))
        box = voted_box(vote, _voted_yaw(vote))
        box.yaw += grouped.yaw
        thing = Thing(grouped, members, odds * _IS_BOXED, vote, 0, box)
        thing.signs = _signs(thing, float(weights[cells] @ grouped.soundness[cells]), observed)
        thing.confidence = (1 + math.tanh(thing.signs @ _WEIGHTS / 2)) / 2
        is_known = grouped.shares[members, len(KINDS) :].sum() < 127 * len(members)
        if thing.confidence > DOUBTED and is_known:
            things.append(thing)
    return _without_doubles(sorted(things, key=lambda thing: -thing.confidence))


def _signs(thing: Thing, sound_cells: float, observed: Observed) -> Array:
    """What speaks for a thing. The last is the share of its box that no camera saw through."""
    signs = (
        thing.vote.item(QUALITY),
        thing.odds_of(thing.kind),
        sound_cells,
        1.01 - observed.empty_share(thing.box),
    )
    return np.append(np.log(signs), 1)


def _voted_yaw(vote: Floats) -> float:
    """Most furniture is square to the walls, and a round thing has no direction of its own."""
    x, y = vote[SIDES]
    yaw = math.atan2(y, x) / 4
    return yaw if abs(yaw) > SQUARE and math.hypot(x, y) > CLEAR else 0


def _without_doubles(things: list[Thing]) -> list[Thing]:
    """Two things cannot be in one place. They are parts of a larger one, or the worse is false."""
    boxes, kinds = [thing.box for thing in things], np.array([thing.kind for thing in things])
    shared, sizes = shared_volumes(boxes, boxes), volumes(boxes)
    is_shelf = kinds == KINDS.index("shelf")
    is_part = np.outer(is_shelf, is_shelf) & (shared > _JOINED * np.minimum.outer(sizes, sizes))
    families = np.where(np.isin(kinds, _CUPBOARDS), -1, kinds)
    # A chair may stand under a table, so a thing of another kind counts only if it is as large.
    taken = np.where(
        np.equal.outer(families, families) | np.isin(kinds, _UPHOLSTERED),
        shared / sizes[:, None],
        shared / np.maximum.outer(sizes, sizes),
    )
    kept: list[int] = []
    for row, thing in enumerate(things):
        if whole := next((things[k] for k in kept if is_part[row, k]), None):
            whole.members = np.concatenate([whole.members, thing.members])
            corners = np.vstack([whole.box.corners(), thing.box.corners()])
            whole.box = Cuboid.around(corners, whole.box.yaw, 0)
        elif taken[row, kept].sum() < _TAKEN:
            kept.append(row)
    has_grown, things = any(things[k].box is not boxes[k] for k in kept), [things[k] for k in kept]
    return _without_doubles(things) if has_grown else things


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
