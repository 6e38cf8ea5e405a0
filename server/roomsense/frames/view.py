"""A camera image, and where the points of a cloud fall in it."""

from dataclasses import dataclass

import numpy as np
import simplejpeg

from roomsense.geometry.jit import kernel, read_only
from roomsense.support.arrays import Array, Bytes, Floats
from roomsense.support.errors import InputError

_COLOR_SIDE = 192  # Colours need no more pixels than this on the image's short side.
# These are JPEG markers. A progressive JPEG has about ten scans.
_SCAN, _END, _MOST_SCANS = b"\xff\xda", b"\xff\xd9", 64


@dataclass(frozen=True, eq=False)
class View:
    """An image, and the 3 x 4 `projection` from a point to (x, y, 1) times its depth.

    x and y run from 0 to 1 across the image.
    """

    image: bytes | Bytes  # a JPEG, or rows x columns x 3
    projection: Array

    @property
    def size(self) -> tuple[int, int]:
        """The width and height. A JPEG is checked as far as it can be without decoding it."""
        if not isinstance(self.image, bytes):
            return self.image.shape[1], self.image.shape[0]
        try:
            height, width, *_ = simplejpeg.decode_jpeg_header(self.image, strict=False)
        except (ValueError, KeyError) as error:
            raise _unreadable("its header is damaged, or it is another format") from error
        if _END not in self.image[-2:] and self.image.rfind(_END) < self.image.rfind(_SCAN):
            raise _unreadable("it is cut short")
        return width, height

    def pixels(self, least_side: int) -> Bytes:
        """The image; a JPEG is decoded no finer than `least_side` needs, which is much faster."""
        if not isinstance(self.image, bytes):
            return self.image
        if self.image.count(_SCAN) > _MOST_SCANS:  # Each scan takes a pass over the whole image.
            raise _unreadable(f"it has over {_MOST_SCANS} scans")
        width, height = self.size
        shrink = next(n for n in (8, 4, 2, 1) if n == 1 or min(width, height) >= n * least_side)
        smallest = {"min_width": -(-width // shrink), "min_height": -(-height // shrink)}
        try:
            return simplejpeg.decode_jpeg(self.image, strict=False, **smallest)
        except ValueError as error:
            raise _unreadable(str(error)) from error

    def image_bytes(self) -> bytes:
        return self.image if isinstance(self.image, bytes) else self.image.tobytes()

    def for_colors(self) -> View:
        return View(self.pixels(_COLOR_SIDE), self.projection)

    def colors(self, points: Floats) -> Bytes:
        """Red, green, blue and "known" (255, or 0 outside the image) for each point."""
        return _pick(read_only(self.pixels(_COLOR_SIDE)), self.locate(points))

    def locate(self, points: Floats) -> Floats:
        """Each point's x and y in the image, or -1 where it is outside."""
        return _project(points, self.projection.astype(np.float32))


def _unreadable(cause: str) -> InputError:
    return InputError(f"image is not a readable JPEG: {cause}", "bad_image")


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
