"""Image files as arrays, and as JPEGs that are small enough to send."""

import io
from pathlib import Path

import numpy as np
from PIL import Image, UnidentifiedImageError

from roomsense.formats.guards import reading
from roomsense.frames.frame import MAX_IMAGE_PIXELS
from roomsense.frames.jpeg import encode_jpeg
from roomsense.support.arrays import Array, Bytes
from roomsense.support.errors import InputError

MAX_WIRE_SIDE = 640
_MAX_TEXTURE_SIDE = 2048
_TEXTURE_FORMATS = ("PNG", "JPEG", "WEBP")


def read_image(path: Path) -> Array:
    with reading(f"the image {path}"):
        return decode_image(path.read_bytes())


def decode_image(content: bytes) -> Array:
    with _opened(content) as image:
        check_pixels(*image.size)
        return np.asarray(image)


def decode_texture(content: bytes) -> Bytes:
    """The image as RGB, shrunk because a mesh can have many textures far finer than its samples."""
    with _opened(content, _TEXTURE_FORMATS) as image:
        image.thumbnail((_MAX_TEXTURE_SIDE, _MAX_TEXTURE_SIDE), Image.Resampling.NEAREST)
        return np.asarray(image.convert("RGB"))


def texture_area(content: bytes) -> int:
    with _opened(content, _TEXTURE_FORMATS) as image:
        return image.width * image.height


def image_size(content: bytes) -> tuple[int, int]:
    with _opened(content) as image:
        return image.size


def wire_size(width: int, height: int) -> tuple[int, int]:
    scale = min(1, MAX_WIRE_SIDE / max(width, height))
    return max(round(width * scale), 1), max(round(height * scale), 1)


def small_jpeg(content: bytes) -> bytes:
    """An image file as a JPEG of its `wire_size`.

    EXIF rotation is ignored, because intrinsics describe the pixels as they are stored.
    """
    with _opened(content) as image:
        size = wire_size(*image.size)
        image.draft("RGB", size)
        check_pixels(*image.size)
        return encode_jpeg(np.asarray(image.convert("RGB").resize(size, Image.Resampling.BILINEAR)))


def check_pixels(width: int, height: int) -> None:
    if width * height > MAX_IMAGE_PIXELS:
        raise InputError(
            f"it is {width}x{height}, over the limit of {MAX_IMAGE_PIXELS:,} pixels", "too_large"
        )


def _opened(content: bytes, formats: tuple[str, ...] = ("PNG", "JPEG")) -> Image.Image:
    try:
        return Image.open(io.BytesIO(content), formats=formats)
    except UnidentifiedImageError as error:
        raise InputError("it is not a PNG or JPEG image") from error
    except Image.DecompressionBombError as error:
        raise InputError(str(error), "too_large") from error
