import numpy as np
import pytest

from roomsense.labels import NYU40, NYU50, class_indices, label_sets
from roomsense.support.errors import InputError

ADDED = "stove oven dishwasher microwave washer fireplace stairs plant monitor bin"


def name_in(set_name, name):
    label_set = label_sets(NYU50)[set_name]
    return label_set.classes[label_set.group_of[NYU50.index(name)]]


def test_indoor_gains_the_added_classes_after_its_own():
    old, new = label_sets(NYU40), label_sets(NYU50)
    assert list(old) == ["indoor", "arkit", "nyu13", "nyu40"]
    assert list(new) == [*old, "nyu50", "roomplan"]
    assert new["indoor"].classes == (*old["indoor"].classes, *ADDED.split())
    assert new["indoor"].group_of == (*old["indoor"].group_of, *range(22, 32))
    np.testing.assert_array_equal(new["indoor"].colors[:22], old["indoor"].colors)


@pytest.mark.parametrize("set_name", ["arkit", "nyu13", "nyu40"])
def test_the_older_sets_sum_the_added_classes_back(set_name):
    probabilities = np.random.default_rng(0).dirichlet([0.1] * 50, 500).astype(np.float32)
    summed = probabilities[:, :40].copy()
    summed[:, 37] += probabilities[:, [40, 41, 42, 45, 46]].sum(axis=1)
    summed[:, 38] += probabilities[:, [44, 49]].sum(axis=1)
    summed[:, 39] += probabilities[:, [43, 47, 48]].sum(axis=1)
    np.testing.assert_array_equal(
        label_sets(NYU50)[set_name].decide(probabilities)[:, 0],
        label_sets(NYU40)[set_name].decide(summed)[:, 0],
    )
    np.testing.assert_allclose(
        probabilities @ np.eye(40)[class_indices(NYU50, NYU40)], summed, atol=1e-6
    )


def test_roomplan_has_apples_categories():
    objects = (
        "bathtub bed chair dishwasher fireplace oven refrigerator sink sofa stairs storage stove "
        "table television toilet washerDryer"
    )
    expected = {"none", "wall", "floor", "door", "window", *objects.split()}
    assert set(label_sets(NYU50)["roomplan"].classes) == expected
    assert {name_in("roomplan", name) for name in NYU50} == expected
    names = [name_in("roomplan", name) for name in ("washer", "dresser", "ceiling", "plant")]
    assert names == ["washerDryer", "storage", "none", "none"]


def test_classes_are_matched_by_name():
    assert class_indices(NYU40, NYU50).tolist() == list(range(40))
    assert class_indices(["bin", "wall"], ["wall", "otherfurniture", "bin"]).tolist() == [2, 0]
    with pytest.raises(InputError, match="no counterpart: stove, tree"):
        class_indices(["wall", "stove", "tree"], ["wall"])
