"""Upright boxes, turned about z."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import shapely
from numpy.typing import ArrayLike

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
    shared = np.zeros((len(first), len(second)))
    if shared.size:
        a, b = (shapely.polygons([box.footprint() for box in boxes]) for boxes in (first, second))
        lows, highs = np.array([(box.low[2], box.high[2]) for box in (*first, *second)]).T
        i, j = shapely.STRtree(b).query(a)
        k = j + len(first)
        heights = np.minimum(highs[i], highs[k]) - np.maximum(lows[i], lows[k])
        shared[i, j] = shapely.area(shapely.intersection(a[i], b[j])) * heights.clip(0)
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
