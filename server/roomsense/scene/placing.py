"""Boxes corrected by what is known of furniture: cameras see only some of its sides."""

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

DEEPEST_CASE = 0.75
_SQUARE = 0.17  # radians
_FRONT, _TALLEST_ON_TOP = 0.12, 0.65
_THINNEST_BACK, _TALLEST_BACK = 0.035, 1.4
_SHALLOWEST_SEAT, _SEAT, _TABLE_REACH = 0.36, 0.47, 0.8


def add_seat(chair: TurnedBox, toward: Array, tables: list[Box]) -> None:
    """Deepen a chair that shows little but its back: to its table, or away from the cameras."""
    axis = int(chair.size[:2].argmin())
    if chair.size[axis] >= _SHALLOWEST_SEAT:
        return
    centre, ahead, nearest = chair.centre, -toward, _TABLE_REACH
    for table in tables:
        if math.dist(table.center, centre) < math.hypot(*table.size) / 2 + nearest:
            block = turned_box(table)
            local = block.local(centre)
            step = local.clip(block.low + 0.1, block.high - 0.1) - local
            if (distance := math.hypot(*step[:2])) < nearest:
                ahead, nearest = yaw_rotation(block.yaw) @ step, distance
    if chair.local(ahead)[axis] > 0:
        chair.high[axis] = chair.low[axis] + _SEAT
    else:
        chair.low[axis] = chair.high[axis] - _SEAT


def reach_walls(block: TurnedBox, walls: list[Wall], gap: float, depth: float = 0) -> list[Wall]:
    """Move sides onto walls within `gap`, and onto those within `depth` of a long opposite side."""
    reached, (x, y, _), farthest = [], block.centre.tolist(), block.size.max() + DEEPEST_CASE
    for wall in walls:
        quarters, error = divmod(wall.yaw - block.yaw + _SQUARE, np.pi / 2)
        along, ahead = wall.place(x, y)
        if error > 2 * _SQUARE or not 0.03 < ahead < farthest:
            continue
        # The wall's normal is along this axis of the block, forwards or backwards.
        axis, is_forwards = (int(quarters) + 1) % 2, int(quarters) % 4 in (0, 3)
        size = block.size[axis]
        between = ahead - size / 2
        is_front = size + between < depth and size < block.size[1 - axis]
        if 0 < along < wall.size[0] and (between < gap or is_front):
            if is_forwards:
                block.low[axis] -= between
            else:
                block.high[axis] += between
            reached.append(wall)
    return reached


def front_height(case: TurnedBox, points: Floats, toward: Array) -> float:
    """The highest that a cabinet's front is still whole. Above that are the things on it."""
    toward, local = case.local(toward), case.local(points)
    if np.sum(local[:, 2] > case.high[2] - VOXEL) * VOXEL**2 > 0.5 * case.size[:2].prod():
        return float(case.high[2])  # its own top
    axis = int(np.abs(toward[:2]).argmax())
    depths = local[:, axis] - (case.high if toward[axis] > 0 else case.low)[axis]
    front = local[np.abs(depths) < _FRONT]
    columns, rows = ((front - local.min(axis=0))[:, [1 - axis, 2]] / VOXEL).astype(np.intp).T
    is_filled = np.zeros((rows.max() + 1, columns.max() + 1), bool)
    is_filled[rows, columns] = True
    widths = is_filled.sum(axis=1)
    top = front[rows == np.flatnonzero(widths >= 0.7 * widths.max())[-1], 2].max()
    return float(top if 0 < case.high[2] - top < _TALLEST_ON_TOP else case.high[2])


def back_height(storey: Storey, block: TurnedBox, wall: Wall) -> float:
    """A chair's back or a headboard is so close to its wall that it is often called wall."""
    top, voxels = block.high[2], storey.voxels
    above = storey.within(block.grown(0.02, top, block.low[2] + _TALLEST_BACK))
    along, ahead, heights = (wall.local(voxels.points.take(above, 0)) - wall.low * (1, 1, 0)).T
    is_back = (ahead > max(wall.skin, _THINNEST_BACK)) & (ahead < 0.15)
    width = np.ptp(block.footprint() @ yaw_rotation(wall.yaw)[:2, 0])
    rows = ((heights - top) / VOXEL).astype(np.intp)
    for row in np.unique(rows[is_back]):
        is_in_row = is_back & (rows == row)
        is_whole = len(set(along[is_in_row] // VOXEL)) * VOXEL > 0.7 * width
        if is_whole and heights[is_in_row].min() < top + 0.25:
            top = heights[is_in_row].max()
    return float(top)
