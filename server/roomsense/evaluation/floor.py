"""Whether the floor of real scans is labelled floor, from low cameras and with reflections."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from roomsense.evaluation.evaluate import label_as_scan
from roomsense.evaluation.shares import Shares, is_named
from roomsense.formats.dataset import Example
from roomsense.frames.frame import Camera, Frame
from roomsense.geometry.propagate import nearest_in_tree
from roomsense.geometry.rotations import TO_Z_UP
from roomsense.geometry.simplify import grid_subset
from roomsense.pipeline.pipeline import Pipeline
from roomsense.pipeline.slimmer import Slimmer
from roomsense.segmenters.models import Model
from roomsense.support.arrays import Array
from roomsense.support.errors import InputError
from roomsense.synthetic.labelled_surface import LabelledSurface
from roomsense.synthetic.phone import phone_camera

_LOW, _STANDING = 0.3, 1.4  # metres above the floor
_HEIGHTS = _LOW, 0.5, 0.7, _STANDING
_HEADINGS = np.radians([20, 110, 200, 290])  # They are askew, as people do not face walls squarely.
_FLOOR_AIM, _TABLE_AIM = 1.0, 0.3  # The camera looks at the surface this many metres ahead.
_CROUCH_FRAMES, _TURN_FRAMES = 12, 18
_SPOT_CELL = 0.1  # metres between the places where the camera may stand
_MIRRORED = 0.05  # of the scan's points


def floor_shares(
    scans: Iterable[Example], classes: Sequence[str], model: Model, slimmer: Slimmer
) -> dict[str, Any]:
    """The last row guards against a model that calls every near, level surface floor."""
    label_of = {name.lower(): label for label, name in enumerate(classes)}
    if "floor" not in label_of:
        raise InputError("--measure floor needs data with a class named floor")
    floor, table, shares, count = label_of["floor"], label_of.get("table", -1), Shares(), 0
    unfused = Pipeline(model, None, slimmer)
    for scan in scans:
        if scan.frame.points is None:
            raise InputError("--measure floor needs a dataset of whole scans, such as S3DIS")
        surface = LabelledSurface(scan)
        if (spot := _most_open_spot(surface, floor, _FLOOR_AIM)) is None:
            continue
        count += 1
        for height in _HEIGHTS:
            for heading in _HEADINGS:
                view = surface.view(_camera(spot, height, heading, _FLOOR_AIM))
                is_floor = is_named(unfused.label(view.frame), "floor")
                shares.add(f"from {height} m up", is_floor[view.labels == floor])
        fusing = Pipeline(model, None, slimmer, 0, True)
        for camera, is_scored in _crouch_and_turn(spot):
            view = surface.view(camera)
            is_floor = is_named(fusing.label(view.frame), "floor")
            shares.add("after a crouch and a turn", is_floor[(view.labels == floor) & is_scored])
        for row, frame in ("as a scan", scan.frame), ("with 5% mirrored", mirrored(scan, floor)):
            is_floor = is_named(label_as_scan(frame, model, None, slimmer), "floor")
            shares.add(row, is_floor[np.flatnonzero(scan.labels == floor)])
        if (top := _most_open_spot(surface, table, _TABLE_AIM)) is not None:
            for heading in _HEADINGS:
                view = surface.view(_camera(top, _LOW, heading, _TABLE_AIM))
                is_floor = is_named(unfused.label(view.frame), "floor")
                shares.add("a close table is not floor", ~is_floor[view.labels == table])
    if not count:
        raise InputError("no scan has a level floor to stand on")
    measure = "floor labelled floor"
    return {"model": model.name, "measure": measure, "examples": count, "shares": shares.summary()}


def mirrored(scan: Example, floor: int) -> Frame:
    """The scan, followed by the reflections of some of its points, as a glossy floor gives them."""
    frame = scan.frame
    assert frame.points is not None
    up = TO_Z_UP[frame.up][2]
    heights = frame.points @ up
    heights = heights - np.nanmedian(heights[scan.labels == floor])
    above = np.flatnonzero((heights > 0) & (scan.labels != floor))
    chosen = np.random.default_rng(0).permutation(above)[: round(_MIRRORED * len(heights))]
    points = np.concatenate([frame.points, frame.points[chosen] - 2 * heights[chosen, None] * up])
    colors = None if frame.colors is None else np.concatenate([frame.colors, frame.colors[chosen]])
    return replace(frame, points=points, colors=colors)


def _most_open_spot(surface: LabelledSurface, label: int, radius: float) -> Array | None:
    """The point of this class that has the most bare, level surface within about `radius`."""
    is_own = surface.labels == label
    level = surface.points[is_own & (np.abs(surface.normals[:, 2]) > 0.95)]
    if not len(level):
        return None
    flat = np.array([1, 1, 0], np.float32)
    spots = level[grid_subset(level * flat, _SPOT_CELL).kept]
    rise = surface.points[:, 2] - np.median(spots[:, 2])
    if len(above := surface.points[~is_own & (rise > 0) & (rise < _STANDING)] * flat):
        gaps = above[nearest_in_tree(above, spots * flat)[:, 0]] - spots * flat
        spots = spots[np.linalg.norm(gaps, axis=1) > _SPOT_CELL]
    if not len(spots):
        return None
    # A spot's neighbours lie nearest where no edge, furniture or gap in the scan is among them.
    count = min(round(np.pi * (radius / _SPOT_CELL) ** 2), len(spots))
    offsets = spots[nearest_in_tree(spots, spots, count)] - spots[:, None]
    return np.asarray(spots[np.linalg.norm(offsets, axis=2).mean(axis=1).argmin()])


def _camera(spot: Array, height: float, heading: float, aim: float) -> Camera:
    return phone_camera(spot + np.array([0, 0, height]), heading, -np.arctan2(height, aim))


def _crouch_and_turn(spot: Array) -> Iterator[tuple[Camera, bool]]:
    """Each camera, and whether it is scored: only those that have turned to floor not yet seen."""
    for height in np.linspace(_STANDING, _LOW, _CROUCH_FRAMES):
        yield _camera(spot, height, _HEADINGS[0], _FLOOR_AIM), False
    for step in range(1, _TURN_FRAMES + 1):
        heading = _HEADINGS[0] + np.pi * step / _TURN_FRAMES
        yield _camera(spot, _LOW, heading, _FLOOR_AIM), step > _TURN_FRAMES / 2
