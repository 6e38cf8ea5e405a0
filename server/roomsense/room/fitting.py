"""Upright boxes while they are being fitted."""

from dataclasses import dataclass

import numpy as np

from roomsense.arrays import Array, Floats
from roomsense.geometry.cloud import yaw_rotation
from roomsense.geometry.plans import squareness
from roomsense.room.survey import VOXEL

_COARSE, _FINE = np.radians(np.arange(0, 90, 6)), np.radians(np.arange(-4, 5))
_YAW_SAMPLE = 600
_ROOM_BONUS = 1.08  # Most furniture is square to the room.
_CORNERS = np.array([(0, 0, 0), (1, 0, 0), (1, 1, 0), (0, 1, 0)])


@dataclass(eq=False)
class Block:
    """`low` and `high` are along its own axes, which are the room's turned by `yaw`."""

    yaw: float
    low: Array
    high: Array

    @classmethod
    def around(cls, points: Floats, yaw: float, stray: float = 0.01) -> "Block":
        """Leaving out this share of the points at each face."""
        ordered = np.sort(yaw_rotation(-yaw) @ points.T)
        skipped = int(stray * len(points))
        return cls(yaw, ordered[:, skipped].copy(), ordered[:, -1 - skipped].copy())

    @property
    def size(self) -> Array:
        return self.high - self.low

    @property
    def centre(self) -> Array:
        return yaw_rotation(self.yaw) @ (self.low + self.high) / 2

    def footprint(self) -> Array:
        """Four corners in plan, counter-clockwise."""
        return ((self.low + _CORNERS * self.size) @ yaw_rotation(-self.yaw))[:, :2]

    def local(self, points: Array) -> Array:
        return points @ yaw_rotation(self.yaw)

    def holds(self, points: Array) -> Array:
        x, y, z = np.abs(yaw_rotation(-self.yaw) @ (points - self.centre).T)
        half = self.size / 2
        return (x <= half[0]) & (y <= half[1]) & (z <= half[2])

    def grown(self, margin: float, bottom: float, top: float) -> "Block":
        """Wider on all sides, and between other heights."""
        low, high = self.low - margin, self.high + margin
        low[2], high[2] = bottom, top
        return Block(self.yaw, low, high)


def best_yaw(points: Floats, room_yaw: float) -> float:
    """The yaw of the points' faces and edges, up to quarter turns."""
    # Thinning evenly would draw lines of its own.
    chosen = np.random.default_rng(0).permutation(len(points))[:_YAW_SAMPLE]
    sample = points.take(chosen, 0)
    coarse = squareness(sample, room_yaw + _COARSE, VOXEL)
    yaws = room_yaw + _COARSE[coarse.argmax()] + _FINE
    fine = squareness(sample, yaws, VOXEL)
    return float(yaws[fine.argmax()]) if fine.max() > _ROOM_BONUS * coarse[0] else room_yaw
