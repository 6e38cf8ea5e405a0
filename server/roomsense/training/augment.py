"""One example as one randomly altered training sample."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.random import Generator

from roomsense.formats.dataset import Example
from roomsense.frames.cloud import Cloud
from roomsense.frames.decode import decode
from roomsense.frames.view import View
from roomsense.geometry.rotations import TO_Z_UP, yaw_rotation
from roomsense.geometry.simplify import grid_subset
from roomsense.labels import FLOOR_NAMES, NO_LABEL
from roomsense.segmenters.sparse_inputs import VoxelizedCloud, voxelize
from roomsense.support.arrays import Array, Bytes, Floats, Indices
from roomsense.synthetic.sensors import Sensor, degrade, narrowed

TOP_NAMES = ("table", "desk", "counter")
_DEGRADED_SHARE, _NARROW_SHARE = 0.46, 0.12
_NARROW_SHARE_OF_SMOOTHED = 0.6  # Android phones, whose depth is smoothed, are mostly held upright.
_KNOWN_FLOOR_SHARE, _CLOSE_SHARE = 0.3, 0.08
_HIGHEST_FLOOR, _LOWEST_CEILING = 0.55, 0.3  # metres above the ground
_MAX_VOXELS = 16_000
_SCORED_POINTS = 1600
_CELL_RANGES, _CELL_ODDS = ((0.04, 0.06), (0.06, 0.1), (0.1, 0.16)), (0.66, 0.24, 0.1)


@dataclass(frozen=True, eq=False)
class Sample:
    voxels: VoxelizedCloud
    cell: float
    scored: Indices  # the voxels that the loss looks at; they may repeat
    labels: Bytes  # NO_LABEL where a scored voxel has none
    view: View | None
    is_photograph: bool = False  # whether its image is one of the dataset's own
    taught: Bytes | None = None  # a teacher's probabilities for the scored voxels


def make_sample(
    example: Example, classes: Sequence[str], rng: Generator, colorless: float
) -> Sample | None:
    """None if the alterations left nothing labelled. `colorless` is the chance to lose colour."""
    cloud, labels = _labelled_cloud(example, classes, rng)
    if not len(cloud):
        return None
    if cloud.has_camera and rng.random() < _CLOSE_SHARE:
        cloud, labels = _come_close(cloud, labels, classes, rng)
    cell = rng.uniform(*_CELL_RANGES[rng.choice(3, p=_CELL_ODDS)])
    inside = _crop(cloud, rng)
    cloud, labels = _move(cloud.take(inside), rng), labels[inside]
    grid = grid_subset(cloud.points, cell)
    if len(grid.kept) > _MAX_VOXELS:
        inside = _column(cloud, grid.kept, rng)
        cloud, labels = cloud.take(inside), labels[inside]
        grid = grid_subset(cloud.points, cell)
    if not (labels != NO_LABEL).any():
        return None

    kept = cloud.take(grid.kept).colored()
    colors = None if rng.random() < colorless else _recolor(kept, rng)
    voxels = voxelize(replace(kept, colors=colors), cell, rng.random() > 0.1)
    # Half of the scored voxels are drawn by their number of points, as accuracy is measured.
    # The others are drawn evenly, so that distant surfaces, which have few points, count too.
    half = _SCORED_POINTS // 2
    scored = np.concatenate([rng.integers(0, len(cloud), half), rng.choice(grid.kept, half)])
    labels = labels[scored]
    if _would_mislead(cloud, cloud.points[scored, 2] - voxels.ground, labels, classes):
        return None
    return Sample(voxels, cell, grid.cell_of[scored], labels, kept.view)


def _would_mislead(cloud: Cloud, heights: Floats, labels: Bytes, classes: Sequence[str]) -> bool:
    """Whether the sample looks just like a commoner one, which must keep its answer.

    A small piece of floor close under the camera looks like a table top. A piece of ceiling with no
    room under it looks like a floor.
    """
    if cloud.has_camera:
        is_odd = (heights > _HIGHEST_FLOOR) & _is_among(labels, classes, FLOOR_NAMES)
    else:
        is_odd = (heights < _LOWEST_CEILING) & _is_among(labels, classes, ("ceiling",))
    return bool(is_odd.mean() > 0.05)


def _labelled_cloud(
    example: Example, classes: Sequence[str], rng: Generator
) -> tuple[Cloud, Bytes]:
    """The cloud sometimes knows its floor, as that of a stream with a room's memory does."""
    seen = example if example.frame.depth is None else _as_a_phone_sees(example, rng)
    readings = decode(seen.frame)
    cloud, labels = readings.cloud, seen.labels.ravel()[readings.indices]
    if not cloud.has_camera or rng.random() >= _KNOWN_FLOOR_SHARE:
        return cloud, labels
    if example.floor is not None:
        floor = example.floor - float(TO_Z_UP[readings.up][2] @ readings.origin)
    elif len(heights := cloud.points[_is_among(labels, classes, FLOOR_NAMES), 2]):
        floor = float(np.median(heights))
    else:
        return cloud, labels
    return replace(cloud, floor=floor + rng.normal(0, 0.015)), labels


def _is_among(labels: Bytes, classes: Sequence[str], names: Sequence[str]) -> Array:
    return np.isin(labels, [index for index, name in enumerate(classes) if name in names])


