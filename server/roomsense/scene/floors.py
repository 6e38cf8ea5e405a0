"""The plan of each room's floor. It follows the walls, and goes on under furniture."""

from typing import NamedTuple

import numpy as np
import shapely

from roomsense.geometry.top_view import bridge_rows
from roomsense.scene.cells import CELL
from roomsense.scene.levels import HEADROOM, commonest_height
from roomsense.scene.regions import Grid, parts_of
from roomsense.scene.structure import CEILING, FLOOR, WALL, Structure
from roomsense.scene.walls import Wall
from roomsense.support.arrays import Array, Floats

_LEAST_FLOOR, _LEAST_CEILING = 0.3, 0.3  # square metres that were seen
_LONGEST_UNSEEN, _NARROWEST = 2.5, 0.3
_INSIDE, _BARRIER = 1, 2
_SOUND = 0.3 * CELL**2


class Floor(NamedTuple):
    polygon: shapely.Polygon
    height: float
    ceiling: float | None


def find_floors(cells: Structure, grounds: Floats, walls: list[Wall], yaw: float) -> list[Floor]:
    """One for each level of each room, from the cells of one storey."""
    is_floor = (cells.roles == FLOOR) & (np.abs(cells.rows[:, 2] - grounds) < 2 * CELL)
    is_inside = is_floor | ((cells.roles != WALL) & (cells.roles != FLOOR) & (cells.areas > _SOUND))
    plan, floor_plan, floor_heights = cells.rows[:, :2], cells.rows[is_floor, :2], grounds[is_floor]
    floors = []
    for room in _rooms(plan[is_inside], walls, yaw) if is_floor.any() else ():
        is_here = shapely.contains_xy(room, floor_plan)
        heights, counts = np.unique(floor_heights[is_here], return_counts=True)
        levels = heights[np.argsort(counts)][np.sort(counts) * CELL**2 > _LEAST_FLOOR].tolist()
        for height in levels:  # The largest level comes last, and takes what is left.
            part = room
            if height != levels[-1]:
                own = floor_plan[is_here & (floor_heights == height)]
                part = room & _covered(own, own[:0], yaw)
            floors += [
                Floor(each, height, _ceiling_over(each, height, cells)) for each in _tidied(part)
            ]
            room = room - part
    return floors


def _ceiling_over(floor: shapely.Polygon, height: float, cells: Structure) -> float | None:
    """Cameras seldom point up, so a little of a ceiling stands for all of it."""
    points = cells.with_role(CEILING).points
    points = points[shapely.contains_xy(floor, points[:, :2]) & (points[:, 2] > height + HEADROOM)]
    if len(points) * CELL**2 < _LEAST_CEILING:
        return None
    return commonest_height(points[:, 2], CELL)[0]


def _rooms(plan: Array, walls: list[Wall], yaw: float) -> list[shapely.Polygon]:
    """The faces that walls enclose, and then what the points cover outside those."""
    if not walls:
        return _tidied(_covered(plan, plan[:0], yaw))
    ends = np.array([wall.ends() for wall in walls])
    directions = np.array([wall.direction for wall in walls])
    normals = np.array([wall.normal for wall in walls])
    # They overlap a little at their corners, or rounding would leave gaps.
    overlong = ends + 0.005 * np.stack([-directions, directions], axis=1)
    faces = shapely.polygonize(shapely.get_parts(shapely.union_all(shapely.linestrings(overlong))))
    closed = [shapely.Polygon(face.exterior) for face in parts_of(faces, _LEAST_FLOOR)]
    enclosed = shapely.union_all(closed).buffer(CELL, join_style="mitre")
    plan = plan[~shapely.contains_xy(enclosed, plan)]
    if len(plan) * CELL**2 < _LEAST_FLOOR:
        return closed
    is_loose = ~shapely.contains_xy(shapely.union_all(closed), ends.mean(axis=1) + 0.02 * normals)
    overlong, normals = overlong[is_loose], normals[is_loose, None]
    feet = shapely.get_coordinates(shapely.segmentize(shapely.linestrings(overlong), CELL / 2))
    before, behind = (
        shapely.union_all(
            shapely.polygons(np.hstack([overlong, overlong[:, ::-1] + depth * normals]))
        )
        for depth in (_NARROWEST / 2, -CELL)
    )
    return closed + _tidied((_covered(plan, feet, yaw) | before) - behind - enclosed)


def _covered(plan: Array, feet: Array, yaw: float) -> shapely.Geometry:
    """Gaps are filled along the room's axes, which keeps the inner corner of an L.

    No gap between the `feet` of two walls is filled.
    """
    grid = Grid.around(np.concatenate([plan, feet]), yaw, CELL)
    marks, longest = np.zeros(grid.shape, np.uint8), round(_LONGEST_UNSEEN / grid.cell)
    marks[grid.cells_of(plan)], marks[grid.cells_of(feet)] = _INSIDE, _BARRIER
    filled = bridge_rows(marks, longest, _BARRIER)
    return grid.polygons(filled | bridge_rows(marks.T.copy(), longest, _BARRIER).T, 1.3)


def _tidied(region: shapely.Geometry) -> list[shapely.Polygon]:
    """Its parts, without holes, slivers and needless corners."""
    core = region.buffer(-_NARROWEST / 2, join_style="mitre", mitre_limit=2)
    parts = [shapely.Polygon(part.exterior) for part in parts_of(core, 0.01)]
    return [
        p.buffer(_NARROWEST / 2, join_style="mitre", mitre_limit=2).simplify(0.02) for p in parts
    ]
