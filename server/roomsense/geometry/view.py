"""A camera image, and where the points of a cloud fall in it."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np
from PIL.JpegImagePlugin import JpegImageFile

from roomsense.arrays import Array, Bytes, Floats
from roomsense.errors import InputError
from roomsense.geometry.jit import kernel, read_only

_COLOR_SIDE = 192  # Colours need no more pixels than this on the image's short side.


@dataclass(frozen=True, eq=False)
class View:
    """`projection` (3 x 4) takes a point to (x, y, 1) times its depth; x and y run from 0 to 1."""

    image: bytes | Bytes  # a JPEG, or rows x columns x 3
    projection: Array

    @property
    def size(self) -> tuple[int, int]:
        if not isinstance(self.image, bytes):
            return self.image.shape[1], self.image.shape[0]
        with _opened(self.image) as jpeg:
            return jpeg.size

    def pixels(self, least_side: int) -> Bytes:
        """The image; a JPEG is decoded no finer than `least_side` needs, which is much faster."""
        if not isinstance(self.image, bytes):
            return self.image
        with _opened(self.image) as jpeg:
            jpeg.draft("RGB", (least_side, least_side))
            return np.asarray(jpeg if jpeg.mode == "RGB" else jpeg.convert("RGB"))

    def colors(self, points: Floats) -> Bytes:
        """Red, green, blue and "known" (255, or 0 outside the image) for each point."""
        return _pick(read_only(self.pixels(_COLOR_SIDE)), self.locate(points))

    def locate(self, points: Floats) -> Floats:
        """Each point's x and y in the image, or -1 where it is outside."""
        return _project(points, self.projection.astype(np.float32))


@contextmanager
def _opened(data: bytes) -> Iterator[JpegImageFile]:
    try:
        with JpegImageFile(io.BytesIO(data)) as jpeg:
            yield jpeg
    except (OSError, SyntaxError, ValueError) as error:
        raise InputError(f"image is not a readable JPEG: {error}", "bad_image") from error


@kernel
def _project(points: Floats, m: Floats) -> Floats:
    spots = np.empty((len(points), 2), np.float32)
    for i in range(len(points)):
        x, y, z = points[i, 0], points[i, 1], points[i, 2]
        depth = m[2, 0] * x + m[2, 1] * y + m[2, 2] * z + m[2, 3]
        u = (m[0, 0] * x + m[0, 1] * y + m[0, 2] * z + m[0, 3]) / depth
        v = (m[1, 0] * x + m[1, 1] * y + m[1, 2] * z + m[1, 3]) / depth
        inside = (depth > 0) & (u >= 0) & (u < 1) & (v >= 0) & (v < 1)
        spots[i, 0], spots[i, 1] = (u, v) if inside else (np.float32(-1), np.float32(-1))
    return spots


@kernel
def _pick(pixels: Bytes, spots: Floats) -> Bytes:
    height, width, _ = pixels.shape
    colors = np.zeros((len(spots), 4), np.uint8)
    for i in range(len(spots)):
        if spots[i, 0] >= 0:
            row, column = (
                int(np.float64(spots[i, 1]) * height),
                int(np.float64(spots[i, 0]) * width),
            )
            for channel in range(3):
                colors[i, channel] = pixels[row, column, channel]
            colors[i, 3] = 255
    return colors
