"""The floors of a building, each with what stands on it."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from roomsense.geometry.floor import find_floor
from roomsense.room.snapshot import VOXEL
from roomsense.scene.fitting import TurnedBox, median
from roomsense.scene.voxels import PlanePatch, SceneVoxels, members_of
from roomsense.support.arrays import Array

SQUARE_ANGLE = np.radians(5)
LEAST_HEADROOM = 1.8
_SAME_LEVEL = 0.13  # Drift puts parts of one floor this far apart; a step is higher.
_FLOOR_MARGIN, _FLOOR_DEPTH = 0.06, 0.2
_LEAST_FLOOR, _SURE_FLOOR = 0.15, 1.5  # m2


@dataclass(frozen=True, eq=False)
class LevelSurface:
    height: float
    members: Array

    @property
    def area(self) -> float:
        return len(self.members) * VOXEL**2


@dataclass(frozen=True, eq=False)
class Storey:
    voxels: SceneVoxels
    floor: LevelSurface | None
    is_here: Array  # for each voxel, whether it is in this storey
    patches: list[PlanePatch]
    yaw: float  # Most upright faces are square to this direction.

    def above_floor(self, height: float) -> float:
        """A height measured from the floor. Without a floor it is NaN, so comparisons fail."""
        return height - self.floor.height if self.floor else np.nan

    def skew(self, yaw: float) -> float:
        """The angle from the nearest of the room's four main directions to `yaw`."""
        return (yaw - self.yaw + np.pi / 4) % (np.pi / 2) - np.pi / 4

    def within(self, box: TurnedBox) -> Array:
        inside = self.voxels.within(box)
        return inside[self.is_here.take(inside)]

    def claim_floor(self) -> None:
        if self.floor:
            voxels, above = self.voxels, self.voxels.heights - self.floor.height
            is_called_floor = (voxels.kind == voxels.kinds["floor"]) & (above < _FLOOR_DEPTH)
            voxels.is_unclaimed[self.is_here & ((above < _FLOOR_MARGIN) | is_called_floor)] = False
            voxels.is_unclaimed[self.floor.members] = False


def find_storeys(voxels: SceneVoxels) -> list[Storey]:
    floors = _floors(voxels)
    cuts = [-np.inf, *(floor.height - _SAME_LEVEL for floor in floors[1:]), np.inf]
    storeys = []
    for index, (low, high) in enumerate(pairwise(cuts)):
        patches = [patch for patch in voxels.patches if low <= patch.centre[2] < high]
        is_here = (low <= voxels.heights) & (voxels.heights < high)
        floor = floors[index] if floors else None
        storeys.append(Storey(voxels, floor, is_here, patches, _main_yaw(patches)))
    return storeys


def level_surfaces(voxels: SceneVoxels, patches: list[PlanePatch]) -> list[LevelSurface]:
    """Join level patches, given largest first, by their heights. The result is lowest first."""
    groups: list[list[PlanePatch]] = []
    for patch in patches:
        for group in groups:
            if abs(group[0].centre[2] - patch.centre[2]) < _SAME_LEVEL:
                group.append(patch)
                break
        else:
            groups.append([patch])
    found = [LevelSurface(median(voxels.heights.take(m)), m) for m in map(members_of, groups)]
    return sorted(found, key=lambda level: level.height)


def _floors(voxels: SceneVoxels) -> list[LevelSurface]:
    patches = [patch for patch in voxels.patches if patch.normal[2] > 0]
    if "floor" in voxels.kinds:
        patches = [patch for patch in patches if patch.shares[voxels.kinds["floor"]] > 0.4]
    else:
        lowest = find_floor(voxels.heights, voxels.normals[:, 2], VOXEL, np.inf)
        patches = [
            p for p in patches if lowest is not None and abs(p.centre[2] - lowest) < _SAME_LEVEL
        ]
    candidates = level_surfaces(voxels, patches)
    floors: list[LevelSurface] = []
    for level in candidates:
        # A much smaller level is a reflection or a stair if it lies beneath a floor, and a
        # mislabelled table if it lies above.
        rivals = [c.area for c in candidates if abs(c.height - level.height) < LEAST_HEADROOM]
        if level.area < max(0.3 * max(rivals), _SURE_FLOOR if floors else _LEAST_FLOOR):
            continue
        if level.area < _SURE_FLOOR:  # A small level may be part of a low table.
            beneath = np.count_nonzero(voxels.heights < level.height - _FLOOR_DEPTH)
            if beneath > 0.1 * len(level.members):
                continue
        if not floors or level.height - floors[-1].height > LEAST_HEADROOM:
            floors.append(level)
    return floors


def _main_yaw(patches: list[PlanePatch]) -> float:
    # Four times a heading is the same for all sides of a rectangle.
    votes = np.array([complex(*patch.normal[:2]) ** 4 * patch.area for patch in patches])
    if not votes.any():
        return 0.0
    strongest = votes[np.abs(votes).argmax()]
    return float(np.angle(votes[np.abs(np.angle(votes / strongest)) < 0.5].sum()) / 4)
