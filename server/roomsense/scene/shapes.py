"""A scene as the solids of a 3D file, and as the storeys of a floor plan."""

import numpy as np
import shapely

from roomsense.formats.floor_plan import PlanBox, PlanStorey
from roomsense.formats.labelled_mesh import Solid
from roomsense.geometry.cuboid import UNIT_CORNERS
from roomsense.geometry.rotations import level_motion
from roomsense.labels import LabelSet
from roomsense.room.stored_scene import Box, Scene, Surface
from roomsense.scene.identities import cuboid_of
from roomsense.scene.kinds import kinds_of
from roomsense.scene.levels import Levels
from roomsense.support.arrays import Array

_QUADS = np.array(
    [(0, 1, 3, 2), (4, 6, 7, 5), (0, 4, 5, 1), (2, 3, 7, 6), (0, 2, 6, 4), (1, 5, 7, 3)]
)
_TRIANGLES = _QUADS[:, (0, 1, 2, 0, 2, 3)].reshape(-1, 3)
_NOT_IN_A_PLAN = ("picture", "curtain", "lamp", "person", "monitor", "microwave")


def solids_of(scene: Scene, classes: tuple[str, ...], label_set: LabelSet) -> list[Solid]:
    """In the room's coordinates. Each is named by its kind and its id. Walls have their holes."""
    solids = [
        _sheet(surface, [b for b in scene.objects if b.wall == surface.id])
        for surface in scene.surfaces
    ]
    for box in scene.objects:
        name, pose = _name(box, classes, label_set), level_motion(box.yaw, box.center)
        is_clear = box.wall is not None and name != "door"
        solids.append(
            Solid(
                f"{name} {box.id}",
                name,
                pose,
                (UNIT_CORNERS - 0.5) * box.size,
                _TRIANGLES,
                is_clear,
            )
        )
    return [solid for solid in solids if len(solid.triangles)]


def storeys_of(scene: Scene, classes: tuple[str, ...], label_set: LabelSet) -> list[PlanStorey]:
    floors, walls = (
        [np.array(s.polygon) for s in scene.surfaces if s.kind == k] for k in ("floor", "wall")
    )
    levels = Levels(
        np.array([corners[0, 2] for corners in floors], np.float32), np.empty((0, 3), "f4")
    )
    storeys: dict[int, PlanStorey] = {}

    def storey_at(height: float) -> PlanStorey:
        return storeys.setdefault(
            int(levels.storeys(np.array([height]))[0]), PlanStorey([], [], [], [])
        )

    for corners in floors:
        storey_at(corners[0, 2]).floors.append(corners)
    for corners in walls:
        storey_at(corners[:, 2].mean()).walls.append(corners[1::-1])
    for box in scene.objects:
        each, storey = (
            PlanBox(_name(box, classes, label_set), cuboid_of(box), box.front),
            storey_at(box.center[2]),
        )
        if box.wall is not None:
            storey.holes.append(each)
        elif kinds_of(classes).name_of(box.label) not in _NOT_IN_A_PLAN:
            storey.furniture.append(each)
    return [
        each for _, each in sorted(storeys.items()) if each.floors or each.walls or each.furniture
    ]


def _name(box: Box, classes: tuple[str, ...], label_set: LabelSet) -> str:
    """What is set into a wall keeps its plain name in any label set."""
    if box.wall is None:
        return label_set.classes[label_set.group_of[box.label]]
    return "opening" if box.is_opening else kinds_of(classes).name_of(box.label)


def _sheet(surface: Surface, holes: list[Box]) -> Solid:
    corners, normal = np.array(surface.polygon), np.array(surface.across)
    across = (corners[1] - corners[0]) / np.linalg.norm(corners[1] - corners[0])
    axes, middle = (
        np.array([across, np.cross(normal / np.linalg.norm(normal), across)]),
        corners.mean(axis=0),
    )
    flat = shapely.Polygon((corners - middle) @ axes.T).buffer(0)
    for box in holes:
        outline = (cuboid_of(box).corners() - middle) @ axes.T
        flat -= shapely.box(*outline.min(axis=0) - 1e-4, *outline.max(axis=0) + 1e-4)
    triangles = shapely.orient_polygons(
        shapely.get_parts(shapely.constrained_delaunay_triangles(flat))
    )
    vertices: Array = (
        shapely.get_coordinates(triangles).reshape(-1, 4, 2)[:, :3].reshape(-1, 2) @ axes
    )
    order = np.arange(len(vertices)).reshape(-1, 3)
    return Solid(
        f"{surface.kind} {surface.id}",
        surface.kind,
        level_motion(0, middle),
        vertices,
        order,
        False,
    )
