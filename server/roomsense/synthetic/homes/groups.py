"""Furniture that goes together, such as a table and its chairs."""

import math
from collections.abc import Callable

from roomsense.synthetic.homes.clutter import (
    ON_SEATS,
    ON_TABLES,
    ON_TOPS,
    add_pillows,
    fill_shelves,
    main_level,
    put_down,
    scatter,
    shelf_spots,
)
from roomsense.synthetic.homes.floor_plan import Bounds, HomeRoom, Size, Spot
from roomsense.synthetic.homes.home import HomeBuilder, Placed
from roomsense.synthetic.homes.plain_furniture import put_plain_table, stand_plain_table, table_size
from roomsense.synthetic.homes.plain_seats import plain_chair, stand_plain_bed, stand_plain_sofa
from roomsense.synthetic.homes.shapes import DRAPE


def stand(
    builder: HomeBuilder, room: HomeRoom, role: str, finish: str = "", *, in_the_open: bool = False,
    clear: float = 0, lift: float | None = None, spread: float = 0.12,
) -> Placed | None:  # fmt: skip
    """Put a model at a wall or in the open, at the catalogue's elevation unless `lift` is given."""
    if not (article := builder.pick(role)):
        return None
    width, depth, height = builder.varied(article, spread)
    size, lift = (
        (width, depth, min(height, room.height)),
        article.listing.elevation if lift is None else lift,
    )
    rng = builder.rng
    spot = room.in_the_open(rng, size) if in_the_open else room.at_wall(rng, size, lift, clear)
    return builder.put(article, spot, size, builder.repaint(finish)) if spot else None


def add_table_and_chairs(builder: HomeBuilder, room: HomeRoom) -> None:
    rng, table = builder.rng, builder.pick("table")
    if not table:
        return
    width, depth, height = builder.varied(table)
    width *= rng.uniform(0.7, 1.5 if room.kind in ("office", "dining") else 1.1)
    if is_plain := builder.chance(0.4):
        width, depth, height = table_size(builder, "table")
    if not (spot := room.in_the_open(rng, (width + 0.1, depth + 0.6, height))):
        return
    if is_plain:
        top = put_plain_table(builder, "table", spot, (width, depth, height))
    else:
        top = builder.put(table, spot, (width, depth, height), builder.repaint("wood"))
    if builder.chance(0.2) and width > 1.3 * depth:  # A cloth hangs over the edges.
        drop = rng.uniform(0.08, 0.25)
        cloth = width + 0.02, depth + 0.02, drop
        builder.add_block(spot.moved(z=height - drop + 0.003), cloth, builder.paint("cloth"))
    scatter(builder, top, ON_TABLES, density=3.5)
    (size, put_chair), count = _any_chair(builder, "chair", "wood"), max(int(width / 0.6), 1)
    edges = [
        spot.moved(turn=turn).moved(((index + 0.5) / count - 0.5) * width, -depth / 2)
        for turn in (0, math.pi)
        for index in range(count)
    ] + [spot.moved(turn=turn).moved(0, -width / 2) for turn in (-math.pi / 2, math.pi / 2)]
    for index, edge in enumerate(edges):
        if builder.chance(0.8 if index < 2 * count else 0.4):
            seat = _drawn_up(builder, edge, size)
            if room.holds(seat, 0.25):
                put_chair(seat)


def add_chair_row(builder: HomeBuilder, room: HomeRoom) -> None:
    """Chairs that stand side by side, which are easily taken for a sofa."""
    rng, (size, put_chair) = builder.rng, _any_chair(builder, "chair", "wood")
    count, step = rng.randint(2, 5), size[0] + rng.uniform(0.02, 0.2)
    whole = count * step, size[1], size[2]
    at_wall = room.at_wall(rng, whole) if builder.chance(0.5) else None
    if middle := at_wall or room.in_the_open(rng, whole):
        for index in range(count):
            put_chair(middle.moved((index - (count - 1) / 2) * step, turn=rng.gauss(0, 0.02)))


