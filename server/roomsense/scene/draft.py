"""A room's scene while it is being changed. It gives out the ids."""

from collections.abc import Iterable
from itertools import compress

import numpy as np
import shapely

from roomsense.room.stored_scene import Box, Scene, Surface
from roomsense.scene.kinds import Kinds

_REMEMBERED = 200  # lost objects
_INSET = 0.1
_ORDER = {"floor": 0, "ceiling": 1, "wall": 2, "top": 3}


def plan_of(surface: Surface) -> shapely.Polygon:
    return shapely.polygons(surface.points[: len(surface.polygon), :2])


def spot_of(surface: Surface) -> shapely.Geometry:
    """Where it is from above, drawn a little into its own room so that it touches no other."""
    if surface.kind != "wall":
        return plan_of(surface).buffer(-_INSET, join_style="mitre")
    plan = surface.points[:, :2]
    x, y = step = (plan[0] - plan[1]) / np.linalg.norm(plan[0] - plan[1]) * _INSET
    return shapely.LineString(np.add([plan[0] - step, plan[1] + step], (-y, x)))


class Draft:
    """An object that was lost gets its id back if it is found again in the same place."""

    def __init__(self, scene: Scene, kinds: Kinds) -> None:
        self.kinds, self._next_id = kinds, scene.next_id
        self._objects = {box.id: box for box in scene.objects}
        self._lost: dict[int, Box] = {}
        self._tops = {top.object: top for top in scene.surfaces if top.kind == "top"}
        self._top_ids = {owner: top.id for owner, top in self._tops.items()}
        self._shell: dict[int, tuple[Surface, shapely.Geometry, float]] = {}
        for surface in scene.surfaces:
            if surface.kind != "top":
                self.put_surface(surface, surface.id)

    def scene(self) -> Scene:
        """The largest floor comes first."""
        shell = sorted(self._shell.values(), key=lambda each: (_ORDER[each[0].kind], -each[2]))
        surfaces = (*(each[0] for each in shell), *self._tops.values())
        objects = tuple(sorted(self._objects.values(), key=lambda box: box.id))
        return Scene.model_construct(surfaces=surfaces, objects=objects, next_id=self._next_id)

    def shell_in(self, area: shapely.Geometry, kind: str | None = None) -> list[Surface]:
        shapely.prepare(area)
        is_in = shapely.intersects(area, [spot for _, spot, _ in self._shell.values()])
        return [s for s, _, _ in compress(self._shell.values(), is_in) if kind in (None, s.kind)]

    def objects_in(self, area: shapely.Geometry) -> list[Box]:
        """Those that may touch its bounds."""
        return _within(self._objects.values(), area)

    def lost_in(self, area: shapely.Geometry) -> list[Box]:
        return _within(self._lost.values(), area)

    def put_surface(self, surface: Surface, number: int) -> int:
        """It gets this id, or a new one in the place of 0, and that is returned."""
        surface, spot = surface.model_copy(update={"id": number or self._fresh()}), spot_of(surface)
        self._shell[surface.id] = surface, spot, spot.area
        return surface.id

    def remove_surface(self, surface: Surface) -> None:
        """What is set into it goes too."""
        del self._shell[surface.id]
        for box in [box for box in self._objects.values() if box.wall == surface.id]:
            self.remove_object(box)

    def put_object(self, box: Box, top: Surface | None = None) -> None:
        box = box if box.id else box.model_copy(update={"id": self._fresh()})
        self._objects[box.id] = box
        self._lost.pop(box.id, None)
        self._tops.pop(box.id, None)
        if top is not None:
            number = self._top_ids[box.id] = self._top_ids.get(box.id) or self._fresh()
            self._tops[box.id] = top.model_copy(update={"id": number, "object": box.id})

    def remove_object(self, box: Box) -> None:
        self._lost[box.id] = self._objects.pop(box.id)
        self._tops.pop(box.id, None)

    def forget_oldest(self) -> None:
        for number in list(self._lost)[:-_REMEMBERED]:
            del self._lost[number]
            self._top_ids.pop(number, None)

    def _fresh(self) -> int:
        self._next_id += 1
        return self._next_id - 1


def _within(boxes: Iterable[Box], area: shapely.Geometry) -> list[Box]:
    left, front, right, back = area.bounds
    near = []
    for box in boxes:
        (x, y, _), (width, depth, _) = box.center, box.size
        reach = (width + depth) / 2
        if left - reach < x < right + reach and front - reach < y < back + reach:
            near.append(box)
    return near
