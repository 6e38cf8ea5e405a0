"""Where to cut a cluster of voxels that holds several touching pieces of furniture."""

import numpy as np

from roomsense.geometry.rotations import yaw_rotation
from roomsense.room.snapshot import VOXEL
from roomsense.scene.kinds import CABINETS, SEATING
from roomsense.scene.voxels import SceneVoxels
from roomsense.support.arrays import Array

_THINNEST = 6  # the thinnest part that a cut may leave, in slices of one voxel
_SEAT, _WIDEST_CHAIR, _USUAL_DEPTH = 0.5, 0.8, 0.75


def best_cut(voxels: SceneVoxels, members: Array, yaw: float) -> Array | None:
    """A mask of the members on one side of the best upright cut, or None if no cut is good."""
    local = yaw_rotation(-yaw) @ voxels.points.take(members, 0).T
    local -= local.min(axis=1, keepdims=True)
    shares = voxels.shares.take(members, 0)
    best, is_first = 1.0, None
    for axis in (0, 1):
        slices = (local[axis] / VOXEL).astype(np.intp)
        if slices.max() >= 2 * _THINNEST:
            scores = _cut_scores(voxels, slices, local[1 - axis], local[2], shares)
            if scores.max() > best:
                best, is_first = scores.max(), slices <= scores.argmax()
    return is_first


def _cut_scores(
    voxels: SceneVoxels, slices: Array, across: Array, up: Array, shares: Array
) -> Array:
    """A score for cutting after each slice. A score over 1 justifies a cut."""
    count = slices.max() + 1
    sizes = np.bincount(slices)
    order, starts = np.argsort(slices), np.minimum(sizes.cumsum() - sizes, len(slices) - 1)
    votes = np.add.reduceat(shares.take(order, 0), starts, dtype=np.float32) * (sizes > 0)[:, None]
    edges = np.maximum.reduceat(np.column_stack([across, -across, up]).take(order, 0), starts)
    before = np.maximum.accumulate(edges)[:-1]
    after = np.maximum.accumulate(edges[::-1])[-2::-1]
    lengths = np.arange(1, count)

    # Two boxes cover less floor than one does around an L, or around a chair against a sofa.
    width = across.max() + VOXEL
    widths = np.stack([before, after])[:, :, :2].sum(axis=2) + VOXEL
    # A side that is very thin is the one seen face of something deeper.
    is_long = count * VOXEL > _USUAL_DEPTH
    widths[widths < _THINNEST * VOXEL] = min(width, _USUAL_DEPTH) if is_long else width
    saved = 1 - (lengths * widths[0] + lengths[::-1] * widths[1]) / (count * width)
    # A waist is a place where few voxels join the two sides.
    first = sizes.cumsum()[:-1]
    usual = np.minimum(first / lengths, (len(slices) - first) / lengths[::-1])
    usual = np.minimum(usual, np.median(sizes))  # A face across the axis fills one slice.
    waist = 1 - (sizes[:-1] + sizes[1:]) / 2 / usual.clip(1)
    # A cut is likelier where the labels of the two sides have little in common.
    votes_before = votes.cumsum(axis=0)[:-1]
    sides = np.stack([votes_before, votes.sum(axis=0) - votes_before]).clip(1e-3)
    sides /= sides.sum(axis=2, keepdims=True)
    unlike = 1 - np.sqrt(sides[0] * sides[1]).sum(axis=1)
    families = sides @ np.array([voxels.kinds.among(*names) for names in (SEATING, CABINETS)]).T
    family_change = np.abs(families[0] - families[1]).min(axis=1)
    step = np.abs(before - after)

    shape = np.maximum(saved / 0.25, waist / 0.75)
    is_stepped = np.minimum(step[:, :2].max(axis=1) / 0.12, 1)
    scores = np.maximum(shape, 0) * (0.8 + unlike) + 1.3 * unlike * is_stepped + 1.3 * family_change
    if count * VOXEL > _WIDEST_CHAIR:
        are_chairs = sides[:, :, voxels.kinds["chair"]].min(axis=0) > 0.5
        is_row, seats = width < _WIDEST_CHAIR, max(round(count * VOXEL / _SEAT), 2)
        is_between = np.cos(2 * np.pi * seats * lengths / count)
        scores += are_chairs * (0.5 + is_row * (0.4 + 0.4 * is_between) + waist * (waist > 0.5))
    return scores * (np.minimum(lengths, lengths[::-1]) >= _THINNEST)
