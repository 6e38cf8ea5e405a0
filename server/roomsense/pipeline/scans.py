"""Label a whole cloud or mesh that comes with no camera."""

from dataclasses import replace
from os import PathLike
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from roomsense.formats.labelled_cloud import LabelledCloud, with_labelled_faces
from roomsense.formats.orientation import orient
from roomsense.formats.scan import Scan
from roomsense.frames.frame import Frame
from roomsense.frames.orientation import METRE, Orientation
from roomsense.frames.result import Result
from roomsense.geometry.propagate import nearest_in_tree
from roomsense.labels import LabelSet, label_sets
from roomsense.pipeline.pipeline import Pipeline
from roomsense.pipeline.scan_room import scan_room
from roomsense.pipeline.scan_views import can_use_views, label_through_views
from roomsense.pipeline.slimmer import Slimmer
from roomsense.room.room import Room
from roomsense.scene.describe import DescribedScene, describe_room
from roomsense.segmenters.models import Model, for_bare_clouds, load_model
from roomsense.support.arrays import Array


class LevelledScan(NamedTuple):
    """`frame` is level and in metres. It has the scan's own points, and then its samples."""

    scan: Scan
    orientation: Orientation
    frame: Frame


def for_scans[Named](model: Named, has_colors: bool) -> Named | str:
    """The model to load. Where only `sparse` would run, the image encoder need not be fetched."""
    return model if has_colors else for_bare_clouds(model)


def label(
    points: Scan | ArrayLike,
    colors: ArrayLike | None = None,
    *,
    up: str = "auto",
    unit: str = "auto",
    model: Model | str | PathLike[str] = "auto",
    labels: str | None = None,
    slimmer: Slimmer | None = None,
) -> Result:
    """Label what `read_scan` gave, or N x 3 points with optional 8-bit colours.

    `up` is x, y, z or a negative of one, and `unit` is m, cm, mm, ft or in. With "auto" they are
    found, and InputError is raised if they cannot be. The result's `orientation` has what was used.
    Here the model `auto` is `sparse`. A vision model also looks at views of a coloured cloud, which
    takes seconds for each room.
    """
    levelled = level_scan(scan := _as_scan(points, colors), up, unit)
    result = label_levelled(levelled, _for_the_library(model, scan), labels, slimmer)
    own = slice(len(scan.points))
    return replace(result, labels=result.labels[own], confidence=result.confidence[own])


def scene_of(
    scan: Scan | ArrayLike,
    colors: ArrayLike | None = None,
    *,
    up: str = "auto",
    unit: str = "auto",
    model: Model | str | PathLike[str] = "auto",
    labels: str | None = None,
    slimmer: Slimmer | None = None,
) -> DescribedScene:
    """The `surfaces` and `objects` of a scan, which is given as for `label`."""
    levelled = level_scan(scan := _as_scan(scan, colors), up, unit)
    label_set = (loaded := _for_the_library(model, scan)).label_set(labels)
    return describe_room(room_of_scan(levelled, loaded, slimmer), label_set, levelled.orientation)


def level_scan(scan: Scan, up: str = "auto", unit: str = "auto") -> LevelledScan:
    points, colors = scan.points, scan.colors
    if scan.is_clear is not None:
        points = np.where(scan.is_clear[:, None], np.nan, points)
    if scan.surface is not None:
        points = np.concatenate([points, scan.surface.points])
        if colors is not None and scan.surface.colors is not None:
            colors = np.concatenate([colors, scan.surface.colors])
    found = orient(points, up, unit, scan.up, scan.unit)
    if not found.is_usual:
        with np.errstate(all="ignore"):
            frame = Frame(points=points @ found.to_level.T, colors=colors, up="z")
    else:
        points = points if found.unit == METRE else points * np.array(found.unit)
        frame = Frame(points=points, colors=colors, up=found.up)
    return LevelledScan(scan, found, frame)


def label_scan(
    levelled: LevelledScan, model: Model, labels: LabelSet | str | None, slimmer: Slimmer | None
) -> LabelledCloud:
    """In the scan's own coordinates, and with its faces if it is a mesh."""
    scan, result = levelled.scan, label_levelled(levelled, model, labels, slimmer)
    own, sampled = np.split(np.stack([result.labels, result.confidence]), [len(scan.points)], 1)
    cloud = LabelledCloud(
        scan.points, own[0], own[1], result.classes, levelled.orientation, scan.colors
    )
    return with_labelled_faces(cloud, scan, *sampled)


def room_of_scan(levelled: LevelledScan, model: Model, slimmer: Slimmer | None) -> Room:
    """A memory of the scan, in the coordinates of its levelled frame."""
    finest = max(label_sets(model.classes).values(), key=lambda each: len(each.classes))
    return scan_room(levelled.frame, label_levelled(levelled, model, finest, slimmer))


def _as_scan(points: Scan | ArrayLike, colors: ArrayLike | None) -> Scan:
    if isinstance(points, Scan):
        return points
    checked = Frame(points=points, colors=colors)  # type: ignore[arg-type]
    assert checked.points is not None
    return Scan(checked.points, checked.colors)


def _for_the_library(model: Model | str | PathLike[str], scan: Scan) -> Model:
    if not isinstance(model, Model):
        return load_model(
            "sparse" if model == "auto" else for_scans(model, scan.colors is not None)
        )
    return replace(model, with_image=(model.without_image,)) if model.name == "auto" else model


def label_levelled(
    levelled: LevelledScan, model: Model, labels: LabelSet | str | None, slimmer: Slimmer | None
) -> Result:
    scan, orientation, frame = levelled
    pipeline = Pipeline(model, labels, slimmer)
    if can_use_views(model, frame):
        result = label_through_views(frame, model, pipeline.label_set, slimmer or Slimmer())
    else:
        result = pipeline.label(frame)
    if scan.is_clear is not None:
        _label_by_neighbours(scan.points, scan.is_clear, result)
    return replace(result, orientation=orientation)


def _label_by_neighbours(points: Array, is_clear: Array, result: Result) -> None:
    """Clear splats had no say, and take the labels of the nearest solid ones."""
    is_placed = (np.abs(points) < 1e12).all(axis=1)
    clear, solid = np.flatnonzero(is_placed & is_clear), np.flatnonzero(is_placed & ~is_clear)
    if len(clear) and len(solid):
        known, asked = ((points[each] - points[solid[0]]).astype("f4") for each in (solid, clear))
        nearest = solid[nearest_in_tree(known, asked)[:, 0]]
        result.labels[clear], result.confidence[clear] = (
            result.labels[nearest],
            result.confidence[nearest],
        )
