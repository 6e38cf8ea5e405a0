"""What each cell says of the thing that it is part of, and the boxes that many cells agree on.

A vote is a row of numbers that can be averaged, whichever way its box is turned. The footprint's
stretch is a vector at twice the heading (as in FCAF3D, Rukhovich et al. 2022), the directions of
its sides one at four times the heading, and its front one at the heading itself.
"""

import numpy as np

from roomsense.geometry.cuboid import Cuboid
from roomsense.geometry.jit import inlined, kernel
from roomsense.geometry.rotations import yaw_rotation
from roomsense.support.arrays import Array, Floats, Indices

CENTRE, BOTTOM, TOP, LOG_SIDE, STRETCH = slice(0, 2), 2, 3, 4, slice(5, 7)
SIDES, FRONT, QUALITY = slice(7, 9), slice(9, 11), 11
COLUMNS = 12
THINNEST = 0.1
CLEAR = 0.45  # A mean of directions that is longer than this is clear.
SQUARE = np.radians(7)  # A smaller angle between two things is taken for none.
_SLACK = 0.05  # Boxes are compared this much larger all round, so that thin ones overlap.
_AGREES, _ALIKE = 0.3, 0.5
_MOST_THINGS = 1500  # in one window; noise would give countless ones


def votes_for(centres: Array, sizes: Array, yaws: Array) -> Array:
    """The votes that true boxes deserve. At yaw 0, a box's front faces +y."""
    votes, sizes = np.ones((len(centres), COLUMNS), np.float32), np.maximum(sizes, THINNEST)
    width, depth = np.log(sizes[:, :2]).T
    votes[:, CENTRE], votes[:, LOG_SIDE] = centres[:, :2], (width + depth) / 2
    votes[:, BOTTOM], votes[:, TOP] = (centres[:, 2] + s * sizes[:, 2] for s in (-0.5, 0.5))
    votes[:, STRETCH] = _direction(2 * yaws) * (width - depth)[:, None] / 2
    votes[:, SIDES], votes[:, FRONT] = _direction(4 * yaws), _direction(yaws + np.pi / 2)
    return votes


def _direction(angles: Array) -> Array:
    return np.column_stack([np.cos(angles), np.sin(angles)])


def voted_box(vote: Array, yaw: float) -> Cuboid:
    """The box of a vote, or of a mean of votes, with its sides along `yaw`."""
    stretch = vote[STRETCH] @ (np.cos(2 * yaw), np.sin(2 * yaw))
    half = np.exp(vote[LOG_SIDE] + np.array([stretch, -stretch])) / 2
    middle = vote[CENTRE] @ yaw_rotation(yaw)[:2, :2]
    top = max(vote[TOP], vote[BOTTOM] + THINNEST)
    return Cuboid(yaw, np.append(middle - half, vote[BOTTOM]), np.append(middle + half, top))


def cluster(votes: Floats, odds: Floats, weights: Floats) -> Indices:
    """The number of the thing that each cell is part of, or -1, as for a cell of no weight.

    The surest cell that is left takes those that agree with it (Box2Mask, Chibane et al. 2022).
    """
    order = np.argsort(-weights * votes[:, QUALITY])[: np.count_nonzero(weights)]
    owners = np.full(len(votes), -1, np.int32)
    owners[order] = _gather(_bounds(votes[order]), np.sqrt(odds[order]), weights[order])
    return owners


def _bounds(votes: Floats) -> Floats:
    """A rough box for each vote, along the axes: its least and greatest x, y and z."""
    stretch = votes[:, STRETCH.start, None] * np.array([1, -1], np.float32)
    half = np.exp((votes[:, LOG_SIDE, None] + stretch).clip(-3, 3)) / 2 + np.float32(_SLACK)
    low, high = votes[:, BOTTOM, None] - _SLACK, votes[:, TOP, None] + _SLACK
    return np.hstack([votes[:, CENTRE] - half, low, votes[:, CENTRE] + half, high])


@inlined
def _agreement(box: Floats, other: Floats, roots: Floats, other_roots: Floats) -> float:
    """The IoU of two boxes, which counts for less where their kinds differ."""
    shared = own = others = 1.0
    for axis in range(3):
        shared *= max(min(box[axis + 3], other[axis + 3]) - max(box[axis], other[axis]), 0)
        if shared == 0:
            return 0
        own *= box[axis + 3] - box[axis]
        others *= other[axis + 3] - other[axis]
    alike = 0.0
    for kind in range(len(roots)):
        alike += roots[kind] * other_roots[kind]
    return shared / (own + others - shared) * (0.4 + 0.6 * alike)


@kernel
def _gather(bounds: Floats, roots: Floats, weights: Floats) -> Indices:
    owners, things = np.full(len(bounds), -1, np.int32), 0
    for seed in range(len(bounds)):
        if owners[seed] >= 0 or things == _MOST_THINGS:
            continue
        # One vote is noisy, so the box moves to the mean of those that are much like it.
        box, total = np.zeros(6, np.float32), np.float32(0)
        for i in range(seed, len(bounds)):
            if i == seed or (
                owners[i] < 0
                and _agreement(bounds[seed], bounds[i], roots[seed], roots[i]) > _ALIKE
            ):
                total += weights[i]
                for k in range(6):
                    box[k] += (bounds[i, k] - box[k]) * weights[i] / total
        for i in range(seed, len(bounds)):
            if owners[i] < 0 and _agreement(box, bounds[i], roots[seed], roots[i]) > _AGREES:
                owners[i] = things
        things += 1
    return owners
