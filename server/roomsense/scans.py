"""Label a whole cloud that comes with no camera."""

from dataclasses import replace
from os import PathLike

from numpy.typing import ArrayLike

from roomsense.frame import Frame
from roomsense.geometry.upright import check_metres, find_up
from roomsense.pipeline import Pipeline
from roomsense.result import Result
from roomsense.segmenters.models import Model
from roomsense.slimmer import Slimmer


def label(
    points: ArrayLike,
    colors: ArrayLike | None = None,
    *,
    up: str = "auto",
    model: Model | str | PathLike[str] = "auto",
    labels: str | None = None,
    slimmer: Slimmer | None = None,
) -> Result:
    """Label N x 3 points in metres, with optional 8-bit colours.

    `up` is "y", "z", or "auto" to tell it from the geometry, which raises InputError if it cannot.
    """
    frame = Frame(points=points, colors=colors, up="z" if up == "auto" else up)  # type: ignore[arg-type]
    assert frame.points is not None
    check_metres(frame.points)
    if up == "auto":
        frame = replace(frame, up=find_up(frame.points))
    return Pipeline(model, labels, slimmer).label(frame)
