import numpy as np
from PIL import Image

from roomsense.evaluation.benchmarks.turning import first_second, turning_views
from roomsense.formats.dataset import Dataset
from roomsense.frames.decode import decode
from roomsense.labels import NYU50
from roomsense.synthetic.phone import phone_camera, render
from roomsense.synthetic.room import generate_room


def pixels_of(frame):
    image = Image.fromarray(decode(frame).cloud.view.pixels(1000))
    return np.asarray(image.resize(frame.depth.shape[::-1]), int)


def test_a_turned_view_is_what_its_camera_would_have_seen():
    room = generate_room(1)
    wide = render(room, phone_camera(np.array([0.3, -1.0, 1.5]), 0.4, -0.5, (256, 192)))
    views = list(turning_views(wide))
    first, last = (view.frame.camera.pose[:3, 2] for view in (views[0], views[-1]))
    assert (len(views), round(np.degrees(np.arccos(first @ last)))) == (30, 20)
    for view in views[0], views[-1]:
        seen = render(room, view.frame.camera)
        assert np.mean(view.labels == seen.labels) > 0.98
        assert np.median(np.abs(view.frame.depth / seen.frame.depth - 1)) < 0.005
        assert np.median(np.abs(pixels_of(view.frame) - pixels_of(seen.frame))) < 6


def test_the_first_second_is_scored(views, monkeypatch, tmp_path):
    monkeypatch.setenv("ROOMSENSE_CACHE", str(tmp_path))  # Then only `sparse` runs.
    stream, alone = first_second("generated", Dataset(NYU50, [lambda: views[0]]))
    assert stream.details["mIoU"] > 0.7 * alone.details["mIoU"] > 20
