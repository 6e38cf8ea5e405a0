"""Polygons around voxels, as seen from above."""

import contourpy
import numpy as np
import shapely

from roomsense.geometry.rotations import yaw_rotation
from roomsense.geometry.top_view import bridge_rows
from roomsense.room.snapshot import VOXEL
from roomsense.support.arrays import Array

_MOST_CELLS = 1500  # along a side; larger outlines get coarser cells
_INSIDE, _BARRIER = 1, 2


def outline(
    points: Array, yaw: float, gap: float, narrowest: float, barriers: Array | None = None
) -> shapely.Polygon:
    """The largest region that the points cover, without holes; it may be empty.

    Gaps up to `gap` are filled along the axes of `yaw`, which keeps the inner corner of an L. No
    gap between two points of `barriers` is filled. Parts narrower than `narrowest` are cut off.
    """
    turn = yaw_rotation(yaw)[:2, :2]
    marked = points[:, :2] if barriers is None else np.concatenate([points[:, :2], barriers])
    plan = turn.T @ marked.T
    low, high = plan.min(axis=1), plan.max(axis=1)
    cell = max(VOXEL, float((high - low).max()) / _MOST_CELLS)
    # A whole number of cells fits between the extremes, so that the outermost edges are exact.
    cells = np.maximum(np.round((high - low) / cell), 1)
    steps = np.maximum((high - low) / cells, cell / 2)
    x, y = ((plan - low[:, None]) / steps[:, None] + 1.5).astype(np.intp)
    marks = np.zeros(cells.astype(int) + 3, np.uint8)
    marks[x, y] = _INSIDE
    marks[x[len(points) :], y[len(points) :]] = _BARRIER
    longest = round(gap / cell)
    filled = bridge_rows(marks, longest, _BARRIER)
    filled |= bridge_rows(marks.T.copy(), longest, _BARRIER).T

    rings = contourpy.contour_generator(z=filled.T).lines(0.5)
    outer = max(map(np.asarray, rings), key=lambda ring: np.ptp(ring, axis=0).prod())
    region = shapely.Polygon(((outer - 1) * steps + low) @ turn.T).simplify(1.3 * cell)
    core = _largest(region.buffer(-narrowest / 2, join_style="mitre", mitre_limit=2))
    # Cells reach half their size beyond their points.
    whole = core.buffer((narrowest - cell) / 2, join_style="mitre", mitre_limit=2)
    return _largest(whole.simplify(cell / 2))


def corners(polygon: shapely.Polygon, height: float, faces_up: bool) -> Array:
    plan = shapely.get_coordinates(polygon.exterior)[:-1]
    plan = plan if polygon.exterior.is_ccw == faces_up else plan[::-1]
    return np.column_stack([plan, np.full(len(plan), height)])


def _largest(region: shapely.Geometry) -> shapely.Polygon:
    part = max(shapely.get_parts(region), key=shapely.area, default=shapely.Polygon())
    return shapely.Polygon(part.exterior)
