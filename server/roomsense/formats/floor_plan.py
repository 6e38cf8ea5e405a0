"""A floor plan as SVG: rooms with their areas, walls with their lengths, doors and furniture."""

import math
from collections.abc import Sequence
from typing import NamedTuple
from xml.etree.ElementTree import Element, SubElement, tostring

import numpy as np
import shapely

from roomsense.geometry.cuboid import Cuboid
from roomsense.geometry.rotations import yaw_rotation
from roomsense.support.arrays import Array
from roomsense.support.terminal import escaped

_SCALE = 100  # One unit of the drawing is a centimetre.
_MARGIN, _THICKNESS, _SHORTEST_MEASURED = 0.8, 0.1, 0.45
_HUNG = 1.2  # What begins this far above the floor is dashed, as architects draw wall units.
_LETTER = 0.062  # about how wide one letter of a name is, in metres
_STYLE = """
text { font-family: Helvetica, Arial, sans-serif; text-anchor: middle; fill: #333 }
.floor { fill: #f6f2ea; stroke: #d8d0c0 } .wall { fill: #2b2b2b } .scale { stroke: #333 }
.furniture { fill: #fff; stroke: #777 } .hung { fill: none; stroke: #777; stroke-dasharray: 5 4 }
.front { stroke: #777; stroke-width: 3 } .window { fill: #dff1fb; stroke: #2b2b2b }
.door { fill: #e5c9a0; stroke: #2b2b2b }
.opening { fill: #f6f2ea; stroke: #999; stroke-dasharray: 4 4 }
.name { font-size: 11px } .length { font-size: 13px } .area { font-size: 20px; font-weight: bold }
"""


class PlanBox(NamedTuple):
    name: str
    box: Cuboid
    front: float | None  # a heading


class PlanStorey(NamedTuple):
    """Everything has z up, and is in metres."""

    floors: list[Array]  # corners
    walls: list[Array]  # the two ends of each foot, with its room on the left
    holes: list[PlanBox]  # named door, window or opening
    furniture: list[PlanBox]


def floor_plan_svg(storeys: Sequence[PlanStorey], title: str) -> bytes:
    """The storeys stand side by side, turned so that the longest wall is level."""
    walls = [ends for storey in storeys for ends in storey.walls]
    x, y = max((b - a for a, b in walls), key=np.linalg.norm, default=(1, 0, 0))[:2]
    turn = yaw_rotation(math.remainder(math.atan2(y, x), math.pi / 2))[:2, :2] * (1, -1)
    svg = Element("svg", xmlns="http://www.w3.org/2000/svg")
    SubElement(svg, "title").text = escaped(title)
    SubElement(svg, "style").text = _STYLE
    SubElement(svg, "rect", width="100%", height="100%", fill="white")
    width, height = _MARGIN, 0.0
    for storey in storeys:
        shapes = [
            *storey.floors,
            *storey.walls,
            *(each.box.footprint() for each in storey.furniture),
        ]
        corners = np.concatenate([shape[:, :2] for shape in shapes]) @ turn
        _Sheet(SubElement(svg, "g"), turn, (width, _MARGIN) - corners.min(axis=0)).draw(storey)
        width, height = width + np.ptp(corners[:, 0]) + _MARGIN, max(height, np.ptp(corners[:, 1]))
    width, height = max(width, 1 + 2 * _MARGIN), height + 2.5 * _MARGIN
    legend = _Sheet(svg, np.eye(2), np.array([_MARGIN, height - _MARGIN / 2]))
    legend.shape("polyline", "scale", np.array([(0, 0), (1, 0)]))
    legend.text("length", "1 m", np.array([0.5, -0.12]))
    size = {"width": f"{_SCALE * width:.0f}", "height": f"{_SCALE * height:.0f}"}
    svg.attrib |= size | {"viewBox": "0 0 {width} {height}".format(**size)}
    return bytes(tostring(svg, "utf-8", xml_declaration=True))


