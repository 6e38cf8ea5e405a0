"""The training loop of all networks, for a CPU."""

import math
import shutil
import zlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from tqdm import tqdm

from roomsense.formats.dataset import Dataset
from roomsense.labels import NYU40, NYU50
from roomsense.support.errors import InputError
from roomsense.support.machine import cores
from roomsense.training.augment import Sample
from roomsense.training.muon import Muon
from roomsense.training.stream import Mix, training_samples
from roomsense.training.teacher import Teacher

_BATCH = 4
_LEAST_STEPS = 1000
_FIRST_PHASE = 0.38  # This share of the steps has the full learning rate; then it falls to zero.
_WEIGHT_DECAY = 0.04
_CHECKPOINT_STEPS = 200


@dataclass(frozen=True)
class Run:
    data: Dataset
    folder: Path
    epochs: float | None
    init: str | None
    seed: int
    rate: float = 4e-3
    mix: Mix = field(default_factory=Mix)
    teacher: str | None = None
    held_out: Dataset | None = None  # calibrates the confidence
    features: Path | None = None  # keeps the encoded images and the teacher's answers

    @property
    def cache(self) -> Path:
        return self.features or self.folder / "encoded-crops"

    def begin(self, default_epochs: int) -> dict[str, Any]:
        """Seed PyTorch, and return the recipe."""
        if (furniture := self.mix.furniture) and self.data.classes not in (NYU40, NYU50):
            raise InputError("--furniture needs data with NYUv2's classes, as the homes have those")
        torch.set_num_threads(cores())
        torch.manual_seed(self.seed)
        steps = math.ceil(
            (default_epochs if self.epochs is None else self.epochs) * len(self.data) / _BATCH
        )
        steps = max(steps, _LEAST_STEPS) if self.epochs is None else steps
        init = self.init and Path(self.init).name
        return {
            "examples": len(self.data),
            "steps": steps,
            "init": init,
            "seed": self.seed,
            "rate": self.rate,
            "generated": self.mix.generated,
            "redrawn": self.mix.redrawn,
            "boxes": self.mix.boxes,
            "furniture": furniture and sorted(path.stem for path in furniture.glob("*.sh3f")),
            "teacher": self.teacher and Path(self.teacher).name,
        }

    def checkpoint(self, recipe: dict[str, Any]) -> Path:
        """Its name comes from the recipe, so that a run with other settings does not resume it."""
        return (
            self.folder
            / f"checkpoint-{zlib.crc32(repr((recipe, self.data.classes)).encode()):08x}.pt"
        )

    def clean_up(self, recipe: dict[str, Any]) -> None:
        self.checkpoint(recipe).unlink(missing_ok=True)
        if self.features is None:
            shutil.rmtree(self.cache, ignore_errors=True)


def fit(
    network: nn.Module,
    run: Run,
    recipe: dict[str, Any],
    loss_of: Callable[[list[Sample]], Tensor],
    needs_images: bool,
) -> None:
    teacher = Teacher(run.teacher, run.data.classes, run.cache) if run.teacher else None

    def losses_from(step: int) -> Iterator[Tensor]:
        rng = np.random.default_rng([run.seed, step])
        samples = training_samples(run.data, run.mix, rng, needs_images, teacher)
        while True:
            yield loss_of(list(islice(samples, _BATCH)))

    optimise(network, recipe["steps"], run.rate, run.checkpoint(recipe), losses_from)


def optimise(
    network: nn.Module, steps: int, top_rate: float, checkpoint: Path,
    losses_from: Callable[[int], Iterator[Tensor]],
) -> None:  # fmt: skip
    """Train, going on from the checkpoint if a run was cut short."""
    # Muon suits the hidden layers' matrices; AdamW takes the first and last layers and the norms.
    is_hidden = {w: w.ndim > 1 and "body." in name for name, w in network.named_parameters()}
    optimizers = [
        Muon([w for w in is_hidden if is_hidden[w]], top_rate, _WEIGHT_DECAY),
        torch.optim.AdamW(
            [w for w in is_hidden if not is_hidden[w]], weight_decay=0.01, fused=True
        ),
    ]
    parts: list[nn.Module | torch.optim.Optimizer] = [network, *optimizers]
    done = 0
    if checkpoint.exists():
        done, states = torch.load(checkpoint, weights_only=True)
        for part, state in zip(parts, states, strict=True):
            part.load_state_dict(state)

    next_loss = losses_from(done).__next__
    progress = tqdm(range(done, steps), "training", total=steps, initial=done, mininterval=2)
    network.train()
    losses = []
    for step in progress:
        remaining = (1 - step / steps) / (1 - _FIRST_PHASE)
        rate = top_rate * min((step + 1) / 50, 1) * (1 if remaining > 1 else 0.55 * remaining)
        if remaining <= 1:
            _freeze_norms(network)
        loss = next_loss()
        loss.backward()
        for optimizer in optimizers:
            optimizer.param_groups[0]["lr"] = rate
            optimizer.step()
            optimizer.zero_grad(set_to_none=False)
        losses.append(loss.item())
        progress.set_postfix(loss=np.mean(losses[-200:]), refresh=False)
        if (step + 1) % _CHECKPOINT_STEPS == 0:
            partial = checkpoint.with_suffix(".partial")
            torch.save((step + 1, [part.state_dict() for part in parts]), partial)
            partial.replace(checkpoint)
    network.eval()


def _freeze_norms(network: nn.Module) -> None:
    """A batch of four scenes has noisy statistics, so the second phase uses the running ones."""
    for module in network.modules():
        if isinstance(module, nn.BatchNorm1d):
            module.eval()
