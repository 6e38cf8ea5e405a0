"""Accuracy over every labelled input point."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from roomsense.labels import (
    NO_LABEL,
    NYU40,
    NYU40_PARENT,
    NYU50,
    LabelSet,
    class_indices,
    label_sets,
    merge_classes,
)
from roomsense.segmenters.models import Model
from roomsense.support.arrays import Array, Bytes
from roomsense.support.errors import InputError

# The classes that S3DIS and NYU40 have in common, and the S3DIS classes that each takes.
_SHARED = {
    "ceiling": ("ceiling",),
    "floor": ("floor", "floor mat"),
    "wall": ("wall", "door", "whiteboard"),
    "window": ("window", "blinds", "curtain"),
    "table": ("table", "desk"),
    "chair": ("chair",),
    "other": None,
}
_S3DIS_AS_SHARED = {
    **{name: name for name in ("ceiling", "floor", "wall", "window", "table", "chair")},
    **dict.fromkeys(("door", "column", "board"), "wall"),
    **dict.fromkeys(("sofa", "bookcase", "clutter"), "other"),
    "beam": None,
}
_CONFIDENCE_BINS = 15
# NYU50 also adds washer and stairs, but NYUv2 has too few of them to score.
FINE_CLASSES = ("stove", "oven", "dishwasher", "microwave", "fireplace", "plant", "monitor", "bin")


@dataclass(frozen=True)
class Scoring:
    """Two label sets with the same classes: one merges the model's classes, one the data's."""

    predicted: LabelSet
    truth: LabelSet


def choose_scoring(model: Model, data_classes: Sequence[str], labels: str | None) -> Scoring:
    """Score in the set named `labels`. Without one, find classes that the model and data share."""
    predicted = model.label_set(labels)
    data_classes, truths = tuple(data_classes), list(label_sets(data_classes).values())
    if data_classes == NYU50:
        truths.append(_indoor_without_additions())
    elif data_classes == NYU40 and model.classes == NYU50 and predicted.name == "indoor":
        predicted = _indoor_without_additions()
    for truth in truths:
        if truth.classes == predicted.classes:
            return Scoring(predicted, truth)
    names: Sequence[str | None] = [name.lower() for name in data_classes]
    if model.classes in (NYU40, NYU50) and labels is None:
        if set(names) == _S3DIS_AS_SHARED.keys():
            predicted = merge_classes("shared with S3DIS", _SHARED, model.classes)
            names = [_S3DIS_AS_SHARED[name.lower()] for name in data_classes]
        elif not set(names) <= set(predicted.classes):
            predicted = label_sets(model.classes)["nyu40"]
            if model.classes == NYU50 and not set(names) <= set(NYU40):
                predicted = label_sets(NYU50)["nyu50"]
    index_of = {name.lower(): index for index, name in enumerate(predicted.classes)}
    if data_classes == NYU50:
        names = [name if name in index_of else NYU40_PARENT.get(name, name) for name in NYU50]
    if unknown := [name for name in names if name is not None and name not in index_of]:
        raise InputError(
            f"the data has classes that {model.name!r} does not give: {', '.join(unknown)}. "
            "Train a model on this data, or choose other --labels"
        )
    group_of = tuple(NO_LABEL if name is None else index_of[name] for name in names)
    return Scoring(predicted, LabelSet(predicted.name, predicted.classes, group_of))


def _indoor_without_additions() -> LabelSet:
    """NYU50 merged into NYU40's `indoor`, for when only the model or only the data has NYU50."""
    indoor = label_sets(NYU40)["indoor"]
    group_of = indoor.regroup(class_indices(NYU50, NYU40))
    return LabelSet(indoor.name, indoor.classes, tuple(group_of.tolist()))


class Tally:
    """A running confusion matrix. A labelled point that got no label counts as wrong."""

    def __init__(self, classes: Sequence[str]) -> None:
        self._classes = classes
        self._confusion = np.zeros((len(classes), 256), np.int64)
        self._by_confidence = np.zeros((256, 2), np.int64)

    def add(self, truth: Bytes, labels: Bytes, confidence: Bytes) -> None:
        scored = truth != NO_LABEL
        truth, labels, confidence = truth[scored], labels[scored], confidence[scored]
        self._confusion += _count_pairs(truth, labels, self._confusion.shape)
        self._by_confidence += _count_pairs(confidence, truth == labels, self._by_confidence.shape)

    def summary(self) -> dict[str, Any]:
        """Percentages, but for `calibration_error`. Means are over the classes in the truth.

        `fine_miou` is the mean over FINE_CLASSES, or None if the classes lack any of them.
        """
        true, right = self._confusion.sum(axis=1), np.diagonal(self._confusion)
        if not true.any():
            raise InputError("the data has no labelled points")
        union = true + self._confusion.sum(axis=0)[: len(true)] - right
        iou = 100 * right / np.maximum(union, 1)
        gaps = self._by_confidence[:, 1] - self._by_confidence.sum(axis=1) * np.arange(256) / 255
        binned = np.bincount(np.arange(256) * _CONFIDENCE_BINS // 256, gaps)
        is_fine = np.array([name in FINE_CLASSES for name in self._classes])
        fine_iou = iou[is_fine & (true > 0)] if is_fine.sum() == len(FINE_CLASSES) else iou[:0]
        return {
            "miou": float(iou[true > 0].mean()),
            "fine_miou": float(fine_iou.mean()) if len(fine_iou) else None,
            "accuracy": float(100 * right.sum() / true.sum()),
            "calibration_error": float(np.abs(binned).sum() / true.sum()),
            "points": int(true.sum()),
            "iou": {
                name: float(iou[i]) if true[i] else None for i, name in enumerate(self._classes)
            },
        }


def _count_pairs(rows: Array, columns: Array, shape: tuple[int, ...]) -> Array:
    cells = rows.astype(np.intp) * shape[1] + columns
    return np.bincount(cells, minlength=shape[0] * shape[1]).reshape(shape)
