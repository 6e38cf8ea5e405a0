"""Finding a saved room again, and keeping to it through stalls, jumps and drift."""

import json
import zipfile
from dataclasses import replace

import numpy as np
import pytest

from roomsense import InputError, Pipeline, load_model
from roomsense.evaluation.maps import faults, lookalikes
from roomsense.evaluation.maps.visits import try_visit, visits_from
from roomsense.evaluation.maps.walks import SPACE, Stream, Walk, lap_of, scanned
from roomsense.frames.motion import in_other_world
from roomsense.geometry.rotations import TO_Z_UP, level_motion, random_origin
from roomsense.room.room_file import load_room, save_room
from roomsense.room.store import RoomStore
from roomsense.synthetic.room import generate_room

TRUTH = generate_room(3)
JUMPS = [((0.4, 0, 0), 0), ((0, -0.4, 0), 0), ((0, 0, 0.35), 0), ((15, 3, 0), 0), ((0, 0, 0), 0.5),
         ((0, 0, 0), np.pi), ((1e8, 0, 0), 0)]  # fmt: skip


@pytest.fixture(scope="module")
def model():
    return load_model("sparse")


@pytest.fixture(scope="module")
def lap():
    return lap_of(TRUTH, 120)


@pytest.fixture(scope="module")
def saved(model, lap):
    return scanned(model, lap.frames[::2])


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def is_all_inside(room):
    half = TRUTH.size / 2
    return (np.abs(room.to_world(room.snapshot().points) - (0, 0, half[2])) < half + 0.04).all()


def test_visits_are_located_and_merged(model, saved, lap, rng):
    outcomes = [try_visit(model, saved, visit, rng) for visit in visits_from(lap, 6)]
    assert all(each.seconds is not None and each.wrote for each in outcomes)
    assert max(max(each.metres / 0.01, each.degrees / 0.2) for each in outcomes) < 1


@pytest.mark.parametrize("seed", range(3))
def test_a_lookalike_is_told_why_it_is_not_located_and_writes_nothing(model, seed, rng):
    plain = generate_room(40 + seed)
    room, twins = scanned(model, lap_of(plain, 40).frames), lap_of(lookalikes.symmetric(plain), 40)
    for there, here, doubts in [
        (room, lap_of(generate_room(50 + seed), 40), {"no_match"}),
        (room, lap_of(lookalikes.refurnished(plain, 60 + seed), 40), {"no_match"}),
        (room, lap_of(lookalikes.bare(plain), 40), {"no_match", "too_plain"}),
        (scanned(model, twins.frames), twins, {"ambiguous"}),
    ]:
        stream = Stream(model, there)
        before = stream.room.revision
        results = stream.play(here.moved(random_origin(rng, "z")).frames[:20])
        assert not any(result.located for result in results)
        assert (results[0].search, results[-1].epoch) == ("pending", 0)
        assert results[-1].search in doubts
        scene = stream.pipeline.scene()
        assert (scene["room_pose"], bool(scene["surfaces"])) == (None, True)
        with pytest.raises(InputError, match="not located"):
            stream.pipeline.anchor("cup", np.eye(4))
        assert stream.leave().revision == before


def test_a_room_of_format_1_can_be_located_in(model, saved, lap, rng, tmp_path):
    save_room(saved, tmp_path / "new.room")
    with zipfile.ZipFile(tmp_path / "new.room") as new, zipfile.ZipFile(tmp_path / "1", "w") as old:
        header = json.loads(new.read("room.json")) | {"format": 1}
        del header["blocks"]
        old.writestr("room.json", json.dumps(header))
        for name in "cells", "seen", "points", "toward", "evidence", "weights":
            old.writestr(f"{name}.npy", new.read(f"{name}.npy"))
    room = load_room(tmp_path / "1")
    assert all(try_visit(model, room, visit, rng).is_right for visit in visits_from(lap, 4))


