"""Which new surfaces and objects are earlier ones, so that they keep their ids."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from roomsense.geometry.cuboid import Cuboid, best_pairs, shared_volumes, volumes
from roomsense.room.stored_scene import Box, Surface
from roomsense.support.arrays import Array

_SLACK = 0.08  # Everything is thickened by this, so that planes overlap although they shift.
_SAME_SURFACE, _SAME_OBJECT = 0.2, 0.3  # shares of the smaller one
_STILL, _STILL_CONFIDENCE = 0.04, 0.1  # Smaller changes than these are not passed on.


def cuboid_of(box: Box) -> Cuboid:
    return Cuboid.at(box.center, box.size, box.yaw)


def same_surfaces(new: Sequence[Surface], old: Sequence[Surface]) -> dict[int, int]:
    """From rows of `new` to rows of `old`."""
    boxes, normals = [], []
    for surface in (*new, *old):
        normals.append(np.divide(surface.across, math.hypot(*surface.across)))
        x, y, _ = np.subtract(surface.polygon[0], surface.polygon[1])
        boxes.append(Cuboid.around(np.array(surface.polygon), math.atan2(y, x), 0))
    facing = np.reshape(normals, (-1, 3))
    is_parallel = facing[: len(new)] @ facing[len(new) :].T > 0.9
    return best_pairs(_scores(boxes[: len(new)], boxes[len(new) :], _SAME_SURFACE) * is_parallel, 0)


def same_objects(new: Sequence[Cuboid], old: Sequence[Box], is_alike: ArrayLike) -> dict[int, int]:
    """From rows of `new` to rows of `old`. A pair that is not alike in kind must overlap more."""
    scores = _scores(new, [cuboid_of(box) for box in old], _SAME_OBJECT)
    is_alike = np.reshape(is_alike, scores.shape)
    return best_pairs(
        np.where(is_alike, scores + (scores > 0), scores * (scores > _SAME_OBJECT)), 0
    )


def _scores(new: Sequence[Cuboid], old: Sequence[Cuboid], least: float) -> Array:
    new, old = ([box.grown(_SLACK) for box in boxes] for boxes in (new, old))
    shared, a, b = shared_volumes(new, old), volumes(new)[:, None], volumes(old)
    return shared / (a + b - shared) * (shared > least * np.minimum(a, b))


def steadied(new: Box, old: Box) -> Box:
    """`new` with the id of `old`, or `old` itself if the two hardly differ."""
    is_still = (
        (new.label, new.wall, new.is_opening) == (old.label, old.wall, old.is_opening)
        and abs(new.yaw - old.yaw) < _STILL / 2
        and abs((new.front or 0) - (old.front or 0)) < _STILL
        and math.dist(new.center + new.size, old.center + old.size) < _STILL
        and abs(new.confidence - old.confidence) < _STILL_CONFIDENCE
    )
    return old if is_still else new.model_copy(update={"id": old.id})
