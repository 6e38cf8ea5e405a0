"""Generated views that a dataset of level frames lacks: down, up, close by, and whole rooms."""

import numpy as np
from numpy.random import Generator

from roomsense.arrays import Array
from roomsense.decode import decode
from roomsense.formats.dataset import Example
from roomsense.frame import Frame
from roomsense.synthetic.phone import phone_camera, render
from roomsense.synthetic.room import Room, generate_room

_FIRST_SEED = 1000  # Lower seeds are left for the demo and the tests.


def generated_example(rng: Generator) -> Example:
    room = generate_room(int(rng.integers(_FIRST_SEED, 1 << 30)))
    return _whole_room(room, rng) if rng.random() < 0.2 else _phone_view(room, rng)


def _standpoint(room: Room, rng: Generator) -> Array:
    x, y = rng.uniform(-0.5, 0.5, 2) * (room.size[:2] - 1.4)
    return np.array([x, y, rng.uniform(1.0, 1.8)])


def _phone_view(room: Room, rng: Generator) -> Example:
    pitch = rng.uniform(-1.55, -0.2) if rng.random() < 0.8 else rng.uniform(-0.2, 1.2)
    roll = rng.choice([0, np.pi / 2]) + rng.normal(0, 0.1)
    yaw, focal = rng.uniform(0, 2 * np.pi), rng.uniform(0.6, 0.95)
    return render(room, phone_camera(_standpoint(room, rng), yaw, pitch, (192, 144), focal, roll))


def _whole_room(room: Room, rng: Generator) -> Example:
    points, colors, labels = [], [], []
    for view in range(10):
        pitch = (-0.6, 0.4, -0.3)[view % 3]
        camera = phone_camera(_standpoint(room, rng), view * 2.4, pitch, (112, 112), focal=0.42)
        example = render(room, camera)
        readings = decode(example.frame)
        points.append(readings.world_points())
        colors.append(np.asarray(example.frame.image).reshape(-1, 3)[readings.indices])
        labels.append(example.labels.ravel()[readings.indices])
    frame = Frame(points=np.concatenate(points), colors=np.concatenate(colors), up="z")
    return Example(frame, np.concatenate(labels))
