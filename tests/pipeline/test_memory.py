"""The room's memory, on generated rooms whose truth is known."""

import gc
import os
import weakref
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest

from roomsense import Frame, InputError, Pipeline, Slimmer
from roomsense.evaluation.maps.walks import Walk
from roomsense.evaluation.steadiness import flicker
from roomsense.frames.decode import decode
from roomsense.frames.motion import in_other_world
from roomsense.geometry.rotations import level_motion
from roomsense.labels import NO_LABEL, NYU50
from roomsense.pipeline.keyframes import KeyframeQueue
from roomsense.pipeline.memory import StreamMemory
from roomsense.room.room import Room
from roomsense.room.room_file import load_room, save_room
from roomsense.scene.describe import describe_room
from roomsense.support import background
from roomsense.support.pools import POOLS, Work
from roomsense.synthetic.phone import phone_camera, render, walk
from roomsense.synthetic.room import generate_room
from serving import eventually


def fusing(up="z", model="sparse", budget_ms=0, **room):
    return Pipeline(
        model, budget_ms=budget_ms, fuse=True, memory=StreamMemory(Room(NYU50, up, **room))
    )


def moved(frame, shift=(0, 0, 0), yaw=0):
    return in_other_world(frame, level_motion(yaw, shift))


def world_points(room):
    return room.to_world(room.snapshot().points)


@pytest.fixture(scope="module")
def lap():
    return list(walk(generate_room(3), 240, (128, 96)))


def test_the_first_answer_is_the_models_own(views):
    frame = views[0].frame
    pipeline = Pipeline("sparse", fuse=True)
    fused, alone = pipeline.label(frame), Pipeline("sparse").label(frame)
    assert "floor" in {surface["kind"] for surface in pipeline.scene()["surfaces"]}
    with pytest.raises(InputError, match="up="):
        pipeline.label(replace(frame, up="y"))
    assert np.array_equal(fused.labels, alone.labels)
    assert np.array_equal(fused.confidence, alone.confidence)


def test_a_walk_is_steadier_and_more_right_with_memory_and_mostly_needs_no_model(lap):
    scores = []
    for pipeline in fusing(), Pipeline("sparse"):
        results = [pipeline.label(view.frame) for view in lap]
        truths = [pipeline.label_set.regroup(view.labels) for view in lap]
        right = np.mean([r.labels == truth for r, truth in zip(results, truths, strict=True)])
        changes = flicker((view.frame, r.labels) for view, r in zip(lap, results, strict=True))
        scores.append((right, -changes, sum(r.source == "memory" for r in results) / len(lap)))
        assert {result.epoch for result in results} == {0}
    assert all(np.greater(*scores))
    assert scores[0][2] > 0.5


def test_many_weak_results_do_not_outvote_a_strong_one(views):
    frame, room = views[0].frame, Room(NYU50, "z")
    readings, memory = decode(frame), StreamMemory(room)
    rows = np.zeros(len(readings.cloud), np.int32)
    for label, sureness, strength in [(0, 1, 1), (1, 0.3, 100), *[(0, 1, 1)] * 150]:
        probabilities = np.full((1, 40), (1 - sureness) / 39, np.float32)
        probabilities[0, label] = sureness
        placed = memory.place(frame.camera, readings, room.label_set)
        placed.fuse(probabilities, rows, strength, is_current=True)
    assert set(room.changes(0).labels) == {1}


@pytest.mark.parametrize("as_points", [False, True])
def test_what_is_seen_through_goes_and_a_late_keyframe_does_not_bring_it_back(as_points):
    full = generate_room(3)
    shell = replace(full, boxes=full.boxes[:6], labels=full.labels[:6], colors=full.colors[:6])
    chair = np.array([[0, 0.5, 0.45, 0.25, 0.25, 0.45, 0.3]])
    furnished = replace(full, boxes=np.vstack([shell.boxes, chair]))
    camera = phone_camera(np.array([0, -1.4, 1.4]), 0, -0.5)
    before, after = (render(each, camera).frame for each in (furnished, shell))
    if as_points:
        before, after = (
            Frame(points=decode(each).world_points(), camera=camera, up="z")
            for each in (before, after)
        )
    pipeline = fusing()
    room = pipeline.memory.room

    def left():
        return np.sum((np.abs(world_points(room) - (0, 0.5, 0.6)) < (0.4, 0.4, 0.45)).all(axis=1))

    pipeline.label(before)
    keyframe = pipeline.memory.place(camera, decode(before), room.label_set)
    pipeline.label(after)
    pipeline.label(before)  # One odd frame is no reason to forget.
    assert left() > 150
    for _ in range(6):
        result = pipeline.label(after)
    assert (left(), result.epoch) == (0, 0)
    rows = np.zeros(len(keyframe.readings.cloud), np.int32)
    keyframe.fuse(np.eye(40, dtype=np.float32), rows, 100, is_current=False)
    assert left() == 0


