"""The floors, ceilings and walls of part of a room."""

from dataclasses import dataclass, field
from itertools import compress

import numpy as np
import shapely

from roomsense.scene.cells import CELL
from roomsense.scene.corners import join_walls
from roomsense.scene.floors import ceiling_over, find_floors
from roomsense.scene.grouping import main_yaw
from roomsense.scene.levels import Levels
from roomsense.scene.observed import Observed
from roomsense.scene.openings import Hole, trim_and_pierce
from roomsense.scene.structure import FLOOR, PLAIN, WALL, Structure
from roomsense.scene.walls import Wall, find_walls

_MOST_OPEN = 0.85  # A wall with a larger share of doorways is none.


@dataclass(frozen=True, eq=False)
class Floor:
    polygon: shapely.Polygon
    height: float
    ceiling: float | None
    yaw: float


@dataclass
class Shell:
    floors: list[Floor] = field(default_factory=list)
    walls: list[tuple[Wall, list[Hole]]] = field(default_factory=list)  # each with its holes


def find_shell(cells: Structure, wanted: shapely.Geometry, observed: Observed) -> Shell:
    """Walls that do not face the `wanted` area are left out."""
    shell, levels = Shell(), Levels.of(cells.with_role(FLOOR).points, CELL**2)
    if not len(cells):
        return shell
    if len(levels.heights):
        grounds, storey_of = levels.under(cells.points), levels.storeys(cells.rows[:, 2])
    else:
        grounds, storey_of = np.full(len(cells), cells.rows[:, 2].min()), np.zeros(len(cells))
    for storey in np.unique(storey_of):
        own, own_grounds = cells.where(storey_of == storey), grounds[storey_of == storey]
        upright = own.with_role(WALL)
        yaw = main_yaw((upright if len(upright) else own).points)
        lowest = float(own_grounds.min())
        walls = find_walls(upright, yaw, lowest, observed) if len(upright) else []
        feet = shapely.linestrings(
            np.reshape([w.ends() + CELL * w.normal for w in walls], (-1, 2, 2))
        )
        walls = join_walls(list(compress(walls, shapely.dwithin(feet, wanted, CELL))), observed)
        floors = [
            Floor(polygon, height, ceiling_over(polygon, height, own), yaw)
            for polygon, height in find_floors(own, own_grounds, walls, yaw)
        ]
        shell.floors += floors
        for wall in walls:
            # Readings from beyond a window can form a wall too.
            if (
                not _stand(wall, floors)
                and floors
                and 2 * np.sum(wall.cells.parts == PLAIN) < len(wall.cells)
            ):
                continue
            holes = trim_and_pierce(wall, observed)
            open_area = sum(hole.box.size[::2].prod() for hole in holes if hole.name == "opening")
            if open_area < _MOST_OPEN * wall.size[::2].prod():
                shell.walls.append((wall, holes))
    return shell


def _stand(wall: Wall, floors: list[Floor]) -> bool:
    """Let it reach from the floor in front of it, if there is one, to that floor's ceiling."""
    foot = shapely.LineString(wall.ends() + CELL * wall.normal)
    lengths = shapely.length(shapely.intersection([floor.polygon for floor in floors], foot))
    if not floors or lengths.max() < wall.size[0] / 4:
        return False
    floor = floors[lengths.argmax()]
    top = wall.high[2] if floor.ceiling is None else floor.ceiling
    wall.low[2], wall.high[2] = floor.height, max(top, floor.height + CELL)
    return True
