"""The surfaces and objects of a room."""

from itertools import count

import numpy as np

from roomsense.room.snapshot import VOXEL, Snapshot
from roomsense.room.stored_scene import Box, Scene, Surface
from roomsense.scene.furniture import find_furniture
from roomsense.scene.identities import same_objects, same_surfaces
from roomsense.scene.panels import find_panels
from roomsense.scene.shell import find_shell
from roomsense.scene.storey import find_storeys
from roomsense.scene.tables import find_tables
from roomsense.scene.voxels import SceneVoxels


def find_scene(snapshot: Snapshot, earlier: Scene) -> Scene:
    """Find the snapshot's surfaces and objects. Those that `earlier` had keep their ids."""
    if not len(snapshot.points):
        return Scene(next_id=earlier.next_id)
    surfaces: list[Surface] = []
    boxes: list[Box] = []
    owners = {}  # from the index of a table's top in `surfaces` to that of its box in `boxes`
    # Each step claims the voxels that it explains, and leaves the rest to the next.
    for storey in find_storeys(SceneVoxels(snapshot)):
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
    find_scene(Snapshot(points, up, evidence, ("floor", "table")), Scene())
