"""Samples joined into batches."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor

from roomsense.geometry.voxels import IndexLevel
from roomsense.segmenters.sparse_inputs import LEVELS, index_tables
from roomsense.support.arrays import Array
from roomsense.training.augment import Sample


@dataclass(frozen=True)
class Batch:
    inputs: dict[str, Tensor]
    scored: Tensor
    labels: Tensor
    taught: Tensor | None


def collate(samples: Sequence[Sample]) -> Batch:
    """Join samples into one cloud. Their indices are shifted, so that they share no neighbours."""
    tables, starts = joined_tables([sample.voxels.levels for sample in samples])
    scored = [sample.scored + start for sample, start in zip(samples, starts, strict=True)]
    features = torch.from_numpy(np.concatenate([sample.voxels.features for sample in samples]))
    labels = torch.from_numpy(np.concatenate([sample.labels for sample in samples])).long()
    inputs = {"features": features, **tables}
    return Batch(inputs, torch.from_numpy(np.concatenate(scored)), labels, _taught(samples))


def joined_tables(
    indices: Sequence[list[IndexLevel]], steps: ArrayLike = 1
) -> tuple[dict[str, Tensor], Array]:
    """The tables of several clouds as one, and the row at which each cloud starts.

    Each level is filled up with lone cells to a multiple of its `steps`.
    """
    sizes = np.array([[len(level.slots) for level in levels] for levels in indices])
    starts, spare = np.cumsum(sizes, axis=0) - sizes, -sizes.sum(axis=0) % steps
    totals = sizes.sum(axis=0) + spare
    own_tables = list(map(index_tables, indices))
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
            filling = spare[depth - (kind == "slots")], *moved[0].shape[1:]
            moved.append(np.full(filling, 0 if kind == "slots" else totals[level]))
            tables[name] = torch.from_numpy(np.concatenate(moved))
    return tables, starts[:, 0]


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
