"""Real frames drawn again from other places: from low down, over a table, or as a coarse scan.

A dataset's frames are sharp photographs from standing height. Phones and scans give other views.
"""

from collections.abc import Iterator

import numpy as np
from numpy.random import Generator

from roomsense.formats.dataset import Dataset, Example
from roomsense.frames.decode import decode
from roomsense.frames.frame import Camera, Frame
from roomsense.geometry.simplify import grid_subset
from roomsense.labels import NO_LABEL, NYU50, floor_classes
from roomsense.support.arrays import Array
from roomsense.synthetic.labelled_surface import LabelledSurface
from roomsense.synthetic.phone import phone_camera
from roomsense.training.augment import TOP_NAMES

_FLOORS, _TOPS = floor_classes(NYU50), [NYU50.index(name) for name in TOP_NAMES]
_LEAST_POINTS = 300  # of a floor or a top, to stand over it
_LEAST_DRAWN = 0.55  # A view is dropped if it has more gaps than this leaves.
_TRIES = 4


def redrawn_examples(data: Dataset, order: Array) -> Iterator[Example]:
    """Up to two views of each depth frame with an image, the same in every run.

    The data must have NYUv2's classes.
    """
    for index in order:
        example, rng = data.readers[index](), np.random.default_rng(index)
        if example.frame.depth is None or example.frame.image is None:
            continue
        surface, eye = _as_a_scan(example, rng)
        is_level = np.abs(surface.normals[:, 2]) > 0.9
        floor, tops = (
            surface.points[is_level & np.isin(surface.labels, each)] for each in (_FLOORS, _TOPS)
        )
        floor_height = float(np.median(floor[:, 2])) if len(floor) > 30 else None
        close = [(_low_down, floor), (_over_a_top, tops)]
        close = [each for each in close if len(each[1]) > _LEAST_POINTS]
        close = [close[rng.integers(len(close))]] if close else []
        for place, targets in (_beside_the_camera, surface.points), *close:
            for _ in range(_TRIES):
                view = surface.view(place(targets, eye, rng))
                if np.mean(np.asarray(view.frame.depth) > 0) > _LEAST_DRAWN:
                    yield Example(view.frame, view.labels, floor=floor_height)
                    break


def _as_a_scan(example: Example, rng: Generator) -> tuple[LabelledSurface, Array]:
    """The frame's points, 1.5 to 5 cm apart, and the camera's place among them."""
    readings = decode(example.frame)
    depth = np.log1p(np.asarray(example.frame.depth, np.float32))
    # Readings between an edge and what is behind it would hang in the air in another view.
    (solid,) = np.nonzero(np.hypot(*np.gradient(depth)).take(readings.indices) < 0.04)
    kept = solid[grid_subset(readings.cloud.points[solid], rng.uniform(0.015, 0.05)).kept]
    cloud = readings.cloud.take(kept).colored()
    assert cloud.colors is not None
    frame = Frame(points=cloud.points, colors=cloud.colors[:, :3], up="z")
    labels = example.labels.take(readings.indices[kept])
    surface = LabelledSurface(Example(frame, np.where(cloud.colors[:, 3], labels, NO_LABEL)))
    return surface, -surface.origin


def _beside_the_camera(points: Array, eye: Array, rng: Generator) -> Camera:
    target = (np.median(points, axis=0) * 2 + rng.choice(points)) / 3
    position = eye + (target - eye) * (1, 1, 0) * rng.uniform(0, 0.4) + rng.normal(0, 0.15, 3)
    return _aimed(position, target, rng)


def _low_down(floor: Array, eye: Array, rng: Generator) -> Camera:
    """Over the near part of the floor, looking the way that the real camera did."""
    nearest_first = np.argsort(np.linalg.norm(floor - eye, axis=1))
    spot = floor[rng.choice(nearest_first[: len(floor) // 3])]
    ahead = (spot - eye) * (1, 1, 0) / np.linalg.norm((spot - eye)[:2])
    height = rng.uniform(0.2, 0.85)
    position = spot - ahead * height * rng.uniform(0.5, 1.5) + (0, 0, height)
    return _aimed(position, spot + ahead * rng.uniform(0, 1.5), rng)


def _over_a_top(tops: Array, eye: Array, rng: Generator) -> Camera:
    spot, height = rng.choice(tops), rng.uniform(0.2, 0.65)
    ahead = (spot - eye) * (1, 1, 0) / np.linalg.norm((spot - eye)[:2])
    return _aimed(spot - ahead * height * rng.uniform(0.2, 2) + (0, 0, height), spot, rng)


def _aimed(position: Array, target: Array, rng: Generator) -> Camera:
    x, y, z = target - position
    yaw, pitch = np.arctan2(-x, y) + rng.normal(0, 0.12), np.arctan2(z, np.hypot(x, y))
    return phone_camera(position, yaw, pitch, (224, 168), rng.uniform(0.7, 0.95))
