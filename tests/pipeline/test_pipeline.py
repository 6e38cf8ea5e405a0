from dataclasses import replace

import numpy as np
import pytest

import roomsense
from helpers import is_class, share_called
from roomsense import Camera, Frame, InputError, Pipeline, Slimmer
from roomsense.evaluation.conditions import in_portrait, moved, without_camera, without_color
from roomsense.frames.decode import decode
from roomsense.labels import NYU40, label_sets
from roomsense.segmenters import sparse
from roomsense.synthetic.phone import phone_camera


def test_unprojection_follows_the_protocols_formula(views):
    frame = views[1].frame
    camera, d = frame.camera, frame.depth / 1000
    v, u = np.indices(d.shape)
    local = np.stack([d * (u - camera.cx) / camera.fx, -d * (v - camera.cy) / camera.fy, -d], -1)
    expected = local.reshape(-1, 3) @ camera.pose[:3, :3].T + camera.pose[:3, 3]
    readings = decode(frame)
    np.testing.assert_allclose(readings.world_points(), expected[readings.indices], atol=1e-5)


def test_points_take_the_colours_of_their_own_pixels(views):
    frame = views[0].frame
    pixels = np.random.default_rng(0).integers(0, 256, frame.image.shape, np.uint8)
    readings = decode(replace(frame, image=pixels.repeat(3, axis=0).repeat(3, axis=1)))
    assert np.array_equal(
        readings.cloud.colored().colors[:, :3], pixels.reshape(-1, 3)[readings.indices]
    )


def test_points_outside_a_narrower_image_camera_have_no_colour(views):
    frame = views[0].frame
    narrow = replace(frame.camera, fx=2 * frame.camera.fx, fy=2 * frame.camera.fy)
    known = decode(replace(frame, image_camera=narrow)).cloud.colored().colors[:, 3] > 0
    assert known.mean() == pytest.approx(0.25, abs=0.01)


@pytest.mark.parametrize("model", ["sparse", "gsip"])
@pytest.mark.parametrize("alter", [lambda view: view, without_color, without_camera])
def test_the_floor_is_found_with_or_without_colour_and_camera(views, model, alter):
    pipeline, right = Pipeline(model), []
    for view in map(alter, views):
        result = pipeline.label(view.frame)
        right += list(result.labels[is_class(view, "floor")] == result.classes.index("floor"))
    assert np.mean(right) > 0.93


@pytest.mark.parametrize("model", ["sparse", "gsip", "gsip-paper"])
def test_labels_repeat_and_ignore_the_worlds_yaw_and_origin(views, model):
    pipeline = Pipeline(model)
    first = pipeline.label(views[2].frame)
    assert np.array_equal(pipeline.label(views[2].frame).labels, first.labels)
    assert np.mean(pipeline.label(moved(views[2]).frame).labels == first.labels) > 0.99


def test_portrait_gives_the_same_cloud(views):
    upright, turned = decode(views[0].frame), decode(in_portrait(views[0]).frame)
    points = np.rot90(upright.cloud.points.reshape(192, 256, 3)).reshape(-1, 3)
    np.testing.assert_allclose(turned.cloud.points, points, atol=1e-5)


@pytest.mark.parametrize("model", ["sparse", "gsip-paper"])
def test_survey_coordinates_and_y_up_give_the_same_labels(room, model):
    points, colors = room.frame.points[::3], room.frame.colors[::3]
    first = roomsense.label(points, colors, up="z", model=model)
    far = points[:, [0, 2, 1]] * (1, 1, -1) + (512_000, 300, 4_100_000)
    assert np.mean(roomsense.label(far, colors, model=model).labels == first.labels) > 0.99


def test_missing_points_get_255_and_disturb_no_others(room):
    points = room.frame.points[::9]
    places = np.array([0, 0, 7, 500, len(points)])
    holes = [[np.nan] * 3, [np.inf, 0, 0], [0, -np.inf, 0], [1, 2, np.nan], [np.nan] * 3]
    labels = roomsense.label(np.insert(points, places, holes, axis=0), up="z").labels
    inserted = places + np.arange(5)
    assert (labels[inserted] == 255).all()
    assert np.array_equal(np.delete(labels, inserted), roomsense.label(points, up="z").labels)


