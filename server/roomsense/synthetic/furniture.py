"""Furniture made of boxes. Each piece stands at the origin with its back to -y."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

Span = tuple[float, float]


class Part(NamedTuple):
    name: str  # an NYU40 class
    x: Span
    y: Span
    z: Span


Piece = list[Part]


def _centred(size: float, at: float = 0) -> Span:
    return at - size / 2, at + size / 2


def _legs(name: str, width: float, depth: float, height: float, side: float) -> Piece:
    return [
        Part(
            name,
            _centred(side, x * (width - side)),
            _centred(side, y * (depth - side)),
            (0, height),
        )
        for x in (-0.5, 0.5)
        for y in (-0.5, 0.5)
    ]


def _clutter(rng: Generator, width: float, depth: float, top: float) -> Piece:
    return [
        Part(
            str(rng.choice(["otherprop", "otherprop", "box"])),
            _centred(rng.uniform(0.06, 0.3), rng.uniform(-0.35, 0.35) * width),
            _centred(rng.uniform(0.06, 0.25), rng.uniform(-0.25, 0.25) * depth),
            (top, top + rng.uniform(0.05, 0.3)),
        )
        for _ in range(rng.integers(0, 4))
    ]


def _pile(rng: Generator, width: float, depth: float, top: float) -> Piece:
    """A heap of bags and coats. It teaches the network that a loaded table is not a sofa."""
    x, y = rng.uniform(-0.4, 0.4, 2) * (width, depth)
    return [
        Part("otherprop", _centred(a, x + dx), _centred(b, y + dy), (top, top + height))
        for a, b, dx, dy, height in rng.uniform(
            (0.1, 0.1, -0.2, -0.15, 0.06), (0.4, 0.3, 0.2, 0.15, 0.4), (5, 5)
        )
    ]


def table(rng: Generator) -> Piece:
    width, depth = rng.uniform((0.8, 0.6), (3.2, 1.6))
    top = rng.uniform(0.62, 0.78) if rng.random() < 0.85 else rng.uniform(0.38, 0.5)
    return [
        Part("table", _centred(width), _centred(depth), (top - rng.uniform(0.02, 0.08), top)),
        *_legs("table", width - 0.1, depth - 0.1, top - 0.02, rng.uniform(0.03, 0.08)),
        *(_pile if rng.random() < 0.35 else _clutter)(rng, width, depth, top),
    ]


def chair(rng: Generator) -> Piece:
    side, seat, back, gap = rng.uniform((0.4, 0.42, 0.78, 0), (0.55, 0.5, 1.05, 0.15))
    return [
        Part("chair", _centred(side), _centred(side), (seat - 0.06, seat)),
        Part("chair", _centred(side), _centred(0.05, -side / 2), (seat + gap, back)),
        *_legs("chair", side, side, seat - 0.05, 0.035),
    ]


def sofa(rng: Generator) -> Piece:
    width, depth, seat, arm, back = rng.uniform((1.4, 0.8, 0.4, 0.55, 0.75), (2.4, 1, 0.48, 0.7, 1))
    return [
        Part("sofa", _centred(width), _centred(depth), (0.04, seat)),
        Part("sofa", _centred(width), (-depth / 2, 0.28 - depth / 2), (seat, back)),
        *(Part("sofa", _centred(0.2, x * width), _centred(depth), (0, arm)) for x in (-0.5, 0.5)),
    ]


def bed(rng: Generator) -> Piece:
    width, top, head = rng.uniform((1.0, 0.45, 0.8), (1.9, 0.65, 1.3))
    return [
        Part("bed", _centred(width), (-1, 1), (0.05, top)),
        Part("bed", _centred(width), (-1.06, -1), (0, head)),
        *(
            Part("pillow", _centred(0.4 * width, x * width), (-0.98, -0.6), (top, top + 0.15))
            for x in (-0.24, 0.24)
        ),
    ]


def cabinet(rng: Generator) -> Piece:
    width, depth, top = rng.uniform((0.5, 0.4, 0.7), (1.6, 0.6, 2.0))
    body = Part("cabinet", _centred(width), _centred(depth), (0, top))
    if top < 1.0 and width > 0.9:
        return [body, Part("television", _centred(0.9), _centred(0.06), (top + 0.04, top + 0.6))]
    return [body, *_clutter(rng, width, depth, top)]


def counter(rng: Generator) -> Piece:
    width, top = rng.uniform((1.2, 0.86), (2.8, 0.94))
    return [
        Part("cabinet", _centred(width), (-0.3, 0.27), (0, top - 0.04)),
        Part("counter", _centred(width), (-0.3, 0.3), (top - 0.04, top)),
        Part("cabinet", _centred(width), (-0.3, 0.03), (top + 0.5, top + 1.25)),
        *_clutter(rng, width, 0.6, top),
    ]


def bookshelf(rng: Generator) -> Piece:
    width, step = rng.uniform((0.6, 0.3), (1.6, 0.4))
    boards = 0.06 + step * np.arange(rng.integers(4, 7))
    height = (0, boards[-1])
    parts = [Part("bookshelf", _centred(width), (-0.16, -0.14), height)]
    parts += [
        Part("bookshelf", _centred(0.03, x * width), (-0.16, 0.16), height) for x in (-0.5, 0.5)
    ]
    parts += [Part("bookshelf", _centred(width), (-0.16, 0.16), _centred(0.03, z)) for z in boards]
    for z in boards[:-1]:
        left, right = np.sort(rng.uniform(-0.5, 0.5, 2)) * width
        parts.append(
            Part("bookshelf", (left, right), (-0.14, 0.1), (z, z + rng.uniform(0.16, 0.26)))
        )
    return parts


def _frame(name: str, width: float, bottom: float, top: float) -> Piece:
    sides = [Part(name, _centred(0.08, x * width), (0, 0.05), (bottom, top)) for x in (-0.5, 0.5)]
    return [
        Part(name, _centred(width), (0, 0.01), (bottom, top)),
        Part(name, _centred(width + 0.08), (0, 0.05), (top, top + 0.08)),
        *sides,
    ]


def door(rng: Generator) -> Piece:
    return _frame("door", rng.uniform(0.8, 1.0), 0, rng.uniform(1.95, 2.1))


def window(rng: Generator) -> Piece:
    width, sill, top = rng.uniform((0.8, 0.8, 1.9), (1.8, 1.1, 2.2))
    return [
        *_frame("window", width, sill, top),
        Part("window", _centred(width + 0.1), (0, 0.1), (sill - 0.05, sill)),
        Part("window", _centred(0.05), (0, 0.04), (sill, top)),
    ]


def picture(rng: Generator) -> Piece:
    width, height, middle = rng.uniform((0.3, 0.3, 1.4), (1.0, 0.8, 1.7))
    return [Part("picture", _centred(width), (0, 0.03), _centred(height, middle))]


Maker = Callable[[Generator], Piece]
AGAINST_WALLS: tuple[Maker, ...] = (sofa, bed, cabinet, cabinet, counter, bookshelf, table, chair)
