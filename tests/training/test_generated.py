from itertools import islice

import numpy as np
import pytest

from roomsense.formats.dataset import Dataset
from roomsense.labels import NYU40, NYU50
from roomsense.synthetic.phone import walk
from roomsense.synthetic.room import generate_room
from roomsense.training.augment import augmented_samples


def dataset(classes):
    example = next(walk(generate_room(0), 1, (96, 72)))
    return Dataset(classes, [lambda: example])


@pytest.mark.parametrize(("classes", "generated"), [(NYU40, 4), (NYU50, 4), (NYU40[::-1], 0)])
def test_rooms_are_generated_only_for_nyuv2s_classes(classes, generated):
    samples = islice(augmented_samples(dataset(classes), np.random.default_rng(0), generated=1), 8)
    assert sum(sample.source is None for sample in samples) == generated


def test_a_narrowed_sample_keeps_its_whole_image():
    samples = augmented_samples(dataset(NYU50), np.random.default_rng(0), generated=0)
    assert {sample.view.size for sample in islice(samples, 30)} == {(96, 72)}