def test_a_capped_room_keeps_the_latest_views_and_a_mirror_follows_by_changes(lap):
    pipeline, mirror, since = fusing(capacity=8000), {}, 0
    room = pipeline.memory.room
    for view in lap[::2]:
        assert NO_LABEL not in pipeline.label(view.frame).labels
        assert len(room) <= 8000
        since, slots, _, labels = room.changes(since)
        mirror |= dict(zip(slots.tolist(), labels.tolist(), strict=True))
    _, slots, _, labels = room.changes(0)
    assert {slot: label for slot, label in mirror.items() if label != NO_LABEL} == dict(
        zip(slots.tolist(), labels.tolist(), strict=True)
    )
    assert len(room) > 6000
    assert [pipeline.label(view.frame).source for _ in range(3)].count("memory") >= 2


def test_a_saved_room_answers_as_it_did_even_under_a_lower_cap(lap, tmp_path):
    pipeline = fusing(name="hall", space="anchor")
    for view in lap[::4]:
        pipeline.label(moved(view.frame, (4e5, -7, 3)))
    pipeline.memory.pause()
    room, frame = pipeline.memory.room, moved(lap[236].frame, (4e5, -7, 3))
    scene = describe_room(room)
    save_room(room, path := tmp_path / "hall.room")
    loaded = load_room(path, capacity=1000)
    assert (len(loaded), loaded.last_scene) == (len(room), room.last_scene)
    assert {each["id"] for each in describe_room(loaded)["surfaces"]} == {
        s["id"] for s in scene["surfaces"]
    }
    answers = [
        Pipeline("sparse", fuse=True, memory=StreamMemory(each, "anchor")).label(frame)
        for each in (room, loaded)
    ]
    assert answers[1].source == "memory"
    assert np.array_equal(answers[0].labels, answers[1].labels)

    whole, rng = path.read_bytes(), np.random.default_rng(0)
    for place in rng.integers(100, len(whole) - 1000, 20):
        for damaged in whole[:place], whole[:place] + rng.bytes(64) + whole[place + 64 :]:
            path.write_bytes(damaged)
            with pytest.raises(InputError, match=r"hall\.room"):
                load_room(path)


@pytest.mark.parametrize("has_idle_time", [True, False])
def test_vision_arrives_from_the_background(encoder, views, monkeypatch, has_idle_time):
    monkeypatch.setattr(background, "_busy_until", 0)
    if not has_idle_time:  # The first call that is watched is then abandoned.
        monkeypatch.setattr(background, "_WATCH_SECONDS", 0.001)
        monkeypatch.setattr(POOLS, "idle_seconds", lambda: 0)
    frame, pipeline = views[0].frame, fusing(model="auto", budget_ms=1000)
    first = pipeline.label(frame)
    if not has_idle_time and hasattr(os, "SCHED_IDLE"):
        eventually(lambda: pipeline.label(frame).keyframe_lag_ms)
    eventually(lambda: pipeline.label(frame).keyframes >= 2, 300)
    later, vision = pipeline.label(frame), Pipeline("vision").label(frame)
    assert (first.source, later.source) == ("sparse", "memory")
    assert np.mean(later.labels == vision.labels) > max(np.mean(first.labels == vision.labels), 0.9)


@pytest.mark.parametrize("name", ["stray-table", "3dscannerapp-corridor"])
def test_real_labels_are_five_times_steadier_even_without_confidence(data, name):
    frames = Walk.read(data / "recordings" / name).without_confidence().frames[:200]
    fused, alone = (
        flicker((frame, pipeline.label(frame).labels) for frame in frames)
        for pipeline in (fusing("y"), Pipeline("sparse"))
    )
    assert alone > 5 * fused


def test_an_ended_stream_leaves_no_keyframe_waiting(views, monkeypatch):
    queued, strong = [], SimpleNamespace(strength=100, cell=0.06)
    monkeypatch.setattr(POOLS, "submit", lambda _, job: queued.append(job))
    queue = KeyframeQueue(strong, Slimmer(), Work.BEST_KEYFRAMES)
    frame, room = views[0].frame, Room(NYU50)
    placed = StreamMemory(room).place(frame.camera, decode(frame), room.label_set)
    gc.collect()  # The memory is gone, and with it the upkeep that held this frame.
    for step in queue.offer, queue.offer, lambda _: queue.close(), queue.offer:
        step(placed)
    held = weakref.ref(placed)
    del placed
    assert (len(queued), held()) == (1, None)
