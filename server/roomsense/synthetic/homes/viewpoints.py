"""Where people hold a phone in a home, and what they point it at."""

import math

import numpy as np
from numpy.random import Generator

from roomsense.frames.frame import Camera
from roomsense.support.arrays import Array
from roomsense.synthetic.homes.floor_plan import Bounds, HomeRoom, Spot
from roomsense.synthetic.homes.home import Home
from roomsense.synthetic.phone import phone_camera

HEIGHTS = 0.2, 2.0  # of a camera above the floor
_HEIGHT_RANGES = HEIGHTS, (HEIGHTS[0], 0.8), (1.1, 1.7)  # any, crouching, and standing
_ELBOW_ROOM = 0.4
_TOPS = ("table", "desk", "counter")
# Views are aimed at things of every other class, each class about as often.
_NOT_AIMED_AT = ("", "wall", "floor", "ceiling", "otherprop", "paper", "books", "box", "bag")


def free_position(room: HomeRoom, rng: Generator, height: float) -> Array:
    """A place for a camera outside the furniture, if a few tries find one."""
    west, east, south, north, floor, _ = room.bounds
    for x, y in rng.uniform((west + 0.3, south + 0.3), (east - 0.3, north - 0.3), (20, 2)).tolist():
        body = Spot(x, y, floor + height - _ELBOW_ROOM)
        if not Bounds.around(body, (_ELBOW_ROOM, _ELBOW_ROOM, 0.5)).meets_any(room.filled):
            break
    return np.array([x, y, floor + height])


def handheld_camera(home: Home, rng: Generator, width: int) -> Camera:
    """A phone on its side or upright. `width` is the number of pixels on the long side."""
    draw = rng.random()
    target = _target(home, rng, _TOPS if draw < 0.2 else ()) if draw < 0.75 else None
    room = home.rooms[rng.integers(len(home.rooms))] if target is None else home.room_at(target[0])
    height = rng.uniform(*_HEIGHT_RANGES[rng.choice(3, p=(0.25, 0.25, 0.5))])
    position = free_position(room, rng, height)
    if target is None:
        yaw = rng.uniform(0, math.tau)
        pitch = rng.uniform(-1.55, 0) if rng.random() < 0.7 else rng.uniform(0, 1.2)
    else:
        if draw < 0.2:  # Close above a table or a worktop.
            position += (target - position) * rng.uniform(0.7, 1)
            position[2] = target[2] + rng.uniform(0.2, 0.6)
        elif math.dist(position[:2], target[:2]) < 1:
            position = free_position(room, rng, height)
        x, y, z = target - position
        yaw = math.atan2(-x, y) + rng.normal(0, 0.25)
        pitch = max(math.atan2(z, math.hypot(x, y)) + rng.normal(-0.05, 0.15), -1.55)
    # ARKit's depth is 4:3. ARCore's is 16:9, so held upright it sees about 35 degrees across.
    size = width, width * 9 // 16 if rng.random() < 0.35 else width * 3 // 4
    roll = (rng.random() < 0.55) * math.pi / 2 + rng.normal(0, 0.08)
    return phone_camera(position, yaw, pitch, size, rng.uniform(0.65, 0.95), roll)


def _target(home: Home, rng: Generator, among: tuple[str, ...]) -> Array | None:
    """A point on the upper part of some thing, of one of these classes if any are given."""
    by_class: dict[str, list[int]] = {}
    for index, (label, _, _) in enumerate(home.furnishings):
        if label in among if among else label not in _NOT_AIMED_AT:
            by_class.setdefault(label, []).append(index)
    if not by_class:
        return None
    things = list(by_class.values())[rng.integers(len(by_class))]
    first_part = np.searchsorted(home.placements.owners, things[rng.integers(len(things))])
    return home.placements.matrices[first_part] @ (
        *rng.uniform(-0.4, 0.4, 2),
        1 if among else 0.6,
        1,
    )


def scanning_cameras(room: HomeRoom, rng: Generator) -> list[Camera]:
    """Wide views all round a room, looking down and up, as someone who scans it takes them."""
    west, east, south, north, _, _ = room.bounds
    cameras = []
    for view in range(12):
        x, y, _ = position = free_position(room, rng, rng.uniform(1.1, 1.8))
        inwards = math.atan2(x - (west + east) / 2, (south + north) / 2 - y)
        yaw = view * 2.4 if view % 4 else inwards
        cameras.append(phone_camera(position, yaw, (-0.7, 0.5, -0.3)[view % 3], (88, 88), 0.4))
    return cameras


def sweeping_cameras(room: HomeRoom, rng: Generator) -> list[Camera]:
    """Someone stops a few times, and sweeps a phone across part of the room or all of it."""
    cameras, stops = [], rng.integers(1, 7)
    for _ in range(stops):
        position = free_position(room, rng, rng.uniform(1, 1.7))
        first, pitch = rng.uniform(0, math.tau), rng.uniform(-0.6, -0.1)
        for view in range(rng.integers(4, 10)):
            nod = (0.3 if view % 2 else -0.25) + rng.normal(0, 0.12)
            cameras.append(phone_camera(position, first + 0.7 * view, pitch + nod, (128, 112), 0.6))
    return cameras
