"""The surfaces and objects of a room."""

from typing import Any, Literal

import numpy as np

from roomsense.arrays import Array
from roomsense.frame import TO_Z_UP
from roomsense.labels import LabelSet
from roomsense.room.survey import Survey
from roomsense.schema import Strict

Vector = tuple[float, float, float]


class Surface(Strict):
    id: int
    kind: Literal["floor", "wall", "ceiling", "top"]
    polygon: tuple[Vector, ...]  # counter-clockwise seen from free space
    object: int | None = None


class Box(Strict):
    id: int
    label: int  # one of the model's own classes
    confidence: float
    center: Vector
    size: Vector
    yaw: float


class Scene(Strict):
    """In the room's coordinates. It is saved with the room, so its fields are a stored format."""

    surfaces: tuple[Surface, ...] = ()
    objects: tuple[Box, ...] = ()
    next_id: int = 1

    def described(self, origin: Array, up: str, label_set: LabelSet) -> dict[str, Any]:
        """As the protocol has it. A room point is `TO_Z_UP[up] @ (world point - origin)`."""
        turn = TO_Z_UP[up]
        surfaces, objects = [], []
        for surface in self.surfaces:
            corners = np.array(surface.polygon) @ turn
            across = np.cross(corners, np.roll(corners, -1, axis=0)).sum(axis=0) / 2
            area = float(np.linalg.norm(across))
            surfaces.append(
                surface.model_dump(exclude_none=True)
                | {"normal": (across / area).tolist(), "polygon": (corners + origin).tolist()}
                | {"area": area}
            )
        for box in self.objects:
            label = label_set.group_of[box.label]
            objects.append(
                box.model_dump()
                | {"label": label, "name": label_set.classes[label]}
                | {"center": (box.center @ turn + origin).tolist()}
                | {"size": (box.size @ np.abs(turn)).tolist()}
            )
        return {"surfaces": surfaces, "objects": objects}


def find_scene(survey: Survey, earlier: Scene) -> Scene:
    """What the survey shows. A thing that `earlier` had keeps its id."""
    return Scene(next_id=earlier.next_id)
