"""Whether a cloud stands upright and has its true size, by its shape and by what stands in it."""

from functools import cache
from typing import NamedTuple

import numpy as np

from roomsense.frames.cloud import Cloud
from roomsense.geometry.profile import CELL, height_profile
from roomsense.geometry.simplify import grid_subset
from roomsense.segmenters.models import SHIPPED, load_model
from roomsense.segmenters.runtime import Graph
from roomsense.support.arrays import Array
from roomsense.support.progress import reporting_to

# These are recognised far more readily in a room that stands upright.
_TELLTALES = (
    ("floor",),
    ("chair", "sofa", "bed"),
    ("table", "desk", "counter"),
    ("bookshelf", "shelves", "cabinet", "dresser"),
)
_NOTABLE_AREA = 0.2  # square metres


class Verdict(NamedTuple):
    """Both are log odds."""

    is_upright: float  # with +z up
    is_full_size: float  # and not shrunk to under half of it


def judge(points: Array) -> Verdict:
    """The points are in metres, and span a few rooms at most."""
    profile = height_profile(np.ascontiguousarray(points, np.float32))
    return Verdict(*_network().run("verdicts", {"profiles": profile[None]})[0].tolist())


def steady_odds(points: Array) -> float:
    """`is_upright`, with less of the chance that lies in where the grid falls."""
    return float(np.mean([judge(points + CELL * third / 3).is_upright for third in range(3)]))


def furnishing(points: Array) -> float:
    """How much floor and furniture `sparse` is sure of with +z up, as a sum of logarithms."""
    model, points = load_model("sparse"), np.ascontiguousarray(points, np.float32)
    cell = model.without_image.cell
    with reporting_to(None):
        chances = model.without_image.segment(Cloud(points[grid_subset(points, cell).kept]), cell)
    kinds = (chances[:, list(map(model.classes.index, kind))].sum(axis=1) for kind in _TELLTALES)
    return float(sum(np.log1p(cell**2 * np.sum(each**4) / _NOTABLE_AREA) for each in kinds))


@cache
def _network() -> Graph:
    return Graph(SHIPPED / "upright" / "model.onnx")
