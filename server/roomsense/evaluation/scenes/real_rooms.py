"""Scenes of real rooms: walks through the homes of ARKitScenes, and a Quest's meshes."""

import math
from collections.abc import Iterator

import numpy as np

from roomsense.evaluation.scenes.scoring import FURNITURE, Comparison, Named
from roomsense.formats.datasets.arkitscenes import AnnotatedBox
from roomsense.formats.datasets.quest import QuestRoom, QuestThing
from roomsense.formats.scans import read_scan
from roomsense.frames.frame import Frame
from roomsense.geometry.cuboid import Cuboid
from roomsense.geometry.rotations import TO_Z_UP
from roomsense.pipeline.pipeline import Pipeline
from roomsense.pipeline.scan_surface import ScanSurface
from roomsense.pipeline.scans import level_scan, room_of_scan
from roomsense.pipeline.slimmer import Slimmer
from roomsense.room.room import Room
from roomsense.scene.describe import DescribedScene, describe_room
from roomsense.segmenters.models import Model
from roomsense.support.arrays import Array
from roomsense.synthetic.phone import lap_cameras

_QUEST_KINDS = ("table", "sofa", "bed", "storage")
_ASKING_SECONDS = 2
_LAP_FRAMES = 80


class Asker:
    """Asks a stream for its scene every two seconds, as an app would, and counts the ids."""

    def __init__(self, pipeline: Pipeline) -> None:
        self._pipeline, self._next_time = pipeline, -math.inf
        self._yaws: dict[int, list[float]] = {}

    def note(self, time: float) -> None:
        if time >= self._next_time:
            self._next_time = time + _ASKING_SECONDS
            self._ask()

    def compare(self, title: str, up: str, boxes: list[AnnotatedBox]) -> Comparison:
        scene, room = self._ask(), self._pipeline.memory.view().room
        truth = [
            Named(box.kind, Cuboid.at(box.centre, box.size, math.atan2(*box.axes[0, 1::-1])))
            for box in boxes
        ]
        comparison = Comparison(title, "walk", scene, up, truth, FURNITURE, points=_points(room))
        comparison.counts.update(ids=len(self._yaws), objects=len(scene["objects"]))
        swings = [np.ptp(np.unwrap(self._yaws[box["id"]])) for box in scene["objects"]]
        comparison.counts["swung"] = int(np.count_nonzero(np.degrees(swings) > 20))
        return comparison

    def _ask(self) -> DescribedScene:
        scene = self._pipeline.scene()
        for box in scene["objects"]:
            self._yaws.setdefault(box["id"], []).append(box["yaw"])
        return scene


def quest_comparisons(room: QuestRoom, model: Model, slimmer: Slimmer) -> Iterator[Comparison]:
    """The mesh as a scan file, and then as a phone that walks round in it would see it."""
    scan = read_scan(room.mesh)
    truth = [Named(thing.name, _box(thing)) for thing in room.things if len(thing.footprint) == 4]
    walls = np.reshape([_plan(thing) for thing in room.things if thing.name == "wall"], (-1, 2, 2))
    scanned = room_of_scan(level_scan(scan, "y", "m"), model, slimmer)
    title = room.mesh.stem
    yield Comparison(
        title, "scan", describe_room(scanned), "y", truth, _QUEST_KINDS, walls, _points(scanned)
    )
    pipeline = Pipeline(model, None, slimmer, fuse=True)
    frames = walk_in((scan.surface or scan).points @ TO_Z_UP["y"].T)
    for frame in frames:
        pipeline.label(frame)
    walked = _points(pipeline.memory.view().room)
    comparison = Comparison(
        title, "walk", pipeline.scene(), "z", truth, _QUEST_KINDS, walls, walked
    )
    comparison.check_walls_against(frames)
    yield comparison


def walk_in(points: Array) -> list[Frame]:
    """Depth frames of a walk in a scan with z up."""
    surface, (low, high) = (
        ScanSurface(points.astype(np.float32), None),
        np.percentile(points, (2, 98), axis=0),
    )
    return [surface.view(camera)[0] for camera in lap_cameras(low, high, _LAP_FRAMES)]


def _plan(thing: QuestThing) -> Array:
    return np.multiply(thing.footprint, (1, -1))


def _box(thing: QuestThing) -> Cuboid:
    plan = _plan(thing)
    corners = np.column_stack([np.repeat(plan, 2, axis=0), np.tile(thing.y, len(plan))])
    return Cuboid.around(corners, math.atan2(*(plan[1] - plan[0])[::-1]), 0)


def _points(room: Room) -> Array:
    return room.to_world(room.columns("points")["points"]) @ TO_Z_UP[room.up].T