def _any_chair(
    builder: HomeBuilder, role: str, finish: str
) -> tuple[Size, Callable[[Spot], object]]:
    """Its size, and a function that puts one down."""
    if builder.chance(0.3) or not (chair := builder.pick(role)):
        return plain_chair(builder)
    size, paint = builder.varied(chair), builder.repaint(finish)
    return size, lambda spot: builder.put(chair, spot, size, paint)


def _drawn_up(builder: HomeBuilder, edge: Spot, size: Size) -> Spot:
    """Where a chair stands at a table's edge: usually pushed under it, else pulled out."""
    rng = builder.rng
    if builder.chance(0.65):
        return edge.moved(0, size[1] / 2 - rng.uniform(0.12, 0.3), 0, rng.gauss(0, 0.06))
    return edge.moved(rng.gauss(0, 0.06), -rng.uniform(0.1, 0.45), 0, rng.gauss(0, 0.45))


def add_desk(builder: HomeBuilder, room: HomeRoom) -> None:
    rng = builder.rng
    if builder.chance(0.5):
        desk = stand_plain_table(builder, room, "desk")
    else:
        desk = stand(builder, room, "desk", "wood", in_the_open=builder.chance(0.15), clear=0.6)
    if not desk:
        return
    (width, depth, _), level = desk.size, main_level(builder, desk)
    for x in rng.choice(((), (0,), (0,), (-0.28, 0.28))) if level else ():
        spot = desk.spot.moved(x, -0.22 * depth, turn=rng.gauss(0, 0.2))._replace(z=level[0].z)
        if monitor := builder.pick("monitor"):
            size = rng.uniform(0.4, 0.6), min(monitor.listing.size[1], 0.4), rng.uniform(0.36, 0.48)
            builder.put(monitor, spot, size)
            builder.begin("otherprop", keyboard := spot.moved(0, 0.33))
            builder.add_block(keyboard, (0.44, 0.15, 0.025), builder.paint("dark"))
    scatter(builder, desk, (*ON_TOPS, "paper", "paper", "books"))
    if builder.chance(0.85):
        edge = desk.spot.moved(rng.uniform(-0.15, 0.15) * width, depth / 2, turn=math.pi)
        edge = edge._replace(z=room.bounds.bottom)
        size, put_chair = _any_chair(builder, rng.choice(("desk-chair", "chair")), "cloth")
        if room.holds(seat := _drawn_up(builder, edge, size), 0.25):
            put_chair(seat)


def add_sofa(builder: HomeBuilder, room: HomeRoom) -> None:
    rng = builder.rng
    if builder.chance(0.45):
        sofa = stand_plain_sofa(builder, room)
    else:
        sofa = stand(builder, room, "sofa", "cloth", in_the_open=builder.chance(0.25), clear=0.3)
    if not sofa:
        return
    add_pillows(builder, sofa, rng.choice((0, 0, 1, 2, 3)), (0.45, 0.42, 0.15), 0.38)
    scatter(builder, sofa, ON_SEATS, density=0.5)
    ahead = sofa.spot.moved(rng.gauss(0, 0.15), sofa.size[1] / 2 + rng.uniform(0.35, 0.6))
    if builder.chance(0.3):
        size = table_size(builder, "coffee-table")
        if room.claim(spot := ahead.moved(0, size[1] / 2), size):
            scatter(builder, put_plain_table(builder, "coffee-table", spot, size), ON_TABLES)
    elif (table := builder.pick("coffee-table")) and builder.chance(0.6):
        size = builder.varied(table, 0.2)
        if room.claim(spot := ahead.moved(0, size[1] / 2), size):
            scatter(builder, builder.put(table, spot, size, builder.repaint("wood")), ON_TABLES)


