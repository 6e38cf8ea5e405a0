"""How well a visit and a room agree at one pose, and what that is enough for."""

from typing import NamedTuple

from roomsense.room.landmarks import PLANE_AREA
from roomsense.support.arrays import Array

# These are in telling weight, where a whole wall counts for 0.25.
_SURE, _SURE_IF_SPOTLESS = 0.9, 0.72  # for a score together with its furniture
_LEAST_SCORE = 0.5  # Below it, the heading may be degrees off even in the right place.
_FLOOR_SCORE = 0.25  # A bare floor scores this much.
LEAST_GRIP, LEAST_FURNITURE = 0.1, 0.08
CHANCE_CONFLICT = 0.15  # Stray readings cause this much.
_MOST_MOVED = 1.5  # m²; a person or a door may have moved


class Match(NamedTuple):
    """Each of the two is tested against the other."""

    pose: Array  # 4 x 4, from the visit's coordinates to the room's
    score: float
    support: float  # surface of each that lies on the other's
    conflict: float  # surface of each that lies where the other saw empty space
    broken_planes: float  # m² of that conflict that are parts of large planes
    grip: float  # the support in the least well held level direction
    furniture: float  # the visit's support that neither calls floor, wall or ceiling

    @property
    def agrees(self) -> bool:
        """Glass, people and moved chairs leave some conflict even at the right pose."""
        return self.conflict < CHANCE_CONFLICT + 0.35 * self.support

    @property
    def is_refuted(self) -> bool:
        return self.conflict > 0.7 * self.support and self.broken_planes > _MOST_MOVED

    @property
    def is_fixed(self) -> bool:
        """Whether it agrees, and could not slide along a wall or a floor."""
        return self.agrees and self.grip > LEAST_GRIP

    @property
    def is_sure(self) -> bool:
        """This is enough with no hint at all, unless another place rivals it."""
        least = _SURE_IF_SPOTLESS if self.conflict < CHANCE_CONFLICT / 5 else _SURE
        return self.is_fixed and self.score > max(least - self.furniture, _LEAST_SCORE)

    @property
    def has_support(self) -> bool:
        """Whether more speaks for it than a bare floor would."""
        is_ample = self.support - 3 * self.conflict > 2.5 * PLANE_AREA
        return is_ample or (self.agrees and self.score > _FLOOR_SCORE)

    @property
    def is_plausible(self) -> bool:
        """A bare corner can be so. That is enough only where the camera has just been."""
        return self.has_support and self.grip > 0.4 * LEAST_GRIP

    @property
    def is_likely(self) -> bool:
        """This is enough for a pose that the client has claimed."""
        return self.is_plausible and self.furniture > LEAST_FURNITURE

    @property
    def touches(self) -> bool:
        """Whether the two share at least a piece of floor."""
        return self.support > PLANE_AREA
