"""Image files as arrays."""

import io
from pathlib import Path

import numpy as np
from PIL import Image

from roomsense.arrays import Array, Bytes
from roomsense.errors import InputError


def read_image(path: Path) -> Array:
    try:
        with Image.open(path) as image:
            return np.asarray(image)
    except (OSError, SyntaxError, Image.DecompressionBombError) as error:
        raise InputError(f"cannot read the image {path}: {error}") from error


def encode_jpeg(pixels: Bytes) -> bytes:
    buffer = io.BytesIO()
    Image.fromarray(pixels).save(buffer, "JPEG", quality=85)
    return buffer.getvalue()
