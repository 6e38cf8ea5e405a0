import json

import numpy as np
import pytest
import xgboost

from helpers import run_cli, write_own_dataset
from roomsense import Pipeline, load_model
from roomsense.evaluation.benchmarks import stock
from roomsense.frames.cloud import Cloud
from roomsense.frames.decode import decode
from roomsense.geometry.simplify import grid_subset
from roomsense.segmenters.base import softmax
from roomsense.segmenters.gsip.attributes import paper_attributes
from roomsense.segmenters.gsip.hops import hop_features
from roomsense.segmenters.gsip.xgboost_format import from_xgboost, to_xgboost
from roomsense.training.gsip import boost


@pytest.fixture(scope="module")
def cloud(views):
    """With noise, so that no neighbours tie and no normal is undefined."""
    cloud = decode(views[0].frame).cloud.colored()
    points = cloud.points + np.random.default_rng(0).normal(0, 0.004, cloud.points.shape)
    cloud = Cloud(points.astype(np.float32), cloud.colors, has_camera=True)
    return cloud.take(grid_subset(cloud.points, 0.04).kept)


def test_attributes_match_numpy(cloud):
    plain = stock.plain_attributes(cloud.points, cloud.unit_colors()[:, :3], np.zeros(3), 0.04)
    ours = paper_attributes(cloud, 0.04).values
    assert ours.shape == (len(cloud), 21)
    assert np.mean(np.abs(ours - plain).max(axis=1) < 1e-3) > 0.999


@pytest.mark.parametrize("count", [1, 3, 9, 200, 10**6])
def test_hops_match_numpy(cloud, count):
    attributes = paper_attributes(cloud.take(np.arange(len(cloud))[:count]), 0.04)
    features = hop_features(
        attributes, 0.04, scales=[(0.5, 2.0), (0.1, 0.7), (0.0, 1.0), (1.0, 3.0)]
    )
    plain = stock.plain_hops(attributes.positions, attributes.values, features.scales)
    assert plain.shape[1] == 205
    np.testing.assert_allclose(features.rows(slice(None)), plain, atol=1e-4)


def test_features_do_not_depend_on_the_origin(cloud):
    points = np.round(cloud.points * 2**14) / 2**14  # So that the shift is exact in float32.
    here, there = (
        hop_features(paper_attributes(Cloud(points + shift, cloud.colors), 0.04), 0.04).rows(
            slice(None)
        )
        for shift in (0, 100)
    )
    assert np.mean(np.abs(here - there).max(axis=1) < 1e-4) > 0.999


@pytest.mark.parametrize("dtype", [np.float32, np.float16])
def test_the_tree_walk_matches_xgboost(dtype):
    rng = np.random.default_rng(0)
    rows = rng.normal(1, 0.01, (4000, 12)).astype(np.float32)
    labels = (rows[:, :3].argmax(axis=1) + (rng.random(4000) < 0.2)) % 3
    labels[rows[:, 5] > 1.025] = 3  # A rare class gives shallow trees, and class 4 none.
    booster = boost(rows[:3000].astype(dtype), labels[:3000], classes=5, rounds=12)
    forest = from_xgboost(json.loads(booster.save_raw("json")), dtype == np.float16)
    theirs = booster.inplace_predict(rows.astype(dtype))
    np.testing.assert_allclose(softmax(forest.margins(rows)), theirs, atol=1e-5)
    rebuilt = xgboost.Booster(model_file=bytearray(json.dumps(to_xgboost(forest, 12)).encode()))
    np.testing.assert_allclose(rebuilt.inplace_predict(rows), theirs, atol=1e-5)


def test_the_stock_pipeline_gives_the_same_labels_on_the_same_points(cloud):
    gsip = load_model("gsip-paper").without_image
    plain = stock.StockPipeline(gsip, lambda points, colors, cell: (points, colors)).label(cloud)
    assert np.mean(gsip.segment(cloud).argmax(axis=1) == plain) > 0.999


@pytest.mark.parametrize("options", [[], ["--bits", 16], ["--attributes", "phone"]])
def test_a_users_own_classes_train_and_evaluate(tmp_path, capsys, options, room):
    data, folder = write_own_dataset(tmp_path), tmp_path / "mine"
    train = ["train", "gsip", data, "-o", folder, "--rounds", 4, "--rows", 3000, *options]
    run_cli(capsys, *train)
    summary = json.loads(run_cli(capsys, "evaluate", data, "--model", folder, "--json"))
    assert summary["miou"] > 85
    assert summary["iou"]["unseen"] is None
    assert Pipeline(folder).label(room.frame).classes == ("ground", "top", "rest", "unseen")
    with pytest.raises(SystemExit, match="already holds a model"):
        run_cli(capsys, *train)
