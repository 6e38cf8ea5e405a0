"""A whole furnished home from a seed."""

from random import Random

from roomsense.synthetic.homes import groups, plain_furniture
from roomsense.synthetic.homes.catalogue import Catalogue
from roomsense.synthetic.homes.clutter import ON_SEATS, ON_TOPS, scatter
from roomsense.synthetic.homes.floor_plan import HomeRoom
from roomsense.synthetic.homes.groups import stand
from roomsense.synthetic.homes.home import Home, HomeBuilder
from roomsense.synthetic.homes.kitchen import FittedUnits
from roomsense.synthetic.homes.shapes import CYLINDER
from roomsense.synthetic.homes.structure import add_flight, build_structure

# fmt: off
# What each kind of room holds, in the order of placing, and how many on average.
_CONTENTS: dict[str, dict[str, float]] = {
    "living": {
        "flight": 0.1, "fireplace": 0.35, "sofa": 1.5, "television": 0.8, "table": 0.35,
        "armchair": 1.1, "shelving": 1, "cabinet": 0.5, "sideboard": 0.5, "desk": 0.35,
        "cupboard": 0.6, "plain-side-table": 0.8,
        "side-table": 0.6, "floor-lamp": 0.6, "plant": 1, "odd-furniture": 0.3, "rug": 0.6,
    },
    "kitchen": {
        "kitchen": 1, "table": 0.7, "bar": 0.2, "bin": 0.7, "shelving": 0.3, "plant": 0.2,
        "rug": 0.2,
    },
    "bedroom": {
        "bed": 1.1, "cupboard": 0.8, "plain-side-table": 0.3,
        "cabinet": 0.9, "dresser": 0.8, "desk": 0.4, "shelving": 0.5, "armchair": 0.3,
        "television": 0.2, "hung-clothes": 0.6, "odd-furniture": 0.2, "bin": 0.2, "rug": 0.4,
    },
    "dining": {
        "table": 1.2, "fireplace": 0.15, "sideboard": 0.7, "cabinet": 0.7, "shelving": 0.4,
        "cupboard": 0.6, "bar": 0.2, "plant": 0.8, "chair": 0.6, "rug": 0.3,
    },
    "office": {
        "table": 0.5, "desk": 2, "shelving": 1.5, "cabinet": 1, "whiteboard": 0.6, "sofa": 0.3,
        "cupboard": 0.8, "chair": 1, "bin": 0.9, "plant": 0.4, "television": 0.2,
    },
    "bathroom": {
        "bath": 0.85, "basin": 1, "toilet": 1, "washer": 0.35, "towel": 2, "bin": 0.6, "rug": 0.5,
    },
    "hall": {
        "flight": 0.8, "spiral": 0.1, "washer": 0.8, "cabinet": 0.5, "sideboard": 0.4,
        "cupboard": 0.5, "shelving": 0.5, "hung-clothes": 1, "plant": 0.4, "rug": 0.4,
    },
}
_IN_A_CROWDED_ROOM = {
    "cabinet": 0.8, "shelving": 0.8, "sideboard": 0.5, "chair": 1, "side-table": 0.5,
    "odd-furniture": 0.3, "floor-prop": 2, "box": 1.5, "picture": 1.5,
}
_IN_EVERY_ROOM = {
    "radiator": 0.3, "picture": 2, "wall-prop": 1.5, "floor-prop": 2, "box": 0.8, "bag": 0.7,
    "ceiling-lamp": 0.7, "person": 0.08,
}
_GROUPS = {
    "flight": add_flight, "sofa": groups.add_sofa, "television": groups.add_television,
    "table": groups.add_table_and_chairs, "shelving": groups.add_shelving, "desk": groups.add_desk,
    "bed": groups.add_bed, "bath": groups.add_bath, "bar": plain_furniture.add_bar,
    "cupboard": plain_furniture.add_plain_cupboard,
    "plain-side-table": plain_furniture.add_side_table,
}
# fmt: on


def generate_home(catalogue: Catalogue, seed: int) -> Home:
    builder = HomeBuilder(catalogue, Random(seed))
    rooms = build_structure(builder)
    for room in rooms:
        _add_each(builder, room, _CONTENTS[room.kind])
        if room.kind in ("living", "bedroom", "dining", "office") and builder.chance(0.6):
            _add_each(builder, room, _IN_A_CROWDED_ROOM)
        _add_each(builder, room, _IN_EVERY_ROOM)
    for room in rooms:
        if room.kind != "bathroom" and builder.chance(0.4):
            groups.add_chair_row(builder, room)
    return builder.finish(rooms)


