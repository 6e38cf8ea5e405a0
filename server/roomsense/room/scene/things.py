"""What a scene is made of, in the room's coordinates. These fields are a stored format."""

from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from roomsense.arrays import Array
from roomsense.geometry.cloud import yaw_rotation
from roomsense.room.scene.fitting import Block
from roomsense.room.scene.matter import Matter
from roomsense.schema import Strict

Vector = tuple[float, float, float]
SurfaceKind = Literal["floor", "wall", "ceiling", "top"]


class Surface(Strict):
    id: int = 0
    kind: SurfaceKind
    polygon: Annotated[tuple[Vector, ...], Field(min_length=3)]  # counter-clockwise from free space
    object: int | None = None

    @classmethod
    def through(cls, kind: SurfaceKind, corners: Array) -> "Surface":
        return cls(kind=kind, polygon=corners.tolist())

    def across(self) -> Array:
        """The normal, times the area."""
        spokes = np.subtract(self.polygon[1:], self.polygon[0])
        products = spokes[:-1].T @ spokes[1:]
        return (products - products.T)[(1, 2, 0), (2, 0, 1)] / 2


class Box(Strict):
    id: int = 0
    label: int  # one of the model's own classes
    confidence: float
    center: Vector
    size: Vector
    yaw: float

    @classmethod
    def of(cls, block: Block, matter: Matter, members: Array, kind: int) -> "Box":
        """Turned by at most an eighth of a circle."""
        quarters = round(block.yaw / (np.pi / 2))
        label = matter.label(members, kind)
        return cls(
            label=label,
            confidence=min(matter.mean_shares(members)[matter.kinds.of_class[label]], 1),
            center=block.centre.tolist(),
            size=block.size[[1, 0, 2] if quarters % 2 else [0, 1, 2]].tolist(),
            yaw=block.yaw - quarters * np.pi / 2,
        )

    def block(self) -> Block:
        middle, half = self.center @ yaw_rotation(self.yaw), np.divide(self.size, 2)
        return Block(self.yaw, middle - half, middle + half)
