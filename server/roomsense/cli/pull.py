"""Fetch and convert the vision model's image encoder ahead of time."""

from argparse import ArgumentParser, Namespace
from pathlib import Path


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--from", dest="source", type=Path, metavar="FOLDER",
        help="one that holds model.safetensors of facebook/dinov2-small (default: the hub)",
    )  # fmt: skip


def run(args: Namespace) -> None:
    from roomsense.segmenters.vision.encoder import pull

    print(f"The image encoder is ready in {pull(args.source)}")
