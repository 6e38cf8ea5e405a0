"""What training minimises."""

import numpy as np
import torch
from torch import Tensor

from roomsense.formats.dataset import Dataset
from roomsense.labels import NO_LABEL, NYU13, label_sets
from roomsense.training.balance import class_counts
from roomsense.training.batches import Batch

_IOU_WEIGHT = 0.75
_TAUGHT_SHARE = 0.4  # of a labelled voxel's target. An unlabelled one takes all of it from there.


class Loss:
    """Cross-entropy that favours rare classes, and a stand-in for IoU.

    For NYUv2's classes, both are also taken on the 13 merged ones.
    """

    def __init__(self, data: Dataset) -> None:
        counts = torch.tensor(class_counts(data), dtype=torch.float32)
        sets = label_sets(data.classes).values()
        groupings = [each for each in sets if each.classes in (data.classes, NYU13)]
        self._one_hot = torch.eye(NO_LABEL + 1, len(data.classes))
        self._terms = []
        for grouping in groupings:
            group_of = torch.tensor(grouping.group_of)
            merge = torch.eye(len(grouping.classes))[group_of]
            weights = (counts @ merge / counts.sum()).clamp(min=1e-3) ** -0.35
            self._terms.append((group_of, merge, weights))

    def __call__(self, logits: Tensor, batch: Batch) -> Tensor:
        is_labelled = batch.labels != NO_LABEL
        probabilities, labels = logits.softmax(dim=1)[is_labelled], batch.labels[is_labelled]
        lost = sum(
            iou_loss(probabilities @ merge, group_of[labels]) for group_of, merge, _ in self._terms
        )
        entropy = self.cross_entropy(logits, self.targets(batch))
        return entropy + _IOU_WEIGHT * lost / len(self._terms)

    def targets(self, batch: Batch) -> Tensor:
        """A row of probabilities for each scored voxel. It is zero where nothing is known."""
        labelled = self._one_hot[batch.labels]
        if batch.taught is None:
            return labelled
        mixed = (1 - _TAUGHT_SHARE) * labelled + _TAUGHT_SHARE * batch.taught / 255
        return mixed / mixed.sum(dim=1, keepdim=True).clamp(min=1e-6)

    def cross_entropy(self, logits: Tensor, targets: Tensor) -> Tensor:
        probabilities, terms = logits.softmax(dim=1), []
        for _, merge, weights in self._terms:
            wanted = targets @ merge * weights
            surprise = -(probabilities @ merge + 1e-8).log()
            terms.append((wanted * surprise).sum() / wanted.sum().clamp(min=1e-6))
        return torch.stack(terms).mean()


def iou_loss(probabilities: Tensor, labels: Tensor) -> Tensor:
    """A smooth stand-in for one minus mean IoU: Lovász-softmax (Berman et al. 2018).

    Each class's errors are sorted, and each is weighted by the IoU that it would cost.
    """
    present = labels.unique()
    truth = (labels == present[:, None]).float()
    errors = (truth - probabilities.T[present]).abs()
    order = torch.from_numpy(np.argsort(-errors.numpy(force=True)))  # NumPy's sort is the faster.
    errors, truth = errors.gather(1, order), truth.gather(1, order)
    total = truth.sum(dim=1, keepdim=True)
    lost = 1 - (total - truth.cumsum(dim=1)) / (total + (1 - truth).cumsum(dim=1))
    return (errors * lost.diff(prepend=torch.zeros_like(total))).sum() / max(len(present), 1)
