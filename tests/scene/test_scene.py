"""Surfaces and objects, against rooms whose layout is known."""

import json
from itertools import chain

import numpy as np
import pytest
import shapely
from built_rooms import X, Y, Z, chair, edited, sheet, shell, snapshot_of, solid, table

from helpers import random_cloud
from roomsense import Client
from roomsense.evaluation.scenes import ClientCoordinates, SceneScore, fused_room, walked_room
from roomsense.formats.dataset import Example
from roomsense.formats.recordings import open_recording
from roomsense.geometry.rotations import yaw_rotation
from roomsense.labels import NYU13, NYU40, label_sets
from roomsense.room.room import Room
from roomsense.room.snapshot import Snapshot
from roomsense.room.stored_scene import Scene
from roomsense.scene.describe import describe, describe_room
from roomsense.scene.find import find_scene
from roomsense.synthetic.phone import walk
from roomsense.synthetic.room import GeneratedRoom, generate_room
from roomsense.synthetic.truth import true_boxes, true_planes

SOFA = solid("sofa", (1, 0.02, 0), (3, 0.9, 0.45)) + solid("sofa", (1, 0.02, 0.45), (3, 0.3, 0.85))


def described(snapshot, earlier=None):
    scene = find_scene(snapshot, earlier or Scene())
    return describe(scene, np.eye(4), "z", next(iter(label_sets(snapshot.classes).values())))


def of_kind(scene, kind):
    return [surface for surface in scene["surfaces"] if surface["kind"] == kind]


def names(scene):
    return sorted(box["name"] for box in scene["objects"])


def assert_box(box, low, high):
    half = np.divide(box["size"], 2)
    assert abs(box["yaw"]) < 0.06
    assert np.abs([box["center"] - half - low, box["center"] + half - high]).max() < 0.06


def assert_near_the_truth(scenes, least_boxes):
    planes, boxes = SceneScore(), SceneScore()
    for seed, scene in scenes.items():
        truth, world = generate_room(seed), ClientCoordinates.draw(seed)
        planes.add_planes(true_planes(truth), scene["surfaces"], world)
        boxes.add_boxes(true_boxes(truth), scene["objects"], world, label_sets(NYU40)["indoor"])
    for kind in ("floor", "wall", "top"):
        assert planes.rows[kind]["within"] >= 0.75 * planes.rows[kind]["true"]
    assert planes.rows["wall"]["within"] == 4 * len(scenes)
    assert planes.total()["extra"] <= 1
    assert boxes.total()["within"] >= least_boxes * boxes.total()["true"]
    assert boxes.total()["extra"] <= 0.15 * boxes.total()["true"]


def test_generated_rooms_with_true_labels():
    scenes = {seed: describe_room(walked_room(seed, "true", None)[0]) for seed in range(2000, 2004)}
    assert_near_the_truth(scenes, 0.85)


def test_generated_rooms_through_the_server(server):
    scenes = {}
    for seed in range(2000, 2004):  # y up and z up in turn
        world = ClientCoordinates.draw(seed)
        with Client(server.url, up=world.up, budget_ms=0) as client:
            for view in walk(generate_room(seed), 60):
                client.label(world.moved(view).frame)
            scenes[seed] = client.scene()
    assert_near_the_truth(scenes, 0.7)


def test_a_chair_that_is_taken_away_loses_its_box():
    room = generate_room(3)
    gone = true_boxes(room)[1]
    is_kept = room.pieces != 2
    emptier = GeneratedRoom(
        room.size, *(a[is_kept] for a in (room.boxes, room.labels, room.colors, room.pieces))
    )
    before, after = (
        describe_room(fused_room(views, "z", "true"))["objects"]
        for views in (walk(room, 60), chain(walk(room, 60), walk(emptier, 60)))
    )
    distances = [[np.linalg.norm(b["center"] - gone.centre) for b in s] for s in (before, after)]
    assert gone.name == "chair" and len(after) == len(before) - 1
    assert min(distances[0]) < 0.1 < 0.4 < min(distances[1])


@pytest.mark.parametrize("seed", [2000, 2001])
def test_single_frames_give_floors_and_walls(seed):
    truth, world, planes = generate_room(seed), ClientCoordinates.draw(seed), SceneScore()
    for view in walk(truth, 6):
        scene = describe_room(fused_room([world.moved(view)], world.up, "sparse"))
        planes.add_planes(true_planes(truth), scene["surfaces"], world)
    assert planes.rows["floor"]["within"] >= 4
    assert planes.rows["wall"]["within"] >= 6
    assert planes.rows["floor"]["extra"] == 0
    assert planes.rows["wall"]["extra"] <= 1  # the foot of a cupboard


