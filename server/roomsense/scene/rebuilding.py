"""Brings the walls, floors and ceilings around a change up to date, with what is set into them."""

from collections.abc import Callable

import numpy as np
import shapely

from roomsense.geometry.cuboid import best_pairs
from roomsense.room.stored_scene import Box, Surface
from roomsense.scene.cells import CELL
from roomsense.scene.draft import Draft, spot_of
from roomsense.scene.fitting import stored_box
from roomsense.scene.identities import cuboid_of, same_objects, same_surfaces, steadied
from roomsense.scene.kinds import KINDS, Kinds
from roomsense.scene.levels import HEADROOM
from roomsense.scene.observed import Observed
from roomsense.scene.openings import Hole
from roomsense.scene.regions import free_parts, level_surface
from roomsense.scene.shell import Floor, find_shell
from roomsense.scene.structure import Structure

_CONTEXT = 0.5  # Cells this far around what is rebuilt are used too.


def rebuild_shell(
    draft: Draft, changed: shapely.Geometry, cells_in: Callable[[shapely.Geometry], Structure],
    observed: Observed,
) -> list[tuple[int, Floor]]:  # fmt: skip
    """Each room that the change touches is rebuilt as a whole. Returns the new floors, by id."""
    zone = shapely.union_all([changed, *draft.floors_in(changed)])
    old = draft.shell_in(zone)
    while True:
        wanted = shapely.union_all([zone, *map(spot_of, old)])
        reach = wanted.buffer(_CONTEXT, quad_segs=1)
        shell = find_shell(cells_in(reach), wanted, observed)
        floors = [
            f for f in shell.floors if f.polygon.buffer(-CELL, join_style="mitre").intersects(zone)
        ]
        grown = shapely.union_all([zone, *(floor.polygon for floor in floors)])
        made: list[tuple[Surface, Floor | list[Hole] | None]] = []
        for floor in floors:
            made.append((level_surface("floor", floor.polygon, floor.height), floor))
            if floor.ceiling is not None:
                made.append((level_surface("ceiling", floor.polygon, floor.ceiling), None))
        for wall, holes in shell.walls:
            if spot_of(surface := Surface(kind="wall", polygon=wall.polygon().tolist())).intersects(
                grown
            ):
                made.append((surface, holes))
        near = draft.shell_in(reach)
        scores = same_surfaces([surface for surface, _ in made], near)
        # A new surface may reach into one that was to stay, and that is then rebuilt too.
        ids = {surface.id for surface in old}
        more = [near[row] for row in best_pairs(scores, 0).values() if near[row].id not in ids]
        if not more:
            break
        old += more
        zone = shapely.union_all([zone, *map(spot_of, more)])

    pairs, new_floors, boxes = best_pairs(scores, 0), [], []
    old_holes = draft.objects_of(ids)
    for each in old_holes:
        draft.remove_object(each)
    for surface in old:
        draft.remove_surface(surface)
    for row, (surface, source) in enumerate(made):
        number = draft.put_surface(
            surface.model_copy(update={"id": near[pairs[row]].id if row in pairs else 0})
        )
        if isinstance(source, Floor):
            new_floors.append((number, source))
        elif source:
            boxes += [box for hole in source if (box := _hole_box(hole, number, draft.kinds))]
    _put_holes(draft, boxes, [box for box in draft.lost_in(reach) if box.wall is not None])
    return new_floors


def add_free_area(draft: Draft, number: int, floor: Floor, observed: Observed) -> None:
    """It leaves out the objects, so it comes after them."""
    standing = [
        shapely.Polygon(shape.footprint())
        for box in draft.objects_in(floor.polygon.buffer(1, quad_segs=1))
        if box.wall is None
        and (shape := cuboid_of(box)).low[2] < floor.height + HEADROOM
        and shape.high[2] > floor.height
    ]
    free = free_parts(
        floor.polygon,
        floor.height,
        floor.yaw,
        observed,
        cell=CELL,
        headroom=HEADROOM,
        taken=standing,
    )
    draft.put_surface(
        level_surface("floor", floor.polygon, floor.height, free).model_copy(update={"id": number})
    )


def _hole_box(hole: Hole, wall: int, kinds: Kinds) -> Box | None:
    """What a model has no class for is an opening if it was seen through, and else left out."""
    name = hole.name if hole.name != "opening" and hole.name in kinds else "opening"
    if name == "opening" and not hole.is_open:
        return None
    label = kinds.label(
        KINDS.index("wall" if name == "opening" else name), np.zeros(len(kinds.of_class))
    )
    return stored_box(
        hole.box.nearest_to_yaw(0), label=label, confidence=hole.confidence,
        front=hole.box.yaw + np.pi / 2, wall=wall, is_opening=name == "opening",
    )  # fmt: skip


def _put_holes(draft: Draft, holes: list[Box], old: list[Box]) -> None:
    fronts, old_fronts = (np.array([box.front for box in boxes]) for boxes in (holes, old))
    is_alike = np.cos(fronts[:, None] - old_fronts) > 0.9
    pairs = same_objects([cuboid_of(box) for box in holes], old, is_alike)
    for row, box in enumerate(holes):
        if row in pairs:
            earlier = old[pairs[row]]
            shape = cuboid_of(box).nearest_to_yaw(earlier.yaw)
            box = steadied(
                box.model_copy(update={"size": tuple(shape.size.tolist()), "yaw": shape.yaw}),
                earlier,
            )
        draft.put_object(box)