class _Sheet:
    def __init__(self, group: Element, turn: Array, shift: Array) -> None:
        self._group, self._turn, self._shift = group, turn, shift
        self._written: list[shapely.Geometry] = []

    def draw(self, storey: PlanStorey) -> None:
        floors = [shapely.Polygon(corners[:, :2]) for corners in storey.floors]
        ground = min((corners[0, 2] for corners in storey.floors), default=math.inf)
        for corners in storey.floors:
            self.shape("polygon", "floor", corners)
        furniture = sorted(
            storey.furniture, key=lambda each: each.box.centre[2] + (each.name == "table")
        )
        for each in furniture:
            self._furniture(each, is_hung=each.box.low[2] > ground + _HUNG)
        self._walls(storey)
        taken = shapely.union_all([shapely.Polygon(each.box.footprint()) for each in furniture])
        for floor in floors:
            clear = floor if (floor - taken).is_empty else floor - taken
            spot = shapely.get_coordinates(shapely.maximum_inscribed_circle(clear))[0]
            self.text("area", f"{floor.area:.1f} m²", spot)
        for a, b in (ends[:, :2] for ends in storey.walls):
            if (length := math.dist(a, b)) > _SHORTEST_MEASURED:
                outside = (b - a)[::-1] * (1, -1) / length * (_THICKNESS + 0.14)
                # A wall between two rooms has its length on its own side.
                is_shared = any(
                    floor.contains(shapely.Point((a + b) / 2 + outside)) for floor in floors
                )
                self.text(
                    "length",
                    f"{length:.2f} m",
                    (a + b) / 2 + outside * (-0.5 if is_shared else 1),
                    b - a,
                )
        for name, box, _ in reversed(furniture):
            long = int(box.size[1] > max(box.size[0], _LETTER * len(name)) - 1e-6)
            if _LETTER * len(name) < box.size[long] + _LETTER:
                self.text("name", name, box.centre, yaw_rotation(box.yaw)[:2, long], may_skip=True)

    def shape(self, tag: str, style: str, points: Array) -> Element:
        text = " ".join(f"{x:.1f},{y:.1f}" for x, y in self._placed(points))
        return SubElement(self._group, tag, {"class": style, "points": text})

    def text(
        self,
        style: str,
        words: str,
        spot: Array,
        along: Array | None = None,
        may_skip: bool = False,
    ) -> None:
        """It reads from the left or from below. One that `may_skip` is not written over another."""
        (x, y), (a, b) = self._placed(spot), (1, 0) if along is None else along @ self._turn
        angle = (math.atan2(b, a) + 0.55 * math.pi) % math.pi - 0.55 * math.pi
        half = _SCALE * _LETTER * len(words) / 2 * np.array([math.cos(angle), math.sin(angle)])
        cover = shapely.LineString(np.add((x, y), [-half, half])).buffer(6)
        if not (may_skip and shapely.intersects(self._written, cover).any()):
            self._written.append(cover)
            place = f"translate({x:.1f} {y:.1f}) rotate({math.degrees(angle):.1f})"
            attributes = {"class": style, "transform": place, "dy": "0.35em"}
            SubElement(self._group, "text", attributes).text = escaped(words)

    def _placed(self, points: Array) -> Array:
        return _SCALE * (points[..., :2] @ self._turn + self._shift)

    def _furniture(self, each: PlanBox, is_hung: bool) -> None:
        corners = each.box.footprint()
        outline = self.shape("polygon", "hung" if is_hung else "furniture", corners)
        SubElement(outline, "title").text = escaped(each.name)
        if each.front is not None and not is_hung:
            ahead = corners @ (math.cos(each.front), math.sin(each.front))
            self.shape("polyline", "front", corners[np.argsort(ahead)[2:]])

    def _walls(self, storey: PlanStorey) -> None:
        """A wall's thickness is not known, so each is drawn 10 cm thick, behind its face."""
        lines = shapely.MultiLineString([np.round(ends[:, :2], 3) for ends in storey.walls])
        for run in shapely.get_parts(shapely.line_merge(lines, directed=True)):
            if run.is_closed:
                inside = shapely.Polygon(run).buffer(0)
                body = (
                    inside.buffer(
                        _THICKNESS * (1 if shapely.is_ccw(run) else -1), join_style="mitre"
                    )
                    ^ inside
                )
            else:
                body = run.buffer(-_THICKNESS, single_sided=True, join_style="mitre")
            rings = shapely.get_rings(shapely.get_parts(body))
            path = " ".join(
                "M"
                + " ".join(f"{x:.1f},{y:.1f}" for x, y in self._placed(np.array(ring.coords)))
                + "Z"
                for ring in rings
            )
            SubElement(self._group, "path", {"class": "wall", "fill-rule": "evenodd", "d": path})
        for name, box, front in storey.holes:
            assert front is not None
            gap = Cuboid.at(box.centre, box.nearest_to_yaw(front).size, front)
            gap.low[0], gap.high[0] = (gap.low[0] + gap.high[0]) / 2 + np.array([-_THICKNESS, 0])
            SubElement(self.shape("polygon", name, gap.footprint()), "title").text = name
