"""Classes, their colours, and the label sets that merge a model's classes into fewer."""

import colorsys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TypedDict

import numpy as np

from roomsense.geometry.jit import kernel
from roomsense.support.arrays import Array, Bytes, Floats
from roomsense.support.errors import InputError

NO_LABEL = 255
FLOOR_NAMES = ("floor", "floor mat")
_ROWS_AT_ONCE = 64

# fmt: off
NYU40 = (
    "wall", "floor", "cabinet", "bed", "chair", "sofa", "table", "door", "window", "bookshelf",
    "picture", "counter", "blinds", "desk", "shelves", "curtain", "dresser", "pillow", "mirror",
    "floor mat", "clothes", "ceiling", "books", "refrigerator", "television", "paper", "towel",
    "shower curtain", "box", "whiteboard", "person", "night stand", "toilet", "sink", "lamp",
    "bathtub", "bag", "otherstructure", "otherfurniture", "otherprop",
)
# The classes that NYU50 adds, each with the NYU40 class that NYUv2 counts it under.
NYU40_PARENT = {
    "stove": "otherstructure", "oven": "otherstructure", "dishwasher": "otherstructure",
    "microwave": "otherprop", "washer": "otherfurniture", "fireplace": "otherstructure",
    "stairs": "otherstructure", "plant": "otherprop", "monitor": "otherprop",
    "bin": "otherfurniture",
}
NYU50 = (*NYU40, *NYU40_PARENT)

# A set's classes in order, each with the classes that it takes; None takes the rest.
Groups = Mapping[str, tuple[str, ...] | None]

_NYU40_GROUPS: dict[str, Groups] = {
    "indoor": {
        "wall": ("wall",), "floor": ("floor", "floor mat"), "ceiling": ("ceiling",),
        "door": ("door",), "window": ("window", "blinds"),
        "curtain": ("curtain", "shower curtain"), "table": ("table", "desk"),
        "counter": ("counter",), "chair": ("chair",), "sofa": ("sofa",), "bed": ("bed",),
        "storage": ("cabinet", "dresser", "night stand"),
        "shelf": ("bookshelf", "shelves", "books"), "picture": ("picture", "whiteboard"),
        "television": ("television",), "refrigerator": ("refrigerator",), "sink": ("sink",),
        "toilet": ("toilet",), "bathtub": ("bathtub",), "lamp": ("lamp",), "person": ("person",),
        "other": None,
    },
    "arkit": {
        "none": None, "wall": ("wall", "picture", "whiteboard"), "floor": ("floor", "floor mat"),
        "ceiling": ("ceiling",), "table": ("table", "desk", "counter"), "seat": ("chair", "sofa"),
        "window": ("window", "blinds"), "door": ("door",),
    },
    "nyu13": {
        "bed": ("bed",), "books": ("books",), "ceiling": ("ceiling",), "chair": ("chair",),
        "floor": ("floor", "floor mat"),
        "furniture": ("cabinet", "bookshelf", "counter", "shelves", "dresser", "refrigerator",
                      "night stand", "otherfurniture"),
        "objects": None, "picture": ("picture",), "sofa": ("sofa",), "table": ("table", "desk"),
        "tv": ("television",), "wall": ("wall", "door"), "window": ("window", "blinds", "curtain"),
    },
    "nyu40": {name: (name,) for name in NYU40},
}
_NYU50_GROUPS: dict[str, Groups] = {
    **_NYU40_GROUPS,
    "indoor": {**_NYU40_GROUPS["indoor"], **{name: (name,) for name in NYU40_PARENT}},
    "nyu50": {name: (name,) for name in NYU50},
    # Apple's CapturedRoom.Surface.Category and CapturedRoom.Object.Category, in Apple's spelling.
    # `opening` is left out, because a gap in a wall has no points to label.
    "roomplan": {
        "none": None, "wall": ("wall", "picture", "whiteboard"), "floor": ("floor", "floor mat"),
        "door": ("door",), "window": ("window", "blinds"),
        "storage": ("cabinet", "counter", "dresser", "night stand", "bookshelf", "shelves"),
        "refrigerator": ("refrigerator",), "stove": ("stove",), "bed": ("bed",), "sink": ("sink",),
        "washerDryer": ("washer",), "toilet": ("toilet",), "bathtub": ("bathtub",),
        "oven": ("oven",), "dishwasher": ("dishwasher",), "table": ("table", "desk"),
        "sofa": ("sofa",), "chair": ("chair",), "fireplace": ("fireplace",),
        "television": ("television", "monitor"), "stairs": ("stairs",),
    },
}
_GROUPS_FOR: dict[tuple[str, ...], dict[str, Groups]] = {NYU40: _NYU40_GROUPS, NYU50: _NYU50_GROUPS}
NYU13 = tuple(_NYU40_GROUPS["nyu13"])

_COLORS = {
    "wall": "aec7e8", "floor": "7fcf7a", "ceiling": "e8e0c0", "door": "d62728", "window": "17becf",
    "curtain": "c5b0d5", "table": "ff7f0e", "counter": "ffbb78", "chair": "f2d21b",
    "seat": "f2d21b", "sofa": "9467bd", "bed": "e377c2", "storage": "8c564b",
    "furniture": "8c564b", "cabinet": "8c564b", "shelf": "1f5fb4", "books": "1f5fb4",
    "picture": "0b7a55", "television": "2b2b55", "tv": "2b2b55", "other": "8f8f8f",
    "objects": "8f8f8f", "none": "8f8f8f", "otherprop": "8f8f8f", "clutter": "8f8f8f",
}
# fmt: on


class DescribedClass(TypedDict):
    name: str
    color: list[int]


