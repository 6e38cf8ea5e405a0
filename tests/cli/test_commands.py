import json
import shutil
import subprocess
import sys
from itertools import islice
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from helpers import is_class, run_cli, write_own_dataset
from roomsense import Client, Pipeline, Slimmer
from roomsense.client.encoded import EncodedFrame, EncodedFrames
from roomsense.client.local_server import local_server
from roomsense.client.replay import replay
from roomsense.client.report import summarise
from roomsense.evaluation.accuracy import Tally
from roomsense.evaluation.peak_memory import peak_bytes
from roomsense.evaluation.qoe import Measurement, Outcome
from roomsense.formats.scans import read_scan
from roomsense.frames.orientation import Orientation
from roomsense.pipeline.gather import gather
from roomsense.pipeline.profile import Profile
from roomsense.segmenters.models import model_folder

EXAMPLES = Path(__file__).parents[2] / "examples"


def run_example(name, *arguments):
    return subprocess.check_output([sys.executable, EXAMPLES / name, *arguments], text=True)


def test_the_demo_prints_latency_and_draws_the_room(tmp_path, capsys):
    assert "round trip" in run_cli(capsys, "demo", "--seconds", 1, "-o", tmp_path / "room.png")
    assert np.asarray(Image.open(tmp_path / "room.png")).std() > 20


def test_encoded_frames_keep_their_pace_and_turn_round():
    frames = EncodedFrames(map(EncodedFrame, range(3), [0, 1, 3], [b""] * 3, strict=True), "y")

    def played(start, fps, count):
        return [(due, frame.number) for due, frame in islice(frames.schedule(start, fps), count)]

    assert played(1, None, 5) == [(0, 1), (2, 2), (4, 1), (5, 0), (6, 1)]
    assert played(0, 10, 2) == [(0, 0), (0.1, 1)]


def test_replay_accounts_for_every_frame(server, views):
    frames = EncodedFrames.encode((i, view.frame) for i, view in enumerate(views))
    hurried = summarise(replay(frames, server.url, {}, clients=3, fps=100_000))
    assert hurried["offered"] == 18 == hurried["answered"] + hurried["skipped_by_client"]
    assert hurried["dropped_by_server"] == 0
    assert summarise(replay(frames, server.url, {"fuse": False}, fps=0))["sources"] == {"sparse": 6}


def test_gathering_takes_the_majority(views):
    frames = [(views[0].frame, np.full((192, 256), label, np.uint8)) for label in (1, 0, 1, 1)]
    cloud = gather(frames, ["a", "b"], Orientation.level("z"))
    assert set(cloud.labels) == {1}
    assert set(cloud.confidence) == {191}


def test_segment_keeps_every_point_as_it_was(tmp_path, capsys, room):
    millimetres = room.frame.points * 1000
    millimetres[3] = np.nan
    np.save(source := tmp_path / "room.npy", millimetres)
    output = tmp_path / "out.ply"
    with pytest.raises(SystemExit, match="--unit mm"):
        run_cli(capsys, "segment", source, "-o", output, "--unit", "m")
    assert "in mm" in run_cli(
        capsys, "segment", source, "-o", output, "--picture", tmp_path / "p.png"
    )
    scan = read_scan(output)
    assert np.array_equal(scan.points, millimetres, equal_nan=True)
    assert scan.properties["label"][3] == 255
    assert np.mean(scan.properties["label"][is_class(room, "floor")] == 1) > 0.97
    with pytest.raises(SystemExit, match="would replace the scan"):
        run_cli(capsys, "segment", output, "-o", output)


def test_scores_of_a_worked_example():
    tally = Tally(["a", "b", "c"])
    truth, guess = np.uint8([0, 0, 0, 1, 1, 255]), np.uint8([0, 0, 1, 1, 255, 2])
    tally.add(truth, guess, np.full(6, 204, np.uint8))
    summary = tally.summary()
    assert summary["iou"] == {"a": pytest.approx(200 / 3), "b": pytest.approx(100 / 3), "c": None}
    assert (summary["miou"], summary["accuracy"]) == pytest.approx((50, 60))
    assert summary["calibration_error"] == pytest.approx(0.2)


