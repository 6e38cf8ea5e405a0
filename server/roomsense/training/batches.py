"""Samples joined into batches, and the loss on them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from roomsense.formats.dataset import Dataset
from roomsense.labels import NYU13, label_sets
from roomsense.segmenters.sparse_inputs import LEVELS, index_tables
from roomsense.training.augment import Sample
from roomsense.training.balance import class_counts


@dataclass(frozen=True)
class Batch:
    inputs: dict[str, Tensor]
    scored: Tensor
    labels: Tensor


def collate(samples: Sequence[Sample]) -> Batch:
    """Join samples into one cloud. Their indices are shifted, so that they share no neighbours."""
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
    features = torch.from_numpy(np.concatenate([sample.voxels.features for sample in samples]))
    labels = torch.from_numpy(np.concatenate([sample.labels for sample in samples])).long()
    return Batch({"features": features, **tables}, torch.from_numpy(np.concatenate(scored)), labels)


class Loss:
    """Cross-entropy that favours rare classes; for NYUv2's, on the 13 merged classes as well."""

    def __init__(self, data: Dataset) -> None:
        counts = torch.tensor(class_counts(data), dtype=torch.float32)
        sets = label_sets(data.classes).values()
        groupings = [each for each in sets if each.classes in (data.classes, NYU13)]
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


def iou_loss(logits: Tensor, labels: Tensor) -> Tensor:
    """A smooth stand-in for one minus mean IoU: Lovász-softmax (Berman et al. 2018).

    Each class's errors are sorted, and each is weighted by the IoU that it would cost.
    """
    present = labels.unique()
    truth = (labels == present[:, None]).float()
    errors, order = (truth - logits.softmax(dim=1).T[present]).abs().sort(descending=True)
    truth = truth.gather(1, order)
    total = truth.sum(dim=1, keepdim=True)
    lost = 1 - (total - truth.cumsum(dim=1)) / (total + (1 - truth).cumsum(dim=1))
    return (errors * lost.diff(prepend=torch.zeros_like(total))).sum(dim=1).mean()
