"""A stored example, changed at random into something that a real room might give."""

from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from roomsense.geometry.rotations import yaw_rotation
from roomsense.scene.cells import SHARES, Cells, make_cells
from roomsense.scene.kinds import KINDS
from roomsense.scene.votes import votes_for
from roomsense.support.arrays import Array, Bytes, Floats
from roomsense.training.grouping.evidence import as_some_model_gives, waves
from roomsense.training.grouping.examples import RoomExample

_OTHER = KINDS.index("other")
_HOLDS_HEAPS = [KINDS.index(name) for name in ("floor", "table", "counter", "storage", "sofa")]
_BALL = np.random.default_rng(0).standard_normal((1500, 3)).astype(np.float32)
_BALL /= np.linalg.norm(_BALL, axis=1, keepdims=True)


class Sample(NamedTuple):
    cells: Cells
    kinds: Bytes
    owners: Array  # each cell's row in `boxes` and `votes`, or -1
    boxes: Floats
    votes: Floats
    has_boxes: bool


def draw_sample(example: RoomExample, rng: Generator) -> Sample:
    has_boxes = bool(len(example.boxes))
    example = _thinned(example, rng) if has_boxes else example
    example = _with_heaps(example, rng) if has_boxes else example
    example = _turned(_thickened(example, rng), rng, has_boxes)
    points, toward, shares, grounds, kinds, owners, boxes = example
    has_floor = bool(np.isfinite(grounds[0]) and rng.random() < 0.93)
    if not has_floor:
        grounds = np.full(len(points), points[:, 2].min(), np.float32)
    cells = make_cells(points, toward, shares, grounds + rng.normal(0, 0.015), has_floor)
    # A cell takes after one of its voxels, and after a thing's where it has any.
    order = np.argsort((owners >= 0) & (rng.random(len(owners), np.float32) < 0.8), kind="stable")
    voxel = np.empty(len(cells.points), np.intp)
    voxel[cells.cell_of[order]] = order
    kinds, owners = kinds[voxel], owners[voxel]
    cells.features[:, SHARES] = as_some_model_gives(cells, kinds, owners, rng)
    votes = votes_for(boxes[:, :3], boxes[:, 3:6], boxes[:, 6])
    return Sample(cells, kinds, owners, boxes, votes, has_boxes)


def _take(example: RoomExample, rows: Array) -> RoomExample:
    return RoomExample._make(
        [*(column.take(rows, axis=0) for column in example[:-1]), example.boxes]
    )


def _thinned(example: RoomExample, rng: Generator) -> RoomExample:
    """A window around some thing, often without its ceiling, and with holes."""
    points = example.points
    (owned,) = np.nonzero(example.owners >= 0)
    middle = points[rng.choice(owned) if len(owned) else 0]
    reach = rng.uniform(1.7, 3.6, 2)
    is_kept = (np.abs(points[:, 0] - middle[0]) < reach[0]) & (
        np.abs(points[:, 1] - middle[1]) < reach[1]
    )
    if rng.random() < 0.55:
        is_kept &= points[:, 2] - example.grounds < rng.uniform(1.8, 2.5)
    if rng.random() < 0.6:
        is_kept &= waves(points, rng, rng.uniform(2, 8)) < rng.uniform(0.7, 2)
    is_kept &= rng.random(len(points), np.float32) > rng.uniform(-0.2, 0.35)
    return _take(example, np.flatnonzero(is_kept)) if is_kept.sum() > 100 else example


def _with_heaps(example: RoomExample, rng: Generator) -> RoomExample:
    """Real homes hold more clutter than generated ones."""
    is_base = np.isin(example.kinds, _HOLDS_HEAPS) & (example.toward[:, 2] > 0.3)
    odds = is_base * np.where(example.owners >= 0, 6.0, 1.0)
    if rng.random() < 0.5 or not odds.any():
        return example
    is_kept, heaps = np.ones(len(odds), bool), []
    for base in rng.choice(len(odds), rng.integers(1, 9), p=odds / odds.sum()):
        radii = rng.uniform(0.1, (0.35, 0.35, 0.5)).astype(np.float32)
        is_kept &= np.square((example.points - example.points[base]) / radii) @ np.ones(3, "f4") > 1
        ball = _BALL[: int(9000 * radii.mean() ** 2)]
        ball = ball[(ball[:, 2] > 0) & (ball @ example.toward[base] > -0.3)]
        heap = _take(example, np.full(len(ball), base))
        heap.points[:] += ball * radii * (1 + 0.15 * waves(ball, rng, 3))[:, None]
        heap.kinds[:], heap.owners[:] = _OTHER, -1
        heap.shares[:] //= 4
        heap.shares[:, _OTHER] += 191
        heaps.append(heap[:-1])
    columns = zip(_take(example, np.flatnonzero(is_kept))[:-1], *heaps, strict=True)
    return RoomExample._make([*map(np.concatenate, columns), example.boxes])


def _thickened(example: RoomExample, rng: Generator) -> RoomExample:
    """Over a long walk, noise and drift give a surface several layers of voxels."""
    if rng.random() < 0.65:
        return example
    example = _take(example, np.tile(np.arange(len(example.points)), 2))
    shifts = rng.uniform(-1, 1, (len(example.points), 1)) * rng.uniform(0.03, 0.08)
    return example._replace(points=example.points + (shifts * example.toward).astype(np.float32))


def _turned(example: RoomExample, rng: Generator, is_square: bool) -> RoomExample:
    """Stretched, mirrored, and turned so that it usually stays square to the axes."""
    scale = rng.uniform((0.88, 0.88, 0.94), (1.14, 1.14, 1.06))
    scale[0] *= rng.choice((-1, 1))
    skew = rng.normal(0, 0.025) if is_square and rng.random() < 0.9 else rng.uniform(0, np.pi)
    turn = yaw_rotation(rng.integers(4) * np.pi / 2 + skew)
    matrix, shift = (scale[:, None] * turn.T).astype(np.float32), rng.uniform(0, 2, 3).astype("f4")
    noise = rng.standard_normal(example.points.shape, np.float32) * rng.uniform(0, 0.012)
    boxes, yaws = example.boxes.copy(), example.boxes[:, 6]
    across = np.column_stack([np.cos(yaws), np.sin(yaws), 0 * yaws]) @ matrix
    front = np.column_stack([-np.sin(yaws), np.cos(yaws), 0 * yaws]) @ matrix
    boxes[:, :3], boxes[:, 6] = boxes[:, :3] @ matrix + shift, np.arctan2(-front[:, 0], front[:, 1])
    boxes[:, 3] *= np.linalg.norm(across, axis=1)
    boxes[:, 4] *= np.linalg.norm(front, axis=1)
    boxes[:, 5] *= scale[2]
    return example._replace(
        points=example.points @ matrix + shift + noise,
        toward=example.toward.astype(np.float32) @ matrix,
        grounds=(example.grounds * scale[2] + shift[2]).astype(np.float32),
        boxes=boxes,
    )
