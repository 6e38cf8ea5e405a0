from dataclasses import replace

import numpy as np
import pytest

from roomsense.evaluation.conditions import (
    in_portrait,
    like_arcore,
    like_smoothed_arcore,
    like_upright_phone,
    moved,
)
from roomsense.formats.dataset import Example
from roomsense.frames.decode import decode
from roomsense.labels import NYU40, NYU50
from roomsense.support.errors import InputError
from roomsense.synthetic.phone import phone_camera
from roomsense.synthetic.sensors import Sensor


def colors_of(example):
    return decode(example.frame).cloud.colored().colors.reshape(*example.labels.shape, 4)


def test_the_narrow_view_is_the_middle_of_the_wide_one(views):
    wide = views[0]
    narrow = like_upright_phone(wide)
    columns = slice(65, 191)  # 34 degrees at a focal length of 204.8 pixels are 125 pixels.
    points = decode(wide.frame).world_points().reshape(192, 256, 3)[:, columns]
    np.testing.assert_allclose(
        decode(narrow.frame).world_points(), points.reshape(-1, 3), atol=1e-5
    )
    np.testing.assert_array_equal(narrow.labels, wide.labels[:, columns])
    np.testing.assert_array_equal(colors_of(narrow), colors_of(wide)[:, columns])
    assert narrow.frame.image.shape[1] < 130


def test_a_narrow_view_keeps_its_colors_when_turned_and_moved(views):
    narrow = like_upright_phone(views[0])
    np.testing.assert_array_equal(
        colors_of(moved(in_portrait(narrow))), np.rot90(colors_of(narrow))
    )


def test_smoothed_depth_has_soft_edges_slow_waves_and_no_holes(views):
    depth = np.full((360, 640), 2000, np.uint16)
    depth[:, 320:], depth[100:140, 100:140] = 4000, 0
    camera = phone_camera(np.zeros(3), 0, 0, (640, 360))
    frame = replace(views[0].frame, depth=depth, camera=camera, image=None)
    smoothed = like_smoothed_arcore(Example(frame, np.zeros(depth.shape, np.uint8))).frame.depth
    assert smoothed.shape == (90, 160)
    near = smoothed[:, :75]
    assert 1.8 < near.min() < near.max() < 2.2
    assert near.std() > 0.01 > np.abs(np.diff(near)).mean()
    assert 2 <= np.sum((smoothed[45] > 2.3) & (smoothed[45] < 3.6)) <= 5


def test_training_draws_both_smoothed_and_raw_sensors():
    rng = np.random.default_rng(0)
    sensors = [Sensor.draw(rng) for _ in range(100)]
    assert 20 < sum(sensor.waves > 0 and not sensor.missing for sensor in sensors) < 60
    assert 20 < sum(sensor.missing > 0 for sensor in sensors) < 60


def test_fine_labels_do_not_change_the_noise(views):
    coarse, fine = views[0].labels.copy(), views[0].labels.copy()
    coarse[:9], fine[:9] = NYU40.index("otherprop"), NYU50.index("plant")
    depths = [like_arcore(Example(views[0].frame, labels)).frame.depth for labels in (coarse, fine)]
    np.testing.assert_array_equal(*depths)


@pytest.mark.parametrize("condition", [like_smoothed_arcore, like_upright_phone])
def test_a_scan_has_no_depth_to_alter(room, condition):
    with pytest.raises(InputError, match="needs a dataset of depth frames"):
        condition(room)
