"""The heights of a room's floors, and which of them lies under each point."""

from dataclasses import dataclass

import numpy as np

from roomsense.geometry.propagate import nearest_in_tree
from roomsense.geometry.simplify import grid_subset
from roomsense.support.arrays import Array, Floats

HEADROOM = 1.8
_SAME_LEVEL = 0.12  # Drift puts parts of one floor this far apart; a step is higher.
_HIGHEST_STEP = 0.65  # A smaller level that is farther from a floor is a table or a reflection.
_LEAST_AREA, _LEAST_SECOND_AREA = 0.15, 1.0  # square metres
_SAMPLE_CELL = 0.3


def commonest_height(heights: Floats, band: float) -> tuple[float, Array]:
    """The median of the band that holds the most heights, and which of them are near that."""
    ordered = np.sort(heights)
    ends = np.searchsorted(ordered, ordered + np.float32(band))
    first = int((ends - np.arange(len(ordered))).argmax())
    height = float(ordered[(first + ends[first] - 1) // 2])
    return height, np.abs(heights - height) < 2 * band


@dataclass(frozen=True, eq=False)
class Levels:
    heights: Floats  # the largest floor's first
    samples: Floats  # a few points of each floor, at its height

    @classmethod
    def of(cls, floor: Floats, area_each: float) -> Levels:
        """From points that were taken for floor."""
        heights: list[float] = []
        samples = [np.empty((0, 3), np.float32)]
        while len(floor) * area_each > (least := _LEAST_SECOND_AREA if heights else _LEAST_AREA):
            height, is_on = commonest_height(floor[:, 2], _SAME_LEVEL / 2)
            on, floor = floor[is_on], floor[~is_on]
            if len(on) * area_each < least:
                break
            apart = np.abs(np.subtract(heights, height))
            if (
                not heights
                or apart.min() > HEADROOM
                or 1.3 * _SAME_LEVEL < apart.min() < _HIGHEST_STEP
            ):
                on[:, 2] = height
                heights.append(height)
                samples.append(on[grid_subset(on, _SAMPLE_CELL).kept])
        return cls(np.array(heights, np.float32), np.concatenate(samples))

    def storeys(self, heights: Floats) -> Array:
        """The number of the storey that each height is in."""
        ordered = np.sort(self.heights)
        return np.searchsorted(ordered[1:][np.diff(ordered) > _HIGHEST_STEP] - _SAME_LEVEL, heights)

    def under(self, points: Floats) -> Floats:
        """The height of each point's floor: the nearest level of the storey that it is in."""
        if len(self.heights) == 1:
            return np.full(len(points), self.heights[0])
        grid = grid_subset(points, _SAMPLE_CELL)
        known, asked = (
            np.column_stack([each[:, :2], 1000 * self.storeys(each[:, 2])]).astype(np.float32)
            for each in (self.samples, points[grid.kept])
        )
        return self.samples[nearest_in_tree(known, asked)[:, 0], 2].take(grid.cell_of)
