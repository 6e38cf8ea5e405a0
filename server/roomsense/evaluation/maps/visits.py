"""Short visits to saved rooms, each at a random heading and origin."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from roomsense.evaluation.maps.walks import Stream, Walk
from roomsense.geometry.rotations import random_origin
from roomsense.room.room import Room
from roomsense.segmenters.models import Model
from roomsense.support.arrays import Array

VISIT_SECONDS = 3
_METRES, _DEGREES = 0.15, 2


class VisitOutcome(NamedTuple):
    seconds: float | None  # until it was located
    metres: float = 0  # the error at its end
    degrees: float = 0
    wrote: bool = False

    @property
    def is_right(self) -> bool:
        return self.seconds is not None and self.metres < _METRES and self.degrees < _DEGREES


def visits_from(walk: Walk, count: int) -> Iterator[Walk]:
    for start in np.linspace(0, max(walk.seconds - VISIT_SECONDS, 0), count):
        yield walk.part(start, VISIT_SECONDS)


def try_visit(
    model: Model, room: Room, visit: Walk, rng: Generator, to_room: Array | None = None
) -> VisitOutcome:
    """`to_room` takes the visit's world to the room's, if they differ."""
    world, stream = random_origin(rng, visit.up), Stream(model, room)
    frames, before = visit.moved(world).frames, stream.room.revision
    located = [result.located for result in stream.results(frames)]
    wrote = stream.leave().revision != before
    if not any(located):
        return VisitOutcome(None, wrote=wrote)
    true_pose = world if to_room is None else world @ np.linalg.inv(to_room)
    seconds = visit.times[located.index(True)] - visit.times[0]
    return VisitOutcome(seconds, *stream.error(true_pose, frames[-1]), wrote)


def visit_row(name: str, outcomes: Sequence[VisitOutcome]) -> list[object]:
    """Tries, how many were right and how many wrong, the median time, and the worst errors."""
    found = [each for each in outcomes if each.seconds is not None]
    right = sum(each.is_right for each in found)
    row: list[object] = [name, len(outcomes), right, len(found) - right]
    if not found:
        return [*row, "", ""]
    worst = max(each.metres for each in found), max(each.degrees for each in found)
    seconds = np.median([each.seconds or 0 for each in found])
    return [*row, f"{seconds:.1f} s", f"{100 * worst[0]:.0f} cm, {worst[1]:.1f} degrees"]
