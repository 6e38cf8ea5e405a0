"""Upright boxes, turned about z."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from roomsense.geometry.jit import kernel
from roomsense.geometry.rotations import yaw_rotation
from roomsense.support.arrays import Array

UNIT_CORNERS = np.indices((2, 2, 2)).reshape(3, -1).T
_AROUND = np.array([(0, 0), (1, 0), (1, 1), (0, 1)])


@dataclass(eq=False)
class Cuboid:
    """`low` and `high` are its corners, in axes that are turned by `yaw`."""

    yaw: float
    low: Array
    high: Array

    @classmethod
    def at(cls, centre: ArrayLike, size: ArrayLike, yaw: float) -> Cuboid:
        middle, half = np.asarray(centre) @ yaw_rotation(yaw), np.divide(size, 2)
        return cls(yaw, middle - half, middle + half)

    @classmethod
    def around(cls, points: Array, yaw: float, stray: float = 0.01) -> Cuboid:
        """The box around the points, leaving out the share `stray` of them at each face."""
        ordered, skipped = np.sort(yaw_rotation(-yaw) @ points.T), int(stray * len(points))
        return cls(yaw, ordered[:, skipped].copy(), ordered[:, -1 - skipped].copy())

    @property
    def size(self) -> Array:
        return self.high - self.low

    @property
    def centre(self) -> Array:
        return yaw_rotation(self.yaw) @ (self.low + self.high) / 2

    def footprint(self) -> Array:
        """The four corners as seen from above, counter-clockwise."""
        return (self.low[:2] + _AROUND * self.size[:2]) @ yaw_rotation(-self.yaw)[:2, :2]

    def local(self, points: Array) -> Array:
        return points @ yaw_rotation(self.yaw)

    def at_shares(self, shares: Array) -> Array:
        """The points that lie these shares of the way from `low` to `high`."""
        return (self.low + shares * self.size) @ yaw_rotation(-self.yaw)

    def corners(self) -> Array:
        return self.at_shares(UNIT_CORNERS)

    def grown(self, margin: float) -> Cuboid:
        return Cuboid(self.yaw, self.low - margin, self.high + margin)

    def nearest_to_yaw(self, yaw: float) -> Cuboid:
        """The same box, with its axes given quarter turns until they are nearest to `yaw`."""
        quarters = round((yaw - self.yaw) / (math.pi / 2))
        size = self.size[[1, 0, 2]] if quarters % 2 else self.size
        return Cuboid.at(self.centre, size, self.yaw + quarters * math.pi / 2)


def shared_volumes(first: Sequence[Cuboid], second: Sequence[Cuboid]) -> Array:
    """The volume that each box of `first` has in common with each of `second`."""
    a, b = (
        np.reshape([(*c.low, *c.high, c.yaw) for c in boxes], (-1, 7)) for boxes in (first, second)
    )
    return _shared_volumes(a.astype(float), b.astype(float))


@kernel
def _shared_volumes(first: Array, second: Array) -> Array:
    """Each footprint of `second` is cut down by the four sides of each of `first` in turn."""
    shared, ring, cut = np.zeros((len(first), len(second))), np.empty((9, 2)), np.empty((9, 2))
    for i, a in enumerate(first):
        for j, b in enumerate(second):
            if (height := min(a[5], b[5]) - max(a[2], b[2])) <= 0:
                continue
            cos, sin, corners = np.cos(b[6] - a[6]), np.sin(b[6] - a[6]), 4
            for k in range(4):
                x, y = b[3 * _AROUND[k, 0]], b[3 * _AROUND[k, 1] + 1]
                ring[k, 0], ring[k, 1] = x * cos - y * sin, x * sin + y * cos
            for side in 0, 1, 3, 4:
                kept, sign = 0, 1 if side < 3 else -1
                for k in range(corners):
                    p, q = ring[k], ring[(k + 1) % corners]
                    inside, next_inside = (
                        sign * (p[side % 3] - a[side]),
                        sign * (q[side % 3] - a[side]),
                    )
                    if inside >= 0 and kept < 8:
                        cut[kept, 0], cut[kept, 1], kept = p[0], p[1], kept + 1
                    if inside * next_inside < 0:
                        t = inside / (inside - next_inside)
                        cut[kept, 0], cut[kept, 1] = (
                            p[0] + t * (q[0] - p[0]),
                            p[1] + t * (q[1] - p[1]),
                        )
                        kept = min(kept + 1, 8)
                ring, cut, corners = cut, ring, kept
            for k in range(corners):
                p, q = ring[k], ring[(k + 1) % corners]
                shared[i, j] += (p[0] * q[1] - p[1] * q[0]) * height / 2
    return shared


def volumes(boxes: Sequence[Cuboid]) -> Array:
    return np.array([box.size.prod() for box in boxes])


def overlaps(first: Sequence[Cuboid], second: Sequence[Cuboid]) -> Array:
    """Intersection over union, for each pair."""
    shared = shared_volumes(first, second)
    return shared / (volumes(first)[:, None] + volumes(second) - shared + 1e-12)


def best_pairs(scores: Array, least: float) -> dict[int, int]:
    """Pair rows with columns, the best scores first, using each only once."""
    pairs: dict[int, int] = {}
    rows, columns = np.nonzero(scores > least)
    for k in np.argsort(-scores[rows, columns], kind="stable"):
        if rows[k] not in pairs and columns[k] not in pairs.values():
            pairs[int(rows[k])] = int(columns[k])
    return pairs
