"""Train the upright network: python -m roomsense.training.upright.train --help"""

import argparse
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional
from tqdm import trange

from roomsense.geometry.profile import CHANNELS, HEIGHTS
from roomsense.support.arrays import Array
from roomsense.support.machine import cores
from roomsense.training.export import export_module
from roomsense.training.upright.examples import WAYS, collect

_WIDTH, _DILATIONS = 48, (1, 2, 4, 8, 16, 3)
_BATCH, _RATE = 32, 0.003
_MEMBERS = 3  # Their mean is seldom sure of a mistake, even where one of them is.


class Member(nn.Module):
    """Convolutions along the height. Each height then gives its odds, and how much they count."""

    def __init__(self) -> None:
        super().__init__()
        self.stem = nn.Conv2d(CHANNELS, _WIDTH, 1)
        self.blocks = nn.ModuleList(
            nn.Sequential(
                nn.Conv2d(_WIDTH, _WIDTH, (1, 3), padding=(0, dilation), dilation=(1, dilation)),
                nn.BatchNorm2d(_WIDTH),
                nn.ReLU(),
            )
            for dilation in _DILATIONS
        )
        self.out = nn.Conv2d(_WIDTH, 4, 1)

    def forward(self, profiles: Tensor) -> Tensor:
        # As images of one row, with the channels last, they train half as fast again.
        rows = self.stem(profiles[:, :, None].contiguous(memory_format=torch.channels_last))
        for block in self.blocks:
            rows = rows + block(rows)
        odds, weights = self.out(rows)[:, :, 0].split(2, dim=1)
        return (odds * weights.softmax(dim=2)).sum(dim=2)


class UprightNetwork(nn.ModuleList):
    def forward(self, profiles: Tensor) -> Tensor:
        return torch.stack([member(profiles) for member in self]).mean(dim=0)


def loss_of(member: Member, examples: Tensor) -> Tensor:
    """The upright pose should win among its cloud's, and be right by itself."""
    # Real scans differ from these in ways that nobody listed, so no channel may be relied on.
    gains = (0.15 * torch.randn(len(examples), 1, CHANNELS, 1)).exp()
    gains *= torch.rand(gains.shape) > 0.03
    odds = member((examples * gains).flatten(0, 1)).unflatten(0, examples.shape[:2])
    of_up, of_size = odds[:, : len(WAYS), 0], odds[:, :, 1]
    is_upright, is_full_size = torch.tensor(WAYS) == 0, torch.arange(len(WAYS) + 1) < len(WAYS)
    return (
        -of_up.log_softmax(dim=1)[:, 0].mean()
        + functional.binary_cross_entropy_with_logits(of_up, is_upright.float().expand_as(of_up))
        + functional.binary_cross_entropy_with_logits(
            of_size, is_full_size.float().expand_as(of_size)
        )
    )


def train_member(examples: Array, steps: int, seed: int) -> Member:
    torch.manual_seed(seed)
    member, rng, losses = Member(), np.random.default_rng(seed), list[float]()
    optimizer = torch.optim.AdamW(member.parameters(), _RATE, weight_decay=0.05, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, _RATE, steps, pct_start=0.05)
    for _ in (progress := trange(steps, desc="training", mininterval=2)):
        loss = loss_of(
            member, torch.from_numpy(examples[rng.integers(len(examples), size=_BATCH)]).float()
        )
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()
        schedule.step()
        losses.append(loss.item())
        progress.set_postfix(loss=np.mean(losses[-200:]), refresh=False)
    return member


def export_upright(network: UprightNetwork, path: Path) -> None:
    export_module(network, torch.zeros(1, CHANNELS, HEIGHTS), None, ["profiles"], "verdicts", path)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("nyuv2", type=Path, help="the folder of NYUv2")
    parser.add_argument("--furniture", type=Path, default="/usr/share/sweethome3d/furniture")
    parser.add_argument("--examples", type=Path, required=True, help="a folder to keep them in")
    parser.add_argument("-o", "--output", type=Path, required=True, help="the ONNX file")
    parser.add_argument("--homes", type=int, default=2000)
    parser.add_argument("--steps", type=int, default=4000)
    args = parser.parse_args()
    examples = collect(args.examples, args.furniture, args.nyuv2, args.homes)
    torch.set_num_threads(cores())
    members = [train_member(examples, args.steps, seed) for seed in range(_MEMBERS)]
    export_upright(UprightNetwork(members), args.output)


if __name__ == "__main__":
    main()
