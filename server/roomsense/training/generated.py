"""Generated views that a dataset of level frames lacks: down, up, close by, and whole rooms."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from numpy.random import Generator

from roomsense.formats.dataset import Example
from roomsense.frames.decode import decode
from roomsense.frames.frame import Frame
from roomsense.labels import NO_LABEL, NYU50, class_indices
from roomsense.synthetic.homes.catalogue import Catalogue, open_catalogue
from roomsense.synthetic.homes.generate import generate_home
from roomsense.synthetic.homes.home import Home
from roomsense.synthetic.homes.rendering import Lighting, photograph
from roomsense.synthetic.homes.scanning import headset_mesh, joined_scan
from roomsense.synthetic.homes.viewpoints import handheld_camera, scanning_cameras
from roomsense.synthetic.phone import phone_camera, render
from roomsense.synthetic.room import GeneratedRoom, generate_room
from roomsense.synthetic.scanner import scan, standpoint
from roomsense.synthetic.sensors import Sensor, degrade

_FIRST_SEED = 1000  # Lower seeds are left for the demo and the tests.
_FOOT = 0.05  # metres above the floor
_VIEWS_OF_A_HOME = 6
_SCANNED_HOMES = 0.45  # the share of homes that also give a whole room
_NEAREST_SCENE = 0.4  # A view is dropped if most of it is nearer than this, in metres.
_FLOOR, _FLOOR_MAT, _BED, _TABLE = map(NYU50.index, ("floor", "floor mat", "bed", "table"))


def generated_examples(
    rng: Generator, classes: Sequence[str], furniture: Path | None = None
) -> Iterator[Example]:
    """Examples without end, labelled in `classes`: NYU50 or NYU40.

    With a folder of furniture they show homes furnished from it, and otherwise rooms of boxes.
    """
    relabelled = np.full(NO_LABEL + 1, NO_LABEL, np.uint8)
    relabelled[: len(NYU50)] = class_indices(NYU50, classes)
    examples = (
        _box_rooms(rng) if furniture is None else home_examples(open_catalogue(furniture), rng)
    )
    for example in examples:
        yield Example(example.frame, relabelled.take(example.labels), floor=example.floor)


def home_examples(catalogue: Catalogue, rng: Generator, width: int = 192) -> Iterator[Example]:
    """Views, scans and headset meshes in NYU50. `width` is a view's long side, in pixels."""
    while True:
        home = generate_home(catalogue, _draw_seed(rng))
        for _ in range(_VIEWS_OF_A_HOME):
            camera = handheld_camera(home, rng, width)
            view = photograph(home, camera, Lighting.draw(rng, camera.pose[:3, 3]))
            if np.mean(np.asarray(view.frame.depth) > _NEAREST_SCENE) > 0.5:
                floor = float(home.floor_at(camera.pose[:1, 3])[0])
                yield replace(_as_lidar_sees(_widen_floor(view, home), rng), floor=floor)
        if rng.random() < _SCANNED_HOMES:
            yield from _whole_room(home, rng)


def _whole_room(home: Home, rng: Generator) -> Iterator[Example]:
    """A scan and a headset's mesh of one room. They share their views, which are costly."""
    room = home.rooms[rng.integers(len(home.rooms))]
    cameras = scanning_cameras(room, rng)
    lighting = Lighting.draw(rng, cameras[0].pose[:3, 3])
    views = [photograph(home, camera, lighting) for camera in cameras]
    yield _roughened(_widen_floor(joined_scan(views), home), rng)
    yield headset_mesh(home, room, views, rng)


def _box_rooms(rng: Generator) -> Iterator[Example]:
    while True:
        room = generate_room(_draw_seed(rng))
        is_scan = rng.random() < 0.22
        example = _roughened(scan(room, rng), rng) if is_scan else _box_room_view(room, rng)
        example = _widen_floor(example, None)
        # A bed made of boxes would teach that every flat top is a bed.
        example.labels[example.labels == _BED] = NO_LABEL
        yield example if is_scan else replace(_as_lidar_sees(example, rng), floor=0)


def _widen_floor(example: Example, home: Home | None) -> Example:
    """Label the feet of walls and furniture as floor.

    They share their cells with the floor, and apps rely more on the floor being whole.
    """
    readings, labels = decode(example.frame), example.labels.copy()
    x, _, z = readings.world_points().T
    feet = readings.indices[np.abs(z - (home.floor_at(x) if home else 0)) < _FOOT]
    labels.put(feet[~np.isin(labels.take(feet), (_FLOOR_MAT, NO_LABEL))], _FLOOR)
    return replace(example, labels=labels)


def _draw_seed(rng: Generator) -> int:
    return int(rng.integers(_FIRST_SEED, 1 << 30))


def _as_lidar_sees(example: Example, rng: Generator) -> Example:
    """Usually with the soft edges and slight noise of a phone's LiDAR."""
    if rng.random() < 0.25:
        return example
    lidar = Sensor(256, blur=rng.uniform(1, 5), error=rng.uniform(0.0005, 0.008), missing=0)
    return degrade(example, rng, lidar)


def _roughened(example: Example, rng: Generator) -> Example:
    """A clean scan, with the ripples, noise and uneven light of a real one."""
    points, colors = np.asarray(example.frame.points, np.float32), np.asarray(example.frame.colors)
    waves = np.sin((points @ rng.normal(0, 3, (3, 4)) + rng.uniform(0, 6, 4)).astype(np.float32))
    noise = rng.standard_normal(points.shape, np.float32) * rng.uniform(0, 0.012)
    points = points + waves[:, :3] * rng.uniform(0, 0.02) + noise
    colors = colors * (1 - rng.uniform(0, 0.3) * (1 + waves[:, 3:]))
    return replace(example, frame=Frame(points=points, colors=colors.astype(np.uint8), up="z"))


def _box_room_view(room: GeneratedRoom, rng: Generator) -> Example:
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
