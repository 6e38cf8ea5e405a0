"""Polygons from masks, as seen from above: what points cover, and what is known to be free."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import cast

import contourpy
import numpy as np
import shapely

from roomsense.geometry.rotations import yaw_rotation
from roomsense.room.stored_scene import Region, Surface, SurfaceKind
from roomsense.scene.observed import Observed
from roomsense.support.arrays import Array

_MOST_CELLS = 1000  # along a side; a larger grid gets coarser cells
_BLOCKED, _PROBE_STEP = 0.05, 0.15


@dataclass(frozen=True, eq=False)
class Grid:
    """Square cells along the axes of a yaw, with an empty border."""

    turn: Array
    origin: Array
    cell: float
    shape: tuple[int, int]

    @classmethod
    def around(cls, plan: Array, yaw: float, cell: float) -> Grid:
        turn = yaw_rotation(yaw)[:2, :2]
        local = turn.T @ plan.T
        low, size = local.min(axis=1), np.ptp(local, axis=1)
        cell = max(cell, size.max() / _MOST_CELLS)
        columns, rows = np.rint(size / cell).astype(int) + 3
        return cls(
            turn,
            low + size / 2 - cell * np.array([columns - 1, rows - 1]) / 2,
            cell,
            (columns, rows),
        )

    def cells_of(self, plan: Array) -> tuple[Array, ...]:
        return tuple(np.rint((plan @ self.turn - self.origin) / self.cell).astype(int).T)

    def middles(self, cells: Array) -> Array:
        return (cells * self.cell + self.origin) @ self.turn.T

    def inside(self, polygon: shapely.Polygon) -> Array:
        """The cells whose middles it holds, N x 2."""
        cells = np.indices(self.shape).reshape(2, -1).T
        return cells[shapely.contains_xy(polygon, self.middles(cells))]

    def polygons(self, mask: Array, tolerance: float) -> shapely.Geometry:
        """Around the true cells of a mask."""
        filled = contourpy.contour_generator(z=mask.T.astype(float)).filled(0.5, 2)
        parts = []
        for points, offsets in zip(*cast(tuple[list[Array], list[Array]], filled), strict=True):
            outline, *holes = np.split(self.middles(points), offsets[1:-1])
            parts.append(shapely.Polygon(outline, holes))
        return shapely.MultiPolygon(parts).simplify(tolerance * self.cell)


def parts_of(region: shapely.Geometry, least: float) -> list[shapely.Polygon]:
    """Its polygons of more than `least` square metres, the largest first."""
    return sorted((p for p in shapely.get_parts(region) if p.area > least), key=lambda p: -p.area)


def level_surface(
    kind: SurfaceKind, polygon: shapely.Polygon, height: float, free: Sequence[shapely.Polygon] = ()
) -> Surface:
    ring = _ring(polygon.exterior, is_ccw=kind != "ceiling")
    regions: list[Region] = [
        (_ring(part.exterior, True), *(_ring(hole, False) for hole in part.interiors))
        for part in free
    ]
    return Surface(kind=kind, polygon=tuple((x, y, height) for x, y in ring), free=tuple(regions))


def _ring(ring: shapely.LinearRing, is_ccw: bool) -> tuple[tuple[float, float], ...]:
    return tuple(
        map(
            tuple,
            shapely.get_coordinates(ring)[:-1][:: 1 if ring.is_ccw == is_ccw else -1].tolist(),
        )
    )


def free_parts(
    polygon: shapely.Polygon, height: float, yaw: float, observed: Observed, *, cell: float,
    headroom: float, taken: Sequence[Array] = (),
) -> list[shapely.Polygon]:  # fmt: skip
    """Where a camera saw the space just over a level surface empty, and nothing stands or hangs.

    The footprints that are `taken` are left out too.
    """
    grid = Grid.around(shapely.get_coordinates(polygon), yaw, cell)
    cells, first = grid.inside(polygon), cell + _BLOCKED
    lifts = np.array([0, *np.arange(first, headroom, _PROBE_STEP)])
    probes = np.empty((len(cells), len(lifts), 3), np.float32)
    probes[..., :2], probes[..., 2] = grid.middles(cells)[:, None], height + lifts
    distances = observed.distances(probes)
    is_free = (distances[:, 1] > 0.65 * first) & ~(distances[:, 0] > first)
    mask = np.zeros(grid.shape, bool)
    mask[*cells[is_free & ~(distances[:, 2:] < _BLOCKED).any(axis=1)].T] = True
    region = shapely.intersection(grid.polygons(mask, 0.5), polygon)
    return parts_of(
        region - shapely.union_all(shapely.polygons(taken)) if taken else region, 8 * cell**2
    )
