"""A labelled cloud to save."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

import numpy as np

from roomsense.formats.picture import draw_cloud
from roomsense.formats.ply import write_labelled_ply
from roomsense.labels import class_colors
from roomsense.support.arrays import Array, Bytes


@dataclass(frozen=True, eq=False)
class LabelledCloud:
    points: Array  # in the user's coordinates
    labels: Bytes
    confidence: Bytes
    classes: Sequence[str]
    up: str
    colors: Bytes | None = None  # If None, each point gets its class's colour.

    def save(self, ply: Path | BinaryIO | None, picture: Path | None = None) -> None:
        if ply is not None:
            palette = np.zeros((256, 3), np.uint8)
            palette[: len(self.classes)] = class_colors(self.classes)
            colors = palette[self.labels] if self.colors is None else self.colors
            write_labelled_ply(ply, self.points, self.labels, self.confidence, self.classes, colors)
        if picture is not None:
            draw_cloud(picture, self.points, self.labels, self.classes, self.up)
