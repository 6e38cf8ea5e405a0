"""What a model's class names mean for the scene."""

from dataclasses import dataclass
from functools import cache

import numpy as np

from roomsense.geometry.jit import kernel
from roomsense.labels import NYU50, label_sets
from roomsense.support.arrays import Array, Bytes

_INDOOR = label_sets(NYU50)["indoor"]
KINDS = _INDOOR.classes
# fmt: off
_KIND_OF = {name: name for name in _INDOOR.classes} | {
    name: _INDOOR.classes[group] for name, group in zip(NYU50, _INDOOR.group_of, strict=True)
} | {
    "ground": "floor", "rug": "floor", "carpet": "floor", "column": "wall", "beam": "other",
    "seat": "chair", "stool": "chair", "armchair": "chair", "couch": "sofa", "tv": "television",
    "furniture": "storage", "otherfurniture": "storage", "wardrobe": "storage",
    "cupboard": "storage", "bookcase": "shelf", "board": "picture", "fridge": "refrigerator",
    "countertop": "counter",
    "objects": "other", "clutter": "other", "none": "other",
    "rest": "other", "unknown": "other", "background": "other", "unlabeled": "other",
    "unlabelled": "other",
}
# fmt: on
_NO_THINGS = ("wall", "floor", "ceiling", "other")


def among(*names: str) -> Array:
    """A mask over `KINDS` that is true for these names."""
    return np.isin(KINDS, names)


IS_THING = ~among(*_NO_THINGS)


@dataclass(frozen=True, eq=False)
class Kinds:
    """Kinds are the scene's own classes: those of `indoor`, then the model's that fit none."""

    names: tuple[str, ...]
    of_class: Array  # the kind of each of the model's classes
    is_vague: Array  # for each class, whether its name says only that it is none of the others

    def __contains__(self, name: str) -> bool:
        """Whether the model has a class of this kind."""
        return bool((self.of_class == self.names.index(name)).any())

    def is_thing(self, label: int) -> bool:
        return self.names[self.of_class[label]] not in _NO_THINGS

    def name_of(self, label: int) -> str:
        return self.names[self.of_class[label]]

    def shares(self, evidence: Bytes) -> Bytes:
        """Each voxel's evidence for the model's classes, summed by kind."""
        return _summed(evidence, self.of_class, len(self.names))

    def label(self, kind: int, votes: Array) -> int:
        """The likeliest class of this kind, or of any if the model has none."""
        return int(np.argmax(votes + (self.of_class == kind) * np.where(self.is_vague, 256, 512)))


@cache
def kinds_of(classes: tuple[str, ...]) -> Kinds:
    plain = [name.lower().replace("_", " ") for name in classes]
    kinds = [_KIND_OF.get(name) or _KIND_OF.get(name.removesuffix("s"), name) for name in plain]
    names = tuple(dict.fromkeys([*_INDOOR.classes, *kinds]))
    is_vague = np.array([name.startswith("other") for name in plain])
    return Kinds(names, np.array([names.index(kind) for kind in kinds], np.uint16), is_vague)


@kernel
def _summed(evidence: Bytes, kind_of: Array, kinds: int) -> Bytes:
    shares = np.zeros((len(evidence), kinds), np.uint8)
    for i in range(len(evidence)):
        for k in range(len(kind_of)):
            if evidence[i, k]:
                shares[i, kind_of[k]] = min(shares[i, kind_of[k]] + evidence[i, k], 255)
    return shares
