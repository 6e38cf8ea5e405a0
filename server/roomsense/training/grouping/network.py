"""The grouping network."""

from pathlib import Path

import numpy as np
from torch import Tensor, nn

from roomsense.scene.cells import FEATURES, make_cells
from roomsense.scene.kinds import KINDS
from roomsense.scene.votes import (
    COLUMNS,
)
from roomsense.segmenters.sparse_inputs import index_tables
from roomsense.training.export import export_sparse
from roomsense.training.network import Layer, Stage, Tables

_WIDTHS, _DOWN_BLOCKS, _HEAD_WIDTH = (40, 48, 72, 96, 128), (0, 1, 2, 2, 2), 64


class GroupingNetwork(nn.Module):
    """Each cell's logits of the kinds, and then its vote, with positions taken from the cell."""

    def __init__(self) -> None:
        super().__init__()
        self.stem, self.body = Layer(FEATURES, _WIDTHS[0]), Stage(1, _WIDTHS, _DOWN_BLOCKS)
        self.head = Layer(_WIDTHS[0], _HEAD_WIDTH)
        self.out = nn.Linear(_HEAD_WIDTH, len(KINDS) + COLUMNS)

    def forward(self, inputs: Tables) -> Tensor:
        rows = self.body(self.stem(inputs["features"]).relu(), inputs, {})
        return self.out(self.head(rows).relu())


def export_grouping(network: GroupingNetwork, path: Path) -> None:
    points = np.random.default_rng(0).uniform(0, 5, (3000, 3)).astype(np.float32)
    shares = np.zeros((len(points), len(KINDS)), np.uint8)
    cells = make_cells(points, points, shares, np.zeros(len(points), np.float32), True)
    export_sparse(
        network, {"features": cells.features, **index_tables(cells.levels)}, "votes", path
    )
