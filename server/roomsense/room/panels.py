"""Doors, windows, pictures and other flat things, found by their labels."""

import numpy as np

from roomsense.room.fitting import Block, best_yaw
from roomsense.room.storey import Storey
from roomsense.room.survey import VOXEL
from roomsense.room.things import Box
from roomsense.room.walls import Wall

# The least width and height
PANELS = {
    "door": (0.5, 1.2), "window": (0.4, 0.4), "curtain": (0.3, 0.8), "picture": (0.22, 0.22),
    "television": (0.35, 0.25),
}  # fmt: skip
_LEAST_FILL, _LEAST_SHARE = 0.3, 0.5
_THICKEST = 0.35


def find_panels(storey: Storey, walls: list[Wall]) -> list[Box]:
    """Also takes their voxels. Walls have taken most of those already."""
    matter, boxes = storey.matter, []
    chosen = np.flatnonzero(matter.kinds.among(*PANELS)[matter.kind] & storey.is_here)
    for members in matter.clusters(chosen, (0.07, 0.07, 0.1), 20, matter.kind.take(chosen)):
        kind, points = int(matter.kind[members[0]]), matter.points.take(members, 0)
        name = matter.kinds.names[kind]
        if matter.mean_shares(members)[kind] < _LEAST_SHARE:
            continue
        parts, is_left = [], np.ones(len(members), bool)
        for wall in walls:  # Two may meet in a corner.
            is_on = is_left & wall.slab(0.3, 0.15).holds(points)
            if is_on.sum() > 0.3 * len(members) and _faces(points[is_on], wall):
                parts.append((members[is_on], wall.yaw))
                is_left &= ~is_on
        for part, yaw in parts or [(members, best_yaw(points, storey.yaw))]:
            block = _flat(matter.points.take(part, 0), yaw)
            width, height, thickness = block.size[:2].max(), block.size[2], block.size[:2].min()
            is_filled = len(part) * VOXEL**2 > _LEAST_FILL * width * height
            if width < PANELS[name][0] or height < PANELS[name][1] or not is_filled:
                continue
            if thickness > _THICKEST:
                continue
            if name == "door" and storey.floor:
                if not storey.above_floor(block.low[2]) < 1:
                    continue
                block.low[2] = storey.floor.height
            matter.is_free[part] = False
            boxes.append(Box.of(block, matter, part, kind))
    return boxes


def _faces(points, wall: Wall) -> bool:
    along, across, _ = wall.local(points).std(axis=0)
    return bool(along > 1.5 * across)


def _flat(points, yaw: float) -> Block:
    block, core = Block.around(points, yaw), Block.around(points, yaw, 0.08)
    thin = int(core.size[:2].argmin())
    missing = max(VOXEL - core.size[thin], 0) / 2
    block.low[thin], block.high[thin] = core.low[thin] - missing, core.high[thin] + missing
    return block