def _add_each(builder: HomeBuilder, room: HomeRoom, contents: dict[str, float]) -> None:
    for thing, mean in contents.items():
        for _ in range(int(mean + builder.rng.random())):
            _add(builder, room, thing)


def _add(builder: HomeBuilder, room: HomeRoom, thing: str) -> None:
    rng, in_the_open = builder.rng, builder.chance(0.35)
    match thing:
        case _ if thing in _GROUPS:
            _GROUPS[thing](builder, room)
        case "kitchen":
            FittedUnits(builder, room).add_kitchen()
        case "basin":
            if builder.chance(0.35) or not FittedUnits(builder, room).add_vanity():
                stand(builder, room, "sink", "white", clear=0.5)
        case "cabinet" | "sideboard" | "dresser" | "side-table" | "fireplace":
            if base := stand(builder, room, thing, "wood", clear=0.45, spread=0.2):
                scatter(builder, base, ON_TOPS, density=5 if base.size[2] < 1.5 else 1.5)
        case "armchair" | "chair":
            if seat := stand(builder, room, thing, "cloth", in_the_open=in_the_open):
                scatter(builder, seat, ON_SEATS, density=0.6)
        case "toilet" | "washer":
            stand(builder, room, thing, "white", clear=0.5, spread=0.06)
        case "towel" | "hung-clothes":
            stand(builder, room, thing, "cloth", lift=rng.uniform(0.6, 1.1))
        case "wall-prop":
            stand(builder, room, thing, lift=rng.uniform(0.3, 1.7))
        case "floor-prop" | "box" | "bag" | "odd-furniture":
            stand(builder, room, thing, in_the_open=in_the_open, spread=0.25)
        case "person" | "spiral":
            stand(builder, room, "stairs" if thing == "spiral" else thing, in_the_open=True)
        case "picture" | "whiteboard":
            _add_picture(builder, room, thing)
        case "rug":
            _add_rug(builder, room)
        case "ceiling-lamp":
            if article := builder.pick(thing):
                size = builder.varied(article)
                spot = room.anywhere(rng).moved(z=room.height - size[2])
                if room.claim(spot, size):
                    builder.put(article, spot, size)
        case "bin" if builder.chance(0.4):
            size = rng.uniform(0.24, 0.4), rng.uniform(0.22, 0.32), rng.uniform(0.3, 0.7)
            if place := room.at_wall(rng, size):
                builder.begin("bin", place)
                builder.add(CYLINDER, place, size, builder.paint("appliance"))
        case _:
            stand(builder, room, thing, "appliance" if thing == "bin" else "", spread=0.25)


def _add_picture(builder: HomeBuilder, room: HomeRoom, label: str) -> None:
    rng, is_board = builder.rng, label == "whiteboard"
    width = rng.uniform(1, 2.4) if is_board else rng.triangular(0.2, 1.2, 0.3)
    height = rng.uniform(0.8, 1.2) if is_board else min(width * rng.uniform(0.6, 1.4), 1)
    depth, border = rng.uniform(0.01, 0.04), 0.03 if is_board else rng.uniform(0, 0.25) * height
    if spot := room.at_wall(rng, (width, depth, height), rng.uniform(1.35, 1.75) - height / 2):
        builder.begin(label, spot)
        builder.add_block(spot, (width, depth, height), builder.paint("wood"))
        face = width - border, depth, height - border
        paint = builder.paint("white" if is_board else "print")
        builder.add_block(spot.moved(0, 0.002, border / 2), face, paint)


def _add_rug(builder: HomeBuilder, room: HomeRoom) -> None:
    """It lies under whatever stands there."""
    rng, article = builder.rng, builder.pick("rug")
    width = rng.uniform(0.6, 0.9 if room.kind in ("bathroom", "kitchen") else 2.6)
    spot = room.anywhere(rng)._replace(yaw=rng.gauss(0, 0.03))
    size = width, width * rng.uniform(0.6, 1), rng.uniform(0.005, 0.02)
    if room.holds(spot, width / 2):
        if article and builder.chance(0.4):
            builder.put(article, spot, size)
        else:
            builder.begin("floor mat", spot)
            builder.add_block(spot, size, builder.paint("cloth"))
