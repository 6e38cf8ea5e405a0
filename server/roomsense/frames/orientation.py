"""How a scan lies in its own coordinates: which way is up, and what its unit is."""

import math
from dataclasses import dataclass, field

import numpy as np

from roomsense.geometry.rotations import TO_Z_UP, rotation_between
from roomsense.support.arrays import Array

Unit = tuple[float, float, float]  # metres for each step along x, y and z
METRE: Unit = 1, 1, 1
UNITS = {"m": 1, "cm": 0.01, "mm": 0.001, "ft": 0.3048, "in": 0.0254}

_FROM_X = np.array([[0.0, 1, 0], [0, 0, 1], [1, 0, 0]])
# Each rotation takes that axis to +z, so its last row is the axis itself.
_TO_Z = {
    sign + name: turn * np.array([[1], [flip], [flip]])
    for sign, flip in (("", 1), ("-", -1))
    for name, turn in {"x": _FROM_X, **TO_Z_UP}.items()
}
AXES = {name: turn[2] for name, turn in _TO_Z.items()}


def nearest_axis(direction: Array) -> str:
    return max(AXES, key=lambda name: AXES[name] @ direction)


@dataclass(frozen=True, eq=False)
class Orientation:
    direction: Array = field(repr=False)  # the unit vector that points up
    unit: Unit = METRE
    size: tuple[float, float, float] | None = (
        None  # length, width and height in metres, without strays
    )

    @classmethod
    def level(cls, axis: str) -> Orientation:
        return cls(AXES[axis])

    @property
    def up(self) -> str:
        """The nearest axis."""
        return nearest_axis(self.direction)

    @property
    def tilt(self) -> float:
        """The angle from that axis, in degrees."""
        return math.degrees(math.acos(min(AXES[self.up] @ self.direction, 1)))

    @property
    def is_usual(self) -> bool:
        """Whether +y or +z is exactly up, as frames and rooms need."""
        return self.up in TO_Z_UP and not self.tilt

    @property
    def rotation(self) -> Array:
        """From these coordinates to level ones with z up."""
        return _TO_Z[self.up] @ rotation_between(self.direction, AXES[self.up])

    @property
    def to_level(self) -> Array:
        """The same, and to metres."""
        return self.rotation * self.unit

    def from_level(self, up: str) -> Array:
        """The rotation from level coordinates with this `up`, y or z, back to these."""
        return self.rotation.T @ TO_Z_UP[up]

    def __str__(self) -> str:
        parts = [f"{self.up} up" + (f", levelled by {self.tilt:.1f} degrees" if self.tilt else "")]
        names = dict.fromkeys(map(_unit_name, self.unit))
        parts.append("in " + " and ".join(names))
        if self.size is not None:
            parts.append("{:.1f} x {:.1f} m and {:.1f} m high".format(*self.size))
        return ", ".join(parts)


def _unit_name(metres: float) -> str:
    names = (name for name, size in UNITS.items() if math.isclose(size, metres, rel_tol=1e-4))
    return next(names, f"units of {metres:g} m")
