"""Colours and repeating patterns for floors, walls, wood and cloth."""

import colorsys
from random import Random
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from PIL import Image

from roomsense.support.arrays import Array, Bytes
from roomsense.synthetic.homes.shapes import TEXTURE_SIDE

_KINDS = ("plaster", "grain", "planks", "tiles", "speckle", "weave", "print", "spines")
_OF_EACH_KIND = 12


class Paint(NamedTuple):
    """A colour from 0 to 1, multiplied by a pattern."""

    red: float
    green: float
    blue: float
    pattern: int  # a place in `patterns()`
    repeat: float  # metres


def patterns() -> Bytes:
    rng = np.random.default_rng(0)
    drawn = [_draw(kind, rng) for kind in _KINDS for _ in range(_OF_EACH_KIND)]
    full = [np.broadcast_to(each, (TEXTURE_SIDE, TEXTURE_SIDE, 3)) for each in drawn]
    return (np.clip(full, 0, 1) * 255).astype(np.uint8)


def _noise(rng: Generator, columns: int, rows: int, smooth: bool = True) -> Array:
    """Values from 0 to 1 that change so many times across and down, and tile without a seam."""
    coarse = Image.fromarray(np.tile(rng.random((rows, columns), np.float32), (3, 3)))
    method = Image.Resampling.BICUBIC if smooth else Image.Resampling.NEAREST
    middle = columns, rows, 2 * columns, 2 * rows
    return np.asarray(coarse.resize((TEXTURE_SIDE, TEXTURE_SIDE), method, middle))[..., None]


def _draw(kind: str, rng: Generator) -> Array:
    strength = rng.uniform(0.3, 1)
    is_joint = (np.arange(TEXTURE_SIDE) % 32 == 0)[:, None, None]
    match kind:
        case "plaster":
            shade = 0.05 * _noise(rng, 3, 3) + 0.02 * _noise(rng, 40, 40)
        case "grain":
            shade = 0.25 * _noise(rng, 48, 3) + 0.15 * _noise(rng, 7, 2)
        case "planks":
            shade = 0.3 * _noise(rng, 16, 2, smooth=False) + 0.2 * _noise(rng, 64, 6)
        case "tiles":
            joints = is_joint | is_joint.transpose(1, 0, 2)
            shade = 0.45 * joints + 0.12 * _noise(rng, 4, 4, False) + 0.1 * _noise(rng, 20, 20)
        case "speckle":
            shade = 0.35 * _noise(rng, 90, 90) + 0.15 * _noise(rng, 12, 12)
        case "weave":
            shade = 0.5 * _noise(rng, 12, int(rng.choice([1, 12])), smooth=rng.random() < 0.5)
        case "print":
            blobs = _noise(rng, 4, 4) + 0.5 * _noise(rng, 11, 11) + 0.2 * _noise(rng, 30, 30)
            inks = rng.random((12, 1)) * 0.7 + rng.random((12, 3)) * 0.5 * strength
            return inks[np.clip(blobs[..., 0] * 5, 0, 11).astype(int)]
        case _:
            tints = np.concatenate([_noise(rng, 32, 1, smooth=False) for _ in range(3)], axis=2)
            return 0.7 * _noise(rng, 32, 1, False) + 0.35 * tints - 0.2 * _noise(rng, 32, 24)
    return 1 - strength * shade


def choose_paint(rng: Random, finish: str) -> Paint:
    """A likely paint for a finish: wall, floor, wood, cloth, stone, appliance, dark and so on."""
    hue, saturation, value = rng.uniform(0.05, 0.16), 0.2 * rng.random() ** 2, rng.uniform(0.75, 1)
    wood = rng.uniform(0.04, 0.1), rng.uniform(0.3, 0.7), rng.uniform(0.25, 0.9)
    dyed = rng.random(), 0.75 * rng.random() ** 2, rng.uniform(0.15, 0.9)
    color, draw = (hue, saturation, value), rng.random()
    kind, repeat = "plaster", rng.uniform(0.8, 2)
    match finish:
        case "wall" if draw < 0.25:
            color = dyed[0], 0.7 * dyed[1], rng.uniform(0.5, 0.95)
        case "floor" | "wood" if draw < 0.55:
            color, kind = wood, "planks" if finish == "floor" else "grain"
        case "floor":
            color = hue, 0.35 * rng.random(), rng.uniform(0.3, 0.9)
            kind = "tiles" if draw < 0.75 else "speckle"
        case "wood" if draw < 0.7:
            color = dyed
        case "tiles":
            kind, repeat = "tiles", rng.uniform(0.4, 1.2)
        case "cloth":
            color = dyed if draw < 0.75 else color
            kind, repeat = rng.choice(("plaster", "speckle", "speckle", "weave", "print")), 0.6
        case "stone":
            color, kind = (hue, 0.3 * rng.random(), rng.uniform(0.15, 0.95)), "speckle"
        case "appliance":
            color = hue, 0.03, rng.choice((0.12, 0.55, 0.65, 0.9, 0.95))
        case "dark":
            color = hue, 0.1, rng.uniform(0.04, 0.18)
        case "print" | "spines":
            kind, repeat = finish, rng.uniform(0.6, 1.2)
    pattern = _KINDS.index(kind) * _OF_EACH_KIND + rng.randrange(_OF_EACH_KIND)
    return Paint(*colorsys.hsv_to_rgb(*color), pattern, repeat)
