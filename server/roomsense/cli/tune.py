"""Find the simplification with the best quality of experience, and write it as a profile."""

import json
from argparse import ArgumentParser, Namespace
from pathlib import Path

from roomsense.cli import options
from roomsense.cli.options import number, output_path

_SIMPLIFIERS = ("grid", "random", "hierarchy")
_RATIOS = (0.02, 0.035, 0.06, 0.1, 0.2, 0.4, 0.6, 0.8)


def add_arguments(parser: ArgumentParser) -> None:
    options.add_data(parser, "val if there is one, else test")
    options.add_model(parser)
    weight = number(float, 0)
    parser.add_argument(
        "--weight", type=weight, default=0.2, metavar="LAMBDA", help="of time (0.2)"
    )
    parser.add_argument("--memory-weight", type=weight, metavar="BETA", help="choose by memory too")
    parser.add_argument("--simplifiers", nargs="+", choices=_SIMPLIFIERS, default=_SIMPLIFIERS)
    parser.add_argument("--ratios", nargs="+", type=float, default=_RATIOS, metavar="R")
    parser.add_argument("--ks", nargs="+", type=int, default=(1, 3), metavar="K")
    parser.add_argument("--limit", type=number(int, 1), default=40, help="most examples (40)")
    parser.add_argument("-o", "--output", type=output_path, default=Path("profile.json"))
    parser.add_argument("--plot", type=output_path, help="default: the profile's name, as .png")
    options.add_json(parser)


def run(args: Namespace) -> None:
    from roomsense.evaluation import tune_report
    from roomsense.evaluation.accuracy import choose_scoring
    from roomsense.evaluation.qoe import best
    from roomsense.evaluation.tune import candidates, sweep
    from roomsense.formats.datasets import open_dataset
    from roomsense.pipeline.profile import Profile
    from roomsense.segmenters.models import SHIPPED_NAMES, load_model
    from roomsense.support.errors import InputError

    try:
        data = open_dataset(args.data, args.split or "val", "test")
    except InputError:
        data = open_dataset(args.data, args.split, "test")
    data, model = data.spread(args.limit), load_model(args.model, args.provider)
    slimmers = candidates(model, args.simplifiers, args.ratios, args.ks)
    outcomes = sweep(data, model, choose_scoring(model, data.classes, args.labels), slimmers)

    chosen = best(outcomes, args.weight, args.memory_weight or 0)
    weights = args.weight, args.weight if args.memory_weight is None else args.memory_weight
    measured = tune_report.as_record(chosen, weights)
    del measured["slimmer"]
    name = args.model if args.model in SHIPPED_NAMES else str(Path(args.model).resolve())
    Profile(model=name, slimmer=chosen.measured.slimmer, measured=measured).save(args.output)
    plot = args.plot or args.output.with_name(f"{args.output.stem}.png")
    tune_report.draw_curves(plot, outcomes, f"{model.name} on {len(data)} examples", args.weight)
    if args.json:
        table = tune_report.best_by_lambda(outcomes)
        report = {
            "chosen": tune_report.as_record(chosen, weights),
            "table": [{"lambda": w, **tune_report.as_record(o, (w, weights[1]))} for w, o in table],
            "settings": [tune_report.as_record(outcome, weights) for outcome in outcomes],
        }
        print(json.dumps(report, indent=2))
        return
    print(tune_report.format_sweep(outcomes, weights[1]))
    print(f"\nQoE is lambda T - I; 'with M' adds {weights[1]:g} M.")
    print(f"Best at lambda {args.weight:g}: {tune_report.as_options(chosen.measured.slimmer)}")
    print(f"Wrote {plot} and {args.output}. Use it with: roomsense serve --profile {args.output}")