def add_bed(builder: HomeBuilder, room: HomeRoom) -> None:
    is_plain = builder.chance(0.4)
    if not (
        bed := stand_plain_bed(builder, room)
        if is_plain
        else stand(builder, room, "bed", "cloth", spread=0.07)
    ):
        return
    width, depth, _ = bed.size
    add_pillows(builder, bed, builder.rng.randint(0, 1 + (width > 1.3)), (0.62, 0.42, 0.18), 0.3)
    scatter(builder, bed, ON_SEATS, density=0.6)
    if article := builder.pick("night-stand"):
        across, deep, _ = builder.varied(article, 0.2)
        size, paint = (across, deep, builder.rng.uniform(0.45, 0.7)), builder.repaint("wood")
        for hand in -1, 1:
            spot = bed.spot.moved(hand * (width + across + 0.1) / 2, (deep - depth) / 2)
            if builder.chance(0.75) and room.claim(spot, size):
                scatter(builder, builder.put(article, spot, size, paint), ("lamp", *ON_TOPS), 8)
                if builder.chance(0.5):
                    put_down(builder, "lamp", spot.moved(0, -0.08, size[2]), (0.35, 0.7))


def add_television(builder: HomeBuilder, room: HomeRoom) -> None:
    rng = builder.rng
    width = rng.uniform(0.7, 1.5)
    if builder.chance(0.3):
        size = width, 0.07, 0.6 * width
        if (article := builder.pick("wall-television")) and (
            spot := room.at_wall(rng, size, rng.uniform(0.8, 1.4), clear=0.5)
        ):
            builder.put(article, spot, size)
    elif (base := stand(builder, room, "sideboard", "wood", clear=0.6, spread=0.25)) and (
        article := builder.pick("television")
    ):
        spot = base.spot.moved(0, -0.05, base.size[2], rng.gauss(0, 0.1))
        room.filled.append(Bounds.around(spot, size := (width, 0.22, 0.68 * width)))
        builder.put(article, spot, size)
        scatter(builder, base, ("prop",), density=2)


def add_shelving(builder: HomeBuilder, room: HomeRoom) -> None:
    """A model, or boards between two sides, or boards on the wall."""
    rng, with_books = builder.rng, room.kind not in ("kitchen", "hall") and builder.chance(0.7)
    role = "bookshelf" if with_books else "shelves"
    if builder.chance(0.4):
        if base := stand(builder, room, role, "wood", clear=0.4, spread=0.25):
            fill_shelves(builder, shelf_spots(builder, base), base.size, with_books)
        return
    is_hung, step = builder.chance(0.3), rng.uniform(0.3, 0.4)
    count, lift = (rng.randint(1, 3), rng.uniform(1.1, 1.4)) if is_hung else (rng.randint(3, 6), 0)
    width, depth, paint = rng.uniform(0.6, 1.8), rng.uniform(0.22, 0.38), builder.paint("wood")
    if not is_hung and builder.chance(0.3):  # It fills much of a wall.
        width, count = rng.uniform(1.8, 4.2), int(rng.uniform(0.7, 0.95) * room.height / step)
    height = 0.08 + (count - 1) * step
    if not (spot := room.at_wall(rng, (width, depth, height + 0.25), lift, clear=0.4)):
        return
    builder.begin(role, spot)
    for row in range(count):
        builder.add_block(spot.moved(z=0.055 + row * step), (width, depth, 0.025), paint)
    if not is_hung:
        builder.add_block(spot.moved(0, 0.01 - depth / 2), (width, 0.02, height), paint)
        for hand in -1, 1:
            builder.add_block(spot.moved(hand * width / 2), (0.025, depth, height), paint)
    spots = [
        (spot.moved(0.112 * width * (column - 3.5), 0, 0.08 + row * step), step - 0.025)
        for row in range(count)
        for column in range(8)
    ]
    fill_shelves(builder, spots, (width, depth, height), with_books)


def add_bath(builder: HomeBuilder, room: HomeRoom) -> None:
    if builder.chance(0.25):
        stand(builder, room, "shower")
    elif (tub := stand(builder, room, "bathtub", "white")) and builder.chance(0.6):
        width, depth, _ = tub.size
        drawn = width * builder.rng.uniform(0.25, 1)
        spot = tub.spot.moved((width - drawn) / 2, depth / 2 + 0.04, 0.2)
        builder.begin("shower curtain", spot)
        builder.add(DRAPE, spot, (drawn, 0.09, 1.8), builder.paint("cloth"))
