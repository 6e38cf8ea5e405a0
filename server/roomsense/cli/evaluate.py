"""Measure a model's accuracy on labelled data."""

import json
from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from roomsense.cli import options
from roomsense.support.errors import InputError

if TYPE_CHECKING:
    from roomsense.pipeline.slimmer import Slimmer

# In the order in which they are applied: a sensor's pixels span the view before it is narrowed.
_CONDITIONS = {
    "arcore": "degrade the depth like ARCore's raw kind",
    "arcore_smoothed": "degrade the depth like ARCore's smoothed kind",
    "arcore_pixels": "score only what --arcore keeps",
    "narrow": "keep the middle 34 degrees across, as a phone held upright sees",
    "portrait": "turn the sensor on its side",
    "no_color": "withhold images and colours",
    "no_camera": "pass frames as bare clouds",
    "moved": "yaw the world and move it 100 m",
}
_IOU_OPTIONS = ("labels", "budget_ms", "fuse")


def add_arguments(parser: ArgumentParser) -> None:
    options.add_data(
        parser, "test", "NYUv2, S3DIS, ScanNet, ARKitScenes, Quest rooms, or PLY files"
    )
    options.add_model(parser)
    parser.add_argument(
        "--measure",
        choices=("iou", "floor", "order"),
        help="iou: each class's (the default); floor: a scan's floor from low cameras and with "
        "reflections; order: the labels that stay when points are reordered or doubled. "
        "ARKitScenes and Quest rooms are always scored by their boxes",
    )
    parser.add_argument("--limit", type=options.number(int, 1), help="use only this many examples")
    parser.add_argument("--budget-ms", type=options.number(float, 0), help="default: none")
    parser.add_argument(
        "--fuse",
        type=options.number(float, 0),
        metavar="S",
        help="repeat each frame into a fresh memory for this long, and score the last answer",
    )
    parser.add_argument(
        "--pictures", type=Path, metavar="FOLDER", help="draw each scene beside its true boxes"
    )
    options.add_json(parser)
    conditions = parser.add_argument_group("conditions, which can be combined")
    for name, text in _CONDITIONS.items():
        conditions.add_argument(_flag(name), action="store_const", const=True, help=text)
    options.add_slimmer(parser)


def run(args: Namespace) -> None:
    from roomsense.evaluation.evaluate import format_evaluation
    from roomsense.evaluation.named_boxes import named_in_boxes
    from roomsense.evaluation.scenes.real_rooms import quest_comparisons
    from roomsense.evaluation.scenes.report import format_scenes, summarise
    from roomsense.evaluation.shares import format_shares
    from roomsense.formats.datasets.arkitscenes import annotated_recordings
    from roomsense.formats.datasets.quest import quest_rooms
    from roomsense.pipeline.slimmer import Slimmer
    from roomsense.segmenters.models import for_bare_clouds, load_model

    slimmer = Slimmer().overridden(options.slimmer_options(args))
    if recordings := annotated_recordings(args.data):
        _refuse(args, "ARKitScenes", "measure", "split", *_IOU_OPTIONS, *_CONDITIONS)
        model = load_model(args.model, args.provider)
        summary = named_in_boxes(recordings, model, slimmer, args.limit, args.pictures)
    elif rooms := quest_rooms(args.data)[: args.limit]:
        _refuse(args, "Quest rooms", "measure", "split", *_IOU_OPTIONS, *_CONDITIONS)
        model = load_model(for_bare_clouds(args.model), args.provider)
        scenes = (each for room in rooms for each in quest_comparisons(room, model, slimmer))
        summary = {"model": model.name, "scenes": summarise(scenes, args.pictures)}
    else:
        _refuse(args, "data without true boxes", "pictures")
        summary = _measure_dataset(args, slimmer)
    tables = [format_shares(summary)] if "shares" in summary else []
    tables += [format_scenes(summary["scenes"])] if "scenes" in summary else []
    print(
        json.dumps(summary, indent=2)
        if args.json
        else "\n\n".join(tables) or format_evaluation(summary)
    )


def _measure_dataset(args: Namespace, slimmer: Slimmer) -> dict[str, Any]:
    from tqdm import tqdm

    from roomsense.evaluation.accuracy import choose_scoring
    from roomsense.evaluation.conditions import CONDITIONS
    from roomsense.evaluation.evaluate import evaluate
    from roomsense.evaluation.floor import floor_shares
    from roomsense.evaluation.point_order import unchanged_shares
    from roomsense.formats.datasets import open_dataset
    from roomsense.segmenters.models import load_model

    if args.measure in ("floor", "order"):
        _refuse(args, f"--measure {args.measure}", *_IOU_OPTIONS)
    if args.arcore_smoothed:
        _refuse(args, "--arcore-smoothed", "arcore")
    data = open_dataset(args.data, args.split, "test").spread(args.limit)
    model = load_model(args.model, args.provider)
    examples = iter(tqdm(data, "evaluating", leave=False, disable=None))
    for name in _CONDITIONS:
        if getattr(args, name):
            examples = map(CONDITIONS[name], examples)
    if args.measure == "floor":
        return floor_shares(examples, data.classes, model, slimmer)
    if args.measure == "order":
        return unchanged_shares(examples, model, slimmer)
    scoring = choose_scoring(model, data.classes, args.labels)
    return evaluate(examples, model, scoring, slimmer, args.budget_ms or 0, args.fuse)


def _refuse(args: Namespace, what: str, *names: str) -> None:
    if given := [_flag(name) for name in names if getattr(args, name) is not None]:
        raise InputError(f"{what} cannot be combined with {', '.join(given)}")


def _flag(name: str) -> str:
    return "--" + name.replace("_", "-")
