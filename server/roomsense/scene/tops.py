"""The level top of a table, a counter or a low cupboard."""

import numpy as np
import shapely

from roomsense.geometry.cuboid import Cuboid
from roomsense.room.snapshot import VOXEL
from roomsense.room.stored_scene import Surface
from roomsense.scene.levels import commonest_height
from roomsense.scene.observed import Observed
from roomsense.scene.regions import Grid, free_parts, level_surface, parts_of
from roomsense.scene.things import Thing

WITH_TOPS = ("table", "counter", "storage", "dishwasher", "washer")
_LEAST_AREA, _LEAST_SHARE, _RECTANGULAR = 0.04, 0.1, 0.9
_BELOW_RIM, _HEADROOM = 0.3, 0.35


def find_top(thing: Thing, box: Cuboid, observed: Observed) -> Surface | None:
    """It covers the box, apart from where a camera saw through its plane."""
    rises = thing.grouped.normals[thing.grouped.cell_of[thing.members], 2]
    heights = thing.points[(rises > 0.8) & (thing.points[:, 2] > box.high[2] - _BELOW_RIM), 2]
    polygon = shapely.Polygon(box.footprint())
    if len(heights) * VOXEL**2 < max(_LEAST_AREA, _LEAST_SHARE * polygon.area):
        return None
    height, _ = commonest_height(heights, 0.6 * VOXEL)
    grid = Grid.around(box.footprint(), box.yaw, VOXEL)
    cells, mask = grid.inside(polygon), np.zeros(grid.shape, bool)
    is_solid = ~observed.is_empty(
        np.column_stack([grid.middles(cells), np.full(len(cells), height)])
    )
    if is_solid.mean() < _RECTANGULAR:
        mask[*cells[is_solid].T] = True
        if not (parts := parts_of(grid.polygons(mask, 0.7), _LEAST_AREA)):
            return None
        polygon = shapely.Polygon(parts[0].exterior)
    free = free_parts(polygon, height, box.yaw, observed, cell=VOXEL, headroom=_HEADROOM)
    return level_surface("top", polygon, height, free)
