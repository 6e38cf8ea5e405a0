"""Furniture: what is left standing once the shell and the tables are taken away.

Voxels that touch are one object whatever their labels, until its shape gives a reason to cut it.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from roomsense.room.snapshot import VOXEL
from roomsense.room.stored_scene import Box
from roomsense.scene.boxes import stored_box
from roomsense.scene.cuts import cut
from roomsense.scene.fitting import TurnedBox, best_yaw
from roomsense.scene.kinds import CASES, ON_WALLS, SEATING
from roomsense.scene.placing import (
    DEEPEST_CASE,
    add_seat,
    back_height,
    front_height,
    reach_walls,
)
from roomsense.scene.storey import SQUARE, Storey
from roomsense.scene.voxels import SceneVoxels
from roomsense.scene.walls import OVER_FURNITURE, Wall
from roomsense.support.arrays import Array

# The least length, and the least and most height of the top above the floor
_STANDING = {
    "chair": (0.3, 0.35, 1.4), "sofa": (0.7, 0.35, 1.4), "bed": (0.9, 0.3, 2.2),
    "table": (0.5, 0.3, 1.15), "counter": (0.5, 0.6, 1.5), "storage": (0.35, 0.3, 4),
    "shelf": (0.4, 0.4, 4), "toilet": (0.3, 0.3, 1.2), "refrigerator": (0.45, 0.7, 2.3),
    "bathtub": (0.9, 0.3, 1), "person": (0.3, 0.8, 2.3),
}  # fmt: skip
_ANYTHING = (0.15, 0.12, math.inf)
_LEAST_VOXELS, _LEAST_SHARE = 30, 0.45
_MOST_CUTS = 6  # in depth
_CELL = (VOXEL, VOXEL, 0.15)  # Thin legs and struts are often missed.
_HUNG = 0.9  # Cases that start higher are on the wall.
_AT_WALL, _THINNEST = 0.12, 0.15
_SAME_CHAIR, _LONGEST_CHAIR = 0.33, 1.2


@dataclass(frozen=True, eq=False)
class _Piece:
    members: Array
    block: TurnedBox
    kind: int


def find_furniture(storey: Storey, walls: list[Wall], tables: list[Box]) -> list[Box]:
    voxels = storey.voxels

    def fitted(members: Array, yaw: float) -> _Piece | None:
        block = TurnedBox.around(voxels.points.take(members, 0), yaw)
        kind = _kind(voxels, block, members)
        if kind is None and _is_cupboard(voxels, block, members, walls):
            kind = voxels.kinds["storage"]
        if kind is None:
            return None
        piece = _Piece(members, block, kind)
        return piece if _settle(storey, walls, tables, piece) else None

    clusters = voxels.clusters(_candidates(storey), _CELL, _LEAST_VOXELS)
    parts = [part for cluster in clusters for part in _cut_up(storey, cluster, _MOST_CUTS)]
    pieces: list[_Piece] = []
    owners = np.full(len(voxels.points), -1, np.int32)
    for members, yaw in sorted(parts, key=lambda part: -len(part[0])):
        if np.mean(owners.take(members) >= 0) > 0.6 or not (piece := fitted(members, yaw)):
            continue
        wider = piece.block.grown(0.1, piece.block.low[2], piece.block.high[2] + 0.1)
        inside = storey.within(wider)
        other = owners.take(inside).max(initial=-1)
        if other >= 0 and _are_one_chair(voxels, piece, pieces[other]):
            both = np.concatenate([pieces[other].members, members])
            pieces[other] = fitted(both, pieces[other].block.yaw) or pieces[other]
        else:
            owners[inside] = len(pieces)
            pieces.append(piece)
    return [stored_box(piece.block, voxels, piece.members, piece.kind) for piece in pieces]


def _candidates(storey: Storey) -> Array:
    voxels, on_walls = storey.voxels, storey.voxels.kinds.among(*ON_WALLS)
    free, is_chosen = np.flatnonzero(voxels.is_free & storey.is_here), np.zeros_like(storey.is_here)
    is_chosen[free] = voxels.share(free, voxels.kinds.is_furniture) > 0.25
    for patch in storey.patches:  # A plain face that is no wall is often called one.
        if patch.normal[2] or patch.area < 0.15 or patch.shares @ on_walls < 0.3:
            continue
        if abs(storey.askew(math.atan2(patch.normal[1], patch.normal[0]))) < SQUARE:
            is_free = voxels.is_free.take(patch.members)
            top = storey.above_floor(voxels.heights.take(patch.members).max())
            if top < OVER_FURNITURE and is_free.mean() > 0.7:
                is_chosen[patch.members] = is_free
    return np.flatnonzero(is_chosen)


def _cut_up(storey: Storey, members: Array, cuts: int) -> Iterator[tuple[Array, float]]:
    yaw = best_yaw(storey.voxels.points.take(members, 0), storey.yaw)
    is_first = cut(storey.voxels, members, yaw) if cuts else None
    if is_first is None:
        yield members, yaw
        return
    for part in storey.voxels.clusters(members, _CELL, _LEAST_VOXELS, is_first):
        yield from _cut_up(storey, part, cuts - 1)


def _kind(voxels: SceneVoxels, block: TurnedBox, members: Array) -> int | None:
    kinds, shares = voxels.kinds, voxels.mean_shares(members)
    votes = shares * kinds.is_furniture
    if votes.sum() < max(_LEAST_SHARE * (1 - shares @ kinds.among(*ON_WALLS)), 0.2):
        return None
    kind, (width, length) = int(votes.argmax()), sorted(block.size[:2])
    narrowest_bed = {kinds["table"]: 0.85, kinds["sofa"]: 1.15}.get(kind, np.inf)
    if "bed" in kinds and width > narrowest_bed and 1.8 < length < 2.3:
        return kinds["bed"]
    # A table without a top needs a clear majority, and so does a jumble of labels.
    least = 0.6 if kind == kinds["table"] else 0.35
    return kind if votes[kind] > least * votes.sum() else None


def _is_cupboard(voxels: SceneVoxels, block: TurnedBox, members: Array, walls: list[Wall]) -> bool:
    """Whatever its labels: a whole upright face, a cupboard's depth in front of a wall."""
    deep = TurnedBox(block.yaw, block.low.copy(), block.high.copy())
    if "storage" not in voxels.kinds or not reach_walls(deep, walls, _AT_WALL, DEEPEST_CASE):
        return False
    (depth, width), height = sorted(deep.size[:2]), deep.size[2]
    is_upright = voxels.normals.take(members, 0)[:, :2].any(axis=1)
    is_whole = np.count_nonzero(is_upright) * VOXEL**2 > 0.7 * width * height
    return bool(is_whole and 0.28 < depth < DEEPEST_CASE and min(width, height) > 0.5)


