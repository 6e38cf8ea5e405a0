"""Train the upright network: python -m roomsense.training.upright.train --help"""

import argparse
from collections.abc import Iterator, Sequence
from itertools import count
from pathlib import Path

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor, nn
from torch.nn import functional
from tqdm import trange

from roomsense.formats.datasets import open_dataset
from roomsense.geometry.directions import axes_around, surface_normals
from roomsense.segmenters.sparse_inputs import index_tables
from roomsense.segmenters.upright import FEATURES, describe_cells
from roomsense.support.arrays import Floats
from roomsense.support.atomic import replacing
from roomsense.support.machine import cores
from roomsense.synthetic.homes.catalogue import open_catalogue
from roomsense.training.batches import joined_tables
from roomsense.training.export import export_sparse, load_weights
from roomsense.training.loop import optimise
from roomsense.training.network import Layer, Stage, Tables
from roomsense.training.upright.clouds import cloud_of, generated_clouds, turned, varied

_WIDTHS, _DOWN_BLOCKS = (16, 32, 48, 64, 64), (0, 1, 1, 1, 2)
_BATCH, _REAL_SHARE, _SHRUNK_SHARE = 8, 0.3, 0.2
_STEPS = 4096, 1024, 256, 128, 64  # A product in bfloat16 is compiled for each new shape.
_CELLS_WORTH = 0.5  # of each cell's own answer, beside that of the whole cloud


class UprightNetwork(nn.Module):
    """Each cell's two log odds, and the logarithm of how much each of them counts."""

    def __init__(self) -> None:
        super().__init__()
        self.stem, self.body = Layer(FEATURES, _WIDTHS[0]), Stage(1, _WIDTHS, _DOWN_BLOCKS)
        self.out = nn.Linear(_WIDTHS[0], 4)

    def forward(self, inputs: Tables) -> Tensor:
        return self.out(self.body(self.stem(inputs["features"]).relu(), inputs, {}))


def loss_of(network: UprightNetwork, clouds: Sequence[Floats], rng: Generator) -> Tensor:
    """A shrunk cloud teaches only its size."""
    ways = rng.choice(3, len(clouds), p=(0.4, 0.3, 0.3))
    is_shrunk = rng.random(len(clouds)) < _SHRUNK_SHARE
    scales = np.where(is_shrunk, rng.uniform(0.22, 0.45, len(clouds)), 1).astype(np.float32)
    cells = [
        describe_cells(turned(cloud, way, rng) * scale)
        for cloud, way, scale in zip(clouds, ways, scales, strict=True)
    ]
    tables, starts = joined_tables([levels for _, levels in cells], _STEPS)
    features = torch.cat([torch.from_numpy(each) for each, _ in cells])
    features = functional.pad(features, (0, 0, 0, len(tables["slots1"]) - len(features)))
    output = network({"features": features, **tables})
    truths = torch.tensor(np.column_stack([ways == 0, ~is_shrunk]), dtype=torch.float32)
    losses = []
    for start, (each, _), truth in zip(starts, cells, truths, strict=True):
        odds, weights = output[start : start + len(each)].split(2, dim=1)
        whole = _surprise((odds * weights.softmax(dim=0)).sum(dim=0), truth)
        losses.append(whole + _CELLS_WORTH * _surprise(odds, truth.expand_as(odds)).mean(dim=0))
    of_up, of_size = torch.stack(losses).T
    return (of_up * truths[:, 1] + of_size / 2).mean() / 2


def export_upright(network: UprightNetwork, path: Path) -> None:
    points = np.random.default_rng(0).uniform(0, 5, (3000, 3)).astype(np.float32)
    features, levels = describe_cells(points)
    export_sparse(network, {"features": features, **index_tables(levels)}, "verdicts", path)


def main() -> None:
    args = _parser().parse_args()
    rooms = _rooms(args.clouds, args.furniture, args.homes)
    frames = [cloud_of(each.frame) for each in open_dataset(args.nyuv2, "train", "train")]
    frames = [points @ axes_around(surface_normals(points), np.eye(3)[2]).T for points in frames]
    torch.set_num_threads(cores())
    torch.set_float32_matmul_precision("medium")
    torch.manual_seed(args.seed)
    network = UprightNetwork()
    if args.init:
        load_weights(network, args.init)

    def losses_from(first: int) -> Iterator[Tensor]:
        for step in count(first):
            rng = np.random.default_rng([args.seed, step])
            piles = [frames if rng.random() < _REAL_SHARE else rooms for _ in range(_BATCH)]
            clouds = [varied(p[rng.integers(len(p))], p is rooms, rng) for p in piles]
            yield loss_of(network, clouds, rng)

    checkpoint = args.output.with_suffix(".pt")
    optimise(network, args.steps, args.rate, checkpoint, losses_from)
    export_upright(network, args.output)
    checkpoint.unlink(missing_ok=True)


def _surprise(odds: Tensor, truth: Tensor) -> Tensor:
    return functional.binary_cross_entropy_with_logits(odds, truth, reduction="none")


def _rooms(folder: Path, furniture: Path, homes: int) -> list[Floats]:
    """Homes that are in the folder already are not made again."""
    folder.mkdir(parents=True, exist_ok=True)
    catalogue, rooms = open_catalogue(furniture), list[Floats]()
    for number in trange(homes, desc="making homes", mininterval=2):
        if not (path := folder / f"{number}.npz").exists():
            with replacing(path) as file:
                np.savez(file, *generated_clouds(catalogue, np.random.default_rng(number)))
        with np.load(path) as stored:
            rooms += [points for points in stored.values() if len(points) > 1000]
    return rooms


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("nyuv2", type=Path, help="the folder of NYUv2")
    parser.add_argument("--furniture", type=Path, default="/usr/share/sweethome3d/furniture")
    parser.add_argument("--clouds", type=Path, required=True, help="keeps 1 MB for each home")
    parser.add_argument("-o", "--output", type=Path, required=True, help="the ONNX file")
    parser.add_argument("--init", type=Path, help="an earlier ONNX file to start from")
    parser.add_argument("--homes", type=int, default=500)
    parser.add_argument("--steps", type=int, default=7000)
    parser.add_argument("--rate", type=float, default=0.004)
    parser.add_argument("--seed", type=int, default=0)
    return parser


if __name__ == "__main__":
    main()
