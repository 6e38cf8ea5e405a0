"""A home's floors, walls and ceilings, and the stairs between its levels."""

import math
from itertools import pairwise

from roomsense.synthetic.homes.floor_plan import Bounds, HomeRoom, Spot
from roomsense.synthetic.homes.home import HomeBuilder
from roomsense.synthetic.homes.openings import WALL, Gap, add_doorway, add_outer_door, add_window
from roomsense.synthetic.homes.paints import Paint

_EAST, _WEST = 1, 3
# For each kind of room: how often it is drawn, and its shortest and longest wall.
_KINDS = {
    "living": (5, 3.4, 6.5),
    "kitchen": (5, 2.7, 5.2),
    "bedroom": (3, 2.9, 5.0),
    "dining": (2, 3.0, 6.0),
    "office": (3, 2.6, 6.5),
    "bathroom": (2, 1.9, 3.2),
    "hall": (1.5, 1.7, 5.0),
}
_RISE, _GOING = 0.18, 0.27  # of one step


def build_structure(builder: HomeBuilder) -> list[HomeRoom]:
    """Two or three rooms in a row from west to east, each joined to the next."""
    rooms = _lay_out(builder)
    gaps: list[list[list[Gap]]] = [[[], [], [], []] for _ in rooms]
    for index, (west, east) in enumerate(pairwise(rooms)):
        spot, width, height = add_doorway(builder, west, east)
        for own, side in (index, _EAST), (index + 1, _WEST):
            foot, _ = rooms[own].wall(side)
            along, sill = (spot.y - foot.y) * (1 if side == _EAST else -1), spot.z - foot.z
            gaps[own][side].append(Gap(along - width / 2, along + width / 2, sill, sill + height))
            entrance = foot.moved(along)
            steps = _add_steps(builder, entrance, width, sill)
            rooms[own].keep_clear(entrance, (width, 0.8 + steps, 2.2))
    for room, own_gaps in zip(rooms, gaps, strict=True):
        outer = [0, 2, *(side for side in (_EAST, _WEST) if not own_gaps[side])]
        for side in builder.rng.sample(outer, builder.rng.choice((0, 1, 1, 1, 2))):
            own_gaps[side] += add_window(builder, room, side)
        if builder.chance(0.6):
            add_outer_door(builder, room)
        _add_surfaces(builder, room, own_gaps)
    return rooms


def _lay_out(builder: HomeBuilder) -> list[HomeRoom]:
    rng, rooms = builder.rng, []
    west, floor, height = 0.0, 0.0, rng.triangular(2.3, 3.3, 2.4)
    for kind in rng.choices(
        list(_KINDS), [odds for odds, *_ in _KINDS.values()], k=rng.randint(2, 3)
    ):
        width, depth = (rng.uniform(*_KINDS[kind][1:]) for _ in range(2))
        south = -0.75 - (depth - 1.5) * rng.random()  # So every room spans y from -0.75 to 0.75.
        top = max(height, floor + 2.3)
        rooms.append(HomeRoom(kind, Bounds(west, west + width, south, south + depth, floor, top)))
        west += width + 2 * WALL
        if floor == 0 and builder.chance(0.15):
            floor = rng.choice((-3, -2, -1, 1, 2)) * _RISE
    return rooms


def _add_surfaces(builder: HomeBuilder, room: HomeRoom, gaps: list[list[Gap]]) -> None:
    west, east, south, north, floor, ceiling = room.bounds
    origin, x, y = Spot(0, 0, 0), (west - WALL, east + WALL), (south - WALL, north + WALL)
    is_tiled = room.kind == "bathroom" and builder.chance(0.7)
    paint, trim = builder.paint("tiles" if is_tiled else "wall"), builder.paint("white")
    skirting = builder.rng.choice((0, 0.07, 0.12))
    builder.begin("floor", origin)
    builder.add_span(origin, x, y, (floor - 0.7, floor), builder.paint("floor"))
    builder.begin("ceiling", origin)
    builder.add_span(origin, x, y, (ceiling, ceiling + 0.7), builder.paint("white"))
    for side, own in enumerate(gaps):
        foot, length = room.wall(side)
        builder.begin("wall", foot)
        ends = [-length / 2 - WALL, *(end for gap in own for end in gap[:2]), length / 2 + WALL]
        for span in zip(ends[::2], ends[1::2], strict=True):
            builder.add_span(foot, span, (-WALL, 0), (0, room.height), paint)
            if skirting:
                builder.add_span(foot, span, (0, 0.012), (0, skirting), trim)
        for left, right, bottom, top in own:
            for heights in (0, bottom), (top, room.height):
                if heights[1] - heights[0] > 1e-6:
                    builder.add_span(foot, (left, right), (-WALL, 0), heights, paint)
    if builder.chance(0.35) and room.kind != "bathroom":
        _add_pier(builder, room, paint)


def _add_pier(builder: HomeBuilder, room: HomeRoom, paint: Paint) -> None:
    """A chimney breast or a boxed-in pipe, which has a cupboard's shape but is wall."""
    size = builder.rng.uniform(0.25, 1.5), builder.rng.uniform(0.15, 0.6), room.height
    if spot := room.at_wall(builder.rng, size):
        builder.begin("wall", spot)
        builder.add_block(spot, size, paint)


def _add_steps(builder: HomeBuilder, entrance: Spot, width: float, rise: float) -> float:
    """Steps down from a doorway into the lower room. Returns how far they reach."""
    count, paint = round(rise / _RISE) - 1, builder.paint("floor")
    if count < 1:
        return 0
    builder.begin("stairs", entrance)
    for step in range(1, count + 1):
        reach, top = (0, step * _GOING), rise - step * _RISE
        builder.add_span(entrance, (-width / 2, width / 2), reach, (0, top), paint)
    return count * _GOING


def add_flight(builder: HomeBuilder, room: HomeRoom) -> None:
    """A straight flight along a wall, with solid or open treads and usually a banister."""
    rng = builder.rng
    count, width = rng.randint(6, 13), rng.uniform(0.75, 1.05)
    if not (spot := room.at_wall(rng, (count * _GOING, width, room.height))):
        return
    hand = rng.choice((-1, 1))
    spot = spot.moved(turn=hand * math.pi / 2)
    paint, rail, is_open = builder.paint("floor"), builder.paint("wood"), builder.chance(0.3)
    has_banister, rail_x = builder.chance(0.7), hand * (width / 2 - 0.03)
    builder.begin("stairs", spot)
    for step in range(count):
        y, top = (count / 2 - step - 0.5) * _GOING, (step + 1) * _RISE
        thickness = 0.05 if is_open else top
        builder.add_block(spot.moved(0, y, top - thickness), (width, _GOING, thickness), paint)
        if has_banister:
            builder.add_block(spot.moved(rail_x, y, top), (0.035, 0.035, 0.85), rail)
    if has_banister:
        length, start = count * math.hypot(_RISE, _GOING), count * _GOING / 2
        foot = spot.moved(rail_x, start, 0.85 + _RISE / 2)
        builder.add_block(foot, (0.05, 0.05, length), rail, math.atan2(_GOING, _RISE))
