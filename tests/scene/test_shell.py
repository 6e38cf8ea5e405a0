"""Walls, floors and openings, against rooms whose layout is known."""

import numpy as np
import pytest
import shapely
from built_rooms import (
    SOFA,
    X,
    Y,
    Z,
    assert_box,
    edited,
    free_area,
    named,
    names,
    of_kind,
    scene_of,
    sheet,
    shell,
    solid,
    table,
    two_rooms,
)

from roomsense.geometry.rotations import yaw_rotation


def feet(scene):
    return [np.round(wall["polygon"][:2], 4)[:, :2] for wall in of_kind(scene, "wall")]


@pytest.mark.parametrize(("yaw", "noise"), [(0, 0.005), (0.5, 0.015), (np.pi / 4, 0.01)])
def test_an_l_shaped_rooms_walls_close_around_its_floor(yaw, noise):
    plan = [(0, 0), (6, 0), (6, 3), (3, 3), (3, 5), (0, 5)]
    room = edited(shell(plan, [(0, 0, 6, 3), (0, 3, 3, 2)]), (1, -1, -1), (3, 0.9, 0.4))
    scene = scene_of(room + SOFA, yaw, noise=noise)
    (floor,), (ceiling,) = of_kind(scene, "floor"), of_kind(scene, "ceiling")
    found = shapely.Polygon((floor["polygon"] @ yaw_rotation(yaw))[:, :2])
    assert found.hausdorff_distance(shapely.Polygon(plan)) < 0.06
    assert len(floor["polygon"]) == 6
    assert ceiling["polygon"][0][2] == pytest.approx(2.6, abs=0.02)
    lengths = sorted(wall["area"] / 2.6 for wall in of_kind(scene, "wall"))
    assert lengths == pytest.approx([2, 3, 3, 3, 5, 6], abs=0.08)
    (enclosed,) = shapely.polygonize(shapely.linestrings(feet(scene))).geoms
    assert enclosed.area == pytest.approx(floor["area"], abs=0.05)
    assert names(scene) == ["sofa"]


def test_walls_meet_in_a_corner_that_was_not_seen():
    scene = scene_of(edited(shell(), (3.5, 2.8, -1), (6, 5, 3)))
    assert len(of_kind(scene, "wall")) == 4
    assert [floor["area"] for floor in of_kind(scene, "floor")] == pytest.approx([20], abs=0.3)


def test_a_slanted_wall_keeps_its_angle():
    room = shell([(0, 0), (5, 0), (5, 2.5), (3.5, 4), (0, 4)], [(0, 0, 5, 2.5), (0, 2.5, 3.5, 1.5)])
    scene = scene_of(room)
    assert [floor["area"] for floor in of_kind(scene, "floor")] == pytest.approx([18.875], abs=0.3)
    assert min(np.dot(wall["normal"], (1, 1, 0)) for wall in of_kind(scene, "wall")) < -1.41


def test_each_room_has_a_floor_and_each_side_of_a_doorway_an_opening():
    scene = scene_of(two_rooms())
    assert [floor["area"] for floor in of_kind(scene, "floor")] == pytest.approx([20, 12], abs=0.3)
    walls = {wall["id"]: wall for wall in of_kind(scene, "wall")}
    assert (len(walls), names(scene)) == (8, ["opening", "opening"])
    for box, x in zip(
        sorted(scene["objects"], key=lambda box: box["center"]), (5, 5.12), strict=True
    ):
        assert_box(box, (x, 1, 0), (x, 1.9, 2.05), 0.13)
        assert walls[box["wall"]]["polygon"][0][0] == pytest.approx(x, abs=0.03)
        assert box["front"] == pytest.approx(walls[box["wall"]]["normal"])


def test_a_shut_door_and_a_window_are_tied_to_their_wall():
    room = edited(shell(), (2, -0.1, 0.01), (2.9, 0.01, 2), "door")
    scene = scene_of(edited(room, (3.4, -0.1, 1), (4.6, 0.01, 2), "window"))
    (door,), (window,) = named(scene, "door"), named(scene, "window")
    assert_box(door, (2, 0, 0), (2.9, 0, 2), 0.15)
    assert_box(window, (3.4, 0, 1), (4.6, 0, 2), 0.15)
    (south,) = (wall for wall in of_kind(scene, "wall") if wall["normal"][1] > 0.9)
    assert door["wall"] == window["wall"] == south["id"]


def test_a_beam_is_no_wall_and_makes_no_second_ceiling():
    scene = scene_of(
        shell()
        + solid("wall", (2.3, 0, 2.2), (2.6, 4, 2.6))
        + sheet("ceiling", (2.3, 0, 2.2), 4 * Y, 0.3 * X)
    )
    assert [len(of_kind(scene, kind)) for kind in ("floor", "ceiling", "wall")] == [1, 1, 4]


def test_a_sunken_part_of_a_room_has_its_own_floor():
    room = shell([(0, 0), (7, 0), (7, 4), (0, 4)], [(0, 0, 4, 4), (4, 0, 3, 4)])
    room = edited(room, (4, 0.02, -0.1), (6.98, 3.98, 0.1)) + sheet(
        "floor", (4, 0, -0.35), 3 * X, 4 * Y
    )
    floors = of_kind(scene_of(room), "floor")
    assert [floor["polygon"][0][2] for floor in floors] == pytest.approx([0, -0.35], abs=0.02)
    assert [floor["area"] for floor in floors] == pytest.approx([16, 12], abs=1)


def test_each_storey_has_a_floor_with_its_own_furniture():
    upstairs = [(points + 2.9 * Z, *rest) for points, *rest in shell() + SOFA]
    scene = scene_of(shell() + table("table", 1, 2) + upstairs)
    heights = sorted(floor["polygon"][0][2] for floor in of_kind(scene, "floor"))
    assert heights == pytest.approx([0, 2.9], abs=0.02)
    assert (len(of_kind(scene, "wall")), len(of_kind(scene, "ceiling"))) == (8, 2)
    assert names(scene) == ["sofa", "table"]
    assert_box(named(scene, "sofa")[0], (1, 0, 2.9), (3, 0.9, 3.75))


def test_the_free_floor_has_a_hole_for_a_table_and_one_for_a_bag():
    scene = scene_of(shell() + table("table", 1, 2) + solid("bag", (3.8, 1, 0), (4.1, 1.3, 0.25)))
    (floor,) = of_kind(scene, "floor")
    free, taken = free_area(floor), shapely.box(1, 2, 2.6, 2.9) | shapely.box(3.8, 1, 4.1, 1.3)
    assert len(floor["free"][0]["holes"]) == 2
    assert (free & taken).area < 0.02
    assert 14 < free.area == pytest.approx(sum(region["area"] for region in floor["free"]))
    assert shapely.Polygon(floor["polygon"]).buffer(1e-6).contains(free)