@dataclass(frozen=True)
class LabelSet:
    """`classes`, and for each class of the model the index of the one that takes it."""

    name: str
    classes: tuple[str, ...]
    group_of: tuple[int, ...]

    @property
    def colors(self) -> Bytes:
        return class_colors(self.classes)

    def described(self) -> list[DescribedClass]:
        pairs = zip(self.classes, self.colors.tolist(), strict=True)
        return [{"name": name, "color": color} for name, color in pairs]

    def decide(self, probabilities: Floats | Bytes) -> Bytes:
        """N x 2: each row's likeliest class of this set, and its probability from 0 to 255."""
        group_of, scale = (
            np.array(self.group_of, np.uint8),
            1 if probabilities.itemsize == 1 else 255,
        )
        return _likeliest(probabilities, group_of, len(self.classes), scale)

    def for_classes(self, classes: Sequence[str], own: Sequence[str]) -> LabelSet:
        """The same set for a model with other `classes`, where this one is for `own`."""
        return replace(self, group_of=tuple(self.regroup(class_indices(classes, own)).tolist()))

    def regroup(self, labels: Array) -> Bytes:
        """Labels in the model's own classes as labels in this set."""
        table = np.full(256, NO_LABEL, np.uint8)
        table[: len(self.group_of)] = self.group_of
        return table[labels]


def label_sets(classes: Sequence[str]) -> dict[str, LabelSet]:
    """The sets on offer for a model with these classes, the default first."""
    if offered := _GROUPS_FOR.get(tuple(classes)):
        return {name: merge_classes(name, groups, classes) for name, groups in offered.items()}
    name = "nyu13" if tuple(classes) == NYU13 else "own"
    return {name: LabelSet(name, tuple(classes), tuple(range(len(classes))))}


def find_label_set(classes: Sequence[str], name: str | None, owner: str) -> LabelSet:
    sets = label_sets(classes)
    if name is not None and name not in sets:
        offered = ", ".join(sets)
        raise InputError(f"labels {name!r} is not offered by {owner}: use {offered}", "bad_option")
    return sets[name or next(iter(sets))]


def class_colors(classes: Sequence[str]) -> Bytes:
    """A fixed colour for common names; hues a golden angle apart for the others."""
    colors = np.empty((len(classes), 3), np.uint8)
    for index, name in enumerate(classes):
        spread = colorsys.hsv_to_rgb(index * 0.382 % 1, 0.75 - 0.15 * (index % 3), 0.85)
        known = _COLORS.get(name.lower())
        colors[index] = list(bytes.fromhex(known)) if known else np.multiply(spread, 255)
    return colors


def merge_classes(name: str, groups: Groups, classes: Sequence[str]) -> LabelSet:
    """A class that no group names goes where its NYU40 parent goes, or else with the rest."""
    index_of = {
        member: index for index, group in enumerate(groups.values()) for member in group or [None]
    }
    group_of = tuple(
        next(index_of[key] for key in (each, NYU40_PARENT.get(each), None) if key in index_of)
        for each in classes
    )
    return LabelSet(name, tuple(groups), group_of)


def room_classes(classes: Sequence[str]) -> tuple[str, ...]:
    """The classes of a named room for a model. Models with NYU40 and NYU50 share their rooms."""
    return NYU50 if tuple(classes) == NYU40 else tuple(classes)


def floor_classes(classes: Sequence[str]) -> list[int]:
    return [index for index, name in enumerate(classes) if name.lower() in FLOOR_NAMES]


def shell_classes(classes: Sequence[str]) -> list[int]:
    """Floors, walls and ceilings."""
    names = (*FLOOR_NAMES, "wall", "ceiling")
    return [index for index, name in enumerate(classes) if name.lower() in names]


def class_indices(source: Sequence[str], target: Sequence[str]) -> Bytes:
    """For each class of `source`, the index in `target` of its name, or else of its NYU40 parent.

    `np.eye(len(target))[indices]` is the matrix that converts probabilities. From NYU40 to NYU50
    it leaves the added classes at zero, and from NYU50 to NYU40 it sums them back.
    """
    names = [name if name in target else NYU40_PARENT.get(name, name) for name in source]
    if missing := [own for own, name in zip(source, names, strict=True) if name not in target]:
        raise InputError(f"these classes have no counterpart: {', '.join(missing)}")
    return np.array([target.index(name) for name in names], np.uint8)


@kernel
def _likeliest(probabilities: Array, group_of: Bytes, groups: int, scale: int) -> Bytes:
    """Many rows at a time, class by class, so that the sums and comparisons are vectorised."""
    decided = np.empty((len(probabilities), 2), np.uint8)
    sums = np.empty((groups, _ROWS_AT_ONCE), np.float32)
    best, labels = np.empty(_ROWS_AT_ONCE, np.float32), np.empty(_ROWS_AT_ONCE, np.int32)
    for start in range(0, len(probabilities), _ROWS_AT_ONCE):
        rows = probabilities[start : start + _ROWS_AT_ONCE]
        sums[:], best[:], labels[:] = 0, 0, 0
        for k in range(len(group_of)):
            group = group_of[k]
            for i in range(len(rows)):
                sums[group, i] += np.float32(rows[i, k])
        for group in range(groups):
            for i in range(_ROWS_AT_ONCE):
                labels[i] = np.int32(group) if sums[group, i] > best[i] else labels[i]
                best[i] = sums[group, i] if sums[group, i] > best[i] else best[i]
        for i in range(len(rows)):
            decided[start + i, 0] = labels[i]
            decided[start + i, 1] = np.minimum(best[i] * scale, 255) + 0.5
    return decided
