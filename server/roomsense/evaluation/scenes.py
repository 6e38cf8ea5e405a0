"""Compare the scenes of generated rooms with the truth: python -m roomsense.evaluation.scenes"""

import argparse
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import shapely

from roomsense.formats.dataset import Example
from roomsense.frames.decode import decode
from roomsense.geometry.rotations import TO_Z_UP, yaw_rotation
from roomsense.labels import NYU40, LabelSet, label_sets
from roomsense.pipeline.memory import StreamMemory
from roomsense.pipeline.pipeline import Pipeline
from roomsense.room.room import Room
from roomsense.scene.describe import DescribedObject, DescribedSurface, describe_room
from roomsense.segmenters.models import load_model
from roomsense.support.arrays import Array
from roomsense.support.terminal import format_table
from roomsense.synthetic.phone import walk
from roomsense.synthetic.room import generate_room
from roomsense.synthetic.sensors import Sensor, degrade
from roomsense.synthetic.truth import TrueBox, TruePlane, true_boxes, true_planes

TOLERANCE = 0.1
SENSORS = {"exact": None, "noisy": Sensor(width=256, blur=1, error=0.002, missing=0.05)}
_COLUMNS = ("true", "found", "centre", "within", "named", "extra")
_CORNERS = np.array([(x, y, z) for x in (-0.5, 0.5) for y in (-0.5, 0.5) for z in (-0.5, 0.5)])
_INDOOR = label_sets(NYU40)["indoor"]


@dataclass(frozen=True, eq=False)
class ClientCoordinates:
    """A client's coordinates. A world point is `turn @ generated point + shift`."""

    up: str
    yaw: float
    shift: Array

    @classmethod
    def draw(cls, seed: int) -> "ClientCoordinates":
        rng = np.random.default_rng([seed, 1])
        return cls("yz"[seed % 2], rng.uniform(-np.pi, np.pi), rng.uniform(-20, 20, 3))

    @property
    def turn(self) -> Array:
        return TO_Z_UP[self.up].T @ yaw_rotation(self.yaw)

    def moved(self, view: Example) -> Example:
        assert view.frame.camera is not None
        pose = np.eye(4)
        pose[:3] = np.column_stack([self.turn, self.shift]) @ view.frame.camera.pose
        camera = replace(view.frame.camera, pose=pose)
        return Example(replace(view.frame, camera=camera, up=self.up), view.labels)

    def to_generated(self, points: Any) -> Array:
        return np.subtract(points, self.shift) @ self.turn

    def corners(self, box: DescribedObject) -> Array:
        """The eight corners of a reported object, in the generated room's coordinates."""
        upright = TO_Z_UP[self.up]
        turn = upright.T @ yaw_rotation(box["yaw"]) @ upright
        return self.to_generated((_CORNERS * box["size"]) @ turn.T + box["center"])


def fused_room(views: Iterable[Example], up: str, model: str) -> Room:
    """Fuse the views into a room, without a budget. The model "true" gives the true labels."""
    if model != "true":
        loaded = load_model(model)
        pipeline = Pipeline(
            loaded, fuse=True, memory=(memory := StreamMemory(Room(loaded.classes, up)))
        )
        for view in views:
            pipeline.label(view.frame)
        return memory.view().room
    memory, certain = StreamMemory(Room(NYU40, up)), np.eye(256, len(NYU40), dtype=np.float32)
    for view in views:
        assert view.frame.camera is not None
        readings = decode(view.frame)
        placed = memory.place(view.frame.camera, readings, _INDOOR)
        assert placed is not None
        placed.fuse(certain, view.labels.take(readings.indices).astype(np.int32), 1, True)
    return memory.view().room


def walked_room(
    seed: int, model: str, sensor: Sensor | None, frames: int = 60
) -> tuple[Room, ClientCoordinates]:
    world, rng = ClientCoordinates.draw(seed), np.random.default_rng(seed)
    views = walk(generate_room(seed), frames)
    sensed = (degrade(view, rng, sensor) if sensor else view for view in views)
    return fused_room(map(world.moved, sensed), world.up, model), world


