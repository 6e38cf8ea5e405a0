"""The measures themselves, against worked answers. Generated rooms say nothing of accuracy."""

import json
import re
from dataclasses import replace

import numpy as np
import pytest

from helpers import is_class, run_cli, write_labelled_ply
from roomsense.evaluation.accuracy import FINE_CLASSES, Tally, choose_scoring
from roomsense.evaluation.evaluate import evaluate, format_evaluation
from roomsense.evaluation.floor import floor_shares, mirrored
from roomsense.evaluation.named_boxes import score_frame
from roomsense.evaluation.point_order import unchanged_shares
from roomsense.evaluation.shares import Shares
from roomsense.formats.dataset import Example
from roomsense.formats.datasets.arkitscenes import AnnotatedBox
from roomsense.frames.frame import Frame
from roomsense.frames.result import Result
from roomsense.geometry.rotations import TO_Z_UP, yaw_rotation
from roomsense.labels import NO_LABEL, NYU40, NYU50, label_sets
from roomsense.pipeline.slimmer import Slimmer
from roomsense.segmenters.base import Segmenter
from roomsense.segmenters.models import Model
from roomsense.support.errors import InputError
from roomsense.synthetic.labelled_surface import LabelledSurface
from roomsense.synthetic.phone import phone_camera

CLASSES = ("floor", "table")


class Rule(Segmenter):
    """A model that says floor wherever a rule of the cloud's points holds."""

    name, cell = "rule", 0.05

    def __init__(self, is_floor):
        self.is_floor = is_floor

    def segment(self, cloud, cell):
        return np.eye(2, dtype=np.float32)[np.where(self.is_floor(cloud.points), 0, 1)]


def model_of(is_floor, classes=CLASSES):
    return Model("rule", classes, (Rule(is_floor),), Rule(is_floor), 0.1)


def sheet(side, height):
    x, y = np.mgrid[-side / 2 : side / 2 : 0.04, -side / 2 : side / 2 : 0.04].reshape(2, -1)
    return np.column_stack([x, y, np.full(len(x), height)])


@pytest.fixture(scope="module")
def floor_and_table():
    """A red floor of 4 x 4 m, and over its corner a blue table top."""
    floor, table = sheet(4, 0), sheet(1, 0.75) + np.array([1.4, 1.4, 0])
    labels = np.repeat(np.uint8([0, 1]), [len(floor), len(table)])
    colors = np.uint8([[200, 0, 0], [0, 0, 200]])[labels]
    return Example(Frame(points=np.vstack([floor, table]), colors=colors, up="z"), labels)


def percents(summary):
    return {row: round(share["percent"]) for row, share in summary["shares"].items()}


@pytest.mark.parametrize("up", "yz")
def test_a_view_of_a_scan_shows_the_nearest_surface(floor_and_table, up):
    frame = floor_and_table.frame
    far_away = replace(frame, points=(frame.points + 5e5) @ TO_Z_UP[up], up=up)
    surface = LabelledSurface(Example(far_away, floor_and_table.labels))
    eye = surface.points[surface.labels == 1].mean(axis=0) + np.array([0, 0, 1.25])
    view = surface.view(phone_camera(eye, 0, -np.pi / 2))
    # Looking straight down, the table is 164 pixels wide, and the floor ends at column 187.
    for row, column, depth, label in (96, 128, 1.25, 1), (96, 20, 2, 0), (96, 240, 0, NO_LABEL):
        assert view.frame.depth[row, column] == pytest.approx(depth, abs=1e-3)
        assert view.labels[row, column] == label
    assert view.frame.image[96, [128, 20]].tolist() == [[0, 0, 200], [200, 0, 0]]
    assert (view.labels[20:172, 52:204] == 1).all()


def test_the_floor_rows_tell_a_model_that_assumes_a_standing_camera(floor_and_table):
    model = model_of(lambda points: points[:, 2] < -1)
    shares = percents(floor_shares([floor_and_table], CLASSES, model, Slimmer()))
    assert [shares[f"from {height} m up"] for height in (0.3, 0.5, 0.7, 1.4)] == [0, 0, 0, 100]
    assert (shares["after a crouch and a turn"], shares["a close table is not floor"]) == (0, 100)


def test_a_model_that_trusts_the_lowest_point_is_shown_no_reflections(floor_and_table):
    model = model_of(lambda points: points[:, 2] < points[:, 2].min() + 0.1)
    shares = percents(floor_shares([floor_and_table], CLASSES, model, Slimmer()))
    assert (shares["from 0.3 m up"], shares["after a crouch and a turn"]) == (100, 100)
    assert (shares["as a scan"], shares["with 5% mirrored"]) == (100, 100)


def test_mirrored_points_are_added_under_the_floor(floor_and_table):
    points, count = mirrored(floor_and_table, 0).points, len(floor_and_table.labels)
    np.testing.assert_array_equal(points[:count], floor_and_table.frame.points)
    assert points[count:, 2].tolist() == [-0.75] * round(0.05 * count)


