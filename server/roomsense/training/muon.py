"""Muon (Jordan et al. 2024): momentum whose update is made orthogonal before it is applied.

PyTorch's own Muon does that step in bfloat16, which most CPUs emulate slowly.
"""

from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor

_NEWTON_SCHULZ = (3.4445, -4.7750, 2.0315)


def _orthogonal(matrix: Tensor) -> Tensor:
    """Push the singular values towards 1, iterating on the small Gram matrix."""
    if len(matrix) < matrix.shape[1]:
        return _orthogonal(matrix.T).T
    a, b, c = _NEWTON_SCHULZ
    matrix = matrix / (matrix.norm() + 1e-7)
    gram, identity = matrix.T @ matrix, torch.eye(matrix.shape[1])
    product = identity
    for _ in range(4):
        factor = a * identity + torch.addmm(gram, gram, gram, beta=b, alpha=c)
        product, gram = product @ factor, factor @ gram @ factor
    return matrix @ product


class Muon(torch.optim.Optimizer):
    def __init__(self, weights: Iterable[Tensor], lr: float, weight_decay: float) -> None:
        super().__init__(weights, {"lr": lr, "weight_decay": weight_decay})

    @torch.no_grad()
    def step(self, closure: Any = None) -> None:  # type: ignore[override]
        for group in self.param_groups:
            for weight in group["params"]:
                momentum = self.state[weight].setdefault("momentum", torch.zeros_like(weight))
                momentum.lerp_(weight.grad, 0.1)
                update = _orthogonal(weight.grad.lerp(momentum, 0.9).flatten(1))
                weight.mul_(1 - group["lr"] * group["weight_decay"])
                # This scale gives the update the size of AdamW's, so both take one learning rate.
                rate = group["lr"] * 0.2 * max(update.shape) ** 0.5
                weight.sub_(update.reshape(weight.shape), alpha=rate)
