"""A small network that judges whether a cloud stands upright, and whether it has its true size."""

from functools import cache
from typing import NamedTuple

import numpy as np

from roomsense.geometry.profile import height_profile
from roomsense.segmenters.models import SHIPPED
from roomsense.segmenters.runtime import Graph
from roomsense.support.arrays import Array


class Verdict(NamedTuple):
    """Both are log odds."""

    is_upright: float  # with +z up
    is_full_size: float  # and not shrunk to under half of it


def judge(points: Array) -> Verdict:
    """The points are in metres, and span a few rooms at most."""
    profile = height_profile(np.ascontiguousarray(points, np.float32))
    return Verdict(*_network().run("verdicts", {"profiles": profile[None]})[0].tolist())


@cache
def _network() -> Graph:
    return Graph(SHIPPED / "upright" / "model.onnx")
