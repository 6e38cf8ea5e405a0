"""Furniture: what is left once the floor, walls, ceilings and tables have their voxels.

Voxels that touch are one object whatever their labels, until its shape gives a reason to cut it.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from roomsense.room.snapshot import VOXEL
from roomsense.room.stored_scene import Box
from roomsense.scene.boxes import stored_box
from roomsense.scene.fitting import TurnedBox, best_yaw
from roomsense.scene.hidden_sides import (
    DEEPEST_CABINET,
    add_seat,
    back_height,
    front_height,
    reach_walls,
)
from roomsense.scene.kinds import CABINETS, ON_WALLS, SEATING
from roomsense.scene.splitting import best_cut
from roomsense.scene.storey import SQUARE_ANGLE, Storey
from roomsense.scene.voxels import SceneVoxels
from roomsense.scene.walls import OVER_FURNITURE, Wall
from roomsense.support.arrays import Array

# Each kind that stands on the floor has a least length, and a least and greatest height.
_STANDING = {
    "chair": (0.3, 0.35, 1.4), "sofa": (0.7, 0.35, 1.4), "bed": (0.9, 0.3, 2.2),
    "table": (0.5, 0.3, 1.15), "counter": (0.5, 0.6, 1.5), "storage": (0.35, 0.3, 4),
    "shelf": (0.4, 0.4, 4), "toilet": (0.3, 0.3, 1.2), "refrigerator": (0.45, 0.7, 2.3),
    "bathtub": (0.9, 0.3, 1), "person": (0.3, 0.8, 2.3),
}  # fmt: skip
_OTHER_SIZES = (0.15, 0.12, math.inf)
_LEAST_VOXELS, _LEAST_SHARE = 30, 0.45
_MOST_CUTS = 6  # how many times in a row a cluster and its parts may be cut
# The cells for clustering are tall, because sensors often miss thin legs and struts.
_CELL = (VOXEL, VOXEL, 0.15)
_HIGHEST_BOTTOM = 0.9  # A cabinet whose bottom is higher than this hangs on the wall.
_AT_WALL, _THINNEST = 0.12, 0.15
_SAME_CHAIR, _LONGEST_CHAIR = 0.33, 1.2


@dataclass(frozen=True, eq=False)
class _Piece:
    members: Array
    box: TurnedBox
    kind: int


def find_furniture(storey: Storey, walls: list[Wall], tables: list[Box]) -> list[Box]:
    voxels = storey.voxels

    def fitted(members: Array, yaw: float) -> _Piece | None:
        box = TurnedBox.around(voxels.points.take(members, 0), yaw)
        kind = _kind(voxels, box, members)
        if kind is None and _is_cupboard(voxels, box, members, walls):
            kind = voxels.kinds["storage"]
        if kind is None:
            return None
        piece = _Piece(members, box, kind)
        return piece if _extend_if_plausible(storey, walls, tables, piece) else None

    clusters = voxels.clusters(_candidates(storey), _CELL, _LEAST_VOXELS)
    parts = [part for cluster in clusters for part in _cut_up(storey, cluster, _MOST_CUTS)]
    pieces: list[_Piece] = []
    owners = np.full(len(voxels.points), -1, np.int32)
    for members, yaw in sorted(parts, key=lambda part: -len(part[0])):
        if np.mean(owners.take(members) >= 0) > 0.6 or not (piece := fitted(members, yaw)):
            continue
        wider = piece.box.grown(0.1, piece.box.low[2], piece.box.high[2] + 0.1)
        inside = storey.within(wider)
        other = owners.take(inside).max(initial=-1)
        if other >= 0 and _are_one_chair(voxels, piece, pieces[other]):
            both = np.concatenate([pieces[other].members, members])
            pieces[other] = fitted(both, pieces[other].box.yaw) or pieces[other]
        else:
            owners[inside] = len(pieces)
            pieces.append(piece)
    return [stored_box(piece.box, voxels, piece.members, piece.kind) for piece in pieces]


def _candidates(storey: Storey) -> Array:
    voxels, on_walls = storey.voxels, storey.voxels.kinds.among(*ON_WALLS)
    unclaimed = np.flatnonzero(voxels.is_unclaimed & storey.is_here)
    is_chosen = np.zeros_like(storey.is_here)
    is_chosen[unclaimed] = voxels.share(unclaimed, voxels.kinds.is_furniture) > 0.25
    for patch in storey.patches:  # Models often label a plain face of furniture as wall.
        if patch.normal[2] or patch.area < 0.15 or patch.shares @ on_walls < 0.3:
            continue
        if abs(storey.skew(math.atan2(patch.normal[1], patch.normal[0]))) < SQUARE_ANGLE:
            is_unclaimed = voxels.is_unclaimed.take(patch.members)
            top = storey.above_floor(voxels.heights.take(patch.members).max())
            if top < OVER_FURNITURE and is_unclaimed.mean() > 0.7:
                is_chosen[patch.members] = is_unclaimed
    return np.flatnonzero(is_chosen)


def _cut_up(storey: Storey, members: Array, cuts: int) -> Iterator[tuple[Array, float]]:
    yaw = best_yaw(storey.voxels.points.take(members, 0), storey.yaw)
    is_first = best_cut(storey.voxels, members, yaw) if cuts else None
    if is_first is None:
        yield members, yaw
        return
    for part in storey.voxels.clusters(members, _CELL, _LEAST_VOXELS, is_first):
        yield from _cut_up(storey, part, cuts - 1)


def _kind(voxels: SceneVoxels, box: TurnedBox, members: Array) -> int | None:
    kinds, shares = voxels.kinds, voxels.mean_shares(members)
    votes = shares * kinds.is_furniture
    if votes.sum() < max(_LEAST_SHARE * (1 - shares @ kinds.among(*ON_WALLS)), 0.2):
        return None
    kind, (width, length) = int(votes.argmax()), sorted(box.size[:2])
    narrowest_bed = {kinds["table"]: 0.85, kinds["sofa"]: 1.15}.get(kind, np.inf)
    if "bed" in kinds and width > narrowest_bed and 1.8 < length < 2.3:
        return kinds["bed"]
    # A table whose top was not found needs a clear majority. Other kinds need 35%.
    least = 0.6 if kind == kinds["table"] else 0.35
    return kind if votes[kind] > least * votes.sum() else None


def _is_cupboard(voxels: SceneVoxels, box: TurnedBox, members: Array, walls: list[Wall]) -> bool:
    """Whether it is a whole upright face at a cupboard's depth from a wall, whatever its labels."""
    deep = TurnedBox(box.yaw, box.low.copy(), box.high.copy())
    if "storage" not in voxels.kinds or not reach_walls(deep, walls, _AT_WALL, DEEPEST_CABINET):
        return False
    (depth, width), height = sorted(deep.size[:2]), deep.size[2]
    is_upright = voxels.normals.take(members, 0)[:, :2].any(axis=1)
    is_whole = np.count_nonzero(is_upright) * VOXEL**2 > 0.7 * width * height
    return bool(is_whole and 0.28 < depth < DEEPEST_CABINET and min(width, height) > 0.5)


