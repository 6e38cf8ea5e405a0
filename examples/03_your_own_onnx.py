"""From PyTorch to a model folder: python 03_your_own_onnx.py FOLDER

Trains a tiny PointNet on blocks of generated rooms, in the usual form of 4,096 x 9. Then:
roomsense serve --model FOLDER
"""

import json
import sys
from pathlib import Path

import numpy as np
import torch
from torch import nn

from roomsense.labels import NYU40
from roomsense.synthetic.room import generate_room
from roomsense.synthetic.scanner import scan

CLASSES = ["floor", "ceiling", "other"]


class PointNet(nn.Module):
    def __init__(self):
        super().__init__()
        self.local = nn.Sequential(nn.Conv1d(9, 32, 1), nn.ReLU(), nn.Conv1d(32, 32, 1), nn.ReLU())
        self.head = nn.Sequential(nn.Conv1d(64, 32, 1), nn.ReLU(), nn.Conv1d(32, len(CLASSES), 1))

    def forward(self, blocks):
        local = self.local(blocks)
        pooled = local.amax(dim=2, keepdim=True).expand_as(local)
        return self.head(torch.cat([local, pooled], dim=1))


def blocks_of(example, rng):
    xyz = example.frame.points - example.frame.points.min(axis=0)
    labels = np.full(len(xyz), 2)
    for label, name in enumerate(CLASSES[:2]):
        labels[example.labels == NYU40.index(name)] = label
    for x, y in np.unique(xyz[:, :2] // 1, axis=0):
        chosen = rng.choice(np.flatnonzero((xyz[:, :2] // 1 == (x, y)).all(axis=1)), 512)
        centred = xyz[chosen] - (x + 0.5, y + 0.5, 0)
        columns = [centred, example.frame.colors[chosen] / 255, xyz[chosen] / xyz.max(axis=0)]
        yield np.hstack(columns).T, labels[chosen]


torch.manual_seed(0)
rng = np.random.default_rng(0)
blocks = [block for seed in range(6) for block in blocks_of(scan(generate_room(seed), rng), rng)]
inputs, targets = (torch.tensor(np.array(part)) for part in zip(*blocks, strict=True))
network = PointNet()
optimizer = torch.optim.Adam(network.parameters(), 1e-2)
for batch in torch.randint(len(inputs), (400, 8)):
    optimizer.zero_grad()
    nn.functional.cross_entropy(network(inputs[batch].float()), targets[batch]).backward()
    optimizer.step()

folder = Path(sys.argv[1])
folder.mkdir(exist_ok=True)
example = (torch.zeros(1, 9, 4096),)
torch.onnx.export(network.eval(), example, folder / "model.onnx", input_names=["blocks"])
manifest = {
    "format": 1,
    "kind": "onnx",
    "classes": CLASSES,
    "up": "z",
    "layout": "BCN",
    "inputs": {
        "blocks": [{"feature": "xyz_centered"}, {"feature": "rgb"}, {"feature": "xyz_normalized"}]
    },
    "blocks": {"size": 1.0, "points": 4096},
}
(folder / "model.json").write_text(json.dumps(manifest, indent=2))
