import numpy as np
import pytest
from clouds import room_points

from roomsense.formats.orientation import check_metres, find_up
from roomsense.geometry.rotations import TO_Z_UP, yaw_rotation
from roomsense.support.errors import InputError


@pytest.mark.parametrize("up", ["y", "z"])
@pytest.mark.parametrize(("seed", "yaw"), [(0, 0), (1, np.pi / 2), (2, 0.03), (3, 0.7)])
def test_up_is_found_at_any_yaw(seed, yaw, up):
    assert find_up(room_points(seed) @ yaw_rotation(yaw).T @ TO_Z_UP[up]) == up


def test_survey_coordinates_and_strays_change_nothing():
    strays = [[np.nan, 0, 0], [np.inf, 1, 1], [0, 0, 0], [3e38, 0, 0], [9, 9, 9]]
    assert find_up(np.vstack([strays, room_points() + np.array([5e5, 4e6, 120])])) == "z"


@pytest.mark.parametrize(
    ("turn", "cause"),
    [
        (np.diag([1, -1, -1]), "upside down"),
        (np.roll(np.eye(3), 1, axis=1), "x up"),
        (yaw_rotation(0.5) @ TO_Z_UP["y"] @ yaw_rotation(0.6), "does not show"),
    ],
)
def test_other_attitudes_are_refused(turn, cause):
    with pytest.raises(InputError, match=f"{cause}.*--up y or --up z"):
        find_up(room_points() @ turn)


def test_a_wall_seen_by_a_camera_is_not_a_floor():
    u, v = np.mgrid[-0.6:0.6:0.01, -0.45:0.45:0.01].reshape(2, -1)
    with pytest.raises(InputError, match="camera's own axes"):
        find_up(2 * np.column_stack([u, v, np.ones_like(u)]))


@pytest.mark.parametrize("points", [np.empty((0, 3)), np.ones((500, 3)), np.full((500, 3), np.nan)])
def test_clouds_without_shape_are_refused(points):
    with pytest.raises(InputError, match="--up y or --up z"):
        find_up(points)


@pytest.mark.parametrize(
    ("scale", "cause"), [(1000, "pass --unit mm"), (100, "pass --unit cm"), (0.01, "too small")]
)
def test_other_units_are_named(scale, cause):
    with pytest.raises(InputError, match=cause):
        check_metres(room_points() * scale)


def test_a_large_building_is_in_metres_and_upright():
    places = np.mgrid[0:60:7.5, 0:48:6, 0:12:3].reshape(3, -1).T
    assert find_up((room_points()[::3] + places[:, None]).reshape(-1, 3)) == "z"
