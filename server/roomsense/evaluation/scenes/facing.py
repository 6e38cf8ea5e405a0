"""Which way seats face, in generated homes: python -m roomsense.evaluation.scenes.facing"""

import argparse
from collections import Counter
from pathlib import Path

import numpy as np

from roomsense.evaluation.scenes.scoring import Comparison, Named
from roomsense.frames.frame import Frame
from roomsense.geometry.cuboid import Cuboid
from roomsense.geometry.rotations import yaw_rotation
from roomsense.pipeline.pipeline import Pipeline
from roomsense.support.terminal import format_table
from roomsense.synthetic.homes.catalogue import open_catalogue, role_table
from roomsense.synthetic.homes.floor_plan import HomeRoom
from roomsense.synthetic.homes.generate import generate_home
from roomsense.synthetic.homes.home import Home
from roomsense.synthetic.homes.rendering import Lighting, photograph
from roomsense.synthetic.phone import lap_cameras

_ROLES = ("chair", "armchair", "sofa", "bed")  # Training has never seen the models of these.
_WITH_SEATS = ("living", "dining", "office", "kitchen", "bedroom")


def count_facing(home: Home, room: HomeRoom, model: str, counts: Counter[tuple[str, str]]) -> None:
    """A seat faces rightly if its `front` is within 45 degrees of the truth."""
    pipeline = Pipeline(model, fuse=True)
    for frame in _walk(home, room):
        pipeline.label(frame)
    models = {name for role in _ROLES for name in role_table()[role][1]}
    boxes = [
        home.true_box(row) for row, each in enumerate(home.furnishings) if each.model in models
    ]
    truth = [
        Named(b.name, Cuboid.at(b.centre, b.size, b.yaw))
        for b in boxes
        if home.room_at(b.centre[0]) is room
    ]
    found = Comparison("", "walk", pipeline.scene(), "z", truth, ("chair", "sofa", "bed"))
    for row, (name, box, *_) in enumerate(found.truth):
        counts[name, "true"] += 1
        if row in found.pairs:
            front = found.reported[found.pairs[row]].front
            counts[name, "found"] += 1
            counts[name, "facing rightly"] += bool(front @ yaw_rotation(box.yaw)[:, 1] > 0.5**0.5)


def _walk(home: Home, room: HomeRoom) -> list[Frame]:
    low, high = np.reshape(room.bounds, (3, 2)).T
    lighting = Lighting(tuple((low + high) / 2))
    return [photograph(home, camera, lighting).frame for camera in lap_cameras(low, high, 50)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--furniture", type=Path, default="/usr/share/sweethome3d/furniture")
    parser.add_argument("--model", default="sparse")
    parser.add_argument("--homes", type=int, default=40)
    options = parser.parse_args()
    catalogue, counts = open_catalogue(options.furniture, held_out=True), Counter[tuple[str, str]]()
    for seed in range(options.homes):  # Training's seeds start at 1000.
        home = generate_home(catalogue, seed)
        for room in home.rooms:
            if room.kind in _WITH_SEATS:
                count_facing(home, room, options.model, counts)
    columns = "true", "found", "facing rightly"
    rows = [
        (name, *(counts[name, column] for column in columns)) for name in ("chair", "sofa", "bed")
    ]
    print(format_table([("", *columns), *rows]))


if __name__ == "__main__":
    main()
