"""Brings the objects in a window of a room up to date, with their tops and the free floor."""

import math
from dataclasses import dataclass
from itertools import compress

import numpy as np
import shapely

from roomsense.geometry.cuboid import Cuboid
from roomsense.room.stored_scene import Box, Surface
from roomsense.scene.cells import CELL
from roomsense.scene.draft import Draft, plan_of
from roomsense.scene.fitting import fitted, stored_box
from roomsense.scene.identities import cuboid_of, same_objects, steadied
from roomsense.scene.levels import HEADROOM
from roomsense.scene.observed import Observed
from roomsense.scene.regions import free_parts, level_surface
from roomsense.scene.things import ESTABLISHED, Thing
from roomsense.scene.tops import WITH_TOPS, find_top
from roomsense.support.arrays import Array

NEAR = 2.0  # Floors this far from a change can bear on what is there.
_OFF_THE_FLOOR = 0.3
_ALIKE = 0.1  # the odds that a thing is of an earlier one's kind


@dataclass(frozen=True, eq=False)
class Window:
    changed: shapely.Polygon
    things: list[Thing]


def refurnish(draft: Draft, window: Window, observed: Observed) -> None:
    """What does not touch the changed part stays as it is, since the window may cut it short."""
    changed, things = window.changed, window.things
    present = [box for box in draft.objects_in(changed) if box.wall is None]
    old = present + [box for box in draft.lost_in(changed) if box.wall is None]
    kinds = [draft.kinds.of_class[box.label] for box in old]
    is_alike = [[thing.odds_of(kind) > _ALIKE for kind in kinds] for thing in things]
    pairs = same_objects([thing.box for thing in things], old, is_alike)
    is_touched = touch([thing.box for thing in things], changed)
    was_touched = touch([cuboid_of(box) for box in old], changed)
    for each in compress(present, was_touched):
        draft.remove_object(each)

    floors = [plan_of(floor) for floor in draft.shell_in(changed.buffer(NEAR, 1), "floor")]
    for index, thing in enumerate(things):
        row = pairs.get(index)
        if row is not None and row < len(present):
            is_reported = is_touched[index] or was_touched[row]
        else:
            is_new = is_touched[index] and thing.confidence > ESTABLISHED
            is_reported = is_new and _is_indoors(thing, floors)
        if is_reported:
            _add(draft, thing, None if row is None else old[row], observed)


def _is_indoors(thing: Thing, floors: list[shapely.Polygon]) -> bool:
    spot = shapely.Point(thing.box.centre)
    return not floors or bool(shapely.dwithin(floors, spot, _OFF_THE_FLOOR).any())


def _add(draft: Draft, thing: Thing, earlier: Box | None, observed: Observed) -> None:
    if (box := fitted(thing, earlier, observed)) is None:
        return
    name, shape = draft.kinds.name_of(box.label), cuboid_of(box)
    top = find_top(thing, shape, observed) if name in WITH_TOPS else None
    if top is not None and name in ("table", "counter"):  # What lies on it is no part of it.
        shape.high[2] = max(top.polygon[0][2], shape.low[2] + 0.02)
        box = stored_box(shape, label=box.label, confidence=box.confidence, front=box.front)
    draft.put_object(box if earlier is None else steadied(box, earlier), top)


def update_free_floor(draft: Draft, floor: Surface, observed: Observed) -> None:
    """It leaves out the objects, so it comes after them."""
    polygon, (x, y, _), height = (
        plan_of(floor),
        floor.points[1] - floor.points[0],
        floor.polygon[0][2],
    )
    boxes = [cuboid_of(box) for box in draft.objects_in(polygon) if box.wall is None]
    taken = [
        box.footprint() for box in boxes if box.low[2] < height + HEADROOM and box.high[2] > height
    ]
    free = free_parts(
        polygon, height, math.atan2(y, x), observed, cell=CELL, headroom=HEADROOM, taken=taken
    )
    draft.put_surface(level_surface("floor", polygon, height, free), floor.id)


def touch(boxes: list[Cuboid], area: shapely.Polygon) -> Array:
    return shapely.intersects(
        shapely.polygons(np.reshape([box.footprint() for box in boxes], (-1, 4, 2))), area
    )
