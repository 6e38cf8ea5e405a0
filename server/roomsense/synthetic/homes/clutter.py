"""The small things that lie on tops, shelves, seats and beds."""

import math

import numpy as np

from roomsense.synthetic.homes.floor_plan import Size, Spot
from roomsense.synthetic.homes.home import HomeBuilder, Placed
from roomsense.synthetic.homes.shapes import BLOCK, CUSHION, CYLINDER

# What may lie on each kind of surface: roles of the catalogue, or the plain things below.
ON_TOPS = ("prop",) * 5 + ("books", "paper", "box", "small-plant", "lamp", "bag", "tin", "heap")
ON_TABLES = (*ON_TOPS, "paper", "paper", *("kitchen-prop",) * 5)
ON_WORKTOPS = ("kitchen-prop",) * 9 + ("tin", "tin", "packet", "packet", "small-plant")
ON_BASINS = ("bathroom-prop", "bathroom-prop", "bathroom-prop", "tin")
ON_SEATS = ("clothes", "heap", "heap", "bag", "books", "prop")
_ON_SHELVES = ("prop", "prop", "packet", "tin", "books", "box")

# For each plain thing: its class, shape, finish, and least and greatest size.
_PLAIN: dict[str, tuple[str, int, str, Size, Size]] = {
    "books": ("books", BLOCK, "print", (0.13, 0.2, 0.02), (0.22, 0.3, 0.16)),
    "paper": ("paper", BLOCK, "white", (0.2, 0.28, 0.003), (0.24, 0.32, 0.02)),
    "packet": ("box", BLOCK, "print", (0.08, 0.05, 0.1), (0.3, 0.2, 0.3)),
    "tin": ("otherprop", CYLINDER, "cloth", (0.06, 0.06, 0.08), (0.14, 0.14, 0.28)),
    "heap": ("clothes", CUSHION, "cloth", (0.25, 0.2, 0.06), (0.55, 0.4, 0.2)),
}


def shelf_spots(builder: HomeBuilder, base: Placed) -> list[tuple[Spot, float]]:
    """Spots along the middle of each of a model's shelves, with the free height above them."""
    (width, _, height), rests = base.size, builder.catalogue.shapes[base.shape].rests
    return [
        (base.spot.moved(x * width, 0, z * height), above * height)
        for x, _, z, above in rests[(rests[:, 1] == 0) & np.isfinite(rests[:, 3])].tolist()
    ]


def main_level(builder: HomeBuilder, base: Placed) -> list[Spot]:
    """The spots on a thing's top or seat, without those on its arms, back or headboard."""
    rests = builder.catalogue.shapes[base.shape].rests
    tops = sorted((rests[np.isinf(rests[:, 3]), :3] * base.size).tolist(), key=lambda top: top[2])
    return [base.spot.moved(*top) for top in tops if abs(top[2] - tops[len(tops) // 2][2]) < 0.07]


def scatter(
    builder: HomeBuilder, base: Placed, things: tuple[str, ...], density: float = 5
) -> None:
    """Put things on top of `base`: on average, `density` of them to a square metre."""
    count = round(builder.rng.expovariate(1) * density * base.size[0] * base.size[1])
    spots = main_level(builder, base) if count else []
    for spot in builder.rng.sample(spots, min(count, len(spots), 12)):
        put_down(builder, builder.rng.choice(things), spot, (min(base.size[:2]) * 0.7, math.inf))


def put_down(builder: HomeBuilder, thing: str, spot: Spot, room: tuple[float, float]) -> None:
    """Put one thing on a spot, shrunk if need be to the `room` that there is across and above."""
    rng = builder.rng
    spot = spot.moved(turn=rng.gauss(0, 0.6))
    if thing in _PLAIN:
        label, shape, finish, least, most = _PLAIN[thing]
        size = tuple(map(rng.uniform, least, most, strict=True))
        builder.begin(label, spot)
    elif article := builder.pick(thing):
        shape, size = article.shape, builder.varied(article, 0.25)
        finish = "cloth" if thing in ("bag", "clothes") or builder.chance(0.2) else ""
        builder.begin(article.label, spot, article.listing.id)
    else:
        return
    scale = min(1, room[0] / max(size[:2]), room[1] / size[2])
    paint = builder.paint(finish) if finish else None
    builder.add(shape, spot, (size[0] * scale, size[1] * scale, size[2] * scale), paint)


def fill_shelves(
    builder: HomeBuilder, spots: list[tuple[Spot, float]], size: Size, with_books: bool
) -> None:
    """NYUv2 labels a full bookcase as one thing, so rows of books are added as its parts.

    Call this straight after adding the shelves.
    """
    rng, (width, depth, _) = builder.rng, size
    fullness, others = rng.uniform(0.4, 1), []
    for spot, above in spots:
        if with_books and builder.chance(fullness):
            row = 0.112 * width, depth * rng.uniform(0.55, 0.8), min(rng.uniform(0.16, 0.3), above)
            builder.add_block(spot, row, builder.paint("spines"))
        elif builder.chance(0.35):
            others.append((spot, above))
    for spot, above in others[:14]:
        put_down(builder, rng.choice(_ON_SHELVES), spot, (depth, above - 0.02))


def add_pillows(builder: HomeBuilder, base: Placed, count: int, size: Size, inset: float) -> None:
    """Lean pillows against the back of a bed or sofa, `inset` from its rear edge."""
    if not (level := main_level(builder, base)):
        return
    rng, (width, depth, _) = builder.rng, base.size
    top, paint = level[len(level) // 2].z - base.spot.z, builder.paint("cloth")
    for index in range(count):
        x = ((index + rng.uniform(0.3, 0.7)) / count - 0.5) * (width - 0.25)
        spot = base.spot.moved(x, inset - depth / 2, top + 0.08, rng.gauss(0, 0.2))
        builder.begin("pillow", spot)
        builder.add(CUSHION, spot, size, paint, lean=-rng.uniform(0.2, 1.1))
