"""A small network that judges whether a cloud stands upright, and whether it has its true size."""

from functools import cache
from typing import NamedTuple

import numpy as np

from roomsense.geometry.simplify import grid_subset
from roomsense.geometry.surface import local_shape
from roomsense.geometry.voxels import IndexLevel, build_levels
from roomsense.segmenters.models import SHIPPED
from roomsense.segmenters.runtime import Graph
from roomsense.segmenters.sparse_inputs import LEVELS, index_tables
from roomsense.support.arrays import Array, Floats

CELL = 0.1
FEATURES = 22
_NOTABLE_HEIGHTS = np.array([0, 0.45, 0.75, 2.05], np.float32)


class Verdict(NamedTuple):
    """Both are log odds."""

    is_upright: float  # with +z up
    is_full_size: float  # and not shrunk to under half of it


def judge(points: Array) -> Verdict:
    """The points are in metres, and span a few rooms at most."""
    features, levels = describe_cells(np.ascontiguousarray(points, np.float32))
    output = _network().run("verdicts", {"features": features, **index_tables(levels)})
    # Each cell gives its own odds, and how much they should count.
    weights = np.exp(output[:, 2:] - output[:, 2:].max(axis=0))
    return Verdict(*((output[:, :2] * weights).sum(axis=0) / weights.sum(axis=0)).tolist())


def describe_cells(points: Floats) -> tuple[Floats, list[IndexLevel]]:
    """The network's inputs. Training shares them."""
    grid = grid_subset(points, CELL)
    sums = np.column_stack([np.bincount(grid.cell_of, column) for column in points.T])
    means = (sums / np.bincount(grid.cell_of)[:, None]).astype(np.float32)
    levels = build_levels(grid.cells, LEVELS)
    shape = local_shape(means, levels[0].neighbours, CELL)
    bottom, top = np.percentile(means[:, 2], (0.5, 99.5))
    spans = np.clip(np.abs(means[:, 2:] - (bottom, top)), 0, 4)
    notable = np.maximum(1 - np.abs(spans[:, :, None] - _NOTABLE_HEIGHTS) / 0.2, 0)
    features = np.column_stack(
        [
            2 * shape[:, :6],
            5 * shape[:, 6],
            4 * shape[:, 7] - 1.5,
            2 * (means / CELL - np.rint(means / CELL)),
            spans - 1.3,
            2 * notable.reshape(len(means), -1),
            np.full(len(means), min(top - bottom, 4) - 2),
        ]
    )
    return features.astype(np.float32), levels


@cache
def _network() -> Graph:
    return Graph(SHIPPED / "upright" / "model.onnx")
