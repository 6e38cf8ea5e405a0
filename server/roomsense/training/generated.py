"""Generated views that a dataset of level frames lacks: down, up, close by, and whole rooms."""

import numpy as np
from numpy.random import Generator

from roomsense.formats.dataset import Example
from roomsense.synthetic.phone import phone_camera, render
from roomsense.synthetic.room import Room, generate_room
from roomsense.synthetic.scanner import scan, standpoint

_FIRST_SEED = 1000  # Lower seeds are left for the demo and the tests.


def generated_example(rng: Generator) -> Example:
    room = generate_room(int(rng.integers(_FIRST_SEED, 1 << 30)))
    return scan(room, rng) if rng.random() < 0.2 else _phone_view(room, rng)


def _phone_view(room: Room, rng: Generator) -> Example:
    pitch = rng.uniform(-1.55, -0.2) if rng.random() < 0.8 else rng.uniform(-0.2, 1.2)
    roll = rng.choice([0, np.pi / 2]) + rng.normal(0, 0.1)
    yaw, focal = rng.uniform(0, 2 * np.pi), rng.uniform(0.6, 0.95)
    return render(room, phone_camera(standpoint(room, rng), yaw, pitch, (192, 144), focal, roll))
