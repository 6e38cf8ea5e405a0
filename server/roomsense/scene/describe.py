"""A room's scene as clients get it."""

import math
from collections.abc import Sequence
from itertools import islice
from typing import NotRequired, TypedDict

import numpy as np

from roomsense.frames.orientation import Orientation
from roomsense.geometry.rotations import TO_Z_UP, yaw_rotation
from roomsense.labels import LabelSet
from roomsense.room.room import Room
from roomsense.room.stored_scene import Box, Scene, Surface, SurfaceKind
from roomsense.scene.find import current_scene
from roomsense.support.arrays import Array


class DescribedRegion(TypedDict):
    polygon: list[list[float]]
    holes: list[list[list[float]]]
    area: float


class DescribedSurface(TypedDict):
    id: int
    kind: SurfaceKind
    polygon: list[list[float]]
    normal: list[float]
    area: float
    object: NotRequired[int]
    free: NotRequired[list[DescribedRegion]]


class DescribedObject(TypedDict):
    id: int
    label: int
    name: str
    confidence: float
    center: list[float]
    size: list[float]
    yaw: float
    front: list[float] | None
    wall: NotRequired[int]
    axes: NotRequired[list[list[float]]]  # along which `size` lies, where `yaw` cannot say it


class DescribedAnchor(TypedDict):
    name: str
    pose: list[float]
    data: bytes


class DescribedScene(TypedDict):
    surfaces: list[DescribedSurface]
    objects: list[DescribedObject]


def describe_room(
    room: Room, label_set: LabelSet | None = None, orientation: Orientation | None = None
) -> DescribedScene:
    """The current scene, in the coordinates of the room's first client."""
    return describe_as_given(current_scene(room), room, label_set or room.label_set, orientation)


def describe_as_given(
    scene: Scene, room: Room, label_set: LabelSet, orientation: Orientation | None
) -> DescribedScene:
    """`orientation` is that of the file which the room was levelled from, if any."""
    if orientation is None or orientation.is_usual:
        return describe(scene, room.from_world, room.up, label_set)
    pose = room.from_world.copy()
    pose[:3, :3] = pose[:3, :3] @ orientation.from_level(room.up).T
    described = describe(scene, pose, "z", label_set)
    for each, box in zip(described["objects"], scene.objects, strict=True):
        each["axes"] = (yaw_rotation(box.yaw).T @ pose[:3, :3]).tolist()
    return described


def describe(scene: Scene, pose: Array, up: str, label_set: LabelSet) -> DescribedScene:
    """In the world that the 4 x 4 map `pose` takes to the room."""
    turn, origin = pose[:3, :3], -pose[:3, 3] @ pose[:3, :3]
    return {
        "surfaces": _surfaces(scene.surfaces, turn, origin),
        "objects": _objects(scene.objects, turn, origin, up, label_set),
    }


def describe_anchors(room: Room, pose: Array) -> list[DescribedAnchor]:
    to_world = np.linalg.inv(pose)
    return [
        DescribedAnchor(name=name, pose=(to_world @ anchor.pose).ravel().tolist(), data=anchor.data)
        for name, anchor in room.anchors.by_name.items()
    ]


def _surfaces(surfaces: Sequence[Surface], turn: Array, origin: Array) -> list[DescribedSurface]:
    """All corners are moved at once, since a large home has thousands."""
    corners = np.concatenate([np.empty((0, 3)), *(surface.points for surface in surfaces)])
    moved, across = (
        iter((corners @ turn + origin).tolist()),
        np.reshape([s.across for s in surfaces], (-1, 3)),
    )
    areas, described = np.linalg.norm(across, axis=1), []
    normals = (across / areas[:, None] @ turn).tolist()
    for surface, normal, area in zip(surfaces, normals, areas.tolist(), strict=True):
        polygon = list(islice(moved, len(surface.polygon)))
        each = DescribedSurface(
            id=surface.id, kind=surface.kind, polygon=polygon, normal=normal, area=area
        )
        if surface.object is not None:
            each["object"] = surface.object
        if surface.kind in ("floor", "top"):
            each["free"] = []
            for region, free_area in zip(surface.free, surface.free_areas, strict=True):
                polygon, *holes = (list(islice(moved, len(ring))) for ring in region)
                each["free"].append({"polygon": polygon, "holes": holes, "area": free_area})
        described.append(each)
    return described


def _objects(
    boxes: Sequence[Box], turn: Array, origin: Array, up: str, label_set: LabelSet
) -> list[DescribedObject]:
    heading = math.atan2(turn[1, 0], turn[0, 0])  # of the world's x axis
    rows = np.reshape([(*box.center, *box.size, box.front or 0) for box in boxes], (-1, 7))
    fronts = np.column_stack([np.cos(rows[:, 6]), np.sin(rows[:, 6])]) @ turn[:2]
    columns = rows[:, :3] @ turn + origin, rows[:, 3:6] @ np.abs(TO_Z_UP[up]), fronts
    described = []
    for box, center, size, front in zip(boxes, *(each.tolist() for each in columns), strict=True):
        label = label_set.group_of[box.label]
        name = "opening" if box.is_opening else label_set.classes[label]
        each = DescribedObject(
            id=box.id, label=label, name=name, confidence=box.confidence, center=center, size=size,
            yaw=math.remainder(box.yaw - heading, math.tau),
            front=None if box.front is None else front,
        )  # fmt: skip
        if box.wall is not None:
            each["wall"] = box.wall
        described.append(each)
    return described
