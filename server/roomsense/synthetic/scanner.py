"""A simulated scan of a whole room."""

import numpy as np
from numpy.random import Generator

from roomsense.formats.dataset import Example
from roomsense.frames.decode import decode
from roomsense.frames.frame import Frame
from roomsense.support.arrays import Array
from roomsense.synthetic.phone import phone_camera, render
from roomsense.synthetic.room import GeneratedRoom


def standpoint(room: GeneratedRoom, rng: Generator) -> Array:
    x, y = rng.uniform(-0.5, 0.5, 2) * (room.size[:2] - 1.4)
    return np.array([x, y, rng.uniform(1.0, 1.8)])


def scan(room: GeneratedRoom, rng: Generator) -> Example:
    """Ten wide views from random places, as one cloud."""
    points, colors, labels = [], [], []
    for view in range(10):
        pitch = (-0.6, 0.4, -0.3)[view % 3]
        camera = phone_camera(standpoint(room, rng), view * 2.4, pitch, (112, 112), focal=0.42)
        example = render(room, camera)
        readings = decode(example.frame)
        points.append(readings.world_points())
        colors.append(np.asarray(example.frame.image).reshape(-1, 3)[readings.indices])
        labels.append(example.labels.ravel()[readings.indices])
    frame = Frame(points=np.concatenate(points), colors=np.concatenate(colors), up="z")
    return Example(frame, np.concatenate(labels))
