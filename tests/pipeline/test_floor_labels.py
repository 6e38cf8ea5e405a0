"""The floor from any height and in a glossy finish, and tables that must not pass for it."""

from dataclasses import replace

import numpy as np
import pytest

import roomsense
from helpers import is_class, share_called
from roomsense import Camera, Frame, Pipeline
from roomsense.formats.recordings import open_recording
from roomsense.frames.decode import decode
from roomsense.synthetic.phone import phone_camera, render
from roomsense.synthetic.room import generate_room
from roomsense.synthetic.scanner import standpoint


def view_from(room, height, yaw, pitch, seed=0):
    x, y, _ = standpoint(room, np.random.default_rng(seed))
    return render(room, phone_camera(np.array([x, y, height]), yaw, pitch, (128, 96)))


def bare_level_surface(height, camera_height):
    """Straight down on a surface that fills the view."""
    pose = phone_camera(np.array([0, 0, camera_height]), 0, -np.pi / 2).pose
    depth = np.full((48, 64), camera_height - height, np.float32)
    return Frame(depth=depth, camera=Camera(64, 48, 50, 50, 31.5, 23.5, pose), up="z")


@pytest.mark.parametrize("height", [0.3, 0.5, 0.7])
def test_a_low_camera_sees_the_floor(height):
    room, pipeline = generate_room(4), Pipeline("sparse")
    x, y, _ = standpoint(room, np.random.default_rng(0))
    view = view_from(room, height, np.arctan2(x, -y), -0.35)
    assert share_called("floor", pipeline.label(view.frame), is_class(view, "floor")) > 0.97


def test_a_bare_surface_close_up_is_floor_only_where_the_room_knows_that_it_is():
    close, everywhere = bare_level_surface(0, 0.3), np.ones((48, 64), bool)
    assert share_called("floor", Pipeline("sparse").label(close), everywhere) == 0
    pipeline = Pipeline("sparse", fuse=True)
    pipeline.label(bare_level_surface(0, 1.4))
    for x in np.arange(0, 3, 0.05):  # It crouches, and creeps on to floor that it has not seen.
        frame = bare_level_surface(0, max(1.4 - x, 0.3))
        frame.camera.pose[0, 3] = x
        result = pipeline.label(frame)
    assert result.epoch == 0
    assert share_called("floor", result, everywhere) == 1


@pytest.mark.parametrize("model", ["sparse", "vision-small"])
@pytest.mark.parametrize("name", ["record3d-book.r3d", "record3d-exr-desk", "polycam-book"])
def test_a_real_table_close_up_is_not_floor(data, encoder, name, model):
    pipeline, frames = Pipeline(model), list(open_recording(data / "recordings" / name).frames())
    for _, frame in frames[::4]:
        assert share_called("floor", pipeline.label(frame), frame.depth > 0) < 0.02


@pytest.mark.parametrize("model", ["sparse", "gsip"])
@pytest.mark.parametrize("share", [0.02, 0.05, 1])
def test_a_glossy_floor_changes_no_label_of_a_scan(room, model, share):
    points = room.frame.points[::2]
    images = points[(np.random.default_rng(0).random(len(points)) < share) & (points[:, 2] > 0.1)]
    plain, glossy = (
        roomsense.label(cloud, up="z", model=model).labels[: len(points)]
        for cloud in (points, np.concatenate([points, images * (1, 1, -1)]))
    )
    assert np.mean(plain == glossy) > 0.97


def test_a_glossy_floor_in_a_frame_is_floor():
    view = view_from(generate_room(4), 1.4, 1, -0.5)
    points, is_floor = decode(view.frame).world_points(), is_class(view, "floor").ravel()
    images = points[~is_floor][::10] * (1, 1, -1)
    frame = replace(view.frame, depth=None, image=None, points=np.concatenate([points, images]))
    result = Pipeline("sparse").label(frame)
    assert share_called("floor", result, np.flatnonzero(is_floor)) > 0.97


@pytest.mark.parametrize("side", [0.5, 1, 4])
def test_a_lone_level_patch_is_not_a_ceiling(side):
    patch = np.random.default_rng(0).random((4000, 3)) * (side, side, 0.005)
    assert share_called("ceiling", roomsense.label(patch, up="z"), slice(None)) == 0


@pytest.mark.parametrize("model", ["sparse", "gsip", "vision-small"])
def test_labels_depend_on_neither_the_order_of_points_nor_their_repeats(room, encoder, model):
    points, colors = room.frame.points[::5], room.frame.colors[::5]
    order = np.random.default_rng(0).permutation(np.arange(len(points)).repeat(2))
    first, again = (
        roomsense.label(points[each], colors[each], up="z", model=model).labels
        for each in (slice(None), order)
    )
    assert np.mean(first[order] == again) > 0.995
