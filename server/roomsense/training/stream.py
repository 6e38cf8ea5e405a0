"""The endless stream of training samples: the dataset's, and the views that it lacks."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import cycle, islice
from pathlib import Path

import numpy as np
from numpy.random import Generator

from roomsense.formats.dataset import Dataset, Example
from roomsense.frames.decode import decode
from roomsense.labels import NYU40, NYU50
from roomsense.training.augment import Sample, make_sample
from roomsense.training.generated import generated_examples
from roomsense.training.redrawn import redrawn_examples
from roomsense.training.teacher import Teacher, look_up

# Views that are costly to draw or encode are made once. They do not depend on the run's seed, so
# their encoded images serve every run.
_REUSED_SEED, _REUSED_GENERATED = 0, 900


@dataclass(frozen=True)
class Mix:
    """How many other views follow each example, if the data has NYUv2's classes."""

    generated: float = 0.22
    redrawn: float = 0
    furniture: Path | None = None  # a folder of .sh3f libraries; without it, rooms are of boxes
    boxes: float = 0  # views of rooms of boxes, beside the generated ones


def training_samples(
    data: Dataset, mix: Mix, rng: Generator, needs_images: bool, teacher: Teacher | None = None
) -> Iterator[Sample]:
    """Shuffled passes over the data, without end."""
    colorless = 0.05 if needs_images else 0.3
    others = _other_views(data, mix, rng, needs_images) if data.classes in (NYU40, NYU50) else []
    while True:
        for index in rng.permutation(len(data)):
            example = data.readers[index]()
            if sample := make_sample(example, data.classes, rng, colorless):
                yield _taught(replace(sample, is_photograph=True), example, teacher)
            for share, views, own_colorless in others:
                view = next(views, None) if rng.random() < share else None
                if view and (sample := make_sample(view, data.classes, rng, own_colorless)):
                    yield sample


def _other_views(
    data: Dataset, mix: Mix, rng: Generator, needs_images: bool
) -> list[tuple[float, Iterator[Example], float]]:
    """Each kind's share, its views, and their chance to lose their colour."""

    def rooms(share: float, furniture: Path | None) -> tuple[float, Iterator[Example], float]:
        own_rng = np.random.default_rng(_REUSED_SEED) if needs_images else rng
        views = generated_examples(own_rng, data.classes, furniture)
        views = cycle(islice(views, _REUSED_GENERATED)) if needs_images else views
        return share, views, 0.5 if furniture else 0.75  # The boxes' flat colours teach little.

    redrawn = cycle(redrawn_examples(data, rng.permutation(len(data))))
    kinds = [rooms(mix.generated, mix.furniture), (mix.redrawn, redrawn, 0.3)]
    return [*kinds, rooms(mix.boxes, None)] if mix.boxes else kinds


def _taught(sample: Sample, example: Example, teacher: Teacher | None) -> Sample:
    table = teacher.probabilities(decode(example.frame).cloud) if teacher else None
    if table is None or sample.view is None:
        return sample
    spots = sample.view.locate(sample.voxels.points[sample.scored])
    return replace(sample, taught=look_up(table, spots))
