"""Extending boxes to the sides of furniture that the cameras did not see."""

import math

import numpy as np

from roomsense.geometry.rotations import yaw_rotation
from roomsense.room.snapshot import VOXEL
from roomsense.room.stored_scene import Box
from roomsense.scene.boxes import turned_box
from roomsense.scene.fitting import TurnedBox
from roomsense.scene.storey import Storey
from roomsense.scene.walls import Wall
from roomsense.support.arrays import Array, Floats

DEEPEST_CABINET = 0.75
_WALL_ANGLE = 0.17  # A box within this many radians of a wall's direction is square to the wall.
_FRONT, _TALLEST_ON_TOP = 0.12, 0.65
_THINNEST_BACK, _TALLEST_BACK = 0.035, 1.4
_SHALLOWEST_SEAT, _SEAT, _TABLE_REACH = 0.36, 0.47, 0.8


def add_seat(chair: TurnedBox, toward: Array, tables: list[Box]) -> None:
    """Deepen a chair that shows little but its back, toward its table or away from the cameras."""
    axis = int(chair.size[:2].argmin())
    if chair.size[axis] >= _SHALLOWEST_SEAT:
        return
    centre, ahead, nearest = chair.centre, -toward, _TABLE_REACH
    for table in tables:
        if math.dist(table.center, centre) < math.hypot(*table.size) / 2 + nearest:
            box = turned_box(table)
            local = box.local(centre)
            step = local.clip(box.low + 0.1, box.high - 0.1) - local
            if (distance := math.hypot(*step[:2])) < nearest:
                ahead, nearest = yaw_rotation(box.yaw) @ step, distance
    if chair.local(ahead)[axis] > 0:
        chair.high[axis] = chair.low[axis] + _SEAT
    else:
        chair.low[axis] = chair.high[axis] - _SEAT


def reach_walls(box: TurnedBox, walls: list[Wall], gap: float, depth: float = 0) -> list[Wall]:
    """Extend the box to the walls that it stands against, and return those walls.

    It stands against a wall that is within `gap` of one of its sides, or within `depth` of the long
    side opposite.
    """
    reached, (x, y, _), farthest = [], box.centre.tolist(), box.size.max() + DEEPEST_CABINET
    for wall in walls:
        quarters, error = divmod(wall.yaw - box.yaw + _WALL_ANGLE, np.pi / 2)
        along, ahead = wall.along_and_ahead(x, y)
        if error > 2 * _WALL_ANGLE or not 0.03 < ahead < farthest:
            continue
        # The wall's normal is along this axis of the box, forwards or backwards.
        axis, is_forwards = (int(quarters) + 1) % 2, int(quarters) % 4 in (0, 3)
        size = box.size[axis]
        between = ahead - size / 2
        is_front = size + between < depth and size < box.size[1 - axis]
        if 0 < along < wall.size[0] and (between < gap or is_front):
            if is_forwards:
                box.low[axis] -= between
            else:
                box.high[axis] += between
            reached.append(wall)
    return reached


def front_height(cabinet: TurnedBox, points: Floats, toward: Array) -> float:
    """The height up to which a cabinet's front is whole. Anything higher stands on the cabinet."""
    toward, local = cabinet.local(toward), cabinet.local(points)
    if np.sum(local[:, 2] > cabinet.high[2] - VOXEL) * VOXEL**2 > 0.5 * cabinet.size[:2].prod():
        return float(
            cabinet.high[2]
        )  # The highest layer is wide enough to be the cabinet's own top.
    axis = int(np.abs(toward[:2]).argmax())
    depths = local[:, axis] - (cabinet.high if toward[axis] > 0 else cabinet.low)[axis]
    front = local[np.abs(depths) < _FRONT]
    columns, rows = ((front - local.min(axis=0))[:, [1 - axis, 2]] / VOXEL).astype(np.intp).T
    is_filled = np.zeros((rows.max() + 1, columns.max() + 1), bool)
    is_filled[rows, columns] = True
    widths = is_filled.sum(axis=1)
    top = front[rows == np.flatnonzero(widths >= 0.7 * widths.max())[-1], 2].max()
    return float(top if 0 < cabinet.high[2] - top < _TALLEST_ON_TOP else cabinet.high[2])


def back_height(storey: Storey, box: TurnedBox, wall: Wall) -> float:
    """The height of a seat or bed with its back, which is often labelled as the wall behind it."""
    top, voxels = box.high[2], storey.voxels
    above = storey.within(box.grown(0.02, top, box.low[2] + _TALLEST_BACK))
    along, ahead, heights = (wall.local(voxels.points.take(above, 0)) - wall.low * (1, 1, 0)).T
    is_back = (ahead > max(wall.noise_margin, _THINNEST_BACK)) & (ahead < 0.15)
    width = np.ptp(box.footprint() @ yaw_rotation(wall.yaw)[:2, 0])
    rows = ((heights - top) / VOXEL).astype(np.intp)
    for row in np.unique(rows[is_back]):
        is_in_row = is_back & (rows == row)
        is_whole = len(set(along[is_in_row] // VOXEL)) * VOXEL > 0.7 * width
        if is_whole and heights[is_in_row].min() < top + 0.25:
            top = heights[is_in_row].max()
    return float(top)
