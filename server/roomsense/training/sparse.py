"""Train the sparse network on a CPU."""

import math
import zlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor
from tqdm import tqdm

from roomsense.errors import InputError
from roomsense.formats.dataset import Dataset
from roomsense.labels import NO_LABEL, NYU40, label_sets
from roomsense.segmenters.sparse_inputs import LEVELS, index_tables
from roomsense.training.augment import Sample, augmented_samples
from roomsense.training.balance import class_counts
from roomsense.segmenters.manifest import SparseManifest, read_manifest, write_manifest
from roomsense.segmenters.models import model_folder
from roomsense.threads import cores
from roomsense.training.export import export_onnx, load_weights
from roomsense.training.muon import Muon
from roomsense.training.network import SparseUNet

_BATCH = 4
_EPOCHS, _LEAST_STEPS = 120, 1000
_LEARNING_RATE = 4e-3
_WEIGHT_DECAY = 0.1
_CHECKPOINT_STEPS = 200


@dataclass(frozen=True)
class Batch:
    features: Tensor
    tables: dict[str, Tensor]
    scored: Tensor
    labels: Tensor


def train_sparse(
    data: Dataset, folder: Path, epochs: float | None, init: str | None, seed: int
) -> None:
    torch.set_num_threads(cores())
    torch.manual_seed(seed)
    network = SparseUNet(len(data.classes))
    if init is not None:
        start = read_manifest(model_folder(init))
        if not isinstance(start, SparseManifest):
            raise InputError(f"--init needs a sparse model; {init} is of kind {start.kind!r}")
        load_weights(network, model_folder(init) / start.file, start.classes == data.classes)
    if epochs is None:
        epochs = max(_EPOCHS, _LEAST_STEPS * _BATCH / len(data))
    steps = math.ceil(epochs * len(data) / _BATCH)
    notes = {"examples": len(data), "steps": steps, "init": init and Path(init).name, "seed": seed}
    # Only the same recipe may take up a checkpoint.
    checkpoint = folder / f"checkpoint-{zlib.crc32(repr((notes, data.classes)).encode()):08x}.pt"
    fit(network, data, steps, seed, checkpoint)
    manifest = SparseManifest(classes=data.classes, cell=0.05, coarsest_cell=0.16, notes=notes)
    export_onnx(network, folder / manifest.file)
    write_manifest(folder, manifest)
    checkpoint.unlink(missing_ok=True)


def fit(network: SparseUNet, data: Dataset, steps: int, seed: int, checkpoint: Path) -> None:
    """Train for `steps` batches, going on from `checkpoint` if a run was cut short."""
    hidden = [w for n, w in network.named_parameters() if w.ndim == 2 and n.startswith("body.")]
    others = [w for w in network.parameters() if all(w is not other for other in hidden)]
    optimizers = [
        Muon(hidden, _LEARNING_RATE, _WEIGHT_DECAY),
        torch.optim.AdamW(others, _LEARNING_RATE, weight_decay=0.01, fused=True),
    ]
    parts: list[SparseUNet | torch.optim.Optimizer] = [network, *optimizers]
    done = 0
    if checkpoint.exists():
        done, states = torch.load(checkpoint, weights_only=True)
        for part, state in zip(parts, states, strict=True):
            part.load_state_dict(state)

    loss_of = _Loss(data)
    samples = augmented_samples(data, np.random.default_rng([seed, done]))
    progress = tqdm(range(done, steps), "training", total=steps, initial=done, mininterval=2)
    network.train()
    losses = []
    for step in progress:
        rate = _LEARNING_RATE * min((step + 1) / 50, 1, (1 - step / steps) / 0.7)
        batch = collate(list(islice(samples, _BATCH)))
        loss = loss_of(network(batch.features, batch.tables, batch.scored), batch.labels)
        loss.backward()
        for optimizer in optimizers:
            optimizer.param_groups[0]["lr"] = rate
            optimizer.step()
            optimizer.zero_grad()
        losses.append(loss.item())
        progress.set_postfix(loss=np.mean(losses[-200:]), refresh=False)
        if (step + 1) % _CHECKPOINT_STEPS == 0:
            partial = checkpoint.with_suffix(".partial")
            torch.save((step + 1, [part.state_dict() for part in parts]), partial)
            partial.replace(checkpoint)
    network.eval()


def collate(samples: Sequence[Sample]) -> Batch:
    """Join samples into one cloud whose parts do not touch."""
    sizes = np.array([[len(level.slots) for level in s.voxels.levels] for s in samples])
    starts, totals = np.cumsum(sizes, axis=0) - sizes, sizes.sum(axis=0)
    own_tables = [index_tables(sample.voxels.levels) for sample in samples]
    tables = {}
    for depth in range(1, LEVELS):
        for kind, level, scale in (
            ("neighbours", depth, 1),
            ("children", depth - 1, 1),
            ("slots", depth, 8),
        ):
            name = f"{kind}{depth}"
            moved = [
                np.where(own[name] == scale * size, totals[level], own[name] + scale * start)
                for own, size, start in zip(
                    own_tables, sizes[:, level], starts[:, level], strict=True
                )
            ]
            tables[name] = torch.from_numpy(np.concatenate(moved))
    scored = [sample.scored + start for sample, start in zip(samples, starts[:, 0], strict=True)]
    return Batch(
        torch.from_numpy(np.concatenate([sample.voxels.features for sample in samples])),
        tables,
        torch.from_numpy(np.concatenate(scored)),
        torch.from_numpy(np.concatenate([sample.labels for sample in samples])).long(),
    )


class _Loss:
    """Cross-entropy that favours rare classes; for NYU40, on the 13 merged classes as well."""

    def __init__(self, data: Dataset) -> None:
        counts = torch.tensor(class_counts(data), dtype=torch.float32)
        sets = label_sets(data.classes)
        groupings = [sets[n] for n in ("nyu40", "nyu13")] if len(sets) > 1 else list(sets.values())
        self.terms = []
        for grouping in groupings:
            group_of = torch.tensor(grouping.group_of)
            merge = torch.eye(len(grouping.classes))[group_of]
            weights = (counts @ merge / counts.sum()).clamp(min=1e-3) ** -0.35
            self.terms.append((group_of, merge, weights))

    def __call__(self, logits: Tensor, labels: Tensor) -> Tensor:
        probabilities = logits.softmax(dim=1)
        terms = [
            torch.nn.functional.nll_loss(
                (probabilities @ merge + 1e-8).log(), group_of[labels], weights
            )
            for group_of, merge, weights in self.terms
        ]
        return torch.stack(terms).mean()