def _extend_if_plausible(
    storey: Storey, walls: list[Wall], tables: list[Box], piece: _Piece
) -> bool:
    """Extend the piece's box to the floor and near walls. False if it cannot be of its kind."""
    voxels, box, members = storey.voxels, piece.box, piece.members
    name, toward = voxels.kinds.names[piece.kind], voxels.mean_toward(members)
    if name in CABINETS:
        box.high[2] = front_height(box, voxels.points.take(members, 0), toward)
    length, lowest, highest = _STANDING.get(name, _OTHER_SIZES)
    bottom, top = storey.above_floor(box.low[2]), storey.above_floor(box.high[2])
    is_small = box.size[:2].max() < length or len(members) * VOXEL**2 < 0.4 * length * lowest
    if is_small or top < lowest or top > highest or (name in _STANDING and box.size[2] < 0.15):
        return False
    if storey.floor and bottom < (_HIGHEST_BOTTOM if name in _STANDING else 0.2):
        box.low[2] = storey.floor.height
    elif storey.floor and name in _STANDING and name not in CABINETS:
        return False
    if name == "chair":
        if box.size[:2].max() > _LONGEST_CHAIR:
            return False
        add_seat(box, toward, tables)
    for wall in reach_walls(box, walls, _AT_WALL, DEEPEST_CABINET if name in CABINETS else 0):
        if name in SEATING:
            box.high[2] = back_height(storey, box, wall)
    box.thicken(VOXEL)
    return name not in _STANDING or box.size[:2].min() > _THINNEST


def _are_one_chair(voxels: SceneVoxels, a: _Piece, b: _Piece) -> bool:
    """Whether two pieces are one chair. A table's edge can hide what joins a back to its seat."""
    is_near = math.dist(a.box.centre[:2], b.box.centre[:2]) < _SAME_CHAIR
    return a.kind == b.kind == voxels.kinds["chair"] and is_near
