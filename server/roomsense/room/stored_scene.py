"""A room's surfaces and objects, in its own coordinates. These fields are part of its file."""

from functools import cached_property
from typing import Annotated, Literal

import numpy as np
import shapely
from pydantic import Field

from roomsense.support.arrays import Array
from roomsense.support.schema import Strict

Vector = tuple[float, float, float]
Ring = Annotated[tuple[tuple[float, float], ...], Field(min_length=3)]
Region = Annotated[tuple[Ring, ...], Field(min_length=1)]  # an outline in x and y, then its holes
SurfaceKind = Literal["floor", "wall", "ceiling", "top"]


class Surface(Strict):
    id: int = 0
    kind: SurfaceKind
    polygon: Annotated[tuple[Vector, ...], Field(min_length=3)]  # counter-clockwise from free space
    object: int | None = None
    free: tuple[Region, ...] = ()  # the parts of a floor or top that are known to be empty

    @cached_property
    def points(self) -> Array:
        """The corners of `polygon`, and then those of each ring of `free`."""
        height = self.polygon[0][2]
        free = [(*point, height) for region in self.free for ring in region for point in ring]
        return np.array([*self.polygon, *free])

    @cached_property
    def free_areas(self) -> list[float]:
        return [shapely.Polygon(region[0], region[1:]).area for region in self.free]

    @cached_property
    def across(self) -> tuple[float, ...]:
        """The normal, times the area."""
        spokes = np.subtract(self.polygon[1:], self.polygon[0])
        products = spokes[:-1].T @ spokes[1:]
        return tuple(((products - products.T)[(1, 2, 0), (2, 0, 1)] / 2).tolist())


class Box(Strict):
    id: int = 0
    label: int  # one of the model's own classes
    confidence: float
    center: Vector
    size: Vector
    yaw: float
    front: float | None = None  # the heading that it faces, from +x toward +y
    wall: int | None = None  # the id of the wall that it is set into
    is_opening: bool = False  # an open doorway, whose label is that of its wall


class Scene(Strict):
    surfaces: tuple[Surface, ...] = ()
    objects: tuple[Box, ...] = ()
    next_id: int = 1
