"""Labels a coloured scan with an image model: views of it are fused as a stream's keyframes are."""

from collections.abc import Callable
from functools import partial

import numpy as np

from roomsense.frames.cloud import Cloud
from roomsense.frames.decode import decode
from roomsense.frames.frame import Camera, Frame
from roomsense.frames.result import Result
from roomsense.geometry.discs import DISC_CELL
from roomsense.geometry.propagate import copy_labels
from roomsense.geometry.simplify import grid_subset
from roomsense.geometry.storeys import storeys
from roomsense.geometry.tiles import tiles
from roomsense.geometry.viewpoints import ASPECT, FOCAL, choose_poses
from roomsense.geometry.voxels import cell_keys
from roomsense.labels import NO_LABEL, LabelSet
from roomsense.pipeline.keyframes import predict_keyframe
from roomsense.pipeline.placed_frame import PlacedFrame
from roomsense.pipeline.scan_surface import ScanSurface
from roomsense.pipeline.slimmer import Slimmer
from roomsense.room.evidence import SATURATION
from roomsense.room.room import Room
from roomsense.room.snapshot import VOXEL
from roomsense.segmenters.base import Segmenter
from roomsense.segmenters.models import Model
from roomsense.support.arrays import Array, Bytes, Floats
from roomsense.support.progress import report_progress, reporting_to
from roomsense.support.stopwatch import Stopwatch
from roomsense.support.threads import on_all_cores

_WIDTH, _HEIGHT = 320, round(320 * ASPECT)
_LENS = FOCAL * _WIDTH, FOCAL * _WIDTH, (_WIDTH - 1) / 2, (_HEIGHT - 1) / 2
_VOXELS_A_VIEW = 1400  # An office of 30,000 voxels gets 21 views.
_MOST_TILE_VOXELS, _VIEWS_AT_ONCE = 100_000, 8


def can_use_views(model: Model, frame: Frame) -> bool:
    if frame.colors is None or not model.with_image[0].uses_image:
        return False
    assert frame.points is not None
    return bool(np.isfinite(frame.points).all(axis=1).any())


def label_through_views(
    frame: Frame, model: Model, label_set: LabelSet, slimmer: Slimmer
) -> Result:
    """`frame` is a whole cloud with colours. A building is labelled a few rooms at a time."""
    stopwatch, readings = Stopwatch(), decode(frame)
    answer = np.full((2, *frame.shape), NO_LABEL, np.uint8)
    subset = Slimmer(cell=DISC_CELL).subset(readings.cloud.points)
    subset = subset.without_reflections(readings.cloud)
    cloud, decided = readings.cloud.take(subset.kept), np.empty((len(subset.kept), 2), np.uint8)
    stopwatch.lap("decode")
    for indices, is_own in tiles(cloud.points, _storeys(cloud.points), _fits):
        # In a fixed order, the points give the same views however the file had them.
        order = np.argsort(cell_keys(cloud.points.take(indices, axis=0), DISC_CELL))
        indices, is_own = indices[order], is_own[order]
        progress = partial(_report_share, int(is_own.sum()), len(cloud))
        labelled = _label_tile(cloud.take(indices), model, label_set, slimmer, progress)
        decided[indices[is_own]] = labelled[is_own]
    stopwatch.lap("segment")
    copy_labels(decided, subset.sources(readings.cloud.points, None, 1), readings.indices, answer)
    stopwatch.lap("propagate")
    source, timing = model.with_image[0].name, stopwatch.timing()
    return Result(answer[0], answer[1], label_set.classes, len(cloud), source, timing, False)


def _label_tile(
    cloud: Cloud, model: Model, label_set: LabelSet, slimmer: Slimmer,
    progress: Callable[[int, int, int], None],
) -> Bytes:  # fmt: skip
    """Each point's label and confidence."""
    by_image, by_shape = model.with_image[0], model.without_image
    subset = slimmer.with_default_cell(by_shape.cell).subset(cloud.points)
    with reporting_to(None):
        probabilities = by_shape.segment(cloud.take(subset.kept), subset.cell)
    sources = subset.sources(cloud.points, label_set.decide(probabilities)[:, 0], slimmer.k)

    # As in a stream, the shape's labels make the voxels, and the views then improve them.
    room, middle = Room(model.classes, "z", 8 * _MOST_TILE_VOXELS), cloud.points.mean(axis=0)
    whole = room.recall(cloud.points, np.eye(4), label_set)
    room.fuse(whole, middle, probabilities, sources, strength=1)
    if poses := choose_poses(cloud.points, round(len(room) / _VOXELS_A_VIEW)):
        look = partial(_look, ScanSurface(cloud.points, cloud.colors), room, label_set, by_image)
        # A few views run at once, and are fused in order, so the cores do not change the result.
        for first in range(0, len(poses), _VIEWS_AT_ONCE):
            for fuse in list(on_all_cores(look, poses[first : first + _VIEWS_AT_ONCE])):
                fuse()
            progress(first, min(first + _VIEWS_AT_ONCE, len(poses)), len(poses))
    else:
        progress(0, 1, 1)
    # Drawn views blur chairs and tables, so the shape gets as much say as all the views together.
    room.fuse(whole, middle, probabilities, sources, SATURATION * by_image.strength)
    fused = room.recall_again(whole.points, whole.grid, label_set)
    return fused.decided.take(whole.grid.cell_of, axis=0)


def _look(
    surface: ScanSurface, room: Room, label_set: LabelSet, segmenter: Segmenter, pose: Array
) -> Callable[[], None]:
    """Draw and label one view. Calling the result adds its labels to the room."""
    camera = Camera(_WIDTH, _HEIGHT, *_LENS, pose)
    if not len((readings := decode(surface.view(camera)[0])).cloud):
        return lambda: None
    placement = readings.to_world
    recall = room.recall(readings.cloud.points, placement, label_set)
    placed = PlacedFrame(
        room, label_set, camera, readings, placement, recall, may_write=True, may_grow=False
    )
    return predict_keyframe(placed, segmenter, Slimmer())


def _report_share(points: int, total: int, before: int, done: int, views: int) -> None:
    report_progress(points * done // views - points * before // views, total)


def _storeys(points: Floats) -> list[Array]:
    """They are told apart on an even sample, since a scan's own density varies."""
    grid = grid_subset(points, VOXEL)
    parts, storey_of = storeys(points[grid.kept, 2]), np.empty(len(grid.kept), int)
    for number, part in enumerate(parts):
        storey_of[part] = number
    return [np.flatnonzero(storey_of[grid.cell_of] == number) for number in range(len(parts))]


def _fits(points: Floats) -> bool:
    return len(grid_subset(points, VOXEL).kept) <= _MOST_TILE_VOXELS
