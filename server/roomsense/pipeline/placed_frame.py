"""A frame in its room, and the labels that the room gives it."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from roomsense.frames.cloud import Cloud
from roomsense.frames.decode import Readings
from roomsense.frames.frame import Camera
from roomsense.geometry.propagate import copy_labels, nearest_of_few
from roomsense.labels import NO_LABEL, LabelSet
from roomsense.room.room import Recall, Room
from roomsense.support.arrays import Array, Bytes, Floats, Indices

_FILL_FROM = 1000  # An unknown voxel takes the label of the nearest of about this many known ones.


@dataclass(frozen=True, eq=False)
class PlacedFrame:
    """A frame, placed in its room."""

    room: Room
    label_set: LabelSet
    camera: Camera
    readings: Readings
    placement: Array
    recall: Recall
    may_write: bool  # Until its pose is borne out, a frame only reads the room.
    may_grow: bool

    def cloud(self) -> Cloud:
        """The frame's points, with the height of the floor if the room knows it."""
        floor = self.room.floor_under(eye := self.placement[:3, 3])
        return replace(self.readings.cloud, floor=None if floor is None else floor - eye[2])

    def fuse(self, probabilities: Floats, rows: Indices, strength: float, is_current: bool) -> None:
        """A result that is no longer current adds no voxels: what it saw may since have gone."""
        eye = self.placement[:3, 3].astype(np.float32)
        if self.may_write:
            may_grow = is_current and self.may_grow
            self.room.fuse(self.recall, eye, probabilities, rows, strength, may_grow)

    def answer(self, into: Bytes) -> None:
        """Label every reading. One that the room does not know takes a nearby one's label."""
        for recall, places in (self.recall, self.readings.indices), *self._doubtful():
            decided, (unknown,) = recall.decided, np.nonzero(recall.weights == 0)
            if len(unknown):
                (known,) = np.nonzero(self.recall.weights > 0)
                known = known[:: len(known) // _FILL_FROM + 1]
                nearest = nearest_of_few(_spots(self.recall, known), _spots(recall, unknown))
                decided = decided.copy()
                decided[unknown] = self.recall.decided[known[nearest]]
            copy_labels(decided, recall.grid.cell_of, places, into)

    def overrule(self, into: Bytes) -> None:
        """Where the room knew the place already, its labels replace those of this frame alone."""
        is_new = self.recall.weights == 0
        if not is_new.all():
            fused = self.room.recall_again(self.recall.points, self.recall.grid, self.label_set)
            fused.decided[is_new] = NO_LABEL
            for recall, places in (fused, self.readings.indices), *self._doubtful():
                copy_labels(recall.decided, recall.grid.cell_of, places, into)

    def _doubtful(self) -> Iterator[tuple[Recall, Indices]]:
        if len(points := self.readings.doubtful):
            recall = self.room.recall(points, self.placement, self.label_set)
            yield recall, self.readings.doubtful_indices


def _spots(recall: Recall, cells: Array) -> Floats:
    return recall.points.take(recall.grid.kept.take(cells), axis=0)
