import numpy as np
import pytest

from roomsense.frames.decode import decode
from roomsense.geometry.floor import find_floor, find_reflections
from roomsense.geometry.simplify import grid_subset
from roomsense.synthetic.phone import walk
from roomsense.synthetic.room import generate_room


def thinned(points):
    points = np.ascontiguousarray(points, np.float32)
    return points[grid_subset(points, 0.06).kept]


def test_strays_do_not_move_the_floor():
    heights = np.float32([*np.full(500, -1.3), *np.full(2000, -0.55), -7, -3, -3])
    assert find_floor(heights, np.ones(len(heights)), 0.05, np.inf) == pytest.approx(-1.3)
    assert find_floor(heights[500:], np.ones(2003), 0.05, highest=-0.9) is None


@pytest.mark.parametrize(
    ("areas", "floor"),
    [
        ({-0.35: 2, 0: 15, 2.5: 17}, 0),  # a few steps down
        ({0: 1, 0.5: 4}, 0),  # a large bed
        ({0: 1, 2.5: 17}, 0),  # a ceiling
    ],
)
def test_the_floor_is_the_main_one_of_its_levels(areas, floor):
    heights = np.float32(np.repeat(list(areas), [400 * area for area in areas.values()]))
    assert find_floor(heights, np.ones(len(heights)), 0.05, np.inf) == floor


@pytest.mark.parametrize("share", [0.005, 0.05, 0.2])
def test_reflections_are_found_and_nothing_else(room, share):
    points = room.frame.points
    images = points[np.random.default_rng(0).random(len(points)) < share] * (1, 1, -1)
    cloud = thinned(np.concatenate([points, images]))
    is_mirrored = find_reflections(cloud, has_camera=False)
    assert is_mirrored[cloud[:, 2] < -0.05].all()
    assert not is_mirrored[cloud[:, 2] > -0.02].any()


@pytest.mark.parametrize("slab", [0.05, 0.15, 0.3])
def test_a_storey_is_no_reflection_of_the_same_one_above_it(room, slab):
    points = room.frame.points
    house = np.concatenate([points, points + np.array([0, 0, np.ptp(points[:, 2]) + slab])])
    assert find_reflections(thinned(house), has_camera=False) is None


def test_what_stands_under_a_table_is_no_reflection(room):
    points = room.frame.points
    for lowest in -1, 0.3:
        assert find_reflections(thinned(points[points[:, 2] > lowest]), has_camera=False) is None


@pytest.mark.parametrize("seed", [2001, 2002, 2003])
def test_the_wall_under_a_table_is_no_reflection(seed):
    for view in walk(generate_room(seed), 6):
        assert find_reflections(thinned(decode(view.frame).cloud.points), has_camera=True) is None
