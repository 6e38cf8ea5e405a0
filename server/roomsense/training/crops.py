"""A few fixed alterations of each training image, so that each is encoded only once."""

from dataclasses import dataclass
from typing import BinaryIO

import numpy as np
from PIL import Image, ImageEnhance

from roomsense.frames.view import View
from roomsense.segmenters.vision.encoder import Encoder
from roomsense.segmenters.vision.patches import SMALL, resize_to_patches, upright
from roomsense.support.arrays import Array, Floats

# Patches, share of the width, and whether it is mirrored. Serving gains from a larger image
# than any of these, which would only slow the training.
VARIANTS = (
    (432, 1.0, False),
    (432, 1.0, True),
    (SMALL, 1.0, False),
    (SMALL, 1.0, True),
    (300, 0.85, False),
    (SMALL, 0.8, True),
)


@dataclass(frozen=True)
class _Stored:
    offset: int
    shape: tuple[int, ...]
    to_crop: Array  # from the upright image's coordinates to the crop's


class EncodedCrops:
    """Features are kept in `scratch` as float16: about 4 MB an example."""

    def __init__(self, encoder: Encoder, scratch: BinaryIO) -> None:
        self._encoder, self._scratch = encoder, scratch
        self._stored: dict[tuple[int, int], _Stored] = {}

    def get(self, view: View, source: int, variant: int, points: Floats) -> tuple[Array, Floats]:
        """The encoder's features for a variant of an example's image, and the points' spots."""
        turns, projection = upright(view)
        if (source, variant) not in self._stored:
            self._stored[source, variant] = self._encode(view, turns, source, variant)
        stored = self._stored[source, variant]
        tokens = np.empty(stored.shape, np.float16)
        self._scratch.seek(stored.offset)
        self._scratch.readinto(tokens)  # type: ignore[attr-defined]
        return tokens, View(view.image, stored.to_crop @ projection).locate(points)

    def _encode(self, view: View, turns: int, source: int, variant: int) -> _Stored:
        patches, share, is_mirrored = VARIANTS[variant]
        rng = np.random.default_rng([source, variant])
        left, top = rng.uniform(0, 1 - share, 2)
        image = Image.fromarray(np.rot90(view.pixels(384), turns))
        box = np.array([left, top, left + share, top + share]) * (*image.size, *image.size)
        image = image.crop(tuple(box))
        to_crop = np.array([[1, 0, -left], [0, 1, -top], [0, 0, share]]) / share
        if is_mirrored:
            image = image.transpose(Image.Transpose.FLIP_LEFT_RIGHT)
            to_crop = np.array([[-1, 0, 1], [0, 1, 0], [0, 0, 1]]) @ to_crop
        if share < 1:
            for enhancer in ImageEnhance.Color, ImageEnhance.Brightness, ImageEnhance.Sharpness:
                image = enhancer(image).enhance(rng.uniform(0.6, 1.3))
        tokens = self._encoder.encode(resize_to_patches(image, patches)).astype(np.float16)
        offset = self._scratch.seek(0, 2)
        self._scratch.write(tokens.tobytes())
        return _Stored(offset, tokens.shape, to_crop)
