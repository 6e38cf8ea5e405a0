"""Fetch and convert a vision model's image encoder."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from roomsense.segmenters.vision.encoder_specs import ENCODERS

_BY_MODEL = {spec.model: spec for spec in ENCODERS.values()}


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "model", nargs="?", choices=_BY_MODEL, default="vision",
        help="the model whose encoder to fetch (default: vision)",
    )  # fmt: skip
    parser.add_argument(
        "--from", dest="source", type=Path, metavar="FOLDER",
        help="one that holds the encoder's model.safetensors (default: the hub)",
    )  # fmt: skip


def run(args: Namespace) -> None:
    from roomsense.segmenters.vision.encoder import pull

    print(f"The image encoder is ready in {pull(_BY_MODEL[args.model], args.source)}")
