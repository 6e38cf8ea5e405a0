"""Options that several commands share."""

import math
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Callable
from pathlib import Path
from typing import Any

_UP = ("auto", "x", "y", "z", "-x", "-y", "-z")
_SLIMMER_OPTIONS = ("simplify", "cell", "ratio", "cluster_size", "k")


def number(kind: type, low: float, high: float = math.inf) -> Callable[[str], Any]:
    def parse(text: str) -> Any:
        value = kind(text)
        if not (low <= value <= high and math.isfinite(value)):
            limits = f"at least {low:g}" if high == math.inf else f"from {low:g} to {high:g}"
            raise ArgumentTypeError(f"must be {limits}, not {text}")
        return value

    parse.__name__ = kind.__name__  # argparse names the type in its error.
    return parse


def add_model(parser: ArgumentParser) -> None:
    parser.add_argument("--model", default="auto", help="a shipped model's name, or a folder")
    add_labels(parser)
    add_provider(parser)


def add_labels(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--labels", metavar="SET", help="indoor, arkit, roomplan, nyu13, nyu40 or nyu50"
    )


def add_up(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--up", type=lambda text: text.lower().removeprefix("+"), choices=_UP,
        default="auto", help="the axis that is roughly up (default: find it)",
    )  # fmt: skip


def add_provider(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--provider",
        default="cpu",
        type=str.lower,
        choices=("cpu", "cuda", "coreml", "openvino"),
        help="where onnxruntime runs the network (default: cpu)",
    )


def add_data(
    parser: ArgumentParser, split: str, layouts: str = "NYUv2, S3DIS, ScanNet, or PLY files"
) -> None:
    parser.add_argument("data", type=Path, metavar="DATA", help=layouts)
    parser.add_argument("--split", help=f"such as val, train+val or area5 (default: {split})")


def add_json(parser: ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print JSON instead of a table")


def add_slimmer(parser: ArgumentParser) -> None:
    group = parser.add_argument_group("simplification")
    group.add_argument("--simplify", choices=("grid", "random", "hierarchy", "none"))
    group.add_argument("--cell", type=float, help="grid cell in metres (default: the model's)")
    group.add_argument("--ratio", type=float, help="share of the points to keep, up to 1")
    group.add_argument("--cluster-size", type=float, help="most points in a hierarchy cluster")
    group.add_argument("--k", "-k", type=int, help="neighbours that vote on a label (default: 1)")


def slimmer_options(args: Namespace) -> dict[str, Any]:
    return {name: value for name in _SLIMMER_OPTIONS if (value := getattr(args, name)) is not None}


def output_path(text: str) -> Path:
    """Checked before the work starts, so that none is lost to a typing error."""
    path = Path(text)
    if path.is_dir():
        raise ArgumentTypeError(f"{text} is a folder; give a file's name")
    if not path.parent.is_dir():
        raise ArgumentTypeError(f"the folder {path.parent} does not exist")
    return path
