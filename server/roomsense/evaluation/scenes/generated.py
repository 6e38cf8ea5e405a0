"""What only generated homes can show: python -m roomsense.evaluation.scenes.generated

That is which way seats face, and the weights that make `confidence` a chance of being right.
"""

import argparse
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from roomsense.evaluation.scenes.scoring import FURNITURE, Comparison, Named, matched
from roomsense.geometry.cuboid import Cuboid
from roomsense.geometry.rotations import yaw_rotation
from roomsense.labels import NYU50
from roomsense.pipeline.pipeline import Pipeline
from roomsense.room.room import Room
from roomsense.scene.describe import describe_room
from roomsense.scene.grouping import group
from roomsense.scene.kinds import KINDS, kinds_of
from roomsense.scene.observed import Observed
from roomsense.scene.things import find_things
from roomsense.support.arrays import Array
from roomsense.support.terminal import format_table
from roomsense.synthetic.homes.catalogue import open_catalogue, role_table
from roomsense.synthetic.homes.generate import generate_home
from roomsense.synthetic.homes.home import Home
from roomsense.synthetic.homes.rendering import Lighting, photograph
from roomsense.synthetic.homes.things import true_things
from roomsense.synthetic.phone import lap_cameras
from roomsense.synthetic.sensors import Sensor, degrade
from roomsense.synthetic.truth import TrueBox

_ROLES = ("chair", "armchair", "sofa", "bed")  # Training has never seen the models of these.
_SEATS, _COLUMNS = ("chair", "sofa", "bed"), ("true", "found", "facing rightly")
_LIDAR = Sensor(width=160, blur=2, error=0.002, missing=0)


def walked_rooms(home: Home, rng: np.random.Generator) -> Iterator[tuple[Room, Array]]:
    """The memory of a walk in each large room, and that room's least and greatest corner."""
    for room in (each for each in home.rooms if each.kind not in ("hall", "bathroom")):
        pipeline, corners = Pipeline("sparse", fuse=True), np.reshape(room.bounds, (3, 2)).T
        lighting = Lighting(tuple(corners.mean(axis=0)))
        for camera in lap_cameras(corners[0], corners[1], 40):
            view = photograph(home, camera.resized(160, 120), lighting)
            pipeline.label(degrade(view, rng, _LIDAR).frame)
        yield pipeline.memory.view().room, corners


def count_facing(room: Room, seats: list[Named], counts: Counter[tuple[str, str]]) -> None:
    """A seat faces rightly if its `front` is within 45 degrees of the truth."""
    found = Comparison("", "walk", describe_room(room), "z", seats, _SEATS)
    for row, seat in enumerate(found.truth):
        counts[seat.name, "true"] += 1
        if row in found.pairs:
            ahead = found.reported[found.pairs[row]].front @ yaw_rotation(seat.box.yaw)[:, 1]
            counts[seat.name, "found"] += 1
            counts[seat.name, "facing rightly"] += bool(ahead > 0.5**0.5)


def judged_signs(room: Room, truth: list[Named]) -> list[Array]:
    """For each piece of furniture that the network finds: its signs, and whether it is right."""
    observed = Observed(room)
    things = find_things(group(observed.voxels(np.full(2, -50), np.full(2, 50)), []), observed)
    things = [thing for thing in things if KINDS[thing.kind] in (*FURNITURE, "counter", "shelf")]
    boxes = [Cuboid.at(t.box.centre + room.origin, t.box.size, t.box.yaw) for t in things]
    found = [Named(KINDS[thing.kind], box) for thing, box in zip(things, boxes, strict=True)]
    right = matched(truth, found).values()
    return [np.append(thing.signs, row in right) for row, thing in enumerate(things)]


def logistic_weights(signs: Array, is_right: Array) -> Array:
    """By Newton's method."""
    weights = np.zeros(signs.shape[1])
    for _ in range(30):
        chances = 1 / (1 + np.exp(-signs @ weights))
        curvature = signs.T * (chances * (1 - chances)) @ signs
        weights += np.linalg.solve(curvature, signs.T @ (is_right - chances))
    return weights


def _named(boxes: list[TrueBox]) -> list[Named]:
    names = (kinds_of(NYU50).name_of(NYU50.index(box.name)) for box in boxes)
    return [
        Named(name, Cuboid.at(b.centre, b.size, b.yaw))
        for name, b in zip(names, boxes, strict=True)
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--furniture", type=Path, default="/usr/share/sweethome3d/furniture")
    parser.add_argument("--homes", type=int, default=40)
    options = parser.parse_args()
    catalogue, rng = open_catalogue(options.furniture, held_out=True), np.random.default_rng(0)
    models = {name for role in _ROLES for name in role_table()[role][1]}
    counts, judged = Counter[tuple[str, str]](), []
    for seed in range(options.homes):  # Training's seeds start at 1000.
        home = generate_home(catalogue, seed)
        seats = [
            home.true_box(row) for row, each in enumerate(home.furnishings) if each.model in models
        ]
        for room, (low, high) in walked_rooms(home, rng):
            count_facing(room, _named([b for b in seats if low[0] < b.centre[0] < high[0]]), counts)
            judged += judged_signs(room, _named(true_things(home)))
    rows = [(name, *(counts[name, column] for column in _COLUMNS)) for name in _SEATS]
    print(format_table([("", *_COLUMNS), *rows]))
    weights = logistic_weights(np.array(judged)[:, :-1], np.array(judged)[:, -1])
    print(f"\nThe weights of confidence, from {len(judged)} boxes: {weights.round(2).tolist()}")


if __name__ == "__main__":
    main()
