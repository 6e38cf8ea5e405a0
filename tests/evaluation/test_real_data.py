"""The figures in the docs, as floors."""

import csv
import json

import numpy as np
import pytest

from helpers import run_cli
from roomsense.client.encoded import EncodedFrames
from roomsense.client.replay import replay
from roomsense.evaluation.accuracy import Tally
from roomsense.formats.datasets import open_dataset
from roomsense.formats.images import read_image
from roomsense.formats.recordings import open_recording
from roomsense.formats.scans import read_scan
from roomsense.frames.decode import decode
from roomsense.labels import NYU13, NYU40, NYU50, label_sets


def heights_and_names(data, server, name, fuse):
    """Every reading's height above the floor, whether it is level, and its class."""
    encoded = EncodedFrames.encode(open_recording(data / "recordings" / name).frames(True))
    (playback,) = replay(
        encoded, server.url, {"budget_ms": 0, "fuse": fuse}, fps=0, keep_labels="all"
    )
    heights, is_level, labels = [], [], []
    for index in range(0, len(encoded.kept), 3):
        frame = encoded.kept[index].decoded(encoded.up)
        readings = decode(type(frame)(depth=frame.depth, camera=frame.camera))
        points = np.full((frame.depth.size, 3), np.nan)
        points[readings.indices] = readings.world_points()
        points = points.reshape(*frame.shape, 3)
        normals = np.cross(
            points[6:, 3:-3] - points[:-6, 3:-3], points[3:-3, 6:] - points[3:-3, :-6]
        )
        is_level.append(np.abs(normals[..., 1]) > 0.95 * np.linalg.norm(normals, axis=2))
        heights.append(points[3:-3, 3:-3, 1])
        labels.append(
            np.frombuffer(dict(playback.history)[index], np.uint8).reshape(frame.shape)[3:-3, 3:-3]
        )
    heights, is_level = np.ravel(heights), np.ravel(is_level)
    counts, edges = np.histogram(heights[is_level & (heights < -1)], np.arange(-3, -1, 0.01))
    names = np.array([entry["name"] for entry in playback.ready["classes"]] + [""] * 256)
    return heights - edges[counts.argmax()] - 0.005, is_level, names[np.ravel(labels)]


@pytest.mark.parametrize("name", ["stray-room", "stray-table"])
@pytest.mark.parametrize("fuse", [False, True])
def test_an_iphones_floor_and_tables(data, server, name, fuse):
    heights, is_level, names = heights_and_names(data, server, name, fuse)
    floor = np.mean(names[np.abs(heights) < 0.03] == "floor")
    table = np.mean(names[is_level & (heights > 0.6) & (heights < 1)] == "table")
    print(f"{name}, fuse {fuse}: floor {floor:.1%}, table {table:.1%}")
    assert floor >= 0.98
    assert table >= 0.9 or name != "stray-room"


def test_the_corridors_doors_are_found(data, encoder, tmp_path, capsys):
    output = tmp_path / "out.ply"
    run_cli(capsys, "segment", data / "recordings/3dscannerapp-corridor", "-o", output)
    assert np.mean(read_scan(output).properties["label"] == 3) > 0.03


def test_replay_saves_a_recording_with_video(data, server, tmp_path, capsys):
    options = ["--url", server.url, "--duration", 1, "--json", "-o", tmp_path / "out.ply"]
    report = json.loads(
        run_cli(capsys, "replay", data / "recordings/3dscannerapp-corridor", *options)
    )
    assert report["answered"] >= 1
    assert {0, 1} <= set(read_scan(tmp_path / "out.ply").properties["label"])


def test_the_label_sets_are_the_datasets(data):
    meta = json.loads((data / "nyuv2/meta.json").read_text())
    assert (tuple(meta["classes40"][1:]), tuple(meta["classes13"][1:])) == (NYU40, NYU13)
    assert [group + 1 for group in label_sets(NYU40)["nyu13"].group_of] == meta["map40to13"][1:]


def test_the_fine_classes_are_whole_and_sum_back_to_the_forty(data):
    rows = csv.DictReader((data / "nyuv2/frames.csv").read_text().splitlines())
    ids = [row["id"] for row in rows if row["split"] == "val"]
    for name, example in zip(ids, open_dataset(data / "nyuv2", "val", "test"), strict=True):
        coarse, fine = (read_image(data / f"nyuv2/{kind}/{name}.png") for kind in ("label", "fine"))
        summed = label_sets(NYU50)["nyu40"].regroup(example.labels)
        np.testing.assert_array_equal(summed + np.uint8(1), coarse)
        np.testing.assert_array_equal(example.labels[fine > 0], fine[fine > 0] + 39)


def test_a_real_kitchens_cabinets_are_storage(data, capsys):
    command = "evaluate", data / "arkitscenes", "--model", "sparse", "--limit", 30
    summary = json.loads(run_cli(capsys, *command, "--json"))
    assert summary["examples"] == 60
    assert summary["shares"]["storage"]["percent"] > 60
    assert summary["scenes"]["all walks"]["true"] == 33 + 31
    # Thirty frames show little wall, so this share is rougher than that of a whole walk.
    assert summary["scenes"]["all walks"]["wall_seen_through"] < 0.05
    with pytest.raises(SystemExit, match="ARKitScenes cannot be combined with --narrow"):
        run_cli(capsys, *command, "--narrow")


def test_a_quests_small_office_has_its_desk_and_its_walls(data, capsys, tmp_path):
    for name in "office_small.json", "office_small.ply":
        (tmp_path / name).symlink_to(data / "quest" / name)
    command = "evaluate", tmp_path, "--pictures", tmp_path / "pictures", "--json"
    for way, row in json.loads(run_cli(capsys, *command))["scenes"].items():
        assert (row["right"], row["reported"]) == (1, 1)
        assert min(row["wall_right"], row["wall_found"]) > 0.97
        assert (tmp_path / "pictures" / f"{way.replace(', ', '-')}.png").exists()


def test_the_score_of_a_third_partys_pointnet_is_reproduced(data):
    tally = Tally(range(13))
    for path in (data / "s3dis/test").glob("*.ply"):
        columns = read_scan(path).properties
        tally.add(columns["label"], columns["pointnet"], columns["label"])
    assert tally.summary()["miou"] == pytest.approx(63.4, abs=0.05)


@pytest.mark.parametrize(
    ("options", "least"),
    [
        (["--model", "sparse"], 52),
        (["--model", "sparse", "--no-color"], 47.5),
        (["--model", "sparse", "--narrow", "--arcore-smoothed"], 47),
        (["--model", "gsip"], 38),
        (["--model", "vision-small"], 65),
    ],
)
def test_accuracy_on_nyuv2(data, capsys, request, options, least):
    if "vision-small" in options:
        request.getfixturevalue("encoder")
    output = run_cli(capsys, "evaluate", data / "nyuv2", "--labels", "nyu13", "--json", *options)
    assert json.loads(output)["miou"] >= least
