"""The surfaces and objects of a room."""

from itertools import count
from typing import Any

import numpy as np

from roomsense.arrays import Array
from roomsense.frame import TO_Z_UP
from roomsense.labels import LabelSet
from roomsense.room.scene.furniture import find_furniture
from roomsense.room.scene.identities import same_objects, same_surfaces
from roomsense.room.scene.matter import Matter
from roomsense.room.scene.panels import find_panels
from roomsense.room.scene.shell import find_shell
from roomsense.room.scene.storey import find_storeys
from roomsense.room.scene.tables import find_tables
from roomsense.room.scene.things import Box, Surface
from roomsense.room.survey import VOXEL, Survey
from roomsense.schema import Strict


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
            across = surface.across() @ turn
            area = float(np.linalg.norm(across))
            surfaces.append(
                surface.model_dump(exclude_none=True)
                | {"polygon": (surface.polygon @ turn + origin).tolist()}
                | {"normal": (across / area).tolist(), "area": area}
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
    if not len(survey.points):
        return Scene(next_id=earlier.next_id)
    surfaces: list[Surface] = []
    boxes: list[Box] = []
    owners = {}  # a top's box, both by index
    # Each step takes its voxels, and leaves the rest to the next.
    for storey in find_storeys(Matter(survey)):
        shell, walls = find_shell(storey)
        surfaces += shell
        boxes += find_panels(storey, walls)
        tables = find_tables(storey, walls)
        for box, top in tables:
            owners[len(surfaces)] = len(boxes)
            surfaces.append(top)
            boxes.append(box)
        boxes += find_furniture(storey, walls, [box for box, _ in tables])

    fresh = count(earlier.next_id)
    ids = same_objects(boxes, earlier.objects)
    boxes = [
        box.model_copy(update={"id": ids.get(i) or next(fresh)}) for i, box in enumerate(boxes)
    ]
    ids = same_surfaces(surfaces, earlier.surfaces)
    for i, surface in enumerate(surfaces):
        owner = boxes[owners[i]].id if i in owners else None
        surfaces[i] = surface.model_copy(update={"id": ids.get(i) or next(fresh), "object": owner})
    return Scene(surfaces=tuple(surfaces), objects=tuple(boxes), next_id=next(fresh))


def warm_up_scene() -> None:
    """Compile every kernel that `find_scene` uses. Compiling holds the GIL for seconds."""
    floor = np.mgrid[:12, :12, :1].reshape(3, -1).T * VOXEL
    points = np.concatenate([floor, floor + np.array([0, 0, 0.7])]).astype(np.float32)
    up = np.tile(np.array([0, 0, 1], np.float32), (len(points), 1))
    evidence = 255 * np.eye(2, dtype=np.uint8).repeat(len(floor), axis=0)
    find_scene(Survey(points, up, evidence, ("floor", "table")), Scene())
