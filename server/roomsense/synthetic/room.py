"""A furnished room, z up, with the floor at 0 and its middle at the origin."""

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from roomsense.geometry.rotations import yaw_rotation
from roomsense.labels import NYU40
from roomsense.support.arrays import Array, Bytes
from roomsense.synthetic import furniture
from roomsense.synthetic.furniture import Part, Piece

_PALE = ("wall", "ceiling", "window")
_WOODEN = ("floor", "table", "cabinet", "bookshelf", "door")


@dataclass(frozen=True, eq=False)
class GeneratedRoom:
    size: Array
    boxes: Array  # per box: centre, half extents, yaw
    labels: Bytes  # NYU40
    colors: Bytes
    pieces: Array  # per box: which piece of furniture it is part of; 0 is the room's shell


class _RoomBuilder:
    def __init__(self, rng: Generator, size: Array) -> None:
        self.rng, self.size = rng, size
        self.boxes: list[Array] = []
        self.labels: list[int] = []
        self.colors: list[Array] = []
        self.parts: list[int] = []
        self.taken: list[tuple[Array, Array]] = []

    def add(self, piece: Piece, position: Array, yaw: float, must_fit: bool = True) -> bool:
        """Place a piece; with `must_fit`, only inside the room and clear of the others."""
        spans = np.array([part[1:] for part in piece])
        rotation = yaw_rotation(yaw)
        centres, halves = spans.mean(axis=2) @ rotation.T + position, np.ptp(spans, axis=2) / 2
        if must_fit:
            reach = halves @ np.abs(rotation.T)
            low, high = (centres - reach).min(axis=0), (centres + reach).max(axis=0)
            outside = (np.maximum(-low, high)[:2] > self.size[:2] / 2 + 0.01).any()
            if outside or any(
                (low < top).all() and (high > base).all() for base, top in self.taken
            ):
                return False
            self.taken.append((low, high))
        palette = {name: self._color(name) for name in dict.fromkeys(part.name for part in piece)}
        self.boxes += list(np.column_stack([centres, halves, np.full(len(piece), yaw)]))
        self.labels += [NYU40.index(part.name) for part in piece]
        self.colors += [palette[part.name] for part in piece]
        self.parts.append(len(piece))
        return True

    def add_at_wall(self, piece: Piece) -> None:
        back = min(part.y[0] for part in piece)
        for side in self.rng.permutation(4):
            along, across = self.size[side % 2], self.size[1 - side % 2]
            spot = np.array([self.rng.uniform(-0.4, 0.4) * along, -across / 2 - back, 0])
            if self.add(piece, yaw_rotation(side * np.pi / 2) @ spot, side * np.pi / 2):
                return

    def add_table_with_chairs(self) -> None:
        table, chair = furniture.table(self.rng), furniture.chair(self.rng)
        slack = np.maximum(self.size / 2 - (table[0].x[1] + 0.5, table[0].y[1] + 0.7, np.inf), 0)
        spot = self.rng.uniform(-1, 1, 3) * slack
        if not self.add(table, spot, 0):
            return
        for x in np.arange(table[0].x[0] + 0.35, table[0].x[1] - 0.2, 0.7):
            for side in (-1, 1):
                if self.rng.random() < 0.6:
                    y = side * (table[0].y[1] + self.rng.uniform(-0.05, 0.35))
                    yaw = (side + 1) * np.pi / 2 + self.rng.normal(0, 0.25)
                    self.add(chair, spot + np.array([x, y, 0]), yaw, must_fit=False)

    def _color(self, name: str) -> Array:
        if self.rng.random() < (0.65 if name in _PALE else 0.2):
            return self.rng.uniform(165, 230) + self.rng.uniform(-12, 12, 3)
        if name in _WOODEN and self.rng.random() < 0.7:
            return np.array([1.0, 0.75, 0.52]) * self.rng.uniform(80, 210)
        return self.rng.uniform(40, 130) + self.rng.uniform(-35, 55, 3)


def generate_room(seed: int) -> GeneratedRoom:
    rng = np.random.default_rng(seed)
    size = rng.uniform((3.6, 3.4, 2.4), (7.5, 6.0, 3.2))
    x, y, z = size[0] / 2, size[1] / 2, size[2]
    builder = _RoomBuilder(rng, size)
    shell = [
        Part("floor", (-x, x), (-y, y), (-0.1, 0)),
        Part("ceiling", (-x, x), (-y, y), (z, z + 0.1)),
        *(Part("wall", span, (-y, y), (0, z)) for span in ((-x - 0.1, -x), (x, x + 0.1))),
        *(Part("wall", (-x, x), span, (0, z)) for span in ((-y - 0.1, -y), (y, y + 0.1))),
    ]
    builder.add(shell, np.zeros(3), 0, must_fit=False)
    for _ in range(rng.integers(1, 3)):
        builder.add_table_with_chairs()
    against_walls = rng.permutation(len(furniture.AGAINST_WALLS))[: rng.integers(3, 8)]
    makers = [
        furniture.door,
        furniture.window,
        *(furniture.AGAINST_WALLS[i] for i in against_walls),
    ]
    for make in [*makers, furniture.picture, furniture.picture]:
        builder.add_at_wall(make(rng))
    labels, colors = np.array(builder.labels, np.uint8), np.array(builder.colors).astype(np.uint8)
    pieces = np.repeat(np.arange(len(builder.parts)), builder.parts)
    return GeneratedRoom(size, np.array(builder.boxes), labels, colors, pieces)
