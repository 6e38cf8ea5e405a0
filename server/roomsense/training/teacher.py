"""A larger model's class probabilities for the training images, as targets for a smaller one.

They cover the pixels that have no label, and they say which wrong answers are nearly right.
"""

import hashlib
from pathlib import Path

import numpy as np

from roomsense.frames.cloud import Cloud
from roomsense.geometry.propagate import nearest_in_grid
from roomsense.geometry.simplify import grid_subset
from roomsense.segmenters.models import load_model, model_folder
from roomsense.support.arrays import Array, Bytes, Floats
from roomsense.support.atomic import replacing
from roomsense.support.errors import InputError

_COLUMNS, _ROWS = 128, 96  # An image's probabilities are kept on a grid of this size.


class Teacher:
    """Each image is labelled once. The result is kept in `folder`, so any run can use it."""

    def __init__(self, model: str, classes: tuple[str, ...], folder: Path) -> None:
        loaded = load_model(model)
        if loaded.classes != classes:
            raise InputError(f"--teacher needs a model with the data's classes; {model} has others")
        self._segmenter, self._folder = loaded.with_image[0], folder
        self._weights = hashlib.sha256()
        for file in sorted(model_folder(model).glob("*.onnx")):
            self._weights.update(file.read_bytes())
        folder.mkdir(parents=True, exist_ok=True)

    def probabilities(self, cloud: Cloud) -> Bytes | None:
        """The grid for an unaltered frame, from 0 to 255. It is None if there is no image."""
        if cloud.view is None or not len(cloud):
            return None
        digest = self._weights.copy()
        digest.update(cloud.view.image_bytes())
        if not (path := self._folder / f"taught-{digest.hexdigest()[:24]}.npy").is_file():
            grid = grid_subset(cloud.points, self._segmenter.cell)
            predicted = self._segmenter.segment(cloud.take(grid.kept).colored(), grid.cell)
            table = np.zeros((_ROWS * _COLUMNS + 1, predicted.shape[1]), np.uint8)
            rows = np.rint(255 * predicted).astype(np.uint8)
            table[_places(cloud.view.locate(cloud.points))] = rows[
                nearest_in_grid(cloud.points, grid)
            ]
            table[-1] = 0
            with replacing(path) as file:
                np.save(file, table)
        return np.asarray(np.load(path, mmap_mode="r"))


def look_up(table: Bytes, spots: Floats) -> Bytes:
    """The probabilities at some spots of the image. They are all zero where there are none."""
    return table[_places(spots)]


def _places(spots: Floats) -> Array:
    """Each spot's row in the grid, or -1 outside the image."""
    columns, rows = (spots * np.array([_COLUMNS, _ROWS])).astype(np.intp).T
    return np.where(spots[:, 0] < 0, -1, rows * _COLUMNS + columns)