def _settle(storey: Storey, walls: list[Wall], tables: list[Box], piece: _Piece) -> bool:
    """Extend its block to the floor and walls that it stands at, if it can be of its kind."""
    voxels, block, members = storey.voxels, piece.block, piece.members
    name, toward = voxels.kinds.names[piece.kind], voxels.mean_toward(members)
    if name in CASES:
        block.high[2] = front_height(block, voxels.points.take(members, 0), toward)
    length, lowest, highest = _STANDING.get(name, _ANYTHING)
    bottom, top = storey.above_floor(block.low[2]), storey.above_floor(block.high[2])
    is_small = block.size[:2].max() < length or len(members) * VOXEL**2 < 0.4 * length * lowest
    if is_small or top < lowest or top > highest or (name in _STANDING and block.size[2] < 0.15):
        return False
    if storey.floor and bottom < (_HUNG if name in _STANDING else 0.2):
        block.low[2] = storey.floor.height
    elif storey.floor and name in _STANDING and name not in CASES:
        return False
    if name == "chair":
        if block.size[:2].max() > _LONGEST_CHAIR:
            return False
        add_seat(block, toward, tables)
    for wall in reach_walls(block, walls, _AT_WALL, DEEPEST_CASE if name in CASES else 0):
        if name in SEATING:
            block.high[2] = back_height(storey, block, wall)
    block.thicken(VOXEL)
    return name not in _STANDING or block.size[:2].min() > _THINNEST


def _are_one_chair(voxels: SceneVoxels, a: _Piece, b: _Piece) -> bool:
    """A table's edge can hide what joins a back to its seat."""
    is_near = math.dist(a.block.centre[:2], b.block.centre[:2]) < _SAME_CHAIR
    return a.kind == b.kind == voxels.kinds["chair"] and is_near
