"""A scene as its room changes: ids, steadiness, and how much is looked at again."""

from dataclasses import replace

import numpy as np
import pytest
from built_rooms import named, of_kind

from roomsense import Frame, InputError, Pipeline
from roomsense.evaluation.maps.walks import saved_and_loaded
from roomsense.geometry.rotations import level_motion
from roomsense.room.merging import merge
from roomsense.scene import find
from roomsense.scene.describe import describe_room
from roomsense.synthetic.phone import phone_camera, render, walk
from roomsense.synthetic.room import GeneratedRoom, generate_room
from roomsense.synthetic.truth import true_boxes

ROOM = generate_room(3)
CHAIR = true_boxes(ROOM)[1]
WITHOUT_CHAIR = GeneratedRoom(
    ROOM.size, *(a[ROOM.pieces != 2] for a in (ROOM.boxes, ROOM.labels, ROOM.colors, ROOM.pieces))
)


def play(pipeline, room):
    for view in walk(room, 60):
        pipeline.label(view.frame)
    return pipeline.scene()


def by_id(scene):
    return {each["id"]: each for each in scene["surfaces"] + scene["objects"]}


def test_a_chair_that_is_taken_away_loses_its_box_and_has_its_id_again_when_it_is_back():
    pipeline = Pipeline("sparse", fuse=True)
    before, gone, *_, back = (
        play(pipeline, room) for room in (ROOM, WITHOUT_CHAIR, ROOM, ROOM, ROOM)
    )
    (chair,) = (by_id(before)[number] for number in by_id(before).keys() - by_id(gone).keys())
    assert np.linalg.norm(chair["center"] - CHAIR.centre) < 0.1
    assert by_id(back).keys() == by_id(before).keys()
    assert np.linalg.norm(by_id(back)[chair["id"]]["center"] - CHAIR.centre) < 0.1


def test_asking_all_along_issues_few_ids_and_turns_nothing():
    pipeline, yaws = Pipeline("sparse", fuse=True), {}
    turn = level_motion(np.pi / 4, 0)  # Here a yaw that was kept near zero would flip.
    for number, view in enumerate([*walk(ROOM, 60)] * 2):
        pipeline.label(
            replace(
                view.frame, camera=replace(view.frame.camera, pose=turn @ view.frame.camera.pose)
            )
        )
        for box in pipeline.scene()["objects"] if number % 5 == 4 else ():
            yaws.setdefault(box["id"], []).append(box["yaw"])
    final = pipeline.scene()
    assert len(yaws) < 1.4 * len(final["objects"])
    assert all(np.ptp(yaws[box["id"]]) < 0.1 for box in named(final, "table"))
    assert all(np.ptp(yaws[box["id"]]) < np.pi / 4 for box in final["objects"])


def test_a_saved_room_keeps_its_ids():
    pipeline = Pipeline("sparse", fuse=True)
    scene, room = play(pipeline, ROOM), pipeline.memory.room
    room.name = "room"
    again = describe_room(saved_and_loaded(room))
    assert {n: each.get("name") for n, each in by_id(again).items()} == {
        n: each.get("name") for n, each in by_id(scene).items()
    }


def test_a_change_in_one_room_of_many_is_all_that_is_looked_at(monkeypatch):
    pipeline = Pipeline("sparse", fuse=True)
    play(pipeline, ROOM)
    home, one = pipeline.memory.room, pipeline.memory.room.fresh()
    merge(home, one, np.eye(4))
    for number in range(1, 6):
        merge(one, home, level_motion(0, (ROOM.size + 0.2) * (number % 3, number // 3, 0)))
    before, shown, real = pipeline.scene(), [], find.group
    assert (len(of_kind(before, "floor")), len(of_kind(before, "wall"))) == (6, 24)

    monkeypatch.setattr(
        find, "group", lambda v, *rest: shown.append(len(v.points)) or real(v, *rest)
    )
    after = play(pipeline, WITHOUT_CHAIR)
    assert 0 < sum(shown) < len(home) / 3
    assert len(after["objects"]) == len(before["objects"]) - 1
    for number, each in by_id(before).items():
        if np.mean(np.reshape(each.get("center") or each["polygon"], (-1, 3))[:, 0]) > ROOM.size[0]:
            assert by_id(after)[number] == each


def test_one_frame_gives_what_is_near_and_nothing_that_is_far():
    near, far = Pipeline("sparse", fuse=True), Pipeline("sparse", fuse=True)
    near.label(render(ROOM, phone_camera(np.array([0, -0.3, 1.4]), 0, -0.5)).frame)
    assert of_kind(near.scene(), "floor") and of_kind(near.scene(), "wall")
    camera = phone_camera(np.zeros(3), 0, 0)
    far.label(Frame(depth=np.full((192, 256), 7000, np.uint16), camera=camera, up="z"))
    assert not far.scene()["surfaces"] and not far.scene()["objects"]


def test_bare_points_have_no_scene_and_are_told_why(room):
    pipeline = Pipeline("sparse", fuse=True)
    pipeline.label(room.frame)
    with pytest.raises(InputError, match=r"without a camera.*scene_of"):
        pipeline.scene()