def test_a_pipeline_saves_its_room_and_one_with_other_axes_gets_all_in_its_own(lap, tmp_path):
    cup = level_motion(1, (0.5, 0.2, 0.74))
    with Pipeline("sparse", room="hall", data_dir=tmp_path) as first:
        assert all(first.label(frame).located for frame in lap.frames[::2])
        first.anchor("cup", cup, b"red")
        with pytest.raises(InputError, match="is open"):
            Pipeline("sparse", room="hall", data_dir=tmp_path)
    world = level_motion(2, (3, 1, -4), "y")
    world[:3, :3] = world[:3, :3] @ TO_Z_UP["y"].T
    with Pipeline("sparse", room="hall", data_dir=tmp_path) as second:
        assert (second.scene()["anchors"], second.mesh().blocks) == ([], [])
        for frame in lap.frames[:12]:
            result = second.label(replace(in_other_world(frame, world), up="y"))
        scene, mesh = second.scene(), second.mesh()
    assert (result.located, result.epoch, result.epoch_reason) == (True, 1, "located")
    assert np.allclose(np.reshape(scene["room_pose"], (4, 4)), world, atol=0.01)
    ((name, pose, data),) = (each.values() for each in scene["anchors"])
    assert (name, data) == ("cup", b"red")
    assert np.allclose(np.reshape(pose, (4, 4)), world @ cup, atol=0.01)
    vertices = (np.concatenate([b.vertices for b in mesh.blocks]) - world[:3, 3]) @ world[:3, :3]
    assert np.allclose(np.quantile(vertices[:, :2], 0.99, axis=0), TRUTH.size[:2] / 2, atol=0.02)
    stored = {box.id: box for box in RoomStore(tmp_path).load("hall").last_scene.objects}
    assert stored
    for box in scene["objects"]:
        ahead = level_motion(box["yaw"], 0, "y")[:3, 0] @ world[:3, :3]
        assert np.allclose(ahead, level_motion(stored[box["id"]].yaw, 0)[:3, 0], atol=0.01)


@pytest.mark.parametrize(("shift", "yaw"), JUMPS)
def test_a_glitch_is_left_out_and_a_lasting_jump_is_found_again(model, lap, shift, yaw):
    world, glitched, clean = level_motion(yaw, shift), Stream(model), Stream(model)
    for number, frame in enumerate(lap.frames[:20]):
        if number == 12:
            glitched.pipeline.label(in_other_world(frame, world))
        assert glitched.pipeline.label(frame).epoch == clean.pipeline.label(frame).epoch == 0
    assert np.array_equal(glitched.leave().snapshot().points, clean.leave().snapshot().points)

    last = glitched.play(lap.moved(world).frames[20:32])[-1]
    assert (last.located, last.epoch, last.epoch_reason) == (True, 1, "located")
    assert glitched.error(world, in_other_world(lap.frames[31], world))[0] < 0.01
    assert is_all_inside(glitched.leave())


def test_a_stream_that_is_lost_elsewhere_keeps_its_map_and_comes_back(model, lap, rng):
    stream, world = Stream(model), random_origin(rng, "z")
    stream.play(lap.frames[:40])
    before = stream.leave().revision
    away = stream.play(lap_of(generate_room(8), 60).frames[25:45])[-1]
    assert (away.located, away.epoch, away.epoch_reason) == (False, 1, "jump")
    assert stream.room.revision == before
    assert stream.play(lap.moved(world).frames[10:22])[-1].located
    assert stream.error(world, in_other_world(lap.frames[21], world))[0] < 0.01
    assert is_all_inside(stream.leave())


@pytest.mark.parametrize("frames", [4, 7, 12, 30])
@pytest.mark.parametrize("is_named", [False, True])
def test_views_far_apart_are_no_jump_and_are_all_in_the_scene(model, frames, is_named):
    for seed in range(3):
        pipeline = Stream(model).pipeline if is_named else Pipeline(model, fuse=True)
        assert {pipeline.label(f).epoch for f in lap_of(generate_room(seed), frames).frames} == {0}
        surfaces = pipeline.scene()["surfaces"]
        floor = sum(each["area"] for each in surfaces if each["kind"] == "floor")
        assert floor > generate_room(seed).size[:2].prod() / 3
        # A wall that only one frame shows, from far away, is not reported.
        sides = {tuple(np.rint(each["normal"])) for each in surfaces if each["kind"] == "wall"}
        assert len(sides) >= {4: 0, 7: 3}.get(frames, 4)


