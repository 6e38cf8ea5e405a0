"""The same examples as they would come from other devices, to see what a model loses."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from roomsense.decode import decode
from roomsense.formats.dataset import Example
from roomsense.frame import Frame


def without_color(example: Example) -> Example:
    return replace(example, frame=replace(example.frame, image=None, colors=None))


def without_camera(example: Example) -> Example:
    """A bare cloud, with the image's colours."""
    readings = decode(example.frame)
    colors = readings.cloud.colored().colors
    colors = None if colors is None else colors[:, :3]
    frame = Frame(points=readings.world_points(), colors=colors, up=example.frame.up)
    return Example(frame, np.take(example.labels, readings.indices))


CONDITIONS: dict[str, Callable[[Example], Example]] = {
    "no_color": without_color,
    "no_camera": without_camera,
}
