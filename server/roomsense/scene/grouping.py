"""Runs the grouping network on a window of a room. Each cell gets a kind, and votes for a box."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np

from roomsense.geometry.rotations import yaw_rotation
from roomsense.geometry.top_view import squareness
from roomsense.room.snapshot import VOXEL
from roomsense.room.stored_scene import Surface
from roomsense.scene.cells import NORMAL, make_cells
from roomsense.scene.kinds import KINDS, Kinds, kinds_of
from roomsense.scene.levels import Levels
from roomsense.scene.observed import Voxels
from roomsense.scene.votes import BOTTOM, CENTRE, QUALITY, TOP
from roomsense.segmenters.models import SHIPPED
from roomsense.segmenters.runtime import Graph
from roomsense.segmenters.sparse_inputs import index_tables
from roomsense.support.arrays import Bytes, Floats, Indices

_FLOOR, _CEILING, _OTHER = map(KINDS.index, ("floor", "ceiling", "other"))
_COARSE, _FINE = np.radians(np.arange(0, 90, 3)), np.radians(np.arange(-2, 2.1, 0.5))
_YAW_SAMPLE = 1000


@dataclass(frozen=True, eq=False)
class Grouped:
    """Positions are in the room's coordinates turned by `yaw`, so that walls lie along axes."""

    yaw: float
    voxels: Voxels
    kinds: Kinds
    shares: Bytes  # each voxel's evidence by kind
    voxel_points: Floats
    grounds: Floats | None  # the floor's height under each voxel
    cell_of: Indices
    voxel_of: Indices  # one of the cell's voxels; this and the rest have a row for each cell
    points: Floats
    normals: Floats
    soundness: Floats
    odds: Floats  # of each of KINDS
    votes: Floats


def group(voxels: Voxels, known_floors: Sequence[Surface]) -> Grouped:
    """The `known_floors` serve for a window that shows none."""
    kinds = kinds_of(voxels.classes)
    shares = kinds.shares(voxels.evidence)
    is_floor = (shares[:, _FLOOR] > 127) & (voxels.toward[:, 2] > 0)
    levels = Levels.of(voxels.points[is_floor], VOXEL**2)
    if known_floors and not len(levels.heights):
        levels = Levels.of(
            np.vstack([floor.polygon for floor in known_floors], dtype=np.float32), 1
        )
    grounds = levels.under(voxels.points) if len(levels.heights) else None
    (upright,) = np.nonzero((shares[:, _FLOOR] < 64) & (shares[:, _CEILING] < 64))
    yaw = main_yaw(voxels.points.take(upright, axis=0))
    turn = yaw_rotation(yaw).astype(np.float32)
    points, known = voxels.points @ turn, _known_kinds(shares)
    lowest = np.full(len(points), points[:, 2].min())
    cells = make_cells(
        points, voxels.toward @ turn, known, lowest if grounds is None else grounds,
        grounds is not None,
    )  # fmt: skip
    output = _network().run("votes", {"features": cells.features, **index_tables(cells.levels)})
    odds, votes = _decode(output, cells.points)
    voxel_of = np.empty(len(odds), np.int32)
    voxel_of[cells.cell_of] = np.arange(len(points))
    if grounds is None and "floor" in kinds:
        # Without heights, shape cannot tell a table's top from a floor, so the labels decide.
        as_floor, odds[:, _FLOOR] = odds[:, [_FLOOR]], 0
        odds += as_floor * (known[voxel_of] / np.float32(255))
    return Grouped(
        yaw, voxels, kinds, shares, points, grounds, cells.cell_of, voxel_of, cells.points,
        cells.features[:, NORMAL], voxels.soundness[voxel_of], odds, votes,
    )  # fmt: skip


def main_yaw(points: Floats) -> float:
    """The direction that most faces and edges are square to."""
    if not len(points):
        return 0
    # Even steps would pick points that form straight lines of their own.
    fractions = np.arange(min(len(points), _YAW_SAMPLE)) * (5**0.5 - 1) / 2 % 1
    sample = points.take((fractions * len(points)).astype(np.intp), axis=0)
    yaws = _COARSE[squareness(sample, _COARSE, 2 * VOXEL).argmax()] + _FINE
    return float(yaws[squareness(sample, yaws, VOXEL).argmax()])


@cache
def _network() -> Graph:
    return Graph(SHIPPED / "grouping" / "model.onnx")


def _known_kinds(shares: Bytes) -> Bytes:
    """To the network, a class that it does not know is `other`."""
    if shares.shape[1] == len(KINDS):
        return shares
    known = shares[:, : len(KINDS)].copy()
    known[:, _OTHER] = np.minimum(known[:, _OTHER] + shares[:, len(KINDS) :].sum(axis=1), 255)
    return known


def _decode(output: Floats, points: Floats) -> tuple[Floats, Floats]:
    odds, votes = np.exp(output[:, : len(KINDS)].clip(-30, 30)), output[:, len(KINDS) :].copy()
    odds /= odds @ np.ones((len(KINDS), 1), np.float32)
    votes[:, CENTRE] += points[:, :2]
    votes[:, BOTTOM : TOP + 1] += points[:, 2:]
    votes[:, QUALITY] = (1 + np.tanh(votes[:, QUALITY] / 2)) / 2
    return odds, votes
