"""Doorways, doors and windows, with what hangs at them and what lies beyond."""

import math
from typing import NamedTuple

from roomsense.synthetic.homes.floor_plan import Bounds, HomeRoom, Spot
from roomsense.synthetic.homes.home import HomeBuilder
from roomsense.synthetic.homes.paints import Paint
from roomsense.synthetic.homes.shapes import DRAPE, PANE

WALL = 0.06  # Each room has its own walls of this thickness, so a wall between two has twice it.
_DOOR_HEIGHT, _CASING = 2.03, 0.07


class Gap(NamedTuple):
    """A hole in a wall, measured from the middle of the wall's foot."""

    left: float
    right: float
    bottom: float
    top: float


def add_doorway(builder: HomeBuilder, west: HomeRoom, east: HomeRoom) -> tuple[Spot, float, float]:
    """Join two rooms by a door, a wide opening or a glass partition.

    Returns the middle of its sill, its width and its height.
    """
    rng, a, b = builder.rng, west.bounds, east.bounds
    south, north, sill = max(a.south, b.south), min(a.north, b.north), max(a.bottom, b.bottom)
    is_wide = "bathroom" not in (west.kind, east.kind) and builder.chance(0.5)
    width = rng.uniform(1.2, north - south) if is_wide else rng.uniform(0.72, 0.95)
    headroom = min(a.top, b.top) - sill
    height = headroom if is_wide and builder.chance(0.5) else min(_DOOR_HEIGHT, headroom)
    y = rng.uniform(south + width / 2, north - width / 2)
    spot, paint = Spot(a.east + WALL, y, sill, math.pi / 2), builder.paint("wood")
    if not is_wide:
        room, spot = (west, spot) if builder.chance(0.5) else (east, spot.moved(turn=math.pi))
        swing = rng.choice((0, rng.uniform(0.2, 1.4), rng.uniform(1.4, 1.9), None))
        _add_casing(builder, spot, width, height, paint)
        if swing is not None:
            room.filled.append(_add_leaf(builder, spot, width, height, swing, paint))
    elif builder.chance(0.2):
        builder.begin("window", spot)
        builder.add(PANE, spot, (width, 0.01, height), None)
        posts = math.ceil(width / 1.2)
        for post in range(posts + 1):
            builder.add_block(spot.moved(width * (post / posts - 0.5)), (0.05, 0.06, height), paint)
    return spot, width, height


def add_outer_door(builder: HomeBuilder, room: HomeRoom) -> None:
    """A shut door that leads out of the generated rooms."""
    width, paint = builder.rng.uniform(0.7, 0.95), builder.paint("wood")
    if spot := room.at_wall(builder.rng, (width + 2 * _CASING, 0.04, _DOOR_HEIGHT), clear=0.7):
        spot = spot.moved(0, -0.01 - WALL)
        _add_casing(builder, spot, width, _DOOR_HEIGHT, paint)
        _add_leaf(builder, spot, width, _DOOR_HEIGHT, 0, paint)


def _add_casing(
    builder: HomeBuilder, spot: Spot, width: float, height: float, paint: Paint
) -> None:
    builder.begin("door", spot)
    depth = 2 * WALL + 0.04
    for x in -width / 2 - 0.025, width / 2 + 0.025:
        builder.add_block(spot.moved(x), (_CASING, depth, height), paint)
    builder.add_block(spot.moved(z=height - 0.01), (width + 0.12, depth, _CASING), paint)


def _add_leaf(
    builder: HomeBuilder, spot: Spot, width: float, height: float, swing: float, paint: Paint
) -> Bounds:
    """It swings towards the spot's +y, from a hinge on either side."""
    hand = builder.rng.choice((-1, 1))
    leaf = spot.moved(-hand * width / 2, WALL - 0.01, turn=hand * swing).moved(hand * width / 2)
    if (article := builder.pick("door")) and builder.chance(0.5):
        builder.put(article, leaf, (width, 0.08, height), paint)
    else:
        builder.begin("door", leaf)
        builder.add_block(leaf, (width, 0.04, height), paint)
        handle = leaf.moved(hand * (width / 2 - 0.11), 0, 1)
        builder.add_block(handle, (0.11, 0.13, 0.025), builder.paint("appliance"))
    return Bounds.around(leaf, (width, 0.04, height))


def add_window(builder: HomeBuilder, room: HomeRoom, side: int) -> list[Gap]:
    """The hole that the window needs, or none if it does not fit."""
    rng, (foot, length) = builder.rng, room.wall(side)
    width, top = rng.uniform(0.6, min(2.6, length - 0.6)), room.height - rng.uniform(0.15, 0.5)
    is_high = room.kind in ("kitchen", "bathroom")
    sill = rng.uniform(1, 1.2) if is_high else rng.choice((0.1, 0.6, 0.8, 0.9, 1))
    along = rng.uniform(-0.5, 0.5) * (length - width - 0.5)
    spot, height = foot.moved(along, 0, sill), top - sill
    if not room.claim(spot.moved(0, 0.02), (width, 0.04, height)):
        return []
    paint, frame = builder.paint("white"), spot.moved(0, -rng.uniform(0.03, 0.08))
    if article := builder.pick("window"):
        builder.put(article, frame, (width, 0.12, height), paint)
    else:
        builder.begin("window", frame)
        builder.add(PANE, frame, (width, 0.01, height), None)
    builder.add_block(spot.moved(z=-0.03), (width + 0.08, rng.uniform(0.06, 0.15), 0.035), paint)
    builder.begin("", spot)  # A hedge or a neighbour's wall.
    outside = foot.moved(along + rng.uniform(-2, 2), -rng.uniform(7, 10), -3)
    builder.add_block(outside, (rng.uniform(4, 14), 0.2, rng.uniform(4, 9)), builder.paint("print"))
    _dress_window(builder, spot, width, height, 0.1 if is_high else rng.choice((0.1, sill - 0.03)))
    return [Gap(along - width / 2, along + width / 2, sill, top)]


def _dress_window(
    builder: HomeBuilder, sill: Spot, width: float, height: float, drop: float
) -> None:
    """Blinds or curtains. Curtains hang `drop` below the sill."""
    rng = builder.rng
    if builder.chance(0.3):
        lowered = height * min(rng.uniform(0.3, 1.5), 1)
        spot, paint = sill.moved(0, 0.02, height - lowered), builder.paint("white")
        if (article := builder.pick("blinds")) and builder.chance(0.6):
            builder.put(article, spot, (width, 0.05, lowered), paint)
        else:
            builder.begin("blinds", spot)
            builder.add_block(spot, (width, 0.01, lowered), paint)
    if builder.chance(0.4):
        paint, drawn = builder.paint("cloth"), (width / 2 + 0.2) * min(rng.uniform(0.3, 1.3), 1)
        for hand in -1, 1:
            spot = sill.moved(hand * (width / 2 + 0.2 - drawn / 2), 0.14, -drop)
            builder.begin("curtain", spot)
            builder.add(DRAPE, spot, (drawn, rng.uniform(0.05, 0.13), height + drop + 0.1), paint)
