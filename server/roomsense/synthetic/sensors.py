"""Make clean, hole-free depth look like a phone's."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.random import Generator
from PIL import Image

from roomsense.formats.dataset import Example
from roomsense.frames.decode import decode
from roomsense.support.arrays import Array, Floats


def _resized(values: Array, size: tuple[int, int], method: Image.Resampling) -> Array:
    return np.asarray(Image.fromarray(values).resize(size, method))


def _smooth_noise(rng: Generator, size: tuple[int, int], blobs: int) -> Floats:
    coarse = rng.standard_normal((blobs, blobs), np.float32)
    return _resized(coarse, size, Image.Resampling.BICUBIC)


def _texture(example: Example, size: tuple[int, int]) -> Array:
    """Standardised contrast around each pixel. Depth from motion fails where there is none."""
    view = decode(example.frame).cloud.view
    if view is None:
        return np.zeros(size[::-1])
    grey = Image.fromarray(view.pixels(min(size))).convert("L").resize(size)
    edges = np.hypot(*np.gradient(np.asarray(grey, np.float32)))
    coarse = _resized(edges, (size[0] // 4, size[1] // 4), Image.Resampling.BOX)
    contrast = np.log1p(_resized(coarse, size, Image.Resampling.BILINEAR))
    return (contrast - contrast.mean()) / (contrast.std() + 1e-6)


@dataclass(frozen=True)
class Sensor:
    width: int  # pixels on the long side
    blur: float  # edges are smeared over this many pixels; 1 is sharp
    error: float  # metres at 1 m; it grows with the square of distance, up to 5 m
    missing: float  # the share of pixels lost, mostly where the image is plain
    reach: float = np.inf

    @classmethod
    def draw(cls, rng: Generator) -> "Sensor":
        """Anything from LiDAR to depth from motion."""
        strength, has_holes = 1.2 * rng.random() ** 0.5, rng.random() < 0.6
        return cls(
            width=160 if strength > 0.5 else 256,
            blur=1 + 1.5 * strength * rng.random(),
            error=0.006 * strength,
            missing=has_holes * rng.uniform(0.03, 0.05 + 0.5 * strength),
            reach=rng.uniform(3.5, 8) if rng.random() < 0.2 else np.inf,
        )


def degrade(example: Example, rng: Generator, sensor: Sensor) -> Example:
    frame, camera = example.frame, example.frame.camera
    assert frame.depth is not None and camera is not None
    shrink = min(sensor.width / max(camera.width, camera.height), 1)
    size = max(round(camera.width * shrink), 8), max(round(camera.height * shrink), 8)
    metres = frame.depth.astype(np.float32) / (1 if frame.depth.dtype.kind == "f" else 1000)
    if metres.all():  # Blurring a hole would make readings in mid-air.
        coarse = int(size[0] / sensor.blur), int(size[1] / sensor.blur)
        depth = _resized(
            _resized(metres, coarse, Image.Resampling.BOX), size, Image.Resampling.BILINEAR
        )
    else:
        depth = _resized(metres, size, Image.Resampling.NEAREST)
    noise = _smooth_noise(rng, size, 8) + 0.6 * _smooth_noise(rng, size, 40)
    depth = depth + sensor.error * noise * np.minimum(depth, 5) ** 2
    if sensor.missing:
        trackable = 0.6 * _smooth_noise(rng, size, int(rng.integers(5, 30))) + _texture(
            example, size
        )
        depth[trackable < np.quantile(trackable, sensor.missing)] = 0
    depth[depth > sensor.reach] = 0
    labels = _resized(example.labels, size, Image.Resampling.NEAREST)
    return Example(replace(frame, depth=depth, camera=camera.resized(*size)), labels)