@dataclass
class SceneScore:
    """Counts for each kind of thing, under the names in `_COLUMNS`."""

    rows: dict[str, Counter[str]] = field(default_factory=lambda: defaultdict(Counter))

    def add_planes(
        self, planes: list[TruePlane], surfaces: list[DescribedSurface], world: ClientCoordinates
    ) -> None:
        unmatched = list(surfaces)
        for plane in planes:
            errors = [_plane_error(plane, surface, world) for surface in unmatched]
            error = min(errors, default=np.inf)
            self.rows[plane.kind].update(
                true=1, found=int(error < 0.3), within=int(error < TOLERANCE)
            )
            if error < 0.3:
                del unmatched[errors.index(error)]
        for surface in unmatched:
            self.rows[surface["kind"]]["extra"] += 1

    def add_boxes(
        self,
        truths: list[TrueBox],
        objects: list[DescribedObject],
        world: ClientCoordinates,
        labels: LabelSet,
    ) -> None:
        """A true box is `found` if its IoU with an object is over a quarter.

        It is `within` if all six of the object's faces lie within TOLERANCE of its own.
        """
        found = [world.corners(box) for box in objects]
        overlaps = np.zeros((len(truths), len(found) + 1))
        for i, truth in enumerate(truths):
            overlaps[i, :-1] = [_overlap(truth, corners) for corners in found]
            self.rows[_indoor_name(truth.name)]["true"] += 1
        unmatched = dict(enumerate(objects))
        while overlaps.max(initial=0) > 0.25:
            i, j = map(int, np.unravel_index(overlaps.argmax(), overlaps.shape))
            overlaps[i], overlaps[:, j], truth = 0, 0, truths[i]
            local = (found[j] - truth.centre) @ yaw_rotation(truth.yaw)
            faces = np.array([-local.min(axis=0), local.max(axis=0)]) - truth.size / 2
            names = label_sets(NYU40)[labels.name]
            self.rows[_indoor_name(truth.name)].update(
                found=1,
                centre=int(np.linalg.norm(local.mean(axis=0)) < TOLERANCE),
                within=int(np.abs(faces).max() < TOLERANCE),
                named=int(unmatched.pop(j)["label"] == names.group_of[NYU40.index(truth.name)]),
            )
        for box in unmatched.values():
            self.rows[box["name"]]["extra"] += 1

    def total(self) -> Counter[str]:
        return sum(self.rows.values(), Counter())

    def table(self, title: str, columns: tuple[str, ...] = _COLUMNS) -> str:
        rows = [*sorted(self.rows.items()), ("all", self.total())]
        return format_table(
            [(title, *columns), *((k, *map(n.__getitem__, columns)) for k, n in rows)]
        )


def _indoor_name(name: str) -> str:
    return _INDOOR.classes[_INDOOR.group_of[NYU40.index(name)]]


def _plane_error(plane: TruePlane, surface: DescribedSurface, world: ClientCoordinates) -> float:
    """The farthest that a corner lies from the plane. A top must also cover the true middle."""
    corners = world.to_generated(surface["polygon"])
    if surface["kind"] != plane.kind or surface["normal"] @ world.turn @ plane.normal < 0.9:
        return np.inf
    middle = shapely.Point(plane.centre[:2])
    if plane.kind == "top" and shapely.Polygon(corners[:, :2]).distance(middle) > TOLERANCE:
        return np.inf
    return float(np.abs((corners - plane.centre) @ plane.normal).max())


def _overlap(truth: TrueBox, corners: Array) -> float:
    """Intersection over union, with both boxes 5 cm wider all round so that thin ones overlap."""
    both = (_CORNERS * truth.size) @ yaw_rotation(-truth.yaw) + truth.centre, corners
    a, b = (shapely.MultiPoint(c[:, :2]).convex_hull.buffer(0.05, quad_segs=1) for c in both)
    lows, highs = np.min(both, axis=1)[:, 2], np.max(both, axis=1)[:, 2]
    shared = a.intersection(b).area * max(highs.min() - lows.max(), 0)
    return float(shared / ((highs - lows) @ (a.area, b.area) - shared))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="true", help='a shipped model, or "true" labels')
    parser.add_argument("--sensor", choices=SENSORS, default="exact")
    parser.add_argument("--first-seed", type=int, default=3000)
    parser.add_argument("--rooms", type=int, default=30)
    options = parser.parse_args()
    planes, boxes = SceneScore(), SceneScore()
    for seed in range(options.first_seed, options.first_seed + options.rooms):
        room, world = walked_room(seed, options.model, SENSORS[options.sensor])
        scene, truth = describe_room(room), generate_room(seed)
        planes.add_planes(true_planes(truth), scene["surfaces"], world)
        boxes.add_boxes(true_boxes(truth), scene["objects"], world, room.label_set)
    print(planes.table("planes", ("true", "found", "within", "extra")), end="\n\n")
    print(boxes.table("boxes"))


if __name__ == "__main__":
    main()
