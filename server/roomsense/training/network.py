"""The submanifold sparse U-Net, written with gathers and matrix products only.

Level 0 is pointwise: its features already describe each voxel's neighbourhood, and a convolution
there would cost as much as all the others together.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import torch
from torch import Tensor, nn

from roomsense.segmenters.sparse_inputs import FEATURES

WIDTHS = (24, 32, 64, 96, 128)
DOWN_BLOCKS = (0, 1, 1, 2, 3)
UP_BLOCKS = (0, 1, 1, 1)
_HEAD_WIDTH = 40
_CHUNK_FLOATS = 1 << 18  # Training gathers this much at a time, to stay in the CPU's cache.

Tables = Mapping[str, Tensor]


def _padded(rows: Tensor) -> Tensor:
    """Append the zero row that a missing cell's index points at."""
    return torch.cat([rows, rows.new_zeros(1, rows.shape[1])])


def _gather(padded: Tensor, table: Tensor) -> Tensor:
    gathered = padded.index_select(0, table.reshape(-1))
    return gathered.reshape(-1, table.shape[1] * padded.shape[1])


class _Convolve(torch.autograd.Function):
    """A 27-cell convolution whose backward pass is the same gather with the kernel mirrored."""

    @staticmethod
    def forward(ctx: Any, rows: Tensor, weight: Tensor, table: Tensor) -> Tensor:
        ctx.save_for_backward(rows, weight, table)
        padded, step = _padded(rows), _CHUNK_FLOATS // len(weight)
        return torch.cat([_gather(padded, part) @ weight for part in table.split(step)])

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor, Tensor, None]:
        rows, weight, table = ctx.saved_tensors
        inputs, outputs = rows.shape[1], weight.shape[1]
        mirrored = weight.view(27, inputs, outputs).flip(0).transpose(1, 2).reshape(-1, inputs)
        padded, step = _padded(gradients[0]), _CHUNK_FLOATS // len(mirrored)
        to_rows, to_weight = [], rows.new_zeros(inputs, 27 * outputs)
        for part, own in zip(table.split(step), rows.split(step), strict=True):
            gathered = _gather(padded, part)
            to_rows.append(gathered @ mirrored)
            to_weight.addmm_(own.T, gathered)
        to_weight = to_weight.view(inputs, 27, outputs).transpose(0, 1).flip(0)
        return torch.cat(to_rows), to_weight.reshape(-1, outputs), None


class Layer(nn.Module):
    """A matrix product and its batch norm."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.randn(inputs, outputs) / inputs**0.5)
        self.norm = nn.BatchNorm1d(outputs, momentum=0.02)

    def forward(self, rows: Tensor) -> Tensor:
        return self.norm(rows @ self.weight)


class ResidualBlock(nn.Module):
    """Halve the channels, convolve back to the full width, and add."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.narrow, self.convolve = Layer(width, width // 2), Layer(27 * width // 2, width)
        nn.init.constant_(self.convolve.norm.weight, 0.3)

    def forward(self, rows: Tensor, neighbours: Tensor) -> Tensor:
        narrow = self.narrow(rows).relu()
        if self.training:
            change = self.convolve.norm(_Convolve.apply(narrow, self.convolve.weight, neighbours))
        else:
            change = self.convolve(_gather(_padded(narrow), neighbours))
        return (rows + change).relu()


class Stage(nn.Module):
    """One level of the U-Net. It pools the finer level, and adds its result back to that.

    Its own blocks run before and after the coarser levels.
    """

    def __init__(
        self, depth: int, widths: Sequence[int] = WIDTHS, down_blocks: Sequence[int] = DOWN_BLOCKS
    ) -> None:
        super().__init__()
        finer, width, is_last = widths[depth - 1], widths[depth], depth == len(widths) - 1
        self.depth = depth
        self.down = Layer(8 * finer, width)
        self.before = nn.ModuleList(ResidualBlock(width) for _ in range(down_blocks[depth]))
        self.coarser = None if is_last else Stage(depth + 1, widths, down_blocks)
        self.after = nn.ModuleList(
            ResidualBlock(width) for _ in range(0 if is_last else UP_BLOCKS[depth])
        )
        self.up = Layer(width, 8 * finer)

    def forward(self, finer: Tensor, tables: Tables, extra: Mapping[int, Tensor]) -> Tensor:
        neighbours = tables[f"neighbours{self.depth}"]
        rows = self.down(_gather(_padded(finer), tables[f"children{self.depth}"]))
        rows = (rows + extra[self.depth] if self.depth in extra else rows).relu()
        for block in self.before:
            rows = block(rows, neighbours)
        if self.coarser is not None:
            rows = self.coarser(rows, tables, extra)
        for block in self.after:
            rows = block(rows, neighbours)
        by_slot = self.up(rows).reshape(-1, finer.shape[1])
        return (finer + by_slot.index_select(0, tables[f"slots{self.depth}"])).relu()


class SparseUNet(nn.Module):
    def __init__(self, classes: int) -> None:
        super().__init__()
        self.stem, self.body = Layer(FEATURES, WIDTHS[0]), Stage(1)
        self.head, self.classify = Layer(WIDTHS[0], _HEAD_WIDTH), nn.Linear(_HEAD_WIDTH, classes)

    def forward(self, inputs: Tables, wanted: Tensor | None = None) -> Tensor:
        """Class logits of every voxel, or of the `wanted` ones."""
        rows = self.body(self.stem(inputs["features"]).relu(), inputs, {})
        if wanted is not None:
            rows = rows.index_select(0, wanted)
        return self.classify(self.head(rows).relu())
