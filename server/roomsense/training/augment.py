"""One example as one randomly altered training sample."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from numpy.random import Generator

from roomsense.formats.dataset import Dataset, Example
from roomsense.frames.cloud import Cloud
from roomsense.frames.decode import decode
from roomsense.frames.view import View
from roomsense.geometry.rotations import yaw_rotation
from roomsense.geometry.simplify import grid_subset
from roomsense.labels import NO_LABEL, NYU40, NYU50
from roomsense.segmenters.sparse_inputs import VoxelizedCloud, voxelize
from roomsense.support.arrays import Array, Bytes, Indices
from roomsense.synthetic.sensors import Sensor, degrade, narrowed
from roomsense.training.generated import generated_examples

GENERATED = 0.22  # the usual number of generated views for each real example
_DEGRADED_SHARE, _NARROW_SHARE = 0.4, 0.2
_MAX_VOXELS = 16_000
_SCORED_POINTS = 1600
_CELL_RANGES, _CELL_ODDS = ((0.04, 0.06), (0.06, 0.1), (0.1, 0.16)), (0.66, 0.24, 0.1)


@dataclass(frozen=True, eq=False)
class Sample:
    voxels: VoxelizedCloud
    cell: float
    scored: Indices  # the voxels that the loss looks at; they may repeat
    labels: Bytes
    view: View | None
    source: int | None = None  # the example's place in the dataset; None if generated


def augmented_samples(
    data: Dataset,
    rng: Generator,
    colorless: float = 0.3,
    generated: float = GENERATED,
    furniture: Path | None = None,
) -> Iterator[Sample]:
    """Shuffled passes over the data, without end.

    If the data has NYUv2's classes, a generated view follows each example with the chance
    `generated`. It shows a home furnished from the folder `furniture`, or else a room of boxes.
    """
    views = generated_examples(rng, data.classes, furniture)
    views_colorless = 0.75 if furniture is None else 0.5  # The boxes' flat colours teach little.
    while True:
        for index in rng.permutation(len(data)):
            if sample := make_sample(data.readers[index](), rng, colorless):
                yield replace(sample, source=int(index))
            generate = data.classes in (NYU40, NYU50) and rng.random() < generated
            if generate and (sample := make_sample(next(views), rng, views_colorless)):
                yield sample


def make_sample(example: Example, rng: Generator, colorless: float) -> Sample | None:
    """None if the alterations left nothing labelled. `colorless` is the chance to lose colour."""
    if example.frame.depth is not None:
        example = _as_a_phone_sees(example, rng)
    readings = decode(example.frame)
    cloud, labels = readings.cloud.colored(), example.labels.ravel()[readings.indices]
    if not len(cloud):
        return None
    cell = rng.uniform(*_CELL_RANGES[rng.choice(3, p=_CELL_ODDS)])
    inside = _crop(cloud, rng)
    cloud, labels = _move(cloud.take(inside), rng), labels[inside]
    grid = grid_subset(cloud.points, cell)
    if len(grid.kept) > _MAX_VOXELS:
        inside = _column(cloud, grid.kept, rng)
        cloud, labels = cloud.take(inside), labels[inside]
        grid = grid_subset(cloud.points, cell)

    # Half of the scored voxels are drawn by their number of points, as accuracy is measured.
    # The others are drawn evenly, so that distant surfaces, which have few points, count too.
    half = _SCORED_POINTS // 2
    scored = np.concatenate([rng.integers(0, len(cloud), half), rng.choice(grid.kept, half)])
    scored = scored[labels[scored] != NO_LABEL]
    if not len(scored):
        return None
    kept = cloud.take(grid.kept)
    colors = None if rng.random() < colorless else _recolor(kept, rng)
    voxels = voxelize(Cloud(kept.points, colors, kept.has_camera), cell, rng.random() > 0.1)
    return Sample(voxels, cell, grid.cell_of[scored], labels[scored], kept.view)


def _as_a_phone_sees(example: Example, rng: Generator) -> Example:
    """Sometimes with a phone's depth errors, and sometimes as narrow as an upright phone's view."""
    if rng.random() < _DEGRADED_SHARE:
        example = degrade(example, rng, Sensor.draw(rng))
    if rng.random() >= _NARROW_SHARE:
        return example
    # The image stays whole, because the vision models encode each example's image only once.
    frame = example.frame
    narrow = narrowed(replace(example, frame=replace(frame, image=None)), rng.uniform(30, 46))
    whole = replace(
        narrow.frame, image=frame.image, image_camera=frame.image_camera or frame.camera
    )
    return replace(narrow, frame=whole)


def _crop(cloud: Cloud, rng: Generator) -> Array:
    """The points to keep: all, those on one side of a plane, or a ball. Some are thinned out."""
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
    points = cloud.points @ matrix.T.astype(np.float32) + shift.astype(np.float32)
    view = cloud.view
    if view is not None:  # The projection undoes the move, so each point keeps its pixel.
        back = view.projection[:, :3] @ np.linalg.inv(matrix)
        view = View(view.image, np.column_stack([back, view.projection[:, 3] - back @ shift]))
    return Cloud(points, cloud.colors, has_camera, view)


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
