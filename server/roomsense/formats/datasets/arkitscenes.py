"""ARKitScenes' detection set: recordings, each beside a file of true boxes around its furniture."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from roomsense.formats.guards import reading
from roomsense.formats.recording import Recording
from roomsense.formats.recordings import open_recording
from roomsense.support.arrays import Array

_BOX_FILES = ("*_3dod_annotation.json", "*/*_3dod_annotation.json")


@dataclass(frozen=True, eq=False)
class AnnotatedBox:
    kind: str  # in the dataset's words
    centre: Array
    size: Array
    axes: Array  # 3 x 3, an axis in each row

    def contains(self, points: Array) -> Array:
        offsets = np.abs((points - self.centre) @ self.axes.T)
        return np.asarray((offsets <= self.size / 2).all(axis=1))


@dataclass(frozen=True)
class AnnotatedRecording:
    name: str
    recording: Recording
    boxes: list[AnnotatedBox]


def annotated_recordings(folder: Path) -> list[AnnotatedRecording]:
    """Those in one video's folder, or in a folder of such folders; empty for another layout."""
    paths = sorted(path for pattern in _BOX_FILES for path in folder.glob(pattern))
    return [_read(path) for path in paths if not path.name.startswith(".")]


def _read(path: Path) -> AnnotatedRecording:
    with reading(path):
        boxes = [_box(entry) for entry in json.loads(path.read_bytes())["data"]]
    return AnnotatedRecording(
        path.name.removesuffix("_3dod_annotation.json"), open_recording(path.parent), boxes
    )


def _box(entry: dict[str, Any]) -> AnnotatedBox:
    box = entry["segments"]["obbAligned"]
    centre, size = (np.array(box[key], float).reshape(3) for key in ("centroid", "axesLengths"))
    axes = np.array(box["normalizedAxes"], float).reshape(3, 3)
    return AnnotatedBox(entry["label"], centre, size, axes)
