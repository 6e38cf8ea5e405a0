"""Runs of fitted units, with their worktops, sinks and appliances."""

import math

from roomsense.synthetic.homes.clutter import ON_BASINS, ON_WORKTOPS, put_down, scatter
from roomsense.synthetic.homes.floor_plan import HomeRoom, Size, Spot
from roomsense.synthetic.homes.home import HomeBuilder
from roomsense.synthetic.homes.units import BASIN_DEPTH, add_appliance, add_cupboard, add_sink

_SLAB = 0.04  # a worktop's thickness
_FULL_HEIGHT = ("refrigerator", "tall unit", "oven tower")
_WIDTHS = {"refrigerator": (0.6, 0.9), "stove": (0.6, 0.9), "sink": (0.6, 1), "unit": (0.3, 0.9)}


class FittedUnits:
    """The units of one room, which share their paints and heights."""

    def __init__(self, builder: HomeBuilder, room: HomeRoom) -> None:
        rng, self.builder, self.room = builder.rng, builder, room
        self.paint, self.stone = builder.paint("wood"), builder.paint("stone")
        self.metal = builder.paint("appliance")
        self.top, self.depth = rng.uniform(0.86, 0.94), rng.uniform(0.57, 0.65)
        self.wall_units = self.top + rng.uniform(0.42, 0.6), min(rng.uniform(2.1, 2.4), room.height)
        self.is_modelled = builder.chance(0.4)  # The others are built of blocks.

    def add_kitchen(self) -> None:
        """Along two or three walls, and sometimes an island."""
        rng = self.builder.rng
        cooking = rng.choice((["stove"], ["stove"], ["oven"], ["hob", "oven tower"]))
        extras = {"dishwasher": 0.7, "washer": 0.2, "tall unit": 0.3, "refrigerator": 0.9}
        wanted = ["sink", *cooking, *(kind for kind, p in extras.items() if rng.random() < p)]
        rng.shuffle(wanted)
        first = rng.randrange(4)
        for side in range(first, first + rng.choice((2, 2, 3))):
            self._add_run(side % 4, wanted)
        if self.builder.chance(0.35):
            self._add_island()

    def add_vanity(self) -> bool:
        """A bathroom's cupboard with a sink in its top. False if there is no room for it."""
        rng = self.builder.rng
        width = rng.uniform(0.6, 1.3)
        self.metal, self.depth = self.builder.paint("white"), 0.52
        spot = self.room.at_wall(rng, (width, self.depth, self.top), clear=0.5)
        if spot:
            self._add_base("sink", spot, width)
            self._add_worktop([("sink", spot, width)])
            for _ in range(rng.randint(0, 5)):
                behind = spot.moved(rng.uniform(-0.45, 0.45) * width, -0.21, self.top)
                put_down(self.builder, rng.choice(ON_BASINS), behind, (0.09, 0.3))
        return spot is not None

    def _add_run(self, side: int, wanted: list[str]) -> None:
        """Go along a wall, and step past whatever is in the way."""
        rng, (foot, length) = self.builder.rng, self.room.wall(side)
        along, stretch = -length / 2, list[tuple[str, Spot, float]]()
        while (left := length / 2 - along) > 0.25:
            kind = wanted[-1] if wanted and left > 0.9 and rng.random() < 0.6 else "unit"
            width = min(rng.uniform(*_WIDTHS.get(kind, (0.6, 0.6))), left)
            spot = foot.moved(along + width / 2, self.depth / 2)
            height = self.wall_units[1] if kind in _FULL_HEIGHT else self.top
            fits = self.room.claim(spot, (width, self.depth, height))
            if fits:
                self._add_base(kind, spot, width)
                self._add_above(kind, spot, width)
                if kind != "unit":
                    wanted.pop()
            if fits and kind not in (*_FULL_HEIGHT, "stove"):
                stretch.append((kind, spot, width))
            else:
                self._add_worktop(stretch)
                stretch = []
            along += width if fits else 0.04
        self._add_worktop(stretch)
        self.room.keep_clear(foot.moved(0, self.depth), (max(length - 1.4, 0), 0.6, 1))

    def _add_base(self, kind: str, spot: Spot, width: float) -> None:
        builder, depth, under = self.builder, self.depth - 0.03, self.top - _SLAB
        if kind == "refrigerator":
            size = width, depth + 0.12, builder.rng.uniform(1.45, 1.95)
            self._add_appliance(kind, spot.moved(0, 0.05), size)
            if (space := self.wall_units[1] - size[2] - 0.04) > 0.28 and builder.chance(0.6):
                self._add_cupboard(spot.moved(z=size[2] + 0.04), (width, depth, space))
        elif kind == "stove":
            self._add_appliance(kind, spot, (width, depth + 0.06, self.top))
        elif kind in ("dishwasher", "washer"):
            self._add_appliance(kind, spot, (width, depth, under))
        elif kind in ("oven", "oven tower"):
            bottom, top = (
                (0.22, under) if kind == "oven" else (0.7, builder.rng.choice((1.3, 1.75)))
            )
            self._add_cupboard(spot, (width, depth, bottom))
            role = "double-oven" if top > 1.5 else "oven"
            self._add_appliance(role, spot.moved(z=bottom), (width, depth, top - bottom))
            if kind == "oven tower":
                self._add_cupboard(spot.moved(z=top), (width, depth, self.wall_units[1] - top))
        elif kind == "tall unit":
            self._add_cupboard(spot, (width, depth, self.wall_units[1]))
        elif kind == "unit" and self.is_modelled and (article := builder.pick("base-unit")):
            builder.put(article, spot, (width, depth, self.top - 0.01), self.paint)
        else:
            self._add_cupboard(spot, (width, depth, under), has_basin=kind == "sink")
        if kind in ("hob", "oven") and (article := builder.pick("hob")):
            hob = 0.57, 0.5, article.listing.size[2] + 0.01
            builder.put(article, spot.moved(z=self.top), hob)

    def _add_above(self, kind: str, spot: Spot, width: float) -> None:
        builder, (bottom, top) = self.builder, self.wall_units
        is_over_hob = kind in ("stove", "hob", "oven")
        bottom += 0.2 * is_over_hob
        size, above = (width, 0.34, top - bottom), spot.moved(0, 0.17 - self.depth / 2, bottom)
        if kind in _FULL_HEIGHT or builder.chance(0.12) or not self.room.claim(above, size):
            return
        if is_over_hob and builder.chance(0.3):
            self._add_appliance("microwave", above.moved(0, 0.03, -0.2), (width, 0.4, 0.4))
            self._add_cupboard(above.moved(z=0.2), (width, 0.34, size[2] - 0.2))
        elif is_over_hob and (article := builder.pick("hood")):
            hood = width, 0.48, min(article.listing.size[2], size[2])
            builder.put(article, above.moved(0, 0.07), hood, self.metal)
        elif self.is_modelled and (article := builder.pick("wall-unit")):
            builder.put(article, above, size, self.paint)
        else:
            self._add_cupboard(above, size)
        if kind == "unit" and width > 0.55 and builder.chance(0.25):
            self._add_appliance("microwave", spot.moved(0, -0.08, self.top), (0.5, 0.38, 0.29))

    def _add_cupboard(self, spot: Spot, size: Size, has_basin: bool = False) -> None:
        paints, is_on_floor = (self.paint, self.metal), spot.z == self.room.bounds.bottom
        add_cupboard(self.builder, spot, size, paints, has_plinth=is_on_floor, has_basin=has_basin)

    def _add_appliance(self, role: str, spot: Spot, size: Size) -> None:
        add_appliance(self.builder, role, spot, size, self.metal)

    def _add_worktop(self, stretch: list[tuple[str, Spot, float]]) -> None:
        """One worktop over units that stand side by side, with a hole for each sink."""
        if not stretch:
            return
        builder, half, slab = self.builder, self.depth / 2, (self.top - _SLAB, self.top)
        builder.begin("counter", stretch[0][1])
        free, sinks = [], []
        for kind, spot, width in stretch:
            x, y = (-width / 2, width / 2), (-half, half + 0.01)
            if kind != "sink":
                placed = builder.add_span(spot, x, y, slab, self.stone)
                if kind not in ("hob", "oven"):
                    free.append(placed)
                continue
            # The hole reaches `a` to each side, and `b` to the front and back.
            a, b = min(width / 2 - 0.06, builder.rng.uniform(0.22, 0.42)), half - 0.1
            for spans in ((x[0], -a), y), ((a, x[1]), y), (x, (y[0], -b)), (x, (b, y[1])):
                builder.add_span(spot, *spans, slab, self.stone)
            sinks.append((spot.moved(z=self.top - BASIN_DEPTH), 2 * a, 2 * b))
        for sink in sinks:
            add_sink(builder, *sink, self.metal)
        for placed in free:
            scatter(builder, placed, ON_WORKTOPS, density=7)

    def _add_island(self) -> None:
        builder, rng = self.builder, self.builder.rng
        width, depth = rng.uniform(1, 2), rng.uniform(0.6, 0.95)
        if not (spot := self.room.in_the_open(rng, (width, depth + 0.5, self.top))):
            return
        self._add_cupboard(spot.moved(0, 0.08), (width - 0.04, depth - 0.2, self.top - _SLAB))
        builder.begin("counter", spot)
        top = builder.add_block(spot.moved(z=self.top - _SLAB), (width, depth, _SLAB), self.stone)
        scatter(builder, top, ON_WORKTOPS)
        if (stool := builder.pick("stool")) and builder.chance(0.7):
            for index in range(count := int(width / 0.6)):
                x, turn = ((index + 0.5) / count - 0.5) * width, rng.gauss(0, math.pi / 12)
                builder.put(stool, spot.moved(x, -depth / 2 - 0.15, 0, turn), stool.listing.size)
