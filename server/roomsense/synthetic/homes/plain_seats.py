"""Chairs, sofas and beds of any size and style, built of blocks."""

import math
from collections.abc import Callable

from roomsense.synthetic.homes.floor_plan import HomeRoom, Size, Spot
from roomsense.synthetic.homes.home import HomeBuilder, Placed
from roomsense.synthetic.homes.shapes import BLOCK, CYLINDER


def plain_chair(builder: HomeBuilder) -> tuple[Size, Callable[[Spot], object]]:
    """The size of a new style of chair, and a function that puts one down."""
    rng, paint = builder.rng, builder.paint("wood")
    width, depth, height = size = (
        rng.uniform(0.38, 0.6),
        rng.uniform(0.42, 0.58),
        rng.uniform(0.75, 1.1),
    )
    seat, leg, back = rng.uniform(0.42, 0.5), rng.uniform(0.02, 0.05), rng.uniform(0.02, 0.08)
    gap = rng.choice((0, rng.uniform(0.05, 0.7))) * (height - seat)
    has_arms, has_column = width > 0.5 and builder.chance(0.6), builder.chance(0.25)

    def put(spot: Spot) -> None:
        builder.begin("chair", spot)
        builder.add_block(spot.moved(z=seat - 0.06), (width, depth, 0.06), paint)
        rear = spot.moved(0, (back - depth) / 2)
        builder.add_block(rear.moved(z=seat + gap), (width, back, height - seat - gap), paint)
        if has_column:
            builder.add(CYLINDER, spot, (0.06, 0.06, seat), paint)
            builder.add(CYLINDER, spot, (width, depth, 0.05), paint)
        for x in (leg - width) / 2, (width - leg) / 2:
            bottom = seat * has_column
            builder.add_block(rear.moved(x, 0, bottom), (leg, back, height - bottom), paint)
            if not has_column:
                builder.add_block(spot.moved(x, (depth - leg) / 2), (leg, leg, seat), paint)
            if has_arms:
                builder.add_block(spot.moved(x, 0, seat + 0.17), (leg, 0.8 * depth, 0.04), paint)

    return size, put


def stand_plain_sofa(builder: HomeBuilder, room: HomeRoom) -> Placed | None:
    """Some have a second part at a right angle. That is a sofa of its own, as RoomPlan has it."""
    rng, paint = builder.rng, builder.paint("cloth")
    width, depth, height = size = (
        rng.uniform(1.3, 2.8),
        rng.uniform(0.75, 1.1),
        rng.uniform(0.62, 0.98),
    )
    spot = (
        room.in_the_open(rng, size) if builder.chance(0.2) else room.at_wall(rng, size, clear=0.0)
    )
    if spot is None:
        return None
    lift, seat, back = (
        rng.choice((0, rng.uniform(0.05, 0.2))),
        rng.uniform(0.34, 0.48),
        rng.uniform(0.14, 0.35),
    )
    arm, arm_top = (
        rng.choice((0, rng.uniform(0.08, 0.28), rng.uniform(0.08, 0.28))),
        rng.uniform(seat + 0.08, height),
    )

    def put(place: Spot, length: float, arms: tuple[int, ...]) -> Placed:
        builder.begin("sofa", place)
        x, y = (-length / 2, length / 2), (-depth / 2, depth / 2)
        builder.add_span(place, x, (y[0], y[0] + back), (lift, height), paint)
        for hand in -1, 1:
            builder.add_block(
                place.moved(hand * (length / 2 - 0.1)), (0.05, 0.8 * depth, seat / 2), paint
            )
            if arm and hand in arms:
                side = place.moved(hand * (length - arm) / 2, 0, lift)
                builder.add_block(side, (arm, depth, arm_top - lift), paint)
        builder.add_span(place, x, y, (lift, seat), paint)
        return Placed(BLOCK, place, (length, depth, seat))

    hand, length = rng.choice((-1, 1)), rng.uniform(0.8, 1.9)
    wing = spot.moved(hand * (width - depth) / 2, (depth + length) / 2, turn=hand * math.pi / 2)
    has_wing = width > 1.8 and builder.chance(0.4) and room.claim(wing, (length, depth, height))
    if has_wing:
        put(wing, length, (hand,))
    else:
        room.keep_clear(spot.moved(0, depth / 2), (width, 0.3, height))
    return put(spot, width, (-hand,) if has_wing else (-1, 1))


def stand_plain_bed(builder: HomeBuilder, room: HomeRoom) -> Placed | None:
    rng, paint = builder.rng, builder.paint("cloth")
    width, length, top = rng.uniform(0.85, 2), rng.uniform(1.9, 2.2), rng.uniform(0.35, 0.72)
    head, lift = (
        top + rng.choice((0, rng.uniform(0.15, 0.7))),
        rng.choice((0, rng.uniform(0.08, 0.22))),
    )
    if (spot := room.at_wall(rng, (width, length, head))) is None:
        return None
    builder.begin("bed", spot)
    builder.add_block(spot.moved(z=lift), (width, length, top - lift), paint)
    builder.add_block(spot.moved(0, 0.03 - length / 2), (width, 0.06, head), paint)
    builder.add_block(
        spot.moved(0, length / 2 - 0.03), (width, 0.06, rng.choice((top / 2, top + 0.15))), paint
    )
    return Placed(BLOCK, spot, (width, length, top))
