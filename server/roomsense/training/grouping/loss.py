"""What the grouping network is asked for, and how wrong its answers are."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from roomsense.labels import NO_LABEL
from roomsense.scene.kinds import KINDS
from roomsense.scene.votes import (
    BOTTOM,
    CENTRE,
    COLUMNS,
    FRONT,
    LOG_SIDE,
    QUALITY,
    SIDES,
    STRETCH,
    TOP,
)
from roomsense.training.batches import joined_tables
from roomsense.training.grouping.network import GroupingNetwork
from roomsense.training.grouping.samples import Sample

# Apps ask most of furniture, and each other thing counts for this share as much.
_LESSER = ("picture", "lamp", "plant", "person", "bin", "curtain", "monitor", "stairs")
_WORTH = np.array([0.4 if name in _LESSER else 1 for name in KINDS] + [0] * (256 - len(KINDS)))
_HAS_FRONT = np.array([name not in ("table", "lamp", "plant", "bin") for name in KINDS])
# A product in bfloat16 is compiled for each new shape, so batches grow by these many cells.
_STEPS = 2048, 512, 256, 128, 64
_PLAIN_CELL = 0.12  # the weight of a cell of wall, floor or clutter, beside one of a chair


def loss_of(
    network: GroupingNetwork, samples: Sequence[Sample], rng: np.random.Generator
) -> Tensor:
    tables, starts = joined_tables([sample.cells.levels for sample in samples], _STEPS)
    features = torch.cat([torch.from_numpy(sample.cells.features) for sample in samples])
    features = functional.pad(features, (0, 0, 0, len(tables["slots1"]) - len(features)))
    parts = [_targets(sample, start, rng) for sample, start in zip(samples, starts, strict=True)]
    rows, kinds, weights, is_scored, is_owned, truth, boxes = (
        torch.from_numpy(np.concatenate(column)) for column in zip(*parts, strict=True)
    )
    output = network({"features": features, **tables})
    logits, votes = output.index_select(0, rows).split([len(KINDS), COLUMNS], 1)
    naming = functional.cross_entropy(logits, kinds, reduction="none", label_smoothing=0.02)
    (owned,) = is_owned.nonzero(as_tuple=True)
    errors, overlaps = _box_errors(votes.index_select(0, owned), truth, boxes, kinds[owned])
    quality = torch.zeros_like(weights).index_copy(0, owned, overlaps.detach())
    doubt = functional.binary_cross_entropy_with_logits(
        votes[:, QUALITY], quality, reduction="none"
    )
    return (weights @ (naming + 2 * is_scored * doubt) + weights[owned] @ errors) / weights.sum()


def _targets(sample: Sample, start: int, rng: np.random.Generator) -> tuple[np.ndarray, ...]:
    """For every cell of a thing and a third of the others. A small thing's cells weigh more."""
    is_chosen = (sample.owners >= 0) | (rng.random(len(sample.owners)) < 1 / 3)
    (rows,) = np.nonzero(is_chosen & (sample.kinds != NO_LABEL))
    kinds, owners = sample.kinds[rows].astype(np.int64), sample.owners[rows]
    is_owned = owners >= 0
    owners = owners[is_owned]
    weights = np.full(len(rows), 3 * _PLAIN_CELL, np.float32)
    weights[is_owned] = _WORTH[kinds[is_owned]] * (90 / (np.bincount(owners)[owners] + 30)) ** 0.6
    truth, points = sample.votes[owners], sample.cells.points[rows[is_owned]]
    truth[:, CENTRE] -= points[:, :2]
    truth[:, BOTTOM : TOP + 1] -= points[:, 2:]
    is_scored = np.full(len(rows), sample.has_boxes)
    return rows + start, kinds, weights, is_scored, is_owned, truth, sample.boxes[owners]


def _box_errors(
    votes: Tensor, truth: Tensor, boxes: Tensor, kinds: Tensor
) -> tuple[Tensor, Tensor]:
    """Each vote's error, and the IoU that its box would have if it were turned rightly."""
    cos, sin = boxes[:, 6].cos(), boxes[:, 6].sin()
    twice = torch.stack([cos * cos - sin * sin, 2 * cos * sin], 1)
    spans = []
    for each in votes, truth:
        x, y = each[:, CENTRE].T
        middle, stretch = torch.stack([x * cos + y * sin, y * cos - x * sin]), each[:, STRETCH]
        stretch = (stretch * twice).sum(1)
        half = (each[:, LOG_SIDE] + torch.stack([stretch, -stretch])).clamp(-4, 3).exp() / 2
        low, high = each[None, :, BOTTOM], each[None, :, TOP]
        spans.append((torch.cat([middle - half, low]), torch.cat([middle + half, high])))
    (low, high), (true_low, true_high) = spans
    shared = _volume((high.minimum(true_high) - low.maximum(true_low)).clamp(min=0))
    volumes = _volume((high - low).clamp(min=0.01)) + _volume(true_high - true_low)
    overlaps = shared / (volumes - shared)
    wrong = (votes - truth).abs()
    faces = (low - true_low).abs() + (high - true_high).abs()
    errors = 2 * (1 - overlaps) + (faces / (true_high - true_low + 0.5)).sum(0)
    errors = errors + 0.5 * wrong[:, STRETCH].sum(1) + 0.4 * wrong[:, SIDES].sum(1)
    has_front = torch.from_numpy(_HAS_FRONT)[kinds]
    return errors + 0.6 * has_front * wrong[:, FRONT].square().sum(1), overlaps


def _volume(sides: Tensor) -> Tensor:
    return sides[0] * sides[1] * sides[2]