def _come_close(
    cloud: Cloud, labels: Bytes, classes: Sequence[str], rng: Generator
) -> tuple[Cloud, Bytes]:
    """Put the camera just above a floor or a top. The points keep their pixels in the image."""
    is_top = rng.random() < 0.65
    (surface,) = np.nonzero(_is_among(labels, classes, TOP_NAMES if is_top else FLOOR_NAMES))
    if len(surface) < 0.03 * len(cloud):
        return cloud, labels
    spots = cloud.points[rng.choice(surface, 9)]
    spot = spots[spots[:, 2].argmax() if is_top else spots[:, 1].argmin()]
    offsets = cloud.points - spot
    is_kept = np.linalg.norm(offsets, axis=1) < (rng.uniform(0.4, 1.3) if is_top else 9)
    is_kept &= offsets[:, 2] > -0.1
    height = rng.uniform(0.2, 0.7 if is_top else 0.85)
    shift = np.array([0, height * rng.uniform(0.5, 2), -height]) - spot
    (kept,) = np.nonzero(is_kept)
    return _transformed(cloud.take(kept), np.eye(3), shift), labels[kept]


def _as_a_phone_sees(example: Example, rng: Generator) -> Example:
    """Sometimes with a phone's depth errors, and sometimes as narrow as an upright phone's view."""
    narrow_share = _NARROW_SHARE
    if rng.random() < _DEGRADED_SHARE:
        example = degrade(example, rng, sensor := Sensor.draw(rng))
        narrow_share = _NARROW_SHARE_OF_SMOOTHED if sensor.fills_holes else narrow_share
    if rng.random() >= narrow_share:
        return example
    # The image stays whole, because the vision models encode each example's image only once.
    frame = example.frame
    narrow = narrowed(replace(example, frame=replace(frame, image=None)), rng.uniform(30, 46))
    whole = replace(
        narrow.frame, image=frame.image, image_camera=frame.image_camera or frame.camera
    )
    return replace(narrow, frame=whole)


def _crop(cloud: Cloud, rng: Generator) -> Array:
    """The points to keep: all, those on one side of a plane, a ball, or a level slice.

    Some are thinned out.
    """
    points, draw = cloud.points, rng.random()
    inside = np.ones(len(points), bool)
    if draw < 0.35:
        spot = points[rng.integers(len(points))]
        normal = np.cross(spot, np.roll([0.0, 0, 1], rng.integers(2)) + rng.normal(0, 0.2, 3))
        inside = points @ normal.astype(np.float32) >= 0
        inside = inside if inside.mean() > 0.5 else ~inside
    elif draw < 0.45:
        offsets = points - points[rng.integers(len(points))]
        inside = np.einsum("ij,ij->i", offsets, offsets) < rng.uniform(0.8, 2.0) ** 2
    elif draw < 0.46:
        inside = np.abs(points[:, 2] - np.quantile(points[:, 2], 0.02)) < 0.05
        inside[points[:, 2].argmin()] = True
    (indices,) = np.nonzero(inside)
    if rng.random() < 0.08:
        return rng.choice(indices, int(len(indices) * rng.uniform(0.1, 0.5)) + 1)
    return indices


def _column(cloud: Cloud, kept: Indices, rng: Generator) -> Array:
    """The points of an upright column that holds about _MAX_VOXELS voxels."""
    offsets = cloud.points[:, :2] - cloud.points[rng.choice(kept), :2]
    distances = np.einsum("ij,ij->i", offsets, offsets)
    return np.flatnonzero(distances <= np.partition(distances[kept], _MAX_VOXELS)[_MAX_VOXELS])


def _move(cloud: Cloud, rng: Generator) -> Cloud:
    """Turn, stretch, mirror and shift a cloud, and sometimes forget its camera."""
    has_camera = cloud.has_camera and rng.random() > 0.15
    yaw = rng.normal(0, 0.2) if has_camera else rng.uniform(0, 2 * np.pi)
    stretch = rng.uniform(0.9, 1.1) * rng.uniform((0.87, 0.87, 0.96), (1.15, 1.15, 1.04))
    stretch[0] *= rng.choice([-1, 1])
    matrix = (yaw_rotation(yaw) + rng.normal(0, 0.012, (3, 3))) * stretch
    # The camera stays at the origin, so a shift of the points varies where it seems to be held.
    shift = rng.normal(0, (0.1, 0.15, 0.1)) * (2 if rng.random() < 0.25 else 1)
    moved = _transformed(cloud, matrix, shift)
    return moved if has_camera else replace(moved, has_camera=False, floor=None)


def _transformed(cloud: Cloud, matrix: Array, shift: Array) -> Cloud:
    floor = None if cloud.floor is None else float(cloud.floor * matrix[2, 2] + shift[2])
    points = cloud.points @ matrix.T.astype(np.float32) + shift.astype(np.float32)
    view = cloud.view
    if view is not None:  # The projection undoes the move, so each point keeps its pixel.
        back = view.projection[:, :3] @ np.linalg.inv(matrix)
        view = View(view.image, np.column_stack([back, view.projection[:, 3] - back @ shift]))
    return replace(cloud, points=points, view=view, floor=floor)


def _recolor(cloud: Cloud, rng: Generator) -> Bytes | None:
    if cloud.colors is None:
        return None
    rgb = cloud.unit_colors()[:, :3] ** np.float32(rng.uniform(0.75, 1.3))
    grey = rgb.mean(axis=1, keepdims=True)
    rgb = (grey + (rgb - grey) * rng.uniform(0.6, 1.4)) * rng.uniform(0.75, 1.25)
    colors = cloud.colors.copy()
    colors[:, :3] = np.clip(rgb * rng.uniform(0.92, 1.08, 3) * 255, 0, 255)
    if rng.random() < 0.04:  # An image that covers only part of the depth's view.
        side = cloud.points @ rng.normal(0, 1, 3)
        colors[side > np.quantile(side, rng.uniform(0.5, 0.9))] = 0
    colors[cloud.colors[:, 3] == 0] = 0
    return colors
