"""What cameras never see of furniture: its back."""

import math

import numpy as np

from roomsense.arrays import Array
from roomsense.geometry.cloud import yaw_rotation
from roomsense.room.fitting import Block
from roomsense.room.things import Box
from roomsense.room.walls import Wall

_SQUARE = 0.17  # radians
_SHALLOWEST_SEAT, _SEAT, _TABLE_REACH = 0.36, 0.47, 0.8


def add_seat(chair: Block, toward: Array, tables: list[Box]) -> None:
    """Deepen a chair that shows little but its back: to its table, or away from the cameras."""
    axis = int(chair.size[:2].argmin())
    if chair.size[axis] >= _SHALLOWEST_SEAT:
        return
    centre, ahead, nearest = chair.centre, -toward, _TABLE_REACH
    for table in tables:
        if math.dist(table.center, centre) < math.hypot(*table.size) / 2 + nearest:
            block = table.block()
            local = block.local(centre)
            step = local.clip(block.low + 0.1, block.high - 0.1) - local
            if (distance := math.hypot(*step[:2])) < nearest:
                ahead, nearest = yaw_rotation(block.yaw) @ step, distance
    if chair.local(ahead)[axis] > 0:
        chair.high[axis] = chair.low[axis] + _SEAT
    else:
        chair.low[axis] = chair.high[axis] - _SEAT


def reach_walls(block: Block, walls: list[Wall], gap: float, depth: float = 0) -> None:
    """Move sides onto walls within `gap`, and onto those within `depth` of a long opposite side."""
    for wall in walls:
        quarters, error = divmod(wall.yaw - block.yaw + _SQUARE, np.pi / 2)
        if error > 2 * _SQUARE:
            continue
        along, ahead, _ = wall.local(block.centre) - wall.low
        # The wall's normal is along this axis of the block, forwards or backwards.
        axis, is_forwards = (int(quarters) + 1) % 2, int(quarters) % 4 in (0, 3)
        size = block.size[axis]
        between = ahead - size / 2
        is_front = size + between < depth and size < block.size[1 - axis]
        if 0 < along < wall.size[0] and ahead > 0.03 and (between < gap or is_front):
            if is_forwards:
                block.low[axis] -= between
            else:
                block.high[axis] += between
