"""Cupboards, appliances and sinks of any size, built of blocks."""

from roomsense.synthetic.homes.floor_plan import Size, Spot
from roomsense.synthetic.homes.home import HomeBuilder
from roomsense.synthetic.homes.paints import Paint

BASIN_DEPTH = 0.17
_PLINTH = 0.1


def add_cupboard(
    builder: HomeBuilder, spot: Spot, size: Size, paints: tuple[Paint, Paint], *,
    has_plinth: bool, has_basin: bool = False,
) -> None:  # fmt: skip
    """A carcass with doors or drawers. `paints` are those of its body and its handles."""
    (width, depth, height), (paint, metal) = size, paints
    plinth = _PLINTH * has_plinth
    builder.begin("cabinet", spot)
    carcass = width, depth - 0.07, height - (BASIN_DEPTH + 0.03) * has_basin
    builder.add_block(spot.moved(0, -0.035), carcass, paint)
    for hand in -1, 1:
        side = spot.moved(hand * (width / 2 - 0.01), -0.01, plinth)
        builder.add_block(side, (0.02, depth - 0.02, height - plinth), paint)
    columns, rows = (1, 3) if has_plinth and builder.chance(0.25) else (1 + (width > 0.62), 1)
    across, up = width / columns, (height - plinth) / rows
    for column in range(columns):
        for row in range(rows):
            x = (column + 0.5) * across - width / 2
            front = spot.moved(x, depth / 2 - 0.01, plinth + row * up)
            builder.add_block(front, (across - 0.01, 0.02, up - 0.01), paint)
            handle = front.moved(0, 0.02, up * (0.85 if has_plinth else 0.1))
            builder.add_block(handle, (0.12, 0.025, 0.015), metal)


def add_appliance(builder: HomeBuilder, role: str, spot: Spot, size: Size, paint: Paint) -> None:
    """A model, or else a block with a handle and controls. The libraries have no dishwasher."""
    article = builder.pick(role) if role != "dishwasher" else None
    if article and builder.chance({"washer": 1, "stove": 0.3}.get(role, 0.6)):
        builder.put(article, spot, size, paint)
        return
    width, depth, height = size
    builder.begin(role.removeprefix("double-"), spot)
    builder.add_block(spot, size, paint)
    front, dark = spot.moved(0, depth / 2), builder.paint("dark")
    builder.add_block(front.moved(0, 0.025, 0.76 * height), (0.8 * width, 0.03, 0.02), paint)
    if role == "refrigerator":  # The gap between its two doors.
        builder.add_block(front.moved(z=0.6 * height), (width, 0.01, 0.02), dark)
        return
    builder.add_block(front.moved(z=0.87 * height), (width, 0.01, 0.11 * height), dark)
    if role != "dishwasher":
        builder.add_block(front.moved(z=0.25 * height), (0.7 * width, 0.01, 0.42 * height), dark)
    if role == "stove":
        builder.add_block(spot.moved(0, 0.04 - depth / 2, height), (width, 0.08, 0.18), paint)
        if hob := builder.pick("hob"):
            builder.add(hob.shape, spot.moved(0, 0.03, height), (width - 0.04, 0.5, 0.03), None)


def add_sink(builder: HomeBuilder, bottom: Spot, width: float, depth: float, paint: Paint) -> None:
    """A basin, with a tap behind it."""
    builder.begin("sink", bottom)
    builder.add_block(bottom, (width, depth, 0.01), paint)
    rim = BASIN_DEPTH + 0.005
    for hand in -1, 1:
        builder.add_block(bottom.moved(hand * width / 2), (0.04, depth, rim), paint)
        builder.add_block(bottom.moved(0, hand * depth / 2), (width, 0.04, rim), paint)
    tap, height = bottom.moved(0, -depth / 2 - 0.03, BASIN_DEPTH), builder.rng.uniform(0.12, 0.3)
    builder.add_block(tap, (0.035, 0.035, height), paint)
    builder.add_block(tap.moved(0, 0.08, height - 0.02), (0.03, 0.18, 0.025), paint)
