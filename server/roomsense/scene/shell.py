"""The floor, walls and ceilings of a storey."""

import numpy as np
import shapely

from roomsense.room.snapshot import VOXEL
from roomsense.room.stored_scene import Surface
from roomsense.scene.outlines import corners, outline
from roomsense.scene.storey import LEAST_HEADROOM, LevelSurface, Storey, level_surfaces
from roomsense.scene.walls import Wall, find_walls
from roomsense.support.arrays import Array

_LEAST_CEILING = 0.3  # m2
_CEILING_MARGIN = 0.1
_UNSEEN_FLOOR, _UNSEEN_CEILING = 2.5, 1.0  # the longest gaps that are filled
_NARROWEST = 0.2


def find_shell(storey: Storey) -> tuple[list[Surface], list[Wall]]:
    """Find the storey's floor, ceilings and walls, and claim their voxels."""
    voxels, ceilings = storey.voxels, _ceilings(storey)
    storey.claim_floor()
    highest = ceilings[-1].height if ceilings else np.inf
    is_above = storey.is_here & (voxels.heights > highest + 2 * _CEILING_MARGIN)
    is_roofed = bool(ceilings) and is_above.sum() < 0.01 * storey.is_here.sum()
    for ceiling in ceilings:
        voxels.is_unclaimed[ceiling.members] = False
    if is_roofed:
        voxels.is_unclaimed[storey.is_here & (voxels.heights > highest - _CEILING_MARGIN)] = False
    walls = find_walls(storey, highest if is_roofed else None)

    surfaces, plan = [], shapely.Polygon()
    if storey.floor and (plan := _floor_plan(storey, storey.floor, ceilings, walls)):
        surfaces.append(Surface.through("floor", corners(plan, storey.floor.height, True)))
    for ceiling in ceilings:
        # Cameras seldom point up, so a lone ceiling is taken to cover the floor.
        if not (plan and is_roofed and len(ceilings) == 1):
            points = voxels.points.take(ceiling.members, 0)
            plan = outline(points, storey.yaw, _UNSEEN_CEILING, _NARROWEST)
        if plan:
            surfaces.append(Surface.through("ceiling", corners(plan, ceiling.height, False)))
    return surfaces + [Surface.through("wall", wall.corners()) for wall in walls], walls


def _ceilings(storey: Storey) -> list[LevelSurface]:
    ceiling = storey.voxels.kinds["ceiling"]
    patches = [
        patch
        for patch in storey.patches
        if patch.normal[2] < 0
        and not storey.above_floor(patch.centre[2]) < LEAST_HEADROOM
        and (patch.shares[ceiling] > 0.3 or patch.area > 1)
    ]
    return [
        level for level in level_surfaces(storey.voxels, patches) if level.area >= _LEAST_CEILING
    ]


def _floor_plan(
    storey: Storey, floor: LevelSurface, ceilings: list[LevelSurface], walls: list[Wall]
) -> shapely.Polygon:
    """The floor's outline: where it was seen, and under furniture, ceilings and walls."""
    voxels = storey.voxels
    is_over = np.zeros(len(voxels.points), bool)
    for patch in storey.patches:  # Only flat patches count, as stray readings may be anywhere.
        is_over[patch.members] = patch.area > 0.1 and patch.centre[2] > floor.height
    is_over &= voxels.is_unclaimed
    for level in (floor, *ceilings):
        is_over[level.members] = True
    feet: list[Array] = [np.empty((0, 2))]
    for wall in walls:
        if wall.low[2] <= floor.height:
            # Noise scatters floor readings past the wall, so the wall's foot gives the edge.
            edge = wall.slab(0.1, -0.15).grown(0.2, floor.height - 1, wall.high[2] + 1)
            is_over[storey.within(edge)] = False
            right, left = wall.corners()[:2, :2]
            feet.append(np.linspace(left, right, int(2 * wall.size[0] / VOXEL) + 2))
    points = voxels.points.compress(is_over, 0)
    return outline(points, storey.yaw, _UNSEEN_FLOOR, _NARROWEST, np.concatenate(feet))
