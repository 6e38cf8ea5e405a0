"""Train the grouping network: python -m roomsense.training.grouping.train --help"""

import argparse
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from roomsense.formats.datasets import open_dataset
from roomsense.support.machine import cores
from roomsense.training.export import load_weights
from roomsense.training.grouping.collection import collect, load_example
from roomsense.training.grouping.network import GroupingNetwork, export_grouping, loss_of
from roomsense.training.grouping.samples import draw_sample
from roomsense.training.loop import optimise

_ROOMS_A_STEP = 3  # Each step also has one real frame.


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("nyuv2", type=Path, help="the folder of NYUv2")
    parser.add_argument("--furniture", type=Path, default="/usr/share/sweethome3d/furniture")
    parser.add_argument("--examples", type=Path, required=True, help="keeps 6 MB for each home")
    parser.add_argument("-o", "--output", type=Path, required=True, help="the ONNX file")
    parser.add_argument("--init", type=Path, help="an earlier ONNX file to start from")
    parser.add_argument("--homes", type=int, default=1500)
    parser.add_argument("--steps", type=int, default=10_000)
    parser.add_argument("--rate", type=float, default=0.004)
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()

    frames = open_dataset(args.nyuv2, "train", "train")
    rooms, real = collect(args.examples, args.furniture, args.homes, frames, args.seed)
    torch.set_num_threads(cores())
    torch.set_float32_matmul_precision("medium")  # This is twice as fast where a CPU has bfloat16.
    torch.manual_seed(args.seed)
    network = GroupingNetwork()
    if args.init:
        load_weights(network, args.init)

    def losses_from(step: int) -> Iterator[Tensor]:
        rng = np.random.default_rng([args.seed, step])
        while True:
            paths = [rooms[n] for n in rng.integers(len(rooms), size=_ROOMS_A_STEP)]
            paths.append(real[rng.integers(len(real))])
            yield loss_of(network, [draw_sample(load_example(path), rng) for path in paths], rng)

    checkpoint = args.output.with_suffix(".pt")
    optimise(network, args.steps, args.rate, checkpoint, losses_from)
    export_grouping(network, args.output)
    checkpoint.unlink(missing_ok=True)


if __name__ == "__main__":
    main()
