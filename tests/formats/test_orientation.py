import numpy as np
import pytest
from clouds import room_points

from roomsense.evaluation.orientation import CROPS, turn_to
from roomsense.formats.orientation import orient
from roomsense.frames.orientation import AXES, UNITS, Orientation
from roomsense.support.errors import InputError
from roomsense.synthetic.room import generate_room


def degrees_between(first, second):
    return np.degrees(np.arccos(min(first @ second, 1)))


@pytest.mark.parametrize("axis", AXES)
def test_every_axis_is_found_and_kept_exact(axis):
    found = orient(room_points(1) @ turn_to(axis, False, None).T)
    assert (found.up, found.tilt, found.is_usual) == (axis, 0, axis in ("y", "z"))
    width, depth, height = generate_room(1).size
    assert found.size == pytest.approx((max(width, depth), min(width, depth), height), abs=0.15)


@pytest.mark.parametrize("is_stated", [False, True])
@pytest.mark.parametrize(("seed", "axis"), list(enumerate(AXES)))
def test_a_tilted_room_is_levelled(seed, axis, is_stated):
    turn = turn_to(axis, True, np.random.default_rng(seed))
    found = orient(room_points(seed % 3) @ turn.T, axis if is_stated else "auto")
    assert found.up == axis and degrees_between(found.direction, turn[:, 2]) < 1
    np.testing.assert_allclose(found.rotation @ found.direction, (0, 0, 1), atol=1e-9)
    assert np.linalg.det(found.rotation) == pytest.approx(1)


@pytest.mark.parametrize("crop", CROPS)
def test_a_cropped_room_is_never_taken_wrongly(crop):
    rng = np.random.default_rng(0)
    for seed, axis in enumerate(AXES):
        try:
            found = orient(CROPS[crop](room_points(seed % 3), rng) @ turn_to(axis, False, rng).T)
        except InputError as error:
            assert crop != "whole" and "--up" in str(error)
        else:
            assert found.up == axis


def test_what_is_stated_is_obeyed():
    assert orient(room_points(), "-z").up == "-z"
    with pytest.raises(InputError, match="up must be auto or one of x, y, z, -x, -y, -z, not 'w'"):
        orient(room_points(), "w")


def test_a_bare_box_is_asked_about_unless_its_format_says():
    rng = np.random.default_rng(0)
    box = rng.uniform(-1, 1, (30_000, 3))
    box = box / np.abs(box).max(axis=1, keepdims=True) * (1.25, 1.3, 1.2)
    with pytest.raises(InputError, match="does not show which way is up: pass --up="):
        orient(box)
    assert orient(box, declared_up="y").up == "y"


def test_a_room_that_plainly_has_another_axis_up_overrules_its_format():
    assert orient(room_points(), declared_up="y").up == "z"


@pytest.mark.parametrize("axis", ["y", "z"])
def test_one_level_sheet_faces_up(axis):
    sheet = np.mgrid[0:1:0.02, 0:0.8:0.02, -1:0].reshape(3, -1).T + np.array([3, 0, 0])
    assert orient(sheet @ Orientation.level(axis).rotation).up == axis


def test_survey_coordinates_and_strays_change_nothing():
    strays = [[np.nan, 0, 0], [np.inf, 1, 1], [0, 0, 0], [3e38, 0, 0], [9, 9, 9]]
    found = orient(np.vstack([strays, room_points() + np.array([5e5, 4e6, 120])]))
    assert (found.up, found.tilt, found.unit) == ("z", 0, (1, 1, 1))


@pytest.mark.parametrize(("forwards", "advice"), [(1, "--up=-y"), (-1, "--up=y")])
def test_a_wall_seen_by_a_camera_is_not_a_floor(forwards, advice):
    u, v = np.mgrid[-0.6:0.6:0.01, -0.45:0.45:0.01].reshape(2, -1)
    with pytest.raises(InputError, match=f"camera's own axes: pass {advice}"):
        orient(2 * forwards * np.column_stack([u, v, np.ones_like(u)]))


@pytest.mark.parametrize("points", [np.empty((0, 3)), np.ones((500, 3)), np.full((500, 3), np.nan)])
def test_clouds_without_shape_are_refused_unless_told(points):
    with pytest.raises(InputError, match="--up"):
        orient(points)
    assert orient(points, "y").up == "y"


@pytest.mark.parametrize("unit", UNITS)
@pytest.mark.parametrize("seed", range(3))
def test_the_unit_is_found(seed, unit):
    found = orient(room_points(seed) / UNITS[unit])
    assert (found.up, found.unit) == ("z", (UNITS[unit],) * 3)
    assert f"z up, in {unit}, " in str(found)


@pytest.mark.parametrize(
    ("scale", "cause"), [(1000, "pass --unit mm"), (100, "pass --unit cm"), (0.01, "too small")]
)
def test_a_stated_unit_that_cannot_be_right_is_refused(scale, cause):
    with pytest.raises(InputError, match=cause):
        orient(room_points() * scale, unit="m")


def test_a_large_building_is_in_metres_and_upright():
    places = np.mgrid[0:60:7.5, 0:48:6, 0:12:3].reshape(3, -1).T
    found = orient((room_points()[::3] + places[:, None]).reshape(-1, 3))
    assert (found.up, found.unit) == ("z", (1, 1, 1))
