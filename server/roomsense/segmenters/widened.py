"""A segmenter that answers in a longer list of classes than it was trained on."""

from collections.abc import Sequence

import numpy as np

from roomsense.frames.cloud import Cloud
from roomsense.labels import LabelSet, class_indices
from roomsense.segmenters.base import Segmenter
from roomsense.support.arrays import Bytes, Floats


class WidenedSegmenter(Segmenter):
    """The classes that `inner` lacks get a probability of zero."""

    def __init__(self, inner: Segmenter, own: Sequence[str], wider: Sequence[str]) -> None:
        super().__init__(inner.name, inner.cell)
        self.fixed_ms, self.ms_per_point = inner.fixed_ms, inner.ms_per_point
        self.strength = inner.strength
        self._inner, self._own, self._wider = inner, own, wider
        self._columns = class_indices(own, wider)

    def segment(self, cloud: Cloud, cell: float | None = None) -> Floats:
        probabilities = np.zeros((len(cloud), len(self._wider)), np.float32)
        probabilities[:, self._columns] = self._inner.segment(cloud, cell)
        return probabilities

    def decide(self, cloud: Cloud, cell: float | None, label_set: LabelSet) -> Bytes:
        """`inner` decides, because it may do so without holding every probability at once."""
        return self._inner.decide(cloud, cell, label_set.for_classes(self._own, self._wider))
