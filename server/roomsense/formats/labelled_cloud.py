"""A labelled cloud or mesh to save."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import BinaryIO

import numpy as np

from roomsense.formats.picture import draw_cloud
from roomsense.formats.ply.write import Columns, labelled_columns, write_ply
from roomsense.formats.scan import Scan
from roomsense.frames.orientation import Orientation
from roomsense.geometry.jit import kernel
from roomsense.labels import NO_LABEL, class_colors
from roomsense.support.arrays import Array, Bytes


@dataclass(frozen=True, eq=False)
class LabelledCloud:
    points: Array  # in the user's coordinates
    labels: Bytes
    confidence: Bytes
    classes: Sequence[str]
    orientation: Orientation
    colors: Bytes | None = None  # If None, each point gets its class's colour.
    # A mesh also has faces, each with a label and a confidence, and samples of its surface.
    faces: Array | None = None
    face_labels: Bytes | None = None
    surface: LabelledCloud | None = None

    @property
    def shown(self) -> LabelledCloud:
        """What stands for it in pictures and shares. A mesh's vertices would be too uneven."""
        return self.surface or self

    def in_class_colors(self) -> LabelledCloud:
        return replace(self, colors=None, surface=self.surface and self.surface.in_class_colors())

    def save(self, ply: Path | BinaryIO | None, picture: Path | None = None) -> None:
        if ply is not None:
            write_ply(ply, self._elements(), self.classes, self.orientation)
        if picture is not None:
            shown = self.shown
            draw_cloud(picture, shown.points, shown.labels, self.classes, self.orientation)

    def _elements(self) -> dict[str, Columns]:
        palette = np.zeros((256, 3), np.uint8)
        palette[: len(self.classes)] = class_colors(self.classes)
        colors = palette[self.labels] if self.colors is None else self.colors
        elements = {"vertex": labelled_columns(self.points, colors, self.labels, self.confidence)}
        if self.faces is not None and self.face_labels is not None:
            paints = palette[self.face_labels[:, 0]] if self.colors is None else None
            columns = labelled_columns(None, paints, *self.face_labels.T)
            elements["face"] = {"vertex_indices": self.faces, **columns}
        if self.surface is not None:
            elements["sample"] = self.surface._elements()["vertex"]
        return elements


def with_labelled_faces(
    vertices: LabelledCloud, scan: Scan, labels: Bytes, confidence: Bytes
) -> LabelledCloud:
    """`labels` and `confidence` are those of the scan's samples."""
    if scan.faces is None:
        return vertices
    surface, face_of = None, np.empty(0, np.int64)
    if scan.surface is not None:
        face_of, samples = scan.surface.properties["face"], scan.surface
        surface = replace(
            vertices,
            points=samples.points,
            labels=labels,
            confidence=confidence,
            colors=samples.colors,
        )
    own, sampled = (
        np.column_stack([vertices.labels, vertices.confidence]),
        np.column_stack([labels, confidence]),
    )
    decided = _vote(scan.faces, own, face_of, sampled)
    return replace(vertices, faces=scan.faces, face_labels=decided, surface=surface)


@kernel
def _vote(faces: Array, of_vertices: Bytes, face_of: Array, of_samples: Bytes) -> Bytes:
    """Each face's label and confidence, from its samples, or from its corners if it has none."""
    decided, votes, stop = np.empty((len(faces), 2), np.uint8), np.zeros(256, np.int64), 0
    for face in range(len(faces)):
        start, best = stop, NO_LABEL
        while stop < len(face_of) and face_of[stop] == face:
            stop += 1
        count = stop - start if stop > start else 3
        for is_counting in (True, False):  # The second pass clears the votes for the next face.
            for k in range(count):
                voter = of_samples[start + k] if stop > start else of_vertices[faces[face, k]]
                if voter[0] != NO_LABEL:
                    votes[voter[0]] = votes[voter[0]] + voter[1] if is_counting else 0
                    best = voter[0] if best == NO_LABEL or votes[voter[0]] > votes[best] else best
            if is_counting:
                decided[face, 0], decided[face, 1] = best, votes[best] // count
    return decided
