"""Make clean, hole-free depth look like a phone's."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.random import Generator
from PIL import Image
from pykdtree.kdtree import KDTree

from roomsense.formats.dataset import Example
from roomsense.frames.decode import decode
from roomsense.frames.frame import Camera
from roomsense.support.arrays import Array, Floats

_SMOOTHED_SHARE = 0.5  # of the sensors that `Sensor.draw` gives


def _resized(values: Array, size: tuple[int, int], method: Image.Resampling) -> Array:
    return np.asarray(Image.fromarray(values).resize(size, method))


def _smooth_noise(rng: Generator, size: tuple[int, int], blobs: int) -> Floats:
    coarse = rng.standard_normal((blobs, blobs), np.float32)
    return _resized(coarse, size, Image.Resampling.BICUBIC)


def _fill_holes(depth: Array) -> None:
    is_read = depth > 0
    if is_read.any() and not is_read.all():
        read, holes = (np.argwhere(mask).astype(np.float32) for mask in (is_read, ~is_read))
        depth[~is_read] = depth[is_read][KDTree(read).query(holes)[1]]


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
    waves: float = 0  # slow bends of whole surfaces, as a share of the distance
    fills_holes: bool = False  # a pixel with no reading takes the nearest one's

    @classmethod
    def draw(cls, rng: Generator) -> Sensor:
        """Anything from LiDAR to depth from motion, raw or smoothed."""
        if rng.random() < _SMOOTHED_SHARE:
            return replace(
                ARCORE_SMOOTHED,
                blur=rng.uniform(2, 5),
                error=rng.uniform(0.001, 0.005),
                waves=rng.uniform(0.005, 0.03),
            )
        strength, has_holes = 1.2 * rng.random() ** 0.5, rng.random() < 0.6
        return cls(
            width=160 if strength > 0.5 else 256,
            blur=1 + 1.5 * strength * rng.random(),
            error=0.006 * strength,
            missing=has_holes * rng.uniform(0.03, 0.05 + 0.5 * strength),
            reach=rng.uniform(3.5, 8) if rng.random() < 0.2 else np.inf,
        )


# ARCore's two kinds of depth. Google gives their size, and says that the raw kind misses plain
# surfaces and that the smoothed kind interpolates them. The amounts of error are estimates.
ARCORE_RAW = Sensor(width=160, blur=2, error=0.006, missing=0.3)
ARCORE_SMOOTHED = Sensor(width=160, blur=4, error=0.003, missing=0, waves=0.02, fills_holes=True)


def degrade(example: Example, rng: Generator, sensor: Sensor) -> Example:
    frame, camera = example.frame, example.frame.camera
    assert frame.depth is not None and camera is not None
    shrink = min(sensor.width / max(camera.width, camera.height), 1)
    size = max(round(camera.width * shrink), 8), max(round(camera.height * shrink), 8)
    metres = frame.depth.astype(np.float32) / (1 if frame.depth.dtype.kind == "f" else 1000)
    if sensor.fills_holes:
        _fill_holes(metres)
    if metres.all():  # Blurring a hole would make readings in mid-air.
        coarse = int(size[0] / sensor.blur), int(size[1] / sensor.blur)
        depth = _resized(
            _resized(metres, coarse, Image.Resampling.BOX), size, Image.Resampling.BILINEAR
        )
    else:
        depth = _resized(metres, size, Image.Resampling.NEAREST)
    noise = _smooth_noise(rng, size, 8) + 0.6 * _smooth_noise(rng, size, 40)
    depth = depth + sensor.error * noise * np.minimum(depth, 5) ** 2
    if sensor.waves:
        depth *= 1 + sensor.waves * _smooth_noise(rng, size, 5)
    if sensor.missing:
        trackable = 0.6 * _smooth_noise(rng, size, int(rng.integers(5, 30))) + _texture(
            example, size
        )
        depth[trackable < np.quantile(trackable, sensor.missing)] = 0
    depth[depth > sensor.reach] = 0
    labels = _resized(example.labels, size, Image.Resampling.NEAREST)
    return Example(replace(frame, depth=depth, camera=camera.resized(*size)), labels)


def narrowed(example: Example, degrees: float) -> Example:
    """The middle `degrees` across a level depth frame, as a phone that is held upright sees it.

    Call `degrade` first: a sensor's 160 pixels span the long side of the whole view.
    """
    frame, camera = example.frame, example.frame.camera
    assert frame.depth is not None and camera is not None
    slope = math.tan(math.radians(degrees) / 2)
    columns, narrow_camera = _middle_columns(camera, slope)
    changes: dict[str, Any] = {
        name: np.ascontiguousarray(buffer[:, columns])
        for name in ("depth", "confidence", "colors")
        if (buffer := getattr(frame, name)) is not None
    }
    narrow = replace(frame, camera=narrow_camera, **changes)
    if (view := decode(frame).cloud.view) is not None:
        image_camera = (frame.image_camera or camera).resized(*view.size)
        # The margin keeps the outermost depth pixels inside the image.
        kept, image_camera = _middle_columns(image_camera, slope + 1 / camera.fx)
        image = np.ascontiguousarray(view.pixels(max(view.size))[:, kept])
        narrow = replace(narrow, image=image, image_camera=image_camera)
    return Example(narrow, np.ascontiguousarray(example.labels[:, columns]))


def _middle_columns(camera: Camera, slope: float) -> tuple[slice, Camera]:
    """The columns whose rays lean sideways by at most `slope`, and the camera that sees them."""
    first = max(round(camera.cx - slope * camera.fx + 0.5), 0)
    last = min(round(camera.cx + slope * camera.fx - 0.5), camera.width - 1)
    return slice(first, last + 1), replace(camera, width=last + 1 - first, cx=camera.cx - first)
