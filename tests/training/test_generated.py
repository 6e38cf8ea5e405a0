from dataclasses import replace
from itertools import islice

import numpy as np
import pytest

from roomsense.formats.dataset import Dataset
from roomsense.labels import NO_LABEL, NYU40, NYU40_PARENT, NYU50
from roomsense.support.errors import InputError
from roomsense.synthetic.phone import walk
from roomsense.synthetic.room import generate_room
from roomsense.training.augment import augmented_samples
from roomsense.training.generated import generated_examples
from synthetic.tiny_library import tiny_furniture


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


@pytest.fixture
def furniture(tmp_path):
    with tiny_furniture(tmp_path):
        yield tmp_path


def test_homes_are_labelled_in_the_datas_classes(furniture):
    fine, coarse = (
        list(islice(generated_examples(np.random.default_rng(0), classes, furniture), 40))
        for classes in (NYU50, NYU40)
    )
    pairs = {
        (NYU50[a], NYU40[b])
        for one, other in zip(fine, coarse, strict=True)
        for a, b in set(
            zip(one.labels.ravel().tolist(), other.labels.ravel().tolist(), strict=True)
        )
        if a != NO_LABEL or b != NO_LABEL
    }
    assert all(parent == NYU40_PARENT.get(name, name) for name, parent in pairs)
    assert {name for name, _ in pairs} & NYU40_PARENT.keys()
    kinds = {(each.frame.camera is not None, each.frame.colors is not None) for each in fine}
    assert kinds == {(True, False), (False, True), (False, False)}  # views, scans and meshes


def test_a_run_trains_on_homes_and_notes_the_libraries_but_not_their_path(furniture):
    pytest.importorskip("torch")
    from roomsense.training.loop import Run, fit
    from roomsense.training.network import SparseUNet

    run = Run(dataset(NYU50), furniture, 4, None, 0, generated=1, furniture=furniture)
    recipe, network = run.begin(1), SparseUNet(50)
    assert recipe["furniture"] == ["Tiny"] and str(furniture) not in repr(recipe)
    fit(network, run, recipe, lambda samples: sum(w.sum() for w in network.parameters()), 0)
    assert any(furniture.glob("cache/furniture/*.npz"))
    with pytest.raises(InputError, match="NYUv2's classes"):
        replace(run, data=dataset(("wall", "floor"))).begin(1)
