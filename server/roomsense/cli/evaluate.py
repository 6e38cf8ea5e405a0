"""Measure a model's accuracy on labelled data."""

import json
from argparse import ArgumentParser, Namespace

from roomsense.cli import options


def add_arguments(parser: ArgumentParser) -> None:
    options.add_data(parser, "test")
    options.add_model(parser)
    parser.add_argument("--limit", type=options.number(int, 1), help="use only this many examples")
    parser.add_argument(
        "--budget-ms", type=options.number(float, 0), default=0, help="default: none"
    )
    parser.add_argument(
        "--fuse",
        type=options.number(float, 0),
        metavar="S",
        help="repeat each frame into a fresh memory for this long, and score the last answer",
    )
    parser.add_argument("--no-color", action="store_true", help="withhold images and colours")
    parser.add_argument("--no-camera", action="store_true", help="pass frames as bare clouds")
    parser.add_argument("--portrait", action="store_true", help="turn the sensor on its side")
    parser.add_argument("--moved", action="store_true", help="yaw the world and move it 100 m")
    parser.add_argument("--arcore", action="store_true", help="degrade the depth like ARCore's")
    parser.add_argument(
        "--arcore-pixels", action="store_true", help="score only what --arcore keeps"
    )
    options.add_json(parser)
    options.add_slimmer(parser)


def run(args: Namespace) -> None:
    from tqdm import tqdm

    from roomsense.evaluation.accuracy import choose_scoring
    from roomsense.evaluation.conditions import CONDITIONS
    from roomsense.evaluation.evaluate import evaluate, format_evaluation
    from roomsense.formats.datasets import open_dataset
    from roomsense.pipeline.slimmer import Slimmer
    from roomsense.segmenters.models import load_model

    slimmer = Slimmer().overridden(options.slimmer_options(args))
    data = open_dataset(args.data, args.split, "test").spread(args.limit)
    model = load_model(args.model, args.provider)
    scoring = choose_scoring(model, data.classes, args.labels)
    examples = iter(tqdm(data, "evaluating", leave=False, disable=None))
    for name, alter in CONDITIONS.items():
        if getattr(args, name):
            examples = map(alter, examples)
    summary = evaluate(examples, model, scoring, slimmer, args.budget_ms, args.fuse)
    print(json.dumps(summary, indent=2) if args.json else format_evaluation(summary))
