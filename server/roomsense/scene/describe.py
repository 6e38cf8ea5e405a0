"""A room's scene as clients get it."""

import math
from typing import NotRequired, TypedDict

import numpy as np
import shapely

from roomsense.geometry.rotations import TO_Z_UP
from roomsense.labels import LabelSet
from roomsense.room.room import Room
from roomsense.room.stored_scene import Box, Region, Scene, Surface, SurfaceKind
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


class DescribedAnchor(TypedDict):
    name: str
    pose: list[float]
    data: bytes


class DescribedScene(TypedDict):
    surfaces: list[DescribedSurface]
    objects: list[DescribedObject]


def describe_room(room: Room, label_set: LabelSet | None = None) -> DescribedScene:
    """The current scene, in the coordinates of the room's first client."""
    return describe(current_scene(room), room.from_world, room.up, label_set or room.label_set)


def describe(scene: Scene, pose: Array, up: str, label_set: LabelSet) -> DescribedScene:
    """In the world that the 4 x 4 map `pose` takes to the room."""
    turn, origin = pose[:3, :3], -pose[:3, 3] @ pose[:3, :3]
    return {
        "surfaces": [_surface(surface, turn, origin) for surface in scene.surfaces],
        "objects": [_object(box, turn, origin, up, label_set) for box in scene.objects],
    }


def describe_anchors(room: Room, pose: Array) -> list[DescribedAnchor]:
    to_world = np.linalg.inv(pose)
    return [
        DescribedAnchor(name=name, pose=(to_world @ anchor.pose).ravel().tolist(), data=anchor.data)
        for name, anchor in room.anchors.by_name.items()
    ]


def _surface(surface: Surface, turn: Array, origin: Array) -> DescribedSurface:
    across = surface.across() @ turn
    area = float(np.linalg.norm(across))
    described = DescribedSurface(
        id=surface.id,
        kind=surface.kind,
        polygon=(surface.polygon @ turn + origin).tolist(),
        normal=(across / area).tolist(),
        area=area,
    )
    if surface.object is not None:
        described["object"] = surface.object
    if surface.kind in ("floor", "top"):
        lifted = origin + surface.polygon[0][2] * turn[2]
        described["free"] = [_region(region, turn[:2], lifted) for region in surface.free]
    return described


def _region(region: Region, turn: Array, origin: Array) -> DescribedRegion:
    polygon, *holes = ((ring @ turn + origin).tolist() for ring in region)
    return {"polygon": polygon, "holes": holes, "area": shapely.Polygon(region[0], region[1:]).area}


def _object(box: Box, turn: Array, origin: Array, up: str, label_set: LabelSet) -> DescribedObject:
    heading = math.atan2(turn[1, 0], turn[0, 0])  # of the world's x axis, which is always level
    label = label_set.group_of[box.label]
    described = DescribedObject(
        id=box.id,
        label=label,
        name="opening" if box.is_opening else label_set.classes[label],
        confidence=box.confidence,
        center=(box.center @ turn + origin).tolist(),
        size=(box.size @ np.abs(TO_Z_UP[up])).tolist(),
        yaw=math.remainder(box.yaw - heading, math.tau),
        front=None,
    )
    if box.front is not None:
        described["front"] = ((math.cos(box.front), math.sin(box.front)) @ turn[:2]).tolist()
    if box.wall is not None:
        described["wall"] = box.wall
    return described