def test_a_stray_point_below_does_not_lift_the_floor(room):
    result = roomsense.label(np.vstack([room.frame.points, [0, 0, -30]]), up="z")
    assert share_called("floor", result, np.append(is_class(room, "floor"), False)) > 0.97


@pytest.mark.parametrize("model", ["sparse", "gsip", "gsip-paper"])
@pytest.mark.parametrize("count", [0, 1, 2, 5, 70])
@pytest.mark.parametrize(
    "slimmer", [Slimmer(), Slimmer("none"), Slimmer("hierarchy", ratio=0.5, k=3)]
)
def test_tiny_clouds_are_answered(model, count, slimmer):
    points = np.random.default_rng(count).random((count, 3))
    result = Pipeline(model, slimmer=slimmer).label(
        Frame(points=points, colors=(points * 255).astype(int))
    )
    assert result.labels.shape == (count,)
    assert (result.labels < len(result.classes)).all()


def test_a_bare_wall_is_wall():
    camera = phone_camera(np.array([0, 0, 1.4]), yaw=0.4, pitch=0)
    result = Pipeline("sparse").label(Frame(depth=np.full((192, 256), 1.8), camera=camera, up="z"))
    assert share_called("wall", result, ...) > 0.95


def test_doubtful_readings_are_labelled_but_not_segmented(views):
    frame, pipeline = views[0].frame, Pipeline("sparse")
    confidence = np.full(frame.shape, 127, np.uint8)
    confidence[:, :100] = 0
    result = pipeline.label(replace(frame, confidence=confidence))
    without = pipeline.label(replace(frame, depth=np.where(confidence > 0, frame.depth, 0)))
    assert (without.labels[:, :100] == 255).all()
    assert (result.labels != 255).all()
    assert np.array_equal(result.labels[:, 100:], without.labels[:, 100:])
    assert (pipeline.label(replace(frame, confidence=0 * confidence)).labels != 255).all()


def test_tiles_agree_with_the_whole_room(room, monkeypatch):
    whole = roomsense.label(room.frame.points, up="z")
    monkeypatch.setattr(sparse, "_MAX_VOXELS", whole.kept * 3 // 4)
    assert np.mean(roomsense.label(room.frame.points, up="z").labels == whole.labels) > 0.95


def test_label_sets_add_up_probabilities():
    probabilities = np.zeros((1, 40), np.float32)
    probabilities[0, [NYU40.index(name) for name in ("bed", "chair", "sofa")]] = 0.4, 0.3, 0.3
    decided = {}
    for name, label_set in label_sets(NYU40).items():
        labels, confidence = label_set.decide(probabilities).T
        decided[name] = label_set.classes[labels[0]], confidence[0]
    assert decided == {"arkit": ("seat", 153)} | dict.fromkeys(
        ("indoor", "nyu13", "nyu40"), ("bed", 102)
    )
    assert (
        " ".join(label_sets(NYU40)["arkit"].classes)
        == "none wall floor ceiling table seat window door"
    )


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: Frame(points=np.zeros((5, 2))), "points has shape"),
        (lambda: Frame(points=np.zeros((5, 3)), colors=np.zeros((4, 3), int)), "colors has shape"),
        (
            lambda: Frame(points=np.zeros((5, 3)), colors=np.zeros((5, 3))),
            "colors must hold integers",
        ),
        (lambda: Frame(depth=np.zeros((2, 2))), "needs a camera"),
        (lambda: Camera(256, 192, 1400, 1400, 960, 720, np.eye(4)), "cx"),
        (lambda: roomsense.label([[0, 0, 0], [0, 0, 1], [1e30, 0, 0]], up="z"), "metres"),
        (lambda: Slimmer("random"), "needs ratio"),
        (lambda: Slimmer(cell=0.05, ratio=0.5), "not cell and ratio"),
        (lambda: Slimmer(ratio=30), "ratio must be"),
        (lambda: Pipeline("gsip", labels="arkit"), "use nyu13"),
        (lambda: roomsense.label(np.eye(3), up="z", model="gsip-paper"), "needs colours"),
    ],
)
def test_bad_input_is_refused_by_name(make, message):
    with pytest.raises(InputError, match=message):
        make()
