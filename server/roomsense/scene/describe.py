"""A room's scene as clients get it."""

from typing import NotRequired, TypedDict

import numpy as np

from roomsense.geometry.rotations import TO_Z_UP
from roomsense.labels import LabelSet
from roomsense.room.room import Room
from roomsense.room.stored_scene import Box, Scene, Surface, SurfaceKind
from roomsense.scene.find import find_scene
from roomsense.support.arrays import Array


class DescribedSurface(TypedDict):
    id: int
    kind: SurfaceKind
    polygon: list[list[float]]
    normal: list[float]
    area: float
    object: NotRequired[int]


class DescribedObject(TypedDict):
    id: int
    label: int
    name: str
    confidence: float
    center: list[float]
    size: list[float]
    yaw: float


class DescribedScene(TypedDict):
    surfaces: list[DescribedSurface]
    objects: list[DescribedObject]


def current_scene(room: Room) -> Scene:
    """Finds it again if the room has changed, which takes far longer than a frame."""
    return room.update_scene(find_scene)


def describe_room(room: Room, label_set: LabelSet | None = None) -> DescribedScene:
    """The current scene, in the coordinates of the room's clients."""
    return describe(current_scene(room), room.origin, room.up, label_set or room.label_set)


def describe(scene: Scene, origin: Array, up: str, label_set: LabelSet) -> DescribedScene:
    """In the world where a room point is `TO_Z_UP[up] @ (world point - origin)`."""
    return {
        "surfaces": [_surface(surface, TO_Z_UP[up], origin) for surface in scene.surfaces],
        "objects": [_object(box, TO_Z_UP[up], origin, label_set) for box in scene.objects],
    }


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
    return described


def _object(box: Box, turn: Array, origin: Array, label_set: LabelSet) -> DescribedObject:
    label = label_set.group_of[box.label]
    return DescribedObject(
        id=box.id,
        label=label,
        name=label_set.classes[label],
        confidence=box.confidence,
        center=(box.center @ turn + origin).tolist(),
        size=(box.size @ np.abs(turn)).tolist(),
        yaw=box.yaw,
    )
