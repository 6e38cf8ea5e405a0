"""Scans labelled through views of them."""

from dataclasses import replace

import numpy as np
import pytest

import roomsense
from roomsense import Camera, load_model
from roomsense.formats.scan import Scan
from roomsense.geometry.viewpoints import choose_poses
from roomsense.labels import NO_LABEL, NYU40
from roomsense.pipeline import scan_views
from roomsense.pipeline.scan_surface import ScanSurface
from roomsense.pipeline.scans import for_scans, label_levelled, level_scan
from roomsense.segmenters.base import Segmenter
from roomsense.synthetic.phone import render
from roomsense.synthetic.room import generate_room


class RedIsPicture(Segmenter):
    """An image model that knows one thing, and that only from the image."""

    strength = 100

    def segment(self, cloud, cell=None):
        red, green = cloud.view.colors(cloud.points)[:, :2].T.astype(int)
        probabilities = np.full((len(cloud), 50), 1 / 50, np.float32)
        probabilities[red - green > 200] = np.eye(50)[NYU40.index("picture")]
        return probabilities


@pytest.fixture(scope="module")
def poster(room):
    """The room in grey, with a red square painted on one wall."""
    points = room.frame.points
    x, y, z = points.T
    is_red = (room.labels == NYU40.index("wall")) & (y > y.max() - 0.02) & (abs(x) < 0.6)
    is_red &= abs(z - 1.7) < 0.4
    assert is_red.sum() > 100
    return points, np.where(is_red[:, None], (255, 0, 0), 128).astype(np.uint8), is_red


def test_chosen_views_stand_in_the_room_and_show_what_a_ray_tracer_does(room):
    points, truth = room.frame.points.astype(np.float32), generate_room(2)
    surface, poses = ScanSurface(points, None), choose_poses(points, 6)
    assert len({pose.tobytes() for pose in poses}) == 6
    for pose in poses:
        assert (np.abs(pose[:2, 3]) < truth.size[:2] / 2).all()
        camera = Camera(80, 60, 56, 56, 39.5, 29.5, pose)
        drawn, traced = surface.view(camera)[0].depth, render(truth, camera).frame.depth / 1000
        assert np.mean(np.abs(drawn - traced) < 0.05) > 0.6


@pytest.mark.parametrize("most_voxels", [100_000, 15_000], ids=["whole", "in tiles"])
def test_what_only_the_views_show_reaches_the_points(poster, most_voxels, monkeypatch):
    monkeypatch.setattr(scan_views, "_MOST_TILE_VOXELS", most_voxels)
    points, colors, is_red = poster
    sparse = load_model("sparse")
    model = replace(sparse, name="red", with_image=(RedIsPicture("red", 0.06),))
    far_with_y_up = np.vstack([points[:, [0, 2, 1]] * (1, 1, -1) + 5e5, [np.nan] * 3])
    result = roomsense.label(far_with_y_up, np.vstack([colors, colors[:1]]), up="y", model=model)
    plain = roomsense.label(points, colors, up="z")
    is_picture = result.labels[:-1] == result.classes.index("picture")
    assert is_picture[is_red].mean() > 0.6
    assert np.mean(result.labels[:-1] == plain.labels) > 0.85
    assert np.flatnonzero(result.labels == NO_LABEL).tolist() == [len(points)]


@pytest.mark.parametrize("count", [0, 1, 3, 2000])
def test_a_cloud_with_nowhere_to_stand_is_still_labelled(encoder, count):
    points = np.random.default_rng(0).random((count, 3))
    result = roomsense.label(points, np.zeros((count, 3), np.uint8), up="z", model="vision")
    assert (result.labels.shape, NO_LABEL in result.labels) == ((count,), False)


def test_only_a_vision_model_and_a_coloured_cloud_get_views(encoder, room):
    points, colors = room.frame.points[::4], room.frame.colors[::4]
    sources = [
        roomsense.label(points, given, up="z", model=model).source
        for model, given in [("auto", colors), ("vision", None), ("vision-small", colors)]
    ]
    assert sources == ["sparse", "sparse", "vision-small"]
    assert roomsense.label(points, colors, up="z", model=load_model("auto")).source == "sparse"


def test_a_scan_file_gets_views_by_default(encoder, room):
    scan = Scan(room.frame.points[::40], room.frame.colors[::40])
    assert (
        label_levelled(
            level_scan(scan, "z"), load_model(for_scans("auto", True)), None, None
        ).source
        == "vision"
    )
