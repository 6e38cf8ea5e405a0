"""Train the grouping network: python -m roomsense.training.grouping.train --help"""

import argparse
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from torch.utils.data import DataLoader, Dataset

from roomsense.formats.datasets import open_dataset
from roomsense.support.machine import cores
from roomsense.support.threads import expect_competition
from roomsense.training.export import load_weights
from roomsense.training.grouping.collection import collect, load_example
from roomsense.training.grouping.loss import Batch, collate, loss_of
from roomsense.training.grouping.network import GroupingNetwork, export_grouping
from roomsense.training.grouping.samples import draw_sample
from roomsense.training.loop import optimise

_REAL_SHARE = 0.12  # of the samples


@dataclass(frozen=True)
class Batches(Dataset[Batch]):
    """The batch of each step."""

    rooms: list[Path]
    real: list[Path]
    size: int
    seed: int

    def __getitem__(self, step: int) -> Batch:
        expect_competition(60)  # Each process has one core.
        rng = np.random.default_rng([self.seed, step])
        piles = [self.real if rng.random() < _REAL_SHARE else self.rooms for _ in range(self.size)]
        examples = (load_example(pile[rng.integers(len(pile))]) for pile in piles)
        return collate([draw_sample(example, rng) for example in examples], rng)


def main() -> None:
    args = _parser().parse_args()
    frames = open_dataset(args.nyuv2, "train", "train")
    rooms, real = collect(args.examples, args.furniture, args.homes, frames, args.seed)
    on_cpu = args.device == "cpu"
    torch.set_num_threads(cores() if on_cpu else 1)
    torch.set_float32_matmul_precision("medium")  # This is twice as fast where there is bfloat16.
    torch.manual_seed(args.seed)
    network = GroupingNetwork()
    if args.init:
        load_weights(network, args.init)

    def losses_from(step: int) -> Iterator[Tensor]:
        workers = 0 if on_cpu else max(cores() - 2, 1)
        batches = DataLoader(
            Batches(rooms, real, args.batch, args.seed), None, sampler=range(step, args.steps),
            num_workers=workers, pin_memory=not on_cpu,
            multiprocessing_context="spawn" if workers else None,
        )  # fmt: skip
        return (loss_of(network, batch) for batch in batches)

    checkpoint = args.output.with_suffix(".pt")
    optimise(network.to(args.device), args.steps, args.rate, checkpoint, losses_from)
    export_grouping(network.cpu(), args.output)
    checkpoint.unlink(missing_ok=True)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("nyuv2", type=Path, help="the folder of NYUv2")
    parser.add_argument("--furniture", type=Path, default="/usr/share/sweethome3d/furniture")
    parser.add_argument("--examples", type=Path, required=True, help="keeps 6 MB for each home")
    parser.add_argument("-o", "--output", type=Path, required=True, help="the ONNX file")
    parser.add_argument("--init", type=Path, help="an earlier ONNX file to start from")
    parser.add_argument("--device", default="cpu", help="as PyTorch names it, such as cuda")
    parser.add_argument("--homes", type=int, default=2000)
    parser.add_argument("--batch", type=int, default=40, help="rooms in a step")
    parser.add_argument("--steps", type=int, default=10_000)
    parser.add_argument("--rate", type=float, default=0.004)
    parser.add_argument("--seed", type=int, default=0)
    return parser


if __name__ == "__main__":
    main()
