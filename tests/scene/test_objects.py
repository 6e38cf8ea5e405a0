"""Boxes and tops, against rooms whose furniture is known."""

import json

import numpy as np
import pytest
import shapely
from built_rooms import (
    SOFA,
    X,
    Y,
    assert_box,
    chair,
    edited,
    free_area,
    named,
    names,
    of_kind,
    room_of,
    scene_of,
    sheet,
    shell,
    solid,
    table,
)

from helpers import random_cloud
from roomsense import Client, Frame, Result
from roomsense.evaluation.scenes.scoring import Comparison, Named
from roomsense.frames.motion import in_other_world
from roomsense.geometry.cuboid import Cuboid
from roomsense.geometry.rotations import TO_Z_UP, level_motion, yaw_rotation
from roomsense.labels import NYU13, NYU40, NYU50, label_sets
from roomsense.pipeline.scan_room import scan_room
from roomsense.room.stored_scene import Scene
from roomsense.scene.describe import describe, describe_room
from roomsense.scene.find import current_scene
from roomsense.synthetic.phone import walk
from roomsense.synthetic.room import generate_room
from roomsense.synthetic.truth import true_boxes


def test_generated_rooms_through_the_server(server):
    right = true = reported = 0
    for seed in range(4):
        room, up, yaw = generate_room(seed), "yz"[seed % 2], 0.9 * seed
        world = level_motion(yaw, (3, -7, 1))
        with Client(server.url, up=up, budget_ms=0) as client:
            for view in walk(room, 60):
                frame = in_other_world(
                    view.frame, np.block([[TO_Z_UP[up].T @ world[:3]], [world[3]]])
                )
                client.label(Frame(depth=frame.depth, camera=frame.camera, up=up))
            scene = client.scene()
        truth = [
            Named(
                box.name.replace("bookshelf", "shelf"),
                Cuboid.at(world[:3] @ (*box.centre, 1), box.size, box.yaw + yaw),
            )
            for box in true_boxes(room)
        ]
        found = Comparison(
            "", "walk", scene, up, truth, ("table", "chair", "sofa", "bed", "storage")
        )
        right, true, reported = (
            right + len(found.pairs),
            true + len(found.truth),
            reported + len(found.reported),
        )
        (floor,) = of_kind(scene, "floor")
        assert len(of_kind(scene, "wall")) == 4
        assert floor["area"] == pytest.approx(room.size[:2].prod(), rel=0.03)
    assert right > 0.8 * max(true, reported)


def test_chairs_at_a_table_have_boxes_and_are_no_part_of_its_top():
    chairs = chair(1.2, 1.72) + chair(1.95, 1.72)
    mug = solid("otherprop", (2.2, 2.5, 0.74), (2.32, 2.62, 0.88))
    scene = scene_of(shell() + table("table", 1, 2) + chairs + mug)
    assert names(scene) == ["chair", "chair", "table"]
    (box,), (top,) = named(scene, "table"), of_kind(scene, "top")
    assert_box(box, (1, 2, 0), (2.6, 2.9, 0.74))
    assert top["polygon"][0][2] == pytest.approx(0.74, abs=0.015)
    assert top["area"] == pytest.approx(1.6 * 0.9, rel=0.12)
    assert free_area(top).area > 1 and not free_area(top).contains(shapely.Point(2.26, 2.56))
    for each in named(scene, "chair"):
        assert each["front"] == pytest.approx((0, 1, 0), abs=0.15)


# The narrow gap is less than a cell, so those boxes are rough.
@pytest.mark.parametrize(("gap", "tolerance"), [(0.08, 0.2), (0.2, 0.07)])
def test_chairs_in_a_row_stay_apart(gap, tolerance):
    starts = 1 + (0.45 + gap) * np.arange(4)
    scene = scene_of(shell() + [part for x in starts for part in chair(x, 2)])
    middles = sorted(box["center"][0] for box in scene["objects"])
    assert names(scene) == ["chair"] * 4
    assert middles == pytest.approx(starts + 0.225, abs=tolerance)


