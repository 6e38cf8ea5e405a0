"""Make clean, hole-free depth look like a phone's."""

from dataclasses import replace

import numpy as np
from numpy.random import Generator
from PIL import Image

from roomsense.arrays import Array, Floats
from roomsense.formats.dataset import Example


def _resized(values: Array, size: tuple[int, int], method: Image.Resampling) -> Array:
    return np.asarray(Image.fromarray(values).resize(size, method))


def _smooth_noise(rng: Generator, size: tuple[int, int], blobs: int) -> Floats:
    coarse = rng.standard_normal((blobs, blobs), np.float32)
    return _resized(coarse, size, Image.Resampling.BICUBIC)


def degrade(example: Example, rng: Generator, strength: float) -> Example:
    """Fewer pixels, blurred edges, an error that grows with distance squared, and holes.

    A strength near 0 is like LiDAR; 1 is like depth from motion.
    """
    frame, camera = example.frame, example.frame.camera
    assert frame.depth is not None and camera is not None
    shrink = min(rng.choice([160, 256]) / max(camera.width, camera.height), 1)
    size = max(round(camera.width * shrink), 8), max(round(camera.height * shrink), 8)
    metres = frame.depth.astype(np.float32) / 1000
    depth = _resized(metres, size, Image.Resampling.NEAREST)
    if rng.random() < 0.7 and metres.all():
        factor = 1 + 1.5 * strength * rng.random()
        blurred = _resized(
            metres, (int(size[0] / factor), int(size[1] / factor)), Image.Resampling.BOX
        )
        depth = _resized(blurred, size, Image.Resampling.BILINEAR)
    error = _smooth_noise(rng, size, 8) + 0.6 * _smooth_noise(rng, size, 40)
    depth = depth + 0.006 * strength * error * np.minimum(depth, 5) ** 2
    if rng.random() < 0.5:
        holes = _smooth_noise(rng, size, rng.integers(5, 30)) > rng.uniform(
            1.6 - 1.6 * strength, 1.8
        )
        depth[holes | (depth > rng.uniform(3.5, 8))] = 0
    labels = _resized(example.labels, size, Image.Resampling.NEAREST)
    return Example(replace(frame, depth=depth, camera=camera.resized(*size)), labels)
