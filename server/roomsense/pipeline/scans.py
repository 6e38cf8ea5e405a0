"""Label a whole cloud that comes with no camera."""

from dataclasses import replace
from os import PathLike

import numpy as np
from numpy.typing import ArrayLike

from roomsense.formats.orientation import check_metres, find_up
from roomsense.formats.scan import Scan
from roomsense.frames.frame import Frame
from roomsense.frames.result import Result
from roomsense.labels import LabelSet, label_sets
from roomsense.pipeline.pipeline import Pipeline
from roomsense.pipeline.scan_room import scan_room
from roomsense.pipeline.scan_views import can_use_views, label_through_views
from roomsense.pipeline.slimmer import Slimmer
from roomsense.room.room import Room
from roomsense.scene.describe import DescribedScene, describe_room
from roomsense.segmenters.models import Model, for_bare_clouds, load_model

UNITS = {"m": 1, "cm": 0.01, "mm": 0.001, "ft": 0.3048}


def for_scans[Named](model: Named, has_colors: bool) -> Named | str:
    """The model to load. Where only `sparse` would run, the image encoder need not be fetched."""
    return model if has_colors else for_bare_clouds(model)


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
    Here `auto` is `sparse`. A vision model also looks at views of a coloured cloud, which takes
    seconds for each room.
    """
    frame = _upright(points, colors, up)
    return _label_whole(frame, _for_the_library(model, colors is not None), labels, slimmer)


def scene_of(
    scan: Scan | ArrayLike,
    colors: ArrayLike | None = None,
    *,
    up: str = "auto",
    model: Model | str | PathLike[str] = "auto",
    labels: str | None = None,
    slimmer: Slimmer | None = None,
) -> DescribedScene:
    """The `surfaces` and `objects` of what `read_scan` gave, or of points as `label` takes them."""
    frame = _frame_of(scan, up, "m") if isinstance(scan, Scan) else _upright(scan, colors, up)
    loaded = _for_the_library(model, frame.colors is not None)
    label_set = loaded.label_set(labels)
    return describe_room(_room_of(frame, loaded, slimmer), label_set)


def _for_the_library(model: Model | str | PathLike[str], has_colors: bool) -> Model:
    if not isinstance(model, Model):
        return load_model("sparse" if model == "auto" else for_scans(model, has_colors))
    return replace(model, with_image=(model.without_image,)) if model.name == "auto" else model


def label_scan(
    scan: Scan,
    up: str,
    unit: str,
    model: Model,
    labels: LabelSet | str | None,
    slimmer: Slimmer | None,
) -> tuple[Result, str]:
    """Labels for the scan's own points, and the axis that was up."""
    frame, count = _frame_of(scan, up, unit), len(scan.points)
    result = _label_whole(frame, model, labels, slimmer)
    own = replace(result, labels=result.labels[:count], confidence=result.confidence[:count])
    return own, frame.up


def room_of_scan(scan: Scan, up: str, unit: str, model: Model, slimmer: Slimmer | None) -> Room:
    """A memory of the scan, in metres."""
    return _room_of(_frame_of(scan, up, unit), model, slimmer)


def _room_of(frame: Frame, model: Model, slimmer: Slimmer | None) -> Room:
    finest = max(label_sets(model.classes).values(), key=lambda each: len(each.classes))
    return scan_room(frame, _label_whole(frame, model, finest, slimmer))


def _frame_of(scan: Scan, up: str, unit: str) -> Frame:
    """Its own points come first, and then the samples of its surface."""
    points, colors = scan.points, scan.colors
    if scan.surface is not None:
        points = np.concatenate([points, scan.surface.points])
        if colors is not None and scan.surface.colors is not None:
            colors = np.concatenate([colors, scan.surface.colors])
    return _upright(points if unit == "m" else points * np.float64(UNITS[unit]), colors, up)


def _label_whole(
    frame: Frame,
    model: Model | str | PathLike[str],
    labels: LabelSet | str | None,
    slimmer: Slimmer | None,
) -> Result:
    pipeline = Pipeline(model, labels, slimmer)
    if can_use_views(pipeline.model, frame):
        return label_through_views(frame, pipeline.model, pipeline.label_set, slimmer or Slimmer())
    return pipeline.label(frame)


def _upright(points: ArrayLike, colors: ArrayLike | None, up: str) -> Frame:
    frame = Frame(points=points, colors=colors, up="z" if up == "auto" else up)  # type: ignore[arg-type]
    assert frame.points is not None
    if up == "auto":
        return replace(frame, up=find_up(frame.points))
    check_metres(frame.points)
    return frame