def test_the_floor_measure_says_what_the_data_lacks(floor_and_table, views):
    model = model_of(None)
    with pytest.raises(InputError, match="class named floor"):
        floor_shares([floor_and_table], ("ground", "table"), model, Slimmer())
    with pytest.raises(InputError, match="whole scans"):
        floor_shares(views, NYU40, model, Slimmer())
    with pytest.raises(InputError, match="no scan has a level floor"):
        floor_shares([floor_and_table], (*"ab", "floor"), model, Slimmer())


def test_only_a_model_that_heeds_the_order_loses_labels(floor_and_table):
    by_height = model_of(lambda points: points[:, 2] < points[:, 2].mean())
    by_order = model_of(lambda points: np.arange(len(points)) < len(points) / 2)
    steady, unsteady = (
        percents(unchanged_shares([floor_and_table], model, Slimmer("none")))
        for model in (by_height, by_order)
    )
    assert steady == {"reversed": 100, "shuffled": 100, "doubled": 100}
    assert unsteady["reversed"] == 0 and 45 < unsteady["shuffled"] < 55


def test_points_in_boxes_of_a_worked_example():
    # Points lie along the diagonal x = y, and each comes seven times, as one in seven is scored.
    places = np.arange(6).repeat(7)
    frame = Frame(points=places[:, None] * (1.0, 1, 0), up="z")
    labels = np.uint8([0, 0, 1, 1, 1, NO_LABEL])[places]
    result = Result(labels, labels, ("storage", "chair"), 0, "", {}, False)
    along = yaw_rotation(np.pi / 4).T
    boxes = [
        AnnotatedBox(kind, np.array([middle, middle, 0]), np.array([length, 0.1, 0.1]), along)
        for kind, middle, length in [
            ("cabinet", 1.5, 4.5),  # points 0 to 3
            ("cabinet", 0, 1),  # point 0 again
            ("stool", 4.5, 2),  # points 4 and 5
            ("chair", 2.5, 2),  # points 2 and 3
            ("oven", 1, 1),
            ("bed", 9, 1),
        ]
    ]
    score_frame(shares := Shares(), frame, result, boxes)
    assert shares.summary() == {
        "storage": {"percent": 50, "points": 4},
        "chair": {"percent": 75, "points": 4},
        "oven": {"percent": 0, "points": 1},
    }


def test_the_fine_mean_is_over_the_fine_classes_that_occur():
    truth, labels = (
        np.uint8([NYU50.index(name) for name in names.split()])
        for names in ("stove stove bin wall stairs", "stove wall bin wall wall")
    )
    (tally := Tally(NYU50)).add(truth, labels, truth)
    assert tally.summary()["fine_miou"] == 75
    (tally := Tally(("wall", FINE_CLASSES[0]))).add(*np.uint8([[0, 1]] * 3))
    assert tally.summary()["fine_miou"] is None


@pytest.mark.parametrize("model_classes", [NYU40, NYU50])
@pytest.mark.parametrize("data_classes", [NYU40, NYU50])
@pytest.mark.parametrize("labels", [None, "nyu13", "nyu40"])
def test_a_stove_is_scored_as_finely_as_both_sides_allow(model_classes, data_classes, labels):
    scoring = choose_scoring(model_of(None, model_classes), data_classes, labels)
    names = {
        side.classes[
            side.group_of[classes.index("stove" if "stove" in classes else "otherstructure")]
        ]
        for side, classes in ((scoring.predicted, model_classes), (scoring.truth, data_classes))
    }
    indoor = "stove" if model_classes == data_classes == NYU50 else "other"
    assert names == {{None: indoor, "nyu13": "objects", "nyu40": "otherstructure"}[labels]}


@pytest.mark.parametrize(
    ("classes", "name"),
    [(label_sets(NYU40)["indoor"].classes, "other"), (NYU40[::-1], "otherstructure")],
)
def test_a_users_model_without_the_fine_classes_is_still_scored(classes, name):
    truth = choose_scoring(model_of(None, classes), NYU50, None).truth
    assert truth.classes[truth.group_of[NYU50.index("stove")]] == name


def test_a_model_with_the_fine_classes_gets_their_mean_printed(floor_and_table):
    rule = Rule(lambda points: points[:, 2] < points[:, 2].mean())
    rule.segment = lambda *given: Rule.segment(rule, *given) @ np.eye(50, dtype="f4")[[1, 40]]
    model = Model("rule", NYU50, (rule,), rule, 0.1)
    example = Example(floor_and_table.frame, np.uint8([1, 40])[floor_and_table.labels])
    summary = evaluate([example], model, choose_scoring(model, NYU50, "nyu50"), Slimmer())
    assert re.search("fine classes +100.0", format_evaluation(summary))


def test_the_command_prints_each_measure(tmp_path, capsys, room):
    (tmp_path / "classes.txt").write_text("wall\nfloor")
    labels = is_class(room, "floor")[::4].astype(np.uint8)
    write_labelled_ply(tmp_path / "room.ply", room.frame.points[::4], labels, labels, ())
    command = "evaluate", tmp_path, "--model", "sparse", "--measure"
    assert percents(json.loads(run_cli(capsys, *command, "floor", "--json")))["as a scan"] > 90
    assert f"{2 * len(labels):,}" in run_cli(capsys, *command, "order").split("doubled")[1]
    with pytest.raises(SystemExit, match="--measure order cannot be combined with --fuse"):
        run_cli(capsys, *command, "order", "--fuse", 0)
