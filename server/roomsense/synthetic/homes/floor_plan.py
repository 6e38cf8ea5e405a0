"""The rooms of a home as rectangles, and the space in them that is still free."""

import math
from dataclasses import dataclass, field
from random import Random
from typing import NamedTuple

Size = tuple[float, float, float]  # width, depth and height

_TRIES = 8
_TOLERANCE = 0.01  # Things that touch do not overlap.


class Spot(NamedTuple):
    """A place and a heading. At yaw 0, a thing that stands here faces +y."""

    x: float
    y: float
    z: float
    yaw: float = 0

    def moved(self, x: float = 0, y: float = 0, z: float = 0, turn: float = 0) -> Spot:
        """By steps along this spot's own axes."""
        cos, sin = math.cos(self.yaw), math.sin(self.yaw)
        return Spot(
            self.x + cos * x - sin * y, self.y + sin * x + cos * y, self.z + z, self.yaw + turn
        )


class Bounds(NamedTuple):
    west: float
    east: float
    south: float
    north: float
    bottom: float
    top: float

    @classmethod
    def around(cls, spot: Spot, size: Size) -> Bounds:
        cos, sin = abs(math.cos(spot.yaw)), abs(math.sin(spot.yaw))
        x, y = (cos * size[0] + sin * size[1]) / 2, (sin * size[0] + cos * size[1]) / 2
        return cls(spot.x - x, spot.x + x, spot.y - y, spot.y + y, spot.z, spot.z + size[2])

    def meets_any(self, others: list[Bounds]) -> bool:
        west, east, south, north, bottom, top = self
        return any(
            west < b and east > a and south < d and north > c and bottom < f and top > e
            for a, b, c, d, e, f in others
        )


@dataclass
class HomeRoom:
    kind: str
    bounds: Bounds  # of the space inside its walls, floor and ceiling
    filled: list[Bounds] = field(default_factory=list)
    kept_clear: list[Bounds] = field(default_factory=list)  # of furniture, but not of cameras

    @property
    def height(self) -> float:
        return self.bounds.top - self.bounds.bottom

    def wall(self, side: int) -> tuple[Spot, float]:
        """The middle of a wall's foot, facing into the room, and the wall's length.

        Sides 0 to 3 are south, east, north and west.
        """
        west, east, south, north, floor, _ = self.bounds
        x, y = (west + east) / 2, (south + north) / 2
        foot = ((x, south), (east, y), (x, north), (west, y))[side]
        return Spot(*foot, floor, side * math.pi / 2), north - south if side % 2 else east - west

    def holds(self, spot: Spot, margin: float) -> bool:
        """Whether a spot is at least `margin` inside the walls."""
        west, east, south, north, _, _ = self.bounds
        return min(spot.x - west, east - spot.x, spot.y - south, north - spot.y) >= margin

    def claim(self, spot: Spot, size: Size, clear: float = 0) -> bool:
        """Take the space for a thing if it is free, and keep `clear` metres free in front."""
        width, depth, height = size
        slack = 2 * _TOLERANCE
        tested = width - slack, depth + clear - slack, max(height - slack, 0)
        own, room = Bounds.around(spot.moved(0, clear / 2, _TOLERANCE), tested), self.bounds
        if own.west < room.west or own.east > room.east or own.top > room.top:
            return False
        if own.south < room.south or own.north > room.north or own.meets_any(self.filled):
            return False
        if Bounds.around(spot, (width - slack, depth - slack, height)).meets_any(self.kept_clear):
            return False
        self.filled.append(Bounds.around(spot, size))
        if clear:
            self.keep_clear(spot.moved(0, depth / 2), (width, clear, height))
        return True

    def keep_clear(self, spot: Spot, size: Size) -> None:
        """Keep furniture out of the space in front of a spot."""
        self.kept_clear.append(Bounds.around(spot.moved(0, size[1] / 2), size))

    def at_wall(self, rng: Random, size: Size, lift: float = 0, clear: float = 0) -> Spot | None:
        """Claim a place with its back to a wall, often in a corner."""
        for _ in range(_TRIES):
            foot, length = self.wall(rng.randrange(4))
            along = min(max(rng.uniform(-0.6, 0.6), -0.5), 0.5) * (length - size[0])
            if self.claim(spot := foot.moved(along, size[1] / 2, lift), size, clear):
                return spot
        return None

    def in_the_open(self, rng: Random, size: Size) -> Spot | None:
        """Claim a place anywhere on the floor, usually square to the walls."""
        for _ in range(_TRIES):
            yaw = rng.randrange(4) * math.pi / 2 + rng.gauss(0, rng.choice((0.02, 0.02, 0.4)))
            if self.claim(spot := self.anywhere(rng)._replace(yaw=yaw), size):
                return spot
        return None

    def anywhere(self, rng: Random) -> Spot:
        """A spot on the floor, clear of the walls."""
        west, east, south, north, floor, _ = self.bounds
        x, y = rng.uniform(west + 0.25, east - 0.25), rng.uniform(south + 0.25, north - 0.25)
        return Spot(x, y, floor, rng.uniform(0, math.tau))
