"""How common each class is."""

import numpy as np

from roomsense.formats.dataset import Dataset
from roomsense.labels import NO_LABEL
from roomsense.support.arrays import Array
from roomsense.support.errors import InputError


def class_counts(data: Dataset) -> Array:
    """Labelled points of each class, in up to 400 examples."""
    counts = np.zeros(NO_LABEL + 1)
    for example in data.spread(400):
        counts += np.bincount(example.labels.ravel(), minlength=len(counts))
    if not counts[: len(data.classes)].any():
        raise InputError("the training data has no labelled points")
    return counts[: len(data.classes)]
