"""Image files as arrays, and as JPEGs for the wire."""

import io
from pathlib import Path

import numpy as np
from PIL import Image, UnidentifiedImageError

from roomsense.arrays import Array, Bytes
from roomsense.errors import InputError
from roomsense.formats.guards import reading

MAX_WIRE_SIDE = 640
_MAX_TEXTURE_SIDE = 2048


def read_image(path: Path) -> Array:
    with reading(f"the image {path}"):
        return decode_image(path.read_bytes())


def decode_image(content: bytes) -> Array:
    with _opened(content) as image:
        return np.asarray(image)


def decode_texture(content: bytes) -> Bytes:
    with _opened(content) as image:
        return texture_pixels(image)


def texture_pixels(image: Image.Image) -> Bytes:
    """RGB, shrunk: a mesh can have many textures, each far finer than its samples."""
    image.thumbnail((_MAX_TEXTURE_SIDE, _MAX_TEXTURE_SIDE), Image.Resampling.NEAREST)
    return np.asarray(image.convert("RGB"))


def image_size(content: bytes) -> tuple[int, int]:
    with _opened(content) as image:
        return image.size


def wire_size(width: int, height: int) -> tuple[int, int]:
    scale = min(1, MAX_WIRE_SIDE / max(width, height))
    return max(round(width * scale), 1), max(round(height * scale), 1)


def small_jpeg(content: bytes) -> bytes:
    """Any image file at its wire size. EXIF rotation is ignored: cameras describe the buffer."""
    with _opened(content) as image:
        size = wire_size(*image.size)
        image.draft("RGB", size)
        return encode_jpeg(np.asarray(image.convert("RGB").resize(size, Image.Resampling.BILINEAR)))


def encode_jpeg(pixels: Bytes) -> bytes:
    buffer = io.BytesIO()
    Image.fromarray(pixels).save(buffer, "JPEG", quality=85)
    return buffer.getvalue()


def _opened(content: bytes) -> Image.Image:
    try:
        return Image.open(io.BytesIO(content), formats=("PNG", "JPEG"))
    except UnidentifiedImageError as error:
        raise InputError("it is not a PNG or JPEG image") from error