def test_qoe_of_the_papers_own_row():
    full = Measurement(Slimmer("none"), 1, 4210, 2830, 71.2)
    outcome = Outcome(Measurement(Slimmer(ratio=0.6), 0.6, 3069, 2400, 69.63), full)
    assert outcome.qoe(0.5) == pytest.approx(0.5 * 0.271 - 0.022, abs=1e-3)
    assert outcome.qoe(0.3, 0.2) == pytest.approx(0.3 * 0.271 + 0.2 * 0.152 - 0.022, abs=1e-3)


def test_peak_memory_sees_a_temporary_array():
    assert peak_bytes(lambda: np.ones(10_000_000).sum()) == pytest.approx(80e6, rel=0.1)


def test_tune_writes_a_profile_that_serve_follows(tmp_path, capsys, room):
    data, model, path = write_own_dataset(tmp_path), tmp_path / "mine", tmp_path / "profile.json"
    run_cli(capsys, "train", "gsip", data, "-o", model, "--rounds", 3, "--rows", 2000)
    sweep = ["tune", data, "--model", model, "--ratios", 0.05, 0.5, "--ks", 1, "-o", path]
    assert "hierarchy" in run_cli(capsys, *sweep)
    report = json.loads(run_cli(capsys, *sweep, "--weight", 0.7, "--json"))
    assert report["chosen"]["qoe_short"] == max(each["qoe_short"] for each in report["settings"])
    assert len(report["table"]) == 36
    assert (tmp_path / "profile.png").stat().st_size
    expected = Pipeline(model, slimmer=Profile.load(path).slimmer).label(room.frame)
    with (
        local_server("--profile", str(path)) as server,
        Client(server.url, up="z", budget_ms=0) as client,
    ):
        assert client.label(room.frame).kept == pytest.approx(expected.kept, rel=0.01)


def test_evaluate_names_classes_that_the_model_lacks(tmp_path, capsys):
    with pytest.raises(SystemExit, match="ground, top"):
        run_cli(capsys, "evaluate", write_own_dataset(tmp_path), "--model", "sparse")


def test_bench_times_every_task(capsys, monkeypatch, tmp_path):
    monkeypatch.setenv("ROOMSENSE_CACHE", str(tmp_path))  # The vision models would take minutes.
    small = "--most-points", 50_000, "--most-phones", 4, "--seconds", 0.5
    # The table `fresh` would compile everything again, and `turning` has a test of its own.
    tables = (
        "peers",
        "sizes",
        "scans",
        "files",
        "start",
        "rooms",
        "scenes",
        "phones",
        "link",
        "busy",
    )
    rows = json.loads(
        run_cli(capsys, "bench", *tables, "--count", 1, "--link", "50,5", "--json", *small)
    )
    tasks = {row["task"] for row in rows if row["ours_ms"] > 0}
    assert tasks >= {"sparse, round trip", "gsip, round trip", "grid", "1-NN", "hierarchy"}
    assert tasks >= {"memory, socket", "POST /v1/segment", "read LAZ", "--help", "1 at 30 Hz"}
    assert tasks >= {"50 Mbit/s, 5 ms each way; zstd", "beside uploads", "with every core taken"}


def test_the_library_examples(server):
    assert "floor" in run_example("01_label_an_array.py")
    assert "is floor" in run_example("02_stream_depth.py", server.url)
    assert "Free on floor" in run_example("08_watch_the_scene.py", server.url)
    assert "table: centre" in run_example("04_ask_for_the_scene.py", server.url)


def test_the_pytorch_example_makes_a_working_model(tmp_path, room):
    pytest.importorskip("torch", reason="PyTorch is the `train` extra")
    run_example("03_your_own_onnx.py", tmp_path)
    labels = Pipeline(tmp_path).label(room.frame).labels
    assert np.mean((labels == 0) == is_class(room, "floor")) > 0.95


def test_a_models_class_names_cannot_drive_the_terminal(tmp_path, capsys, room):
    folder = shutil.copytree(model_folder("sparse"), tmp_path / "model")
    manifest = json.loads((folder / "model.json").read_text())
    manifest["classes"][1] = "\x1b[2Jfloor\x9b\n"
    (folder / "model.json").write_text(json.dumps(manifest))
    np.save(scan := tmp_path / "scan.npy", room.frame.points)
    table = run_cli(capsys, "segment", scan, "-o", tmp_path / "out.ply", "--model", folder)
    assert r"\x1b[2Jfloor\x9b\n" in table
    with pytest.raises(SystemExit) as refusal:
        run_cli(capsys, "segment", scan, "-o", tmp_path / "\x1b[2J.txt")
    assert r"\x1b[2J" in str(refusal.value)
