"""Pixels as the JPEG that a frame carries."""

import io

from PIL import Image

from roomsense.support.arrays import Bytes


def encode_jpeg(pixels: Bytes) -> bytes:
    buffer = io.BytesIO()
    Image.fromarray(pixels).save(buffer, "JPEG", quality=85)
    return buffer.getvalue()
