"""Train the grouping network: python -m roomsense.training.grouping.train --help"""

import argparse
from collections.abc import Iterator
from itertools import count
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from roomsense.formats.datasets import open_dataset
from roomsense.support.machine import cores
from roomsense.training.export import load_weights
from roomsense.training.grouping.collection import collect, load_example
from roomsense.training.grouping.loss import loss_of
from roomsense.training.grouping.network import GroupingNetwork, export_grouping
from roomsense.training.grouping.samples import draw_sample
from roomsense.training.loop import optimise

_BATCH, _REAL_SHARE = 4, 0.12


def main() -> None:
    args = _parser().parse_args()
    frames = open_dataset(args.nyuv2, "train", "train")
    rooms, real = collect(args.examples, args.furniture, args.homes, frames, args.seed)
    torch.set_num_threads(cores())
    torch.set_float32_matmul_precision("medium")  # This is twice as fast where there is bfloat16.
    torch.manual_seed(args.seed)
    network = GroupingNetwork()
    if args.init:
        load_weights(network, args.init)

    def losses_from(first: int) -> Iterator[Tensor]:
        for step in count(first):
            rng = np.random.default_rng([args.seed, step])
            piles = [real if rng.random() < _REAL_SHARE else rooms for _ in range(_BATCH)]
            examples = (load_example(pile[rng.integers(len(pile))]) for pile in piles)
            yield loss_of(network, [draw_sample(example, rng) for example in examples], rng)

    checkpoint = args.output.with_suffix(".pt")
    optimise(network, args.steps, args.rate, checkpoint, losses_from)
    export_grouping(network, args.output)
    checkpoint.unlink(missing_ok=True)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("nyuv2", type=Path, help="the folder of NYUv2")
    parser.add_argument("--furniture", type=Path, default="/usr/share/sweethome3d/furniture")
    parser.add_argument("--examples", type=Path, required=True, help="keeps 6 MB for each home")
    parser.add_argument("-o", "--output", type=Path, required=True, help="the ONNX file")
    parser.add_argument("--init", type=Path, help="an earlier ONNX file to start from")
    parser.add_argument("--homes", type=int, default=700)
    parser.add_argument("--steps", type=int, default=22_000)
    parser.add_argument("--rate", type=float, default=0.004)
    parser.add_argument("--seed", type=int, default=0)
    return parser


if __name__ == "__main__":
    main()
