"""All that the pipeline knows about a segmenter."""

from abc import ABC, abstractmethod

import numpy as np

from roomsense.frames.cloud import Cloud
from roomsense.labels import LabelSet
from roomsense.support.arrays import Bytes, Floats
from roomsense.support.errors import InputError


class Segmenter(ABC):
    """A model that gives class probabilities. It is safe to call from several threads at once."""

    # These are rough times on the reference machine. The budget measures the true scale.
    fixed_ms, ms_per_point = 0.5, 0.001
    # A result weighs this much in a room's memory if its frame has an image, and otherwise 1.
    strength = 1.0

    def __init__(self, name: str, cell: float) -> None:
        self.name, self.cell = name, cell

    @property
    def uses_image(self) -> bool:
        """Only image models weigh more than one in a room's memory."""
        return self.strength > 1

    @abstractmethod
    def segment(self, cloud: Cloud, cell: float | None = None) -> Floats:
        """Class probabilities for each point. `cell` is the grid that thinned the cloud, if any."""

    def decide(self, cloud: Cloud, cell: float | None, label_set: LabelSet) -> Bytes:
        """N x 2: each point's label and confidence."""
        return label_set.decide(self.segment(cloud, cell))

    def cost(self, points: float) -> float:
        return self.fixed_ms + self.ms_per_point * points

    def _require_colors(self, cloud: Cloud) -> None:
        if cloud.colors is None:
            raise InputError(f"the model {self.name!r} needs colours: send colors or an image")


def softmax(logits: Floats) -> Floats:
    exponentials = np.exp(logits - logits.max(axis=1, keepdims=True))
    exponentials /= exponentials.sum(axis=1, keepdims=True)
    return exponentials
