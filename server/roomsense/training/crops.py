"""A few fixed alterations of each training image, so that each is encoded only once."""

import hashlib
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.random import Generator
from PIL import Image, ImageEnhance

from roomsense.frames.view import View
from roomsense.segmenters.vision.encoder import Encoder
from roomsense.segmenters.vision.encoder_specs import EncoderName
from roomsense.segmenters.vision.patches import LARGE, SMALL, resize_to_patches, upright
from roomsense.support.arrays import Array, Bytes
from roomsense.support.atomic import replacing


@dataclass(frozen=True)
class Crop:
    patches: int
    share: float  # of the image's width and height
    is_mirrored: bool


# Most have fewer patches than a served image, since large ones slow the training. The base encoder
# gets fewer crops, because each costs three times as much.
CROPS: dict[EncoderName, tuple[Crop, ...]] = {
    "small": (
        Crop(LARGE, 1.0, False),
        Crop(432, 1.0, False),
        Crop(432, 1.0, True),
        Crop(SMALL, 1.0, False),
        Crop(SMALL, 1.0, True),
        Crop(300, 0.85, False),
        Crop(SMALL, 0.8, True),
    ),
    "base": (Crop(432, 1.0, False), Crop(432, 0.8, True), Crop(SMALL, 1.0, True)),
}
DRAWN = Crop(SMALL, 1.0, False)  # Generated and redrawn images are small, and there are many.


class EncodedCrops:
    """Features are kept in `folder`, named after their image and crop, so any run can use them."""

    def __init__(self, encoder: Encoder, folder: Path) -> None:
        self._encoder, self._folder = encoder, folder
        folder.mkdir(parents=True, exist_ok=True)

    def get(self, view: View, crop: Crop) -> tuple[Array, View]:
        """The encoder's features for a crop of the image, and the view that finds points in it."""
        turns, projection = upright(view)
        recipe = f"{self._encoder.spec.name} {turns} {crop.patches} {crop.share} {crop.is_mirrored}"
        digest = hashlib.sha256(view.image_bytes() + recipe.encode()).hexdigest()[:24]
        rng = np.random.default_rng(int(digest, 16))
        left, top = rng.uniform(0, 1 - crop.share, 2)
        if not (path := self._folder / f"{digest}.npy").is_file():
            pixels = _cut(np.rot90(view.pixels(384), turns), crop, left, top, rng)
            with replacing(path) as file:
                np.save(file, self._encoder.encode(pixels).astype(np.float16))
        to_crop = np.array([[1, 0, -left], [0, 1, -top], [0, 0, crop.share]]) / crop.share
        if crop.is_mirrored:
            to_crop = np.array([[-1, 0, 1], [0, 1, 0], [0, 0, 1]]) @ to_crop
        return np.load(path), View(view.image, to_crop @ projection)


def _cut(pixels: Bytes, crop: Crop, left: float, top: float, rng: Generator) -> Bytes:
    image = Image.fromarray(pixels)
    box = np.array([left, top, left + crop.share, top + crop.share]) * (*image.size, *image.size)
    image = image.crop(tuple(box))
    if crop.is_mirrored:
        image = image.transpose(Image.Transpose.FLIP_LEFT_RIGHT)
    if crop.share < 1:
        for enhancer in ImageEnhance.Color, ImageEnhance.Brightness, ImageEnhance.Sharpness:
            image = enhancer(image).enhance(rng.uniform(0.6, 1.3))
    return resize_to_patches(image, crop.patches)