def test_the_protocols_form_with_y_up():
    scene = find_scene(snapshot_of(shell() + table("desk", 1, 2), yaw=0.3), Scene())
    origin, arkit = np.array([100.0, 7, -30]), label_sets(NYU40)["arkit"]
    room = Room(NYU40)
    room.claim(origin, "y")
    told = describe(scene, room.from_world, "y", arkit)
    assert json.loads(json.dumps(told)) == told
    assert Scene.model_validate_json(scene.model_dump_json()) == scene

    (desk,), (top,) = told["objects"], of_kind(told, "top")
    x, y, _ = yaw_rotation(0.3) @ (1.8, 2.45, 0)
    assert (desk["label"], desk["name"], top["object"]) == (4, "table", desk["id"])
    assert desk["center"] - origin == pytest.approx((x, 0.37, -y), abs=0.03)
    assert desk["size"] == pytest.approx((1.6, 0.74, 0.9), abs=0.05)
    assert desk["yaw"] == pytest.approx(0.3, abs=0.02)
    assert top["area"] == pytest.approx(1.6 * 0.9, rel=0.08)
    assert len(told["surfaces"]) == 7
    for surface in told["surfaces"]:
        a, b, c = np.array(surface["polygon"][:3])
        assert np.cross(b - a, c - b) @ surface["normal"] > 0
        assert (origin - a + np.array([x, 1.5, -y])) @ surface["normal"] > 0
        assert np.linalg.norm(surface["normal"]) == pytest.approx(1)
        assert ("object" in surface) == (surface is top)


@pytest.mark.parametrize(("yaw", "noise"), [(0, 0.005), (0.5, 0.025), (np.pi / 4, 0.01)])
def test_an_l_shaped_floor_goes_on_under_furniture(yaw, noise):
    plan = [(0, 0), (6, 0), (6, 3), (3, 3), (3, 5), (0, 5)]
    room = edited(shell(plan, [(0, 0, 6, 3), (0, 3, 3, 2)]), (1, -1, -1), (3, 0.9, 0.4))
    scene = described(snapshot_of(room + SOFA, yaw, noise=noise))
    (floor,), (ceiling,) = of_kind(scene, "floor"), of_kind(scene, "ceiling")
    found = shapely.Polygon((floor["polygon"] @ yaw_rotation(yaw))[:, :2])
    assert found.hausdorff_distance(shapely.Polygon(plan)) < 0.1
    assert len(floor["polygon"]) <= 8
    assert ceiling["polygon"][0][2] == pytest.approx(2.6, abs=0.02)
    lengths = sorted(wall["area"] / 2.6 for wall in of_kind(scene, "wall"))
    assert lengths == pytest.approx([2, 3, 3, 3, 5, 6], abs=0.05)
    assert names(scene) == ["sofa"]


def test_a_wall_runs_through_its_doorway_door_and_window():
    room = edited(shell(), (0.5, -0.1, 0.05), (1.4, 0.1, 3))
    room = edited(room, (2, -0.1, 0.01), (2.9, 0.01, 2), "door")
    scene = described(snapshot_of(edited(room, (3.4, -0.1, 1), (4.6, 0.01, 2), "window")))
    door, window = sorted(scene["objects"], key=lambda box: box["name"])
    assert len(of_kind(scene, "wall")) == 4
    assert_box(door, (2, 0, 0), (2.9, 0, 2))
    assert_box(window, (3.4, 0, 1), (4.6, 0, 2))


def test_each_storey_has_a_floor_with_its_own_furniture():
    upstairs = [(points + 2.9 * Z, *rest) for points, *rest in shell() + SOFA]
    scene = described(snapshot_of(shell() + table("floor", 1, 2) + upstairs))
    heights = [floor["polygon"][0][2] for floor in of_kind(scene, "floor")]
    assert heights == pytest.approx([0, 2.9], abs=0.02)
    assert (len(of_kind(scene, "wall")), len(of_kind(scene, "ceiling"))) == (8, 2)
    assert names(scene) == ["sofa", "table"]
    assert_box(scene["objects"][1], (1, 0, 2.9), (3, 0.9, 3.75))


@pytest.mark.parametrize("gap", [0.02, 0.08, 0.2])
def test_chairs_in_a_row_stay_apart(gap):
    starts = 1 + (0.45 + gap) * np.arange(4)
    scene = described(snapshot_of(shell() + [part for x in starts for part in chair(x, 2)], 0.0))
    middles = sorted(box["center"][0] for box in scene["objects"])
    assert middles == pytest.approx(starts + 0.225, abs=0.07)


def test_shape_mends_labels():
    bed = solid("bed", (3.5, 2, 0), (4.98, 3.98, 0.6))
    room = edited(shell(), (3.5, 2, -1), (4.95, 3.95, 0.1)) + bed + table("bed", 0.5, 2)
    wardrobe = edited(
        solid("wall", (0.02, 0.5, 0), (0.6, 1.5, 2)), (0, 0, 0), (1, 2, 0.6), "cabinet"
    )
    scene = described(snapshot_of(room + wardrobe + edited(SOFA, (2.2, 0, 0), (3.1, 1, 1), "bed")))
    boxes = {box["name"]: box for box in scene["objects"]}
    assert names(scene) == ["bed", "sofa", "storage", "table"]
    assert (len(of_kind(scene, "wall")), len(of_kind(scene, "top"))) == (4, 1)
    assert_box(boxes["sofa"], (1, 0, 0), (3, 0.9, 0.85))
    assert_box(boxes["table"], (0.5, 2, 0), (2.1, 2.9, 0.74))
    assert_box(boxes["storage"], (0, 0.5, 0), (0.6, 1.5, 2))


