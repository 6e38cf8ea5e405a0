"""Samples joined into batches."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from roomsense.segmenters.sparse_inputs import LEVELS, index_tables
from roomsense.training.augment import Sample


@dataclass(frozen=True)
class Batch:
    inputs: dict[str, Tensor]
    scored: Tensor
    labels: Tensor
    taught: Tensor | None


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
    inputs = {"features": features, **tables}
    return Batch(inputs, torch.from_numpy(np.concatenate(scored)), labels, _taught(samples))


def _taught(samples: Sequence[Sample]) -> Tensor | None:
    """Samples that the teacher has not seen get rows of zeros."""
    widths = [sample.taught.shape[1] for sample in samples if sample.taught is not None]
    if not widths:
        return None
    rows = [
        np.zeros((len(sample.scored), widths[0])) if sample.taught is None else sample.taught
        for sample in samples
    ]
    return torch.from_numpy(np.concatenate(rows, dtype=np.float32))
