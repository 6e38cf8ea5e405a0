"""Brings the walls, floors and ceilings around a change up to date, with what is set into them."""

import math
from collections.abc import Callable

import numpy as np
import shapely

from roomsense.room.stored_scene import Box, Surface
from roomsense.scene.cells import CELL
from roomsense.scene.draft import Draft, plan_of, spot_of
from roomsense.scene.fitting import stored_box
from roomsense.scene.identities import cuboid_of, same_objects, same_surfaces, steadied
from roomsense.scene.kinds import KINDS, Kinds
from roomsense.scene.observed import Observed
from roomsense.scene.openings import Hole
from roomsense.scene.shell import find_shell
from roomsense.scene.structure import FURNITURE, PLAIN, WALL, Structure

_CONTEXT = 0.5  # Cells this far around what is rebuilt are used too.
_EXPLAINED = 0.1  # More cells on a known surface make its place surer, which is this share of news.


def news_between(before: Structure, after: Structure, shell: list[Surface]) -> float:
    """The square metres of wall, floor and ceiling that came or went, beside the known `shell`."""
    cells = Structure.joined([before.rows, after.rows])
    is_known = np.zeros(len(cells), bool)
    for surface in shell:
        offsets, normal = cells.rows[:, :3] - surface.points[0], np.array(surface.across)
        (near,) = np.nonzero(np.abs(offsets @ normal) < CELL * np.linalg.norm(normal))
        is_known[near] |= shapely.contains_xy(
            spot_of(surface).buffer(2 * CELL, 1), cells.rows[near, :2]
        )
    signed = (
        cells.areas * np.repeat([-1, 1], [len(before), len(after)]) * (cells.roles != FURNITURE)
    )
    unknown = signed @ (~is_known | (cells.parts != PLAIN))
    lost_wall = -signed @ (is_known & (cells.roles == WALL))
    return float(abs(unknown) + max(lost_wall, 0) + _EXPLAINED * abs(signed.sum()))


def rebuild_shell(
    draft: Draft, changed: shapely.Geometry, cells_in: Callable[[shapely.Geometry], Structure],
    observed: Observed,
) -> shapely.Geometry:  # fmt: skip
    """Each room that the change touches is rebuilt as a whole. Returns where that was."""
    zone = shapely.union_all([changed, *map(plan_of, draft.shell_in(changed, "floor"))])
    old = draft.shell_in(zone)
    while True:
        wanted = shapely.union_all([zone, *map(spot_of, old)])
        reach = wanted.buffer(_CONTEXT, 1)
        found = find_shell(cells_in(reach), wanted, observed)
        spots = [spot_of(surface) for surface, _ in found]
        floors = [
            plan_of(s)
            for (s, _), spot in zip(found, spots, strict=True)
            if s.kind == "floor" and spot.intersects(zone)
        ]
        grown = shapely.union_all([zone, *floors])
        found = [each for each, spot in zip(found, spots, strict=True) if spot.intersects(grown)]
        near = draft.shell_in(reach)
        pairs = same_surfaces([surface for surface, _ in found], near)
        # A new surface may reach into one that was to stay, and that is then rebuilt too.
        ids = {surface.id for surface in old}
        if not (more := [near[row] for row in pairs.values() if near[row].id not in ids]):
            break
        old += more
        zone = shapely.union_all([zone, *map(spot_of, more)])

    for surface in old:
        draft.remove_surface(surface)
    holes = []
    for row, (surface, own) in enumerate(found):
        wall = draft.put_surface(surface, near[pairs[row]].id if row in pairs else 0)
        holes += [box for hole in own if (box := _hole_box(hole, wall, draft.kinds))]
    _put_holes(draft, holes, [box for box in draft.lost_in(reach) if box.wall is not None])
    return grown


def _hole_box(hole: Hole, wall: int, kinds: Kinds) -> Box | None:
    """What a model has no class for is an opening if it was seen through, and else left out."""
    is_opening = hole.name == "opening" or hole.name not in kinds
    if is_opening and not hole.is_open:
        return None
    kind = KINDS.index("wall" if is_opening else hole.name)
    return stored_box(
        hole.box.nearest_to_yaw(0), label=kinds.label(kind, np.zeros(len(kinds.of_class))),
        confidence=hole.confidence, front=hole.box.yaw + math.pi / 2, wall=wall,
        is_opening=is_opening,
    )  # fmt: skip


def _put_holes(draft: Draft, holes: list[Box], old: list[Box]) -> None:
    fronts, old_fronts = (np.array([box.front for box in boxes]) for boxes in (holes, old))
    is_alike = np.cos(fronts[:, None] - old_fronts) > 0.9
    pairs = same_objects([cuboid_of(box) for box in holes], old, is_alike)
    for row, box in enumerate(holes):
        if row in pairs:
            shape = cuboid_of(box).nearest_to_yaw(old[pairs[row]].yaw)
            turned = box.model_copy(update={"size": tuple(shape.size.tolist()), "yaw": shape.yaw})
            box = steadied(turned, old[pairs[row]])
        draft.put_object(box)
