"""Tables and cupboards of any size, built of blocks. The libraries have few of either."""

from roomsense.synthetic.homes.clutter import ON_TABLES, ON_TOPS, scatter
from roomsense.synthetic.homes.floor_plan import HomeRoom, Size, Spot
from roomsense.synthetic.homes.home import HomeBuilder, Placed
from roomsense.synthetic.homes.shapes import BLOCK, CYLINDER
from roomsense.synthetic.homes.units import add_cupboard

# The least and greatest size of each style.
_CUPBOARDS = (
    ((0.8, 0.35, 0.4), (3.0, 0.55, 0.95)),  # a sideboard
    ((0.4, 0.35, 0.7), (1.3, 0.6, 1.5)),  # a chest of drawers
    ((0.6, 0.35, 1.7), (2.8, 0.65, 2.3)),  # a wardrobe
)
_TABLES = {
    "desk": ((0.8, 0.48, 0.7), (2.0, 0.85, 0.8)),
    "table": ((0.9, 0.75, 0.7), (2.6, 1.3, 0.78)),
    "coffee-table": ((0.5, 0.45, 0.33), (1.3, 0.8, 0.52)),
    "side-table": ((0.35, 0.35, 0.42), (0.9, 0.55, 0.7)),
    "bar": ((1.0, 0.45, 0.9), (1.8, 0.7, 1.1)),
}


def add_plain_cupboard(builder: HomeBuilder, room: HomeRoom) -> None:
    rng = builder.rng
    width, depth, height = map(rng.uniform, *rng.choice(_CUPBOARDS), strict=True)
    lift = 1.35 * (height < 0.9 and depth < 0.42 and builder.chance(0.4))
    if spot := room.at_wall(rng, size := (width, depth, height), lift, clear=0.4):
        paints = builder.paint("wood"), builder.paint("appliance")
        add_cupboard(builder, spot, size, paints, has_plinth=not lift)
        if lift + height < 1.6:
            scatter(builder, Placed(BLOCK, spot, size), ON_TOPS)


def table_size(builder: HomeBuilder, role: str) -> Size:
    width, depth, height = map(builder.rng.uniform, *_TABLES[role], strict=True)
    return width, depth, height


def put_plain_table(builder: HomeBuilder, role: str, spot: Spot, size: Size) -> Placed:
    """On four legs, on two panels, or round on one column. Returns its top."""
    rng, (width, depth, height), paint = builder.rng, size, builder.paint("wood")
    slab, leg = rng.uniform(0.02, 0.09), rng.uniform(0.03, 0.08)
    is_round = role != "desk" and width < 1.25 * depth and builder.chance(0.5)
    builder.begin("desk" if role == "desk" else "table", spot)
    if is_round:
        builder.add(CYLINDER, spot, (2 * leg, 2 * leg, height - slab), paint)
    else:
        inset, has_panels = leg / 2 + rng.uniform(0, 0.1), builder.chance(0.3)
        for hand in -1, 1:
            for y in (0,) if has_panels else (inset - depth / 2, depth / 2 - inset):
                support = leg, depth - inset if has_panels else leg, height - slab
                builder.add_block(spot.moved(hand * (width / 2 - inset), y), support, paint)
    if role == "desk" and width > 1.1 and builder.chance(0.3):
        drawers = spot.moved(rng.choice((-1, 1)) * (width / 2 - 0.21))
        builder.add_block(drawers, (0.4, depth - 0.05, height - slab), paint)
    shape = CYLINDER if is_round else BLOCK
    return builder.add(shape, spot.moved(z=height - slab), (width, depth, slab), paint)


def stand_plain_table(builder: HomeBuilder, room: HomeRoom, role: str) -> Placed | None:
    size = table_size(builder, role)
    spot = room.at_wall(builder.rng, size, clear=0.5 * (role != "side-table"))
    return spot and put_plain_table(builder, role, spot, size)


def add_side_table(builder: HomeBuilder, room: HomeRoom) -> None:
    if top := stand_plain_table(builder, room, "side-table"):
        scatter(builder, top, ("lamp", *ON_TOPS))


def add_bar(builder: HomeBuilder, room: HomeRoom) -> None:
    if top := stand_plain_table(builder, room, "bar"):
        scatter(builder, top, ON_TABLES)
        if stool := builder.pick("stool"):
            spot = top.spot.moved(builder.rng.uniform(-0.3, 0.3), top.size[1] / 2, turn=3.14)
            builder.put(stool, spot._replace(z=room.bounds.bottom), stool.listing.size)