def test_an_l_shaped_counter_is_two_boxes():
    arms = solid("counter", (0.02, 0.02, 0), (3, 0.6, 0.9)) + solid(
        "counter", (0.02, 0.6, 0), (0.6, 3, 0.9)
    )
    scene = described(snapshot_of(shell() + edited(arms, (0, 0.5, 0), (0.55, 0.7, 0.85))))
    assert names(scene) == ["counter", "counter"]
    assert all(min(box["size"][:2]) < 0.75 for box in scene["objects"])
    assert sum(top["area"] for top in of_kind(scene, "top")) == pytest.approx(3.24, abs=0.25)


def test_specks_and_leftovers_make_no_boxes():
    room = edited(shell(), (1, 1, -1), (2, 2, 0.1), "bed")
    room = edited(room, (1, -1, 1), (1.15, 0.1, 1.15), "door")
    room = edited(room, (3, -1, 0.2), (4, 0.1, 1.5), "cabinet")
    assert names(described(snapshot_of(room + solid("chair", (3, 3, 0), (3.5, 3.5, 0.12))))) == []


def test_ids_last_while_things_do_and_are_never_reused():
    def ids(scene):
        return {thing.id for thing in scene.surfaces + scene.objects}

    room = shell() + SOFA + table("table", 1, 2)
    half = find_scene(snapshot_of(edited(room + chair(0.3, 3), (2, -1, -1), (9, 9, 9))), Scene())
    whole = find_scene(snapshot_of(chair(0.3, 3) + room[::-1]), half)
    assert len(half.objects) == 3 and ids(half) < ids(whole)
    assert {b.id: b.label for b in half.objects} == {b.id: b.label for b in whole.objects}
    gone = find_scene(snapshot_of(room), whole)
    (chair_id,) = ids(whole) - ids(gone)
    back = find_scene(snapshot_of(room + chair(0.3, 3)), gone)
    assert len(ids(back)) == len(back.surfaces + back.objects)
    assert ids(back) - ids(gone) == {whole.next_id} and chair_id < whole.next_id


def test_other_classes_get_what_their_names_allow():
    room = shell() + SOFA + table("table", 1, 2)
    assert names(described(snapshot_of(room, classes=NYU13))) == ["sofa", "table"]
    own = {"sofa": "Piano", "table": "Desks"}
    classes = ("background", *own.values())
    scene = described(snapshot_of(room, classes=classes, rename=lambda n: own.get(n, "background")))
    assert names(scene) == ["Desks", "Piano"]
    kinds = sorted(surface["kind"] for surface in scene["surfaces"])
    assert kinds == ["ceiling", "floor", "top", "wall", "wall", "wall", "wall"]


def test_a_table_seen_alone_has_a_top_and_no_floor():
    scene = described(snapshot_of(sheet("table", (0, 0, -0.5), X, 0.6 * Y)))
    assert [surface["kind"] for surface in scene["surfaces"]] == ["top"]


@pytest.mark.parametrize("seed", range(36))
def test_any_cloud_gives_a_valid_scene(seed):
    rng = np.random.default_rng(seed)
    points = random_cloud(seed, 6000)[: seed * 1000] * rng.uniform(0.1, 3, 3).astype(np.float32)
    shares = rng.dirichlet(np.full(40, 0.02), len(points) if seed % 5 == 0 else 1)
    evidence = np.broadcast_to(255 * shares, (len(points), 40)).astype(np.uint8)
    snapshot = Snapshot(
        points, rng.normal(Z, 0.5, points.shape).astype(np.float32), evidence, NYU40
    )
    scene = described(snapshot, find_scene(snapshot, Scene()))
    assert scene == described(snapshot)
    assert all(min(box["size"]) > 0 for box in scene["objects"])
    assert all(surface["area"] > 0 for surface in scene["surfaces"])


def test_an_iphones_room_has_one_floor_and_tables_at_their_height(data):
    recording = open_recording(data / "recordings/stray-room")
    views = [Example(frame, np.empty(0)) for _, frame in recording.frames(False)]
    scene = describe_room(fused_room(views, "y", "sparse"))
    (floor,), tops = of_kind(scene, "floor"), of_kind(scene, "top")
    # The two peaks in a histogram of the heights of the recording's readings
    assert floor["polygon"][0][1] == pytest.approx(-1.65, abs=0.03)
    assert [top["polygon"][0][1] for top in tops] == pytest.approx([-0.945] * len(tops), abs=0.04)
    assert sum(top["area"] for top in tops) > 2
