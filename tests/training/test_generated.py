from dataclasses import replace
from itertools import islice

import numpy as np
import pytest

from roomsense.formats.dataset import Dataset
from roomsense.frames.decode import decode
from roomsense.labels import NO_LABEL, NYU40, NYU40_PARENT, NYU50
from roomsense.support.errors import InputError
from roomsense.synthetic.phone import walk
from roomsense.synthetic.room import generate_room
from roomsense.training.generated import generated_examples
from roomsense.training.redrawn import redrawn_examples
from roomsense.training.stream import Mix, training_samples
from roomsense.training.teacher import Teacher
from synthetic.tiny_library import tiny_furniture


def dataset(classes):
    example = next(walk(generate_room(0), 1, (96, 72)))
    return Dataset(classes, [lambda: example])


@pytest.mark.parametrize(("classes", "generated"), [(NYU40, 20), (NYU50, 20), (NYU40[::-1], 0)])
def test_rooms_are_generated_only_for_nyuv2s_classes(classes, generated):
    samples = islice(
        training_samples(dataset(classes), Mix(1), np.random.default_rng(0), False), 40
    )
    assert sum(not each.is_photograph for each in samples) == pytest.approx(generated, rel=0.2)


def test_rooms_of_boxes_can_follow_the_frames_beside_other_views():
    samples = training_samples(dataset(NYU50), Mix(0, boxes=1), np.random.default_rng(0), False)
    assert sum(not each.is_photograph for each in islice(samples, 40)) == pytest.approx(20, rel=0.2)


def test_a_narrowed_sample_keeps_its_whole_image():
    samples = training_samples(dataset(NYU50), Mix(0), np.random.default_rng(0), False)
    assert {sample.view.size for sample in islice(samples, 30)} == {(96, 72)}


def test_a_redrawn_view_has_its_floor_where_its_labels_say(views):
    drawn = list(redrawn_examples(Dataset(NYU50, [lambda: views[0]] * 3), np.arange(3)))
    heights = [view.frame.camera.pose[2, 3] - view.floor for view in drawn]
    assert min(heights) < 1.2 < max(heights)
    for view in drawn:
        readings = decode(view.frame)
        is_floor = view.labels.take(readings.indices) == NYU50.index("floor")
        assert (
            np.abs(readings.world_points()[is_floor, 2] - view.floor).sum() <= 0.02 * is_floor.sum()
        )


def test_a_teacher_answers_for_the_right_voxels_however_a_sample_is_altered(tmp_path):
    example = dataset(NYU50).readers[0]()
    teacher, data = Teacher("sparse", NYU50, tmp_path), Dataset(NYU50, [lambda: example])
    samples = list(
        islice(training_samples(data, Mix(0), np.random.default_rng(0), False, teacher), 12)
    )
    taught = np.concatenate([sample.taught for sample in samples])
    is_floor = np.concatenate([sample.labels for sample in samples]) == NYU50.index("floor")
    agrees = (taught.argmax(axis=1) == NYU50.index("floor")) == is_floor
    assert 0.05 < is_floor.mean() < 0.9 < agrees[taught.any(axis=1)].mean()
    assert len(list(tmp_path.iterdir())) == 1
    with pytest.raises(InputError, match="the data's classes"):
        Teacher("gsip", NYU50, tmp_path)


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

    run = Run(dataset(NYU50), furniture, 4, None, 0, mix=Mix(1, furniture=furniture))
    recipe, network = run.begin(1), SparseUNet(50)
    assert recipe["furniture"] == ["Tiny"] and str(furniture) not in repr(recipe)
    fit(network, run, recipe, lambda samples: sum(w.sum() for w in network.parameters()), 0)
    assert any(furniture.glob("cache/furniture/*.npz"))
    with pytest.raises(InputError, match="NYUv2's classes"):
        replace(run, data=dataset(("wall", "floor"))).begin(1)
