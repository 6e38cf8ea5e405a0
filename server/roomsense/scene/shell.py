"""The floors, ceilings and walls of part of a room."""

from itertools import compress

import numpy as np
import shapely

from roomsense.room.stored_scene import Surface
from roomsense.scene.cells import CELL
from roomsense.scene.corners import join_walls
from roomsense.scene.floors import Floor, find_floors
from roomsense.scene.grouping import main_yaw
from roomsense.scene.levels import Levels
from roomsense.scene.observed import Observed
from roomsense.scene.openings import Hole, trim_and_pierce
from roomsense.scene.regions import level_surface
from roomsense.scene.structure import FLOOR, PLAIN, WALL, Structure
from roomsense.scene.walls import Wall, find_walls
from roomsense.support.arrays import Floats

Shell = list[tuple[Surface, list[Hole]]]


def find_shell(cells: Structure, wanted: shapely.Geometry, observed: Observed) -> Shell:
    """Walls that do not face the `wanted` area are left out."""
    levels = Levels.of(cells.with_role(FLOOR).points, CELL**2)
    if len(levels.heights):
        grounds, storey_of = levels.under(cells.points), levels.storeys(cells.rows[:, 2])
    else:
        grounds, storey_of = (
            np.full(len(cells), cells.rows[:, 2].min(initial=np.inf)),
            np.zeros(len(cells)),
        )
    storeys = [storey_of == storey for storey in np.unique(storey_of)]
    return [
        each
        for own in storeys
        for each in _of_storey(cells.where(own), grounds[own], wanted, observed)
    ]


def _of_storey(
    cells: Structure, grounds: Floats, wanted: shapely.Geometry, observed: Observed
) -> Shell:
    upright, shell = cells.with_role(WALL), Shell()
    yaw = main_yaw((upright if len(upright) else cells).points)
    walls = find_walls(upright, yaw, float(grounds.min()), observed) if len(upright) else []
    is_wanted = shapely.dwithin([wall.foot() for wall in walls], wanted, CELL)
    walls = join_walls(list(compress(walls, is_wanted)), observed)
    for polygon, height, ceiling in (floors := find_floors(cells, grounds, walls, yaw)):
        shell.append((level_surface("floor", polygon, height), []))
        if ceiling is not None:
            shell.append((level_surface("ceiling", polygon, ceiling), []))
    for wall in walls:
        # Readings from beyond a window can form a wall too.
        is_plain = 2 * np.sum(wall.cells.parts == PLAIN) >= len(wall.cells)
        if _stand(wall, floors) or is_plain or not floors:
            holes = trim_and_pierce(wall, observed)
            shell.append((Surface(kind="wall", polygon=wall.polygon().tolist()), holes))
    return shell


def _stand(wall: Wall, floors: list[Floor]) -> bool:
    """Let it reach from the floor in front of it, if there is one, to that floor's ceiling."""
    lengths = shapely.length(shapely.intersection([floor.polygon for floor in floors], wall.foot()))
    if not floors or lengths.max() < wall.size[0] / 4:
        return False
    _, height, ceiling = floors[lengths.argmax()]
    wall.low[2], wall.high[2] = (
        height,
        max(wall.high[2] if ceiling is None else ceiling, height + CELL),
    )
    return True
