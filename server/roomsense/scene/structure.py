"""The cells that walls, floors and ceilings are made from. They are kept for the whole room."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from roomsense.geometry.rotations import yaw_rotation
from roomsense.scene.cells import CELL
from roomsense.scene.grouping import Grouped
from roomsense.scene.kinds import IS_THING, KINDS, among
from roomsense.support.arrays import Array, Floats

WALL, FLOOR, CEILING, FURNITURE = range(4)
PLAIN, DOOR, WINDOW = range(3)  # the parts of a wall
_COLUMNS = 8
# How well a cell of each kind shows where a wall is. A door may be open, and a curtain hang free.
_SHOWS_WALL = {"wall": 1, "picture": 1, "window": 0.5, "curtain": 0.3, "door": 0.1}
_WALL_WEIGHTS = np.array([_SHOWS_WALL.get(name, 0) for name in KINDS])
_DOOR_AND_WINDOW = [KINDS.index("door"), KINDS.index("window")]
_ROLES = np.column_stack(
    [_WALL_WEIGHTS > 0, among("floor"), among("ceiling"), IS_THING & (_WALL_WEIGHTS == 0)]
).astype(np.float32)


@dataclass(frozen=True, eq=False)
class Structure:
    rows: (
        Floats  # a point, its normal's x and y, its sound area in square metres, its role and part
    )

    @classmethod
    def of(cls, grouped: Grouped) -> Structure:
        turn, odds = yaw_rotation(-grouped.yaw).astype(np.float32), grouped.odds @ _ROLES
        roles, rise = odds.argmax(axis=1), grouped.normals[:, 2]
        areas = np.where(roles == WALL, grouped.odds @ _WALL_WEIGHTS.astype(np.float32), 1)
        is_sure = odds[np.arange(len(roles)), roles] > 0.5
        is_sure &= np.choose(
            roles, [np.abs(rise) < 0.5, np.abs(rise) > 0.7, np.abs(rise) > 0.7, True]
        )
        columns = grouped.points @ turn, (grouped.normals @ turn)[:, :2]
        # A shut door or window is as flat as its wall, so the labels have half the say.
        labelled = grouped.shares[grouped.voxel_of[:, None], _DOOR_AND_WINDOW] / np.float32(255)
        parts = (grouped.odds[:, _DOOR_AND_WINDOW] + labelled > 1) @ np.array([DOOR, WINDOW])
        rows = np.column_stack([*columns, areas * grouped.soundness * CELL**2, roles, parts])
        return cls(rows[is_sure].astype(np.float32))

    @classmethod
    def joined(cls, parts: Iterable[Floats]) -> Structure:
        return cls(np.concatenate([np.empty((0, _COLUMNS), np.float32), *parts]))

    def __len__(self) -> int:
        return len(self.rows)

    def where(self, chosen: Array | slice) -> Structure:
        return Structure(self.rows[chosen])

    def with_role(self, role: int) -> Structure:
        return self.where(self.roles == role)

    @property
    def points(self) -> Floats:
        return np.ascontiguousarray(self.rows[:, :3])

    @property
    def normals(self) -> Floats:
        return self.rows[:, 3:5]

    @property
    def areas(self) -> Floats:
        return self.rows[:, 5]

    @property
    def roles(self) -> Floats:
        return self.rows[:, 6]

    @property
    def parts(self) -> Floats:
        return self.rows[:, 7]
