"""Upright clouds to learn from."""

from collections.abc import Iterator

import numpy as np
from numpy.random import Generator

from roomsense.frames.decode import decode
from roomsense.frames.frame import Frame
from roomsense.geometry.rotations import TO_Z_UP, yaw_rotation
from roomsense.geometry.simplify import grid_subset
from roomsense.support.arrays import Array, Floats
from roomsense.synthetic.homes.catalogue import Catalogue
from roomsense.synthetic.homes.generate import generate_home
from roomsense.synthetic.homes.rendering import Lighting, photograph
from roomsense.synthetic.homes.scanning import headset_mesh, joined_scan
from roomsense.synthetic.homes.viewpoints import scanning_cameras, sweeping_cameras
from roomsense.synthetic.room import GeneratedRoom, generate_room
from roomsense.synthetic.scanner import scan

_SPACING = 0.05


def generated_clouds(catalogue: Catalogue, rng: Generator) -> Iterator[Floats]:
    """A scan, a walk or a headset's mesh of each room of a new home, and at times a plain room."""
    seed = int(rng.integers(1000, 1 << 30))
    home = generate_home(catalogue, seed)
    for room in home.rooms:
        way = rng.random()
        cameras = (sweeping_cameras if way < 0.25 else scanning_cameras)(room, rng)
        lighting = Lighting.draw(rng, cameras[0].pose[:3, 3])
        views = [photograph(home, camera, lighting) for camera in cameras]
        seen = headset_mesh(home, room, views, rng) if way > 0.75 else joined_scan(views)
        points = cloud_of(seen.frame)
        if rng.random() < 0.5:  # Data sets are often cut into single rooms.
            west, east, *_ = room.bounds
            points = points[(points[:, 0] > west - 0.06) & (points[:, 0] < east + 0.06)]
        yield points
    if (way := rng.random()) < 0.25:
        yield cloud_of(scan(generate_room(seed), rng).frame)
    elif way < 0.5:
        yield _as_designed(generate_room(seed), rng)


def _as_designed(room: GeneratedRoom, rng: Generator) -> Floats:
    """A designer's model also has the surfaces that no camera could see."""
    parts = [box_surface(room.size * (-0.5, -0.5, 0), room.size * (0.5, 0.5, 1), rng)]
    shown = (room.pieces > 0) & (rng.random(room.pieces.max() + 1) < rng.uniform(0.2, 1.2))[
        room.pieces
    ]
    for box in room.boxes[shown]:
        parts.append(box_surface(-box[3:6], box[3:6], rng) @ yaw_rotation(box[6]).T + box[:3])
    return np.vstack(parts, dtype=np.float32)


def cloud_of(frame: Frame) -> Floats:
    points = (decode(frame).world_points() @ TO_Z_UP[frame.up].T).astype(np.float32)
    return points[grid_subset(points, _SPACING).kept]


def box_surface(low: Array, high: Array, rng: Generator) -> Array:
    faces = []
    for axis in range(3):
        count = int(np.delete(high - low, axis).prod() / _SPACING**2)
        for end in {low[axis], high[axis]}:
            faces.append(rng.uniform(low, high, (count, 3)))
            faces[-1][:, axis] = end
    return np.vstack(faces)
