"""Furniture: what is left standing once the shell and the tables are taken away.

Voxels that touch are one object whatever their labels, until its shape gives a reason to cut it.
"""

from collections.abc import Iterator

import numpy as np

from roomsense.arrays import Array
from roomsense.room.cuts import cut
from roomsense.room.fitting import Block, best_yaw
from roomsense.room.matter import Matter
from roomsense.room.placing import add_seat, reach_walls
from roomsense.room.storey import Storey
from roomsense.room.survey import VOXEL
from roomsense.room.things import Box
from roomsense.room.walls import OVER_FURNITURE, Wall

# The least length, and the least height of the top above the floor
_STANDING = {
    "chair": (0.3, 0.35), "sofa": (0.7, 0.35), "bed": (0.9, 0.3), "table": (0.5, 0.3),
    "counter": (0.5, 0.6), "storage": (0.35, 0.3), "shelf": (0.4, 0.4), "toilet": (0.3, 0.3),
    "refrigerator": (0.45, 0.7), "bathtub": (0.9, 0.3), "person": (0.3, 0.8),
}  # fmt: skip
_CASES = ("storage", "shelf", "refrigerator", "counter")
_LEAST_VOXELS, _LEAST_SHARE = 30, 0.4
_MOST_CUTS = 6  # in depth
_CELL = (VOXEL, VOXEL, 0.15)  # Thin legs and struts are often missed.
_HUNG = 0.9  # Cases that start higher are on the wall.
_DEEPEST_CASE = 0.75


def find_furniture(storey: Storey, walls: list[Wall], tables: list[Box]) -> list[Box]:
    matter, wall = storey.matter, storey.matter.kinds["wall"]
    free = np.flatnonzero(matter.is_free & storey.is_here)
    is_chosen = np.zeros(len(matter.points), bool)
    is_chosen[free] = matter.share(free, matter.kinds.is_furniture) > 0.25
    for patch in storey.patches:  # A plain face that is no wall is often called one.
        if not patch.normal[2] and patch.area > 0.15 and patch.shares[wall] > 0.3:
            top = storey.above_floor(matter.heights.take(patch.members).max())
            is_face = top < OVER_FURNITURE and matter.is_free.take(patch.members).mean() > 0.7
            is_chosen[patch.members] |= is_face
    found = []
    for cluster in matter.clusters(
        np.flatnonzero(is_chosen & matter.is_free), _CELL, _LEAST_VOXELS
    ):
        for members, yaw in _pieces(storey, cluster, _MOST_CUTS):
            block = Block.around(matter.points.take(members, 0), yaw)
            kind = _kind(matter, block, members)
            if kind is not None and _settle(storey, walls, block, members, kind):
                if kind == matter.kinds["chair"]:
                    add_seat(block, matter.toward.take(members, 0).mean(axis=0), tables)
                found.append((block, members, kind))
    return [Box.of(block, matter, members, kind) for block, members, kind in _whole(matter, found)]


def _pieces(storey: Storey, members: Array, cuts: int) -> Iterator[tuple[Array, float]]:
    yaw = best_yaw(storey.matter.points.take(members, 0), storey.yaw)
    is_first = cut(storey.matter, members, yaw) if cuts else None
    if is_first is None:
        yield members, yaw
        return
    for side in (members[is_first], members[~is_first]):
        for part in storey.matter.clusters(side, _CELL, _LEAST_VOXELS):
            yield from _pieces(storey, part, cuts - 1)


def _kind(matter: Matter, block: Block, members: Array) -> int | None:
    kinds, shares = matter.kinds, matter.mean_shares(members)
    votes = shares * kinds.is_furniture
    if votes.sum() < max(_LEAST_SHARE * (1 - shares[kinds["wall"]]), 0.15):
        return None
    kind, (width, length) = int(votes.argmax()), sorted(block.size[:2])
    narrowest_bed = {kinds["table"]: 0.85, kinds["sofa"]: 1.15}.get(kind, np.inf)
    is_bed = "bed" in kinds and width > narrowest_bed and 1.8 < length < 2.3
    return kinds["bed"] if is_bed else kind


def _front_height(matter: Matter, block: Block, members: Array) -> float:
    """The highest that a case's front is still whole. Above that are the things on it."""
    toward = block.local(matter.toward.take(members, 0).mean(axis=0))[:2]
    axis, local = int(np.abs(toward).argmax()), block.local(matter.points.take(members, 0))
    depths = local[:, axis] - (block.high if toward[axis] > 0 else block.low)[axis]
    front = local[np.abs(depths) < 0.12]
    columns, rows = ((front - local.min(axis=0))[:, [1 - axis, 2]] / VOXEL).astype(np.intp).T
    is_filled = np.zeros((rows.max(initial=0) + 1, columns.max(initial=0) + 1), bool)
    is_filled[rows, columns] = True
    widths = is_filled.sum(axis=1)
    top = front[rows == np.flatnonzero(widths >= 0.7 * widths.max())[-1], 2]
    return float(top.max()) if len(top) and top.max() > block.high[2] - 0.65 else block.high[2]


def _settle(storey: Storey, walls: list[Wall], block: Block, members: Array, kind: int) -> bool:
    """Extend the block to the floor and walls that it stands at, if it can be of this kind."""
    name = storey.matter.kinds.names[kind]
    length, height = _STANDING.get(name, (0.15, 0.12))
    if name in _CASES:
        block.high[2] = min(block.high[2], _front_height(storey.matter, block, members))
    bottom, top = storey.above_floor(block.low[2]), storey.above_floor(block.high[2])
    if block.size[:2].max() < length or top < height or len(members) < 150 * length * height:
        return False
    if name in _STANDING and block.size[2] < 0.15:
        return False
    if storey.floor and bottom < (_HUNG if name in _STANDING else 0.2):
        block.low[2] = storey.floor.height
    elif storey.floor and name in _STANDING and name not in _CASES:
        return False
    reach_walls(block, walls, 0.12, _DEEPEST_CASE if name in _CASES else 0)
    missing = np.maximum(VOXEL - block.size, 0) / 2
    block.low, block.high = block.low - missing, block.high + missing
    return True


def _whole(matter: Matter, found: list[tuple[Block, Array, int]]) -> list[tuple[Block, Array, int]]:
    """Without the pieces that lie within a larger one."""
    is_covered, kept = np.zeros(len(matter.points), bool), []
    for block, members, kind in sorted(found, key=lambda piece: -len(piece[1])):
        if is_covered.take(members).mean() < 0.6:
            kept.append((block, members, kind))
            wider = block.grown(0.1, block.low[2], block.high[2] + 0.1)
            near = matter.near(wider.footprint())
            is_covered[near[wider.holds(matter.points.take(near, 0))]] = True
    return kept
