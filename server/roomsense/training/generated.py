"""Generated views that a dataset of level frames lacks: down, up, close by, and whole rooms."""

from dataclasses import replace

import numpy as np
from numpy.random import Generator

from roomsense.formats.dataset import Example
from roomsense.frames.decode import decode
from roomsense.frames.frame import Frame
from roomsense.labels import NO_LABEL, NYU40
from roomsense.synthetic.phone import phone_camera, render
from roomsense.synthetic.room import GeneratedRoom, generate_room
from roomsense.synthetic.scanner import scan, standpoint
from roomsense.synthetic.sensors import Sensor, degrade

_FIRST_SEED = 1000  # Lower seeds are left for the demo and the tests.
_WALL_FOOT = 0.05  # A cell there holds floor and wall, and apps rely more on the floor.
_FLOOR, _BED, _TABLE = map(NYU40.index, ("floor", "bed", "table"))


def generated_example(rng: Generator) -> Example:
    room = generate_room(int(rng.integers(_FIRST_SEED, 1 << 30)))
    example = _rough_scan(room, rng) if rng.random() < 0.22 else _phone_view(room, rng)
    readings, labels = decode(example.frame), example.labels.copy()
    low = readings.indices[readings.world_points()[:, 2] < _WALL_FOOT]
    labels.put(low, _FLOOR)
    labels[labels == _BED] = NO_LABEL  # A box of a bed would teach that flat tops are beds.
    example = replace(example, labels=labels)
    if example.frame.depth is None or rng.random() < 0.25:
        return example
    lidar = Sensor(256, blur=rng.uniform(1, 5), error=rng.uniform(0.0005, 0.008), missing=0)
    return degrade(example, rng, lidar)


def _rough_scan(room: GeneratedRoom, rng: Generator) -> Example:
    """With the ripples, noise and uneven light of a real one."""
    example = scan(room, rng)
    points, colors = np.asarray(example.frame.points), np.asarray(example.frame.colors)
    waves = np.sin(points @ rng.normal(0, 3, (3, 4)) + rng.uniform(0, 6, 4))
    noise = rng.normal(0, rng.uniform(0, 0.012), points.shape)
    points = points + waves[:, :3] * rng.uniform(0, 0.02) + noise
    colors = colors * (1 - rng.uniform(0, 0.3) * (1 + waves[:, 3:]))
    return replace(example, frame=Frame(points=points, colors=colors.astype(np.uint8), up="z"))


def _phone_view(room: GeneratedRoom, rng: Generator) -> Example:
    position, yaw = standpoint(room, rng), rng.uniform(0, 2 * np.pi)
    pitch = rng.uniform(-1.55, -0.2) if rng.random() < 0.7 else rng.uniform(-0.2, 1.2)
    tops = room.boxes[(room.labels == _TABLE) & (room.boxes[:, 3] > 0.2)]
    if len(tops) and rng.random() < 0.65:
        top = rng.choice(tops)
        target = top[:3] + rng.uniform(-0.4, 0.4, 3) * (1, 1, 0)
        position[:2] = target[:2] + (position[:2] - target[:2]) * rng.uniform(0.3, 1)
        x, y, z = target - position
        yaw = np.arctan2(-x, y) + rng.normal(0, 0.25)
        pitch = max(np.arctan2(z, np.hypot(x, y)) + rng.normal(0.12, 0.15), -1.55)
    roll, focal = rng.choice([0, np.pi / 2]) + rng.normal(0, 0.1), rng.uniform(0.6, 0.95)
    return render(room, phone_camera(position, yaw, pitch, (192, 144), focal, roll))