@pytest.mark.parametrize(("shift", "yaw"), JUMPS)
def test_wrong_coordinates_under_the_right_space_are_put_right(model, lap, shift, yaw):
    stream, world = Stream(model, scanned(model, lap.frames[:30]), SPACE), level_motion(yaw, shift)
    frames = lap.moved(world).frames
    for frame in frames[60::2] + frames[:20:2]:  # It starts where the room was never scanned.
        result = stream.pipeline.label(frame)
        stream.pipeline.memory.view()  # as a client does that keeps asking for the scene
    assert result.located
    assert stream.error(world, frame)[0] < 0.02
    assert is_all_inside(stream.leave())


@pytest.mark.parametrize("end", [70, 120])
def test_true_coordinates_end_up_in_the_room_from_an_unscanned_part(model, lap, end):
    stream = Stream(model, scanned(model, lap.frames[:10]), SPACE)
    before, results = len(stream.room), stream.play(lap.frames[60:end])
    assert {result.epoch for result in results} == {0}
    assert results[-1].located or end == 70
    assert (len(stream.leave()) > 1.5 * before, is_all_inside(stream.room)) == (True, True)


@pytest.mark.parametrize("is_first_walk", [True, False])
def test_drift_neither_moves_an_anchor_nor_thickens_walls(model, saved, lap, rng, is_first_walk):
    stream, cup = Stream(model, None if is_first_walk else saved), None
    for frame, world in faults.drifting(lap_of(TRUTH, 200), rng):
        if stream.pipeline.label(frame).located and cup is None:
            cup = level_motion(0, (1, 1.5, 0.7))
            stream.pipeline.anchor("cup", world @ cup)
    (anchor,) = stream.pipeline.scene()["anchors"]
    assert np.abs(np.reshape(anchor["pose"], (4, 4)) - world @ cup).max() < 0.03
    assert len(stream.leave()) < 1.25 * len(saved)


def test_drift_is_followed_without_anchors_and_true_poses_are_left_alone(model, saved, lap, rng):
    steady, drifted = Stream(model), Stream(model, saved)
    steady.play(lap.frames)
    assert np.array_equal(steady.to_client(), np.eye(4))
    for frame, world in faults.drifting(lap, rng):  # noqa: B007 (The last is wanted.)
        drifted.pipeline.label(frame)
    assert drifted.error(world, frame)[0] < 0.02


def test_a_real_home_is_found_from_another_walk(model, data, rng):
    first, again = (Walk.read(data / "arkitscenes" / name) for name in ("40777060", "40777063"))
    room = scanned(model, first.frames[::2])
    to_room = level_motion(np.radians(62.43), (-0.049, 1.491, 0.008))
    assert all(
        try_visit(model, room, each, rng, to_room).is_right for each in visits_from(again, 5)
    )
    elsewhere = Walk.read(data / "recordings/stray-room")
    outcomes = [try_visit(model, room, each, rng) for each in visits_from(elsewhere, 5)]
    assert {(each.seconds, each.wrote) for each in outcomes} == {(None, False)}


def test_real_stalls_keep_the_epoch_and_real_jumps_are_undone(model, data, rng):
    walk = Walk.read(data / "recordings/stray-room").without_confidence()
    for at, seconds in (8, 2), (20, 5), (33, 30), (48, 5):
        assert not faults.stall_changes_epoch(model, walk, at, seconds)
    for at in 8, 20, 48:
        back = faults.jump(model, walk, at, rng)
        assert (back.seconds < 2, back.is_misplaced) == (True, False)