def test_a_run_of_kitchen_units_is_several_things():
    units = solid("cabinet", (0.5, 0, 0), (2, 0.6, 0.86)) + solid(
        "dishwasher", (2, 0, 0), (2.6, 0.6, 0.86)
    )
    units += solid("cabinet", (2.6, 0, 0), (3.6, 0.6, 0.86)) + solid(
        "counter", (0.5, 0, 0.86), (3.6, 0.62, 0.9)
    )
    units += solid("refrigerator", (3.6, 0, 0), (4.3, 0.7, 1.8)) + solid(
        "cabinet", (0.5, 0, 1.45), (3.6, 0.34, 2.2)
    )
    visible = edited(units, (0.52, -1, -1), (3.58, 0.58, 0.88))
    scene = scene_of(edited(shell(), (0.5, -1, -1), (4.3, 0.6, 0.88)) + visible)
    assert names(scene) == ["counter", "counter", "dishwasher", "refrigerator", "storage"]
    (hung,) = named(scene, "storage")
    assert hung["center"][1:] == pytest.approx((0.17, 1.825), abs=0.05)
    assert hung["size"][1:] == pytest.approx((0.34, 0.75), abs=0.05)
    assert 2.3 < hung["size"][0] < 3.2  # So long a run may be cut short.
    assert all(box["front"] == pytest.approx((0, 1, 0), abs=0.05) for box in scene["objects"])
    worktops = [top for top in of_kind(scene, "top") if abs(top["polygon"][0][2] - 0.9) < 0.02]
    assert sum(top["area"] for top in worktops) == pytest.approx(3.1 * 0.62, rel=0.2)


def test_specks_of_wrong_labels_make_no_boxes():
    room = edited(shell(), (1, 1, -1), (2, 2, 0.1), "bed")
    room = edited(room, (1, -1, 1), (1.15, 0.1, 1.15), "door")
    assert names(scene_of(edited(room, (3, -1, 0.2), (3.6, 0.1, 0.8), "cabinet"))) == []


def test_the_protocols_form_with_y_up():
    room = room_of(shell() + table("desk", 1, 2) + SOFA, yaw=0.3)
    scene, origin = current_scene(room), np.array([100.0, 7, -30])
    to_client = level_motion(0, origin)
    to_client[:3, :3] = TO_Z_UP["y"].T
    told = describe(
        scene, room.from_world @ np.linalg.inv(to_client), "y", label_sets(NYU50)["arkit"]
    )
    assert json.loads(json.dumps(told)) == told
    assert Scene.model_validate_json(scene.model_dump_json()) == scene

    (desk,), (sofa,), (top,) = named(told, "table"), named(told, "seat"), of_kind(told, "top")
    x, y, _ = yaw_rotation(0.3) @ (1.8, 2.45, 0)
    assert (desk["label"], desk["front"], top["object"]) == (4, None, desk["id"])
    assert desk["center"] - origin == pytest.approx((x, 0.37, -y), abs=0.03)
    assert desk["size"] == pytest.approx((1.6, 0.74, 0.9), abs=0.08)
    assert desk["yaw"] == pytest.approx(0.3, abs=0.02)
    assert sofa["front"] == pytest.approx((-np.sin(0.3), 0, -np.cos(0.3)), abs=0.03)
    assert {corner[1] for corner in top["free"][0]["polygon"]} == {top["polygon"][0][1]}
    assert len(told["surfaces"]) == 7
    for surface in told["surfaces"]:
        a, b, c = np.array(surface["polygon"][:3])
        assert np.cross(b - a, c - b) @ surface["normal"] > 0
        assert (origin - a + np.array([x, 1.5, -y])) @ surface["normal"] > 0
        assert np.linalg.norm(surface["normal"]) == pytest.approx(1)
        assert ("object" in surface) == (surface is top)


def test_other_classes_get_what_their_names_allow():
    room = shell() + SOFA + table("table", 1, 2)
    assert (
        names(scene_of(room, classes=NYU13))
        == names(scene_of(room, classes=NYU40))
        == ["sofa", "table"]
    )
    own = {"sofa": "Piano", "table": "Desks"}
    scene = scene_of(
        room, classes=("background", *own.values()), rename=lambda n: own.get(n, "background")
    )
    assert names(scene) == ["Desks", "Piano"]
    kinds = sorted(surface["kind"] for surface in scene["surfaces"])
    assert kinds == ["ceiling", "floor", "top", "wall", "wall", "wall", "wall"]


def test_a_table_seen_alone_has_a_top_and_no_floor():
    scene = scene_of(sheet("table", (0, 0, -0.5), 1.2 * X, 0.7 * Y))
    assert [surface["kind"] for surface in scene["surfaces"]] == ["top"]


@pytest.mark.parametrize("seed", range(24))
def test_any_cloud_gives_a_valid_scene(seed):
    rng = np.random.default_rng(seed)
    points = random_cloud(seed, 20_000) * rng.uniform(0.1, 3, 3).astype(np.float32)
    labels = np.resize(
        rng.integers(0, 50, len(points) if seed % 5 == 0 else 1), len(points)
    ).astype(np.uint8)
    result = Result(labels, np.full_like(labels, 255), NYU50, len(labels), "", {}, False)
    scene = describe_room(scan_room(Frame(points=points.clip(-400, 400), up="z"), result))
    assert all(min(box["size"]) > 0 and 0 <= box["confidence"] <= 1 for box in scene["objects"])
    assert all(surface["area"] > 0 for surface in scene["surfaces"])
