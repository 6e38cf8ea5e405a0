import json
import shutil
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest

from helpers import is_class, run_cli, share_called
from roomsense import Client, Frame, InputError, Pipeline, load_model
from roomsense.client.local_server import local_server
from roomsense.evaluation.conditions import in_portrait
from roomsense.frames.decode import decode
from roomsense.labels import NYU50, label_sets
from roomsense.segmenters.models import model_folder
from roomsense.segmenters.vision import encoder as encoders
from roomsense.segmenters.vision.encoder_specs import ENCODERS
from roomsense.segmenters.vision.patches import LARGE, SMALL, bilinear_taps, blend, upright_view
from roomsense.segmenters.widened import WidenedSegmenter
from roomsense.support.errors import ModelError


@pytest.mark.parametrize("turns", range(4))
def test_the_image_is_upright_however_the_phone_is_held(views, turns):
    example = views[0]
    for _ in range(turns):
        example = in_portrait(example)
    cloud = decode(views[0].frame).cloud
    expected, expected_view = upright_view(cloud.view, SMALL)
    pixels, view = upright_view(decode(example.frame).cloud.view, SMALL)
    assert np.abs(pixels.astype(int) - expected).mean() < 0.2
    np.testing.assert_allclose(
        view.locate(cloud.points), expected_view.locate(cloud.points), atol=1e-4
    )


@pytest.mark.parametrize(
    ("shape", "expected"), [((480, 640), (336, 448)), ((360, 640), (294, 518))]
)
def test_images_keep_their_shape_in_whole_patches(views, shape, expected):
    view = replace(decode(views[0].frame).cloud.view, image=np.zeros((*shape, 3), np.uint8))
    assert upright_view(view, LARGE)[0].shape[:2] == expected


def test_sampling_a_ramp_returns_the_spot():
    rows, columns = np.indices((12, 16))
    ramp = np.stack([(columns + 0.5) / 16, (rows + 0.5) / 12], -1).reshape(-1, 2).astype(np.float32)
    spots = np.random.default_rng(0).uniform(0.05, 0.95, (200, 2)).astype(np.float32)
    np.testing.assert_allclose(blend(ramp, *bilinear_taps(spots, 12, 16)), spots, atol=1e-6)
    assert not blend(ramp, *bilinear_taps(-np.ones((1, 2), np.float32), 12, 16)).any()


def test_auto_uses_vision_only_where_there_is_an_image(views, encoder):
    frame, pipeline = views[0].frame, Pipeline()
    result = pipeline.label(frame)
    assert result.source == "vision"
    assert share_called("floor", result, is_class(views[0], "floor")) > 0.9
    assert pipeline.label(replace(frame, image=None)).source == "sparse"
    assert Pipeline("vision-small").label(frame).source == "vision-small"
    assert Pipeline(budget_ms=0.001).label(frame).source == "sparse"


def test_points_with_a_camera_get_the_depth_frames_labels(views, encoder):
    frame, pipeline = views[0].frame, Pipeline("vision-small")
    as_points = Frame(
        points=decode(frame).world_points(), camera=frame.camera, image=frame.image, up="z"
    )
    assert np.mean(pipeline.label(as_points).labels == pipeline.label(frame).labels.ravel()) > 0.99


@pytest.mark.parametrize(("model", "name"), [([], "small"), (["vision-large"], "base")])
def test_other_weights_are_refused_by_their_hash(tmp_path, monkeypatch, capsys, model, name):
    monkeypatch.setenv("ROOMSENSE_CACHE", str(tmp_path / "cache"))
    (tmp_path / "model.safetensors").write_bytes(b"something else")
    with pytest.raises(SystemExit, match=f"dinov2-{name}: its SHA-256"):
        run_cli(capsys, "pull", *model, "--from", tmp_path)
    assert not encoders.is_cached(ENCODERS[name])


def vision_copy(folder, **changes):
    shutil.copytree(model_folder("vision"), folder)
    manifest = json.loads((folder / "model.json").read_text())
    (folder / "model.json").write_text(json.dumps(manifest | changes))
    return folder


def test_the_base_encoder_is_never_fetched_unasked(tmp_path, monkeypatch):
    monkeypatch.setenv("ROOMSENSE_CACHE", str(tmp_path))
    monkeypatch.setattr(encoders, "_download", lambda spec: pytest.fail("a download began"))
    with pytest.raises(ModelError, match="roomsense pull vision-large"):
        load_model(vision_copy(tmp_path / "mine", encoder="base"))


def test_a_manifest_that_names_the_wrong_encoder_is_refused(tmp_path, base_encoder):
    with pytest.raises(ModelError, match="was not trained on that encoder"):
        load_model(vision_copy(tmp_path / "mine", encoder="base"))


def test_vision_large_gives_frames_without_an_image_to_sparse(views, base_encoder):
    frame, pipeline = views[0].frame, Pipeline("vision-large", "nyu50")
    result = pipeline.label(frame)
    assert (result.source, result.classes) == ("vision-large", NYU50)
    assert share_called("floor", result, is_class(views[0], "floor")) > 0.9
    bare = replace(frame, image=None)
    ours, theirs = (Pipeline(model, "nyu40").label(bare) for model in ("vision-large", "sparse"))
    assert ours.source == "sparse"
    assert np.array_equal(ours.labels, theirs.labels)


def test_once_it_is_pulled_auto_spends_spare_time_on_vision_large(views, base_encoder):
    frame = views[0].frame
    with local_server() as server:
        with Client(server.url, up="z", budget_ms=0, fuse=False) as client:
            best = client.label(frame)
        with Client(server.url, up="z") as client:
            assert (best.source, client.label(frame).source) == ("vision-large", "sparse")


def test_a_widened_segmenter_puts_each_class_in_its_new_place(views):
    sparse, cloud = load_model("sparse"), decode(views[0].frame).cloud.colored()
    wider = ("pipe", *reversed(sparse.classes))
    widened = WidenedSegmenter(sparse.without_image, sparse.classes, wider)
    probabilities = widened.segment(cloud)
    assert np.array_equal(probabilities[:, :0:-1], sparse.without_image.segment(cloud))
    assert not probabilities[:, 0].any()
    decided = widened.decide(cloud, None, label_sets(wider)["own"])
    assert np.array_equal(decided[:, 0], probabilities.argmax(axis=1))


def test_without_the_encoder_the_server_serves_sparse_and_says_so(tmp_path, monkeypatch, views):
    monkeypatch.setenv("ROOMSENSE_CACHE", str(tmp_path))
    monkeypatch.setenv("HF_HUB_CACHE", str(tmp_path))
    with local_server() as server:
        with Client(server.url, up="z", budget_ms=0) as client:
            assert "roomsense pull" in client.ready["notice"]
            assert client.label(views[0].frame).source == "sparse"
        with pytest.raises(InputError, match="roomsense pull"):
            Client(server.url, model="vision")
        with pytest.raises(InputError, match="roomsense pull vision-large"):
            Client(server.url, model="vision-large")


def test_serving_imports_no_heavy_library():
    code = (
        "import json, sys, roomsense.service.app, roomsense.cli.main;"
        "roomsense.load_model('gsip'); roomsense.load_model('auto');"
        "print(json.dumps([*sys.modules]))"
    )
    modules = json.loads(subprocess.check_output([sys.executable, "-c", code]))
    assert not {"torch", "open3d", "xgboost", "matplotlib"} & set(modules)
