"""A furnished home with z up, and the builder that things are added to."""

from dataclasses import dataclass
from random import Random
from typing import NamedTuple

import numpy as np

from roomsense.geometry.rotations import yaw_rotation
from roomsense.labels import NO_LABEL, NYU50
from roomsense.support.arrays import Array, Bytes, Floats, Indices
from roomsense.synthetic.furniture import Span
from roomsense.synthetic.homes.catalogue import Article, Catalogue
from roomsense.synthetic.homes.floor_plan import HomeRoom, Size, Spot
from roomsense.synthetic.homes.paints import Paint, choose_paint
from roomsense.synthetic.homes.shapes import BLOCK
from roomsense.synthetic.truth import TrueBox

# What a depth sensor does where it meets glass.
SEES_THROUGH, LOSES, READS = range(3)

_UNPAINTED = Paint(0, 0, 0, -1, 1)
_LABEL_OF = {"": NO_LABEL} | {name: index for index, name in enumerate(NYU50)}
_UNIT_CORNERS = np.array([(x, y, z, 1) for x in (-0.5, 0.5) for y in (-0.5, 0.5) for z in (0, 1)])


class Furnishing(NamedTuple):
    """One thing in a home, such as a chair, a worktop or a wall."""

    label: str  # an NYU50 class; empty if it is unlabelled
    yaw: float  # At 0 its front faces +y.
    model: str  # its id in the catalogue; empty if it is built of plain shapes


class Placements(NamedTuple):
    """Every shape that stands in a home, a row each."""

    shapes: Indices
    matrices: Array  # N x 3 x 4, from the shape's unit box to the home
    paints: Floats  # The pattern is -1 where a model keeps its own colours.
    owners: Indices  # the furnishing that it is part of
    glass: Indices  # SEES_THROUGH, LOSES or READS


@dataclass(frozen=True, eq=False)
class Home:
    catalogue: Catalogue
    rooms: list[HomeRoom]
    furnishings: list[Furnishing]
    labels: Bytes  # of the furnishings, in NYU50
    placements: Placements

    def room_at(self, x: float) -> HomeRoom:
        """The rooms stand in a row along x, so that alone decides."""
        return next((room for room in self.rooms if x < room.bounds.east), self.rooms[-1])

    def floor_at(self, x: Array) -> Array:
        """The floor's height under each of these x."""
        walls = [room.bounds.east for room in self.rooms[:-1]]
        return np.take([room.bounds.bottom for room in self.rooms], np.searchsorted(walls, x))

    def true_box(self, furnishing: int) -> TrueBox:
        label, yaw, _ = self.furnishings[furnishing]
        turn, own = yaw_rotation(yaw), self.placements.owners == furnishing
        corners = (_UNIT_CORNERS @ self.placements.matrices[own].mT).reshape(-1, 3) @ turn
        low, high = corners.min(axis=0), corners.max(axis=0)
        return TrueBox(label, turn @ (low + high) / 2, high - low, yaw)


class Placed(NamedTuple):
    shape: int
    spot: Spot  # the middle of its underside
    size: Size


class HomeBuilder:
    def __init__(self, catalogue: Catalogue, rng: Random) -> None:
        self.catalogue, self.rng = catalogue, rng
        self._furnishings: list[Furnishing] = []
        self._rows: list[tuple[float, ...]] = []

    def paint(self, finish: str) -> Paint:
        return choose_paint(self.rng, finish)

    def repaint(self, finish: str) -> Paint | None:
        """A new paint for a model's main material, or sometimes None to keep its own."""
        return self.paint(finish) if finish and self.rng.random() < 0.7 else None

    def chance(self, probability: float) -> bool:
        return self.rng.random() < probability

    def pick(self, role: str) -> Article | None:
        articles = self.catalogue.roles[role]
        return self.rng.choice(articles) if articles else None

    def varied(self, article: Article, spread: float = 0.12) -> Size:
        """An article's size, stretched a little. Real heights vary less than widths."""
        width, depth, height = article.listing.size
        x, y, z = (1 + spread * self.rng.uniform(-1, 1) * share for share in (1, 1, 0.5))
        return width * x, depth * y, height * z

    def begin(self, label: str, spot: Spot, model: str = "") -> None:
        """Start a furnishing. The shapes that are added next are its parts."""
        self._furnishings.append(Furnishing(label, spot.yaw, model))

    def add(
        self, shape: int, spot: Spot, size: Size, paint: Paint | None, lean: float = 0
    ) -> Placed:
        """`lean` tips the shape about its own x axis, in radians."""
        owner = len(self._furnishings) - 1
        self._rows.append((shape, owner, *spot, lean, *size, *(paint or _UNPAINTED)))
        return Placed(shape, spot, size)

    def add_block(self, spot: Spot, size: Size, paint: Paint, lean: float = 0) -> Placed:
        return self.add(BLOCK, spot, size, paint, lean)

    def add_span(self, spot: Spot, x: Span, y: Span, z: Span, paint: Paint) -> Placed:
        """Add a block that spans these ranges of the spot's axes."""
        middle = spot.moved((x[0] + x[1]) / 2, (y[0] + y[1]) / 2, z[0])
        return self.add_block(middle, (x[1] - x[0], y[1] - y[0], z[1] - z[0]), paint)

    def put(self, article: Article, spot: Spot, size: Size, paint: Paint | None = None) -> Placed:
        """Add a model as a furnishing of its own."""
        self.begin(article.label, spot, article.listing.id)
        return self.add(article.shape, spot, size, paint)

    def finish(self, rooms: list[HomeRoom]) -> Home:
        rows = np.array(self._rows)
        shapes, owners = rows[:, :2].T.astype(np.int32, order="C")
        (cos, cos_lean), (sin, sin_lean) = np.cos(rows[:, 5:7].T), np.sin(rows[:, 5:7].T)
        turns = np.array(
            [
                [cos, -sin * cos_lean, sin * sin_lean],
                [sin, cos * cos_lean, -cos * sin_lean],
                [0 * cos, sin_lean, cos_lean],
            ]
        ).transpose(2, 0, 1)
        matrices = np.concatenate([turns * rows[:, None, 7:10], rows[:, 2:5, None]], axis=2)
        responses = self.rng.choices((SEES_THROUGH, LOSES, READS), k=len(self._furnishings))
        glass = np.array(responses, np.int32)[owners]
        placements = Placements(shapes, matrices, rows[:, 10:].astype(np.float32), owners, glass)
        labels = np.array([_LABEL_OF[each.label] for each in self._furnishings], np.uint8)
        return Home(self.catalogue, rooms, self._furnishings, labels, placements)
