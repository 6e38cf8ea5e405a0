"""Upright boxes while they are being fitted."""

from dataclasses import dataclass

import numpy as np

from roomsense.geometry.rotations import yaw_rotation
from roomsense.geometry.top_view import squareness
from roomsense.room.snapshot import VOXEL
from roomsense.support.arrays import Array, Floats

_COARSE, _FINE = np.radians(np.arange(0, 90, 6)), np.radians(np.arange(-4, 5))
# These fractions pick a sample of points. Even steps would form straight lines of their own.
_SAMPLE = np.arange(600) * (5**0.5 - 1) / 2 % 1
_ROOM_YAW_BONUS = 1.08  # Most furniture is square to the room.
_CORNERS = np.array([(0, 0, 0), (1, 0, 0), (1, 1, 0), (0, 1, 0)])


@dataclass(eq=False)
class TurnedBox:
    """An upright box. `low` and `high` are corners in the room's axes turned by `yaw`."""

    yaw: float
    low: Array
    high: Array

    @classmethod
    def around(cls, points: Floats, yaw: float, stray: float = 0.01) -> "TurnedBox":
        """The box around the points, leaving out the share `stray` of them at each face."""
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
        """The four corners as seen from above, counter-clockwise."""
        return ((self.low + _CORNERS * self.size) @ yaw_rotation(-self.yaw))[:, :2]

    def local(self, points: Array) -> Array:
        return points @ yaw_rotation(self.yaw)

    def holds(self, points: Array) -> Array:
        x, y, z = np.abs(yaw_rotation(-self.yaw) @ (points - self.centre).T)
        half = self.size / 2
        return (x <= half[0]) & (y <= half[1]) & (z <= half[2])

    def thicken(self, least: float) -> None:
        missing = np.maximum(least - self.size, 0) / 2
        self.low, self.high = self.low - missing, self.high + missing

    def grown(self, margin: float, bottom: float, top: float) -> "TurnedBox":
        """A copy that is wider by `margin` on all sides, and reaches from `bottom` to `top`."""
        low, high = self.low - margin, self.high + margin
        low[2], high[2] = bottom, top
        return TurnedBox(self.yaw, low, high)


def median(values: Array) -> float:
    """The median, without the overhead of NumPy's."""
    return float(np.partition(values, len(values) // 2)[len(values) // 2])


def best_yaw(points: Floats, room_yaw: float) -> float:
    """The yaw of the points' faces and edges, up to quarter turns."""
    is_many = len(points) > len(_SAMPLE)
    sample = points.take((_SAMPLE * len(points)).astype(np.intp), 0) if is_many else points
    coarse = squareness(sample, room_yaw + _COARSE, VOXEL)
    yaws = room_yaw + _COARSE[coarse.argmax()] + _FINE
    fine = squareness(sample, yaws, VOXEL)
    return float(yaws[fine.argmax()]) if fine.max() > _ROOM_YAW_BONUS * coarse[0] else room_yaw
