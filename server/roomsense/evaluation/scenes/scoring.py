"""A scene beside the truth. Everything here has z up."""

import math
from collections import Counter
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import shapely

from roomsense.frames.frame import Frame
from roomsense.geometry.cuboid import Cuboid, best_pairs, overlaps
from roomsense.geometry.rotations import TO_Z_UP
from roomsense.scene.describe import DescribedObject, DescribedScene
from roomsense.support.arrays import Array

# What ARKitScenes has boxes for, by the names that they are scored as.
FURNITURE = (
    "storage", "refrigerator", "stove", "bed", "sink", "washer", "toilet", "bathtub", "oven",
    "dishwasher", "fireplace", "chair", "table", "television", "sofa",
)  # fmt: skip
_LEAST_IOU, _WALL_TOLERANCE, _STEP = 0.25, 0.15, 0.05
# A wall's point is seen through by a frame whose reading lies this far behind it.
_BEHIND, _FARTHEST, _LEAST_FRAMES = 0.2, 5.0, 3
_SCORED_AS = {
    "cabinet": "storage", "counter": "storage", "shelf": "storage", "stool": "chair",
    "tv_monitor": "television", "monitor": "television",
}  # fmt: skip


class Named(NamedTuple):
    name: str
    box: Cuboid
    confidence: float = 1
    front: Array = np.zeros(3)


@dataclass(eq=False)
class Comparison:
    title: str
    way: str  # "scan" or "walk"
    scene: DescribedScene
    up: str
    truth: list[Named]
    scored: Collection[str]  # Things of other names count neither as found nor as wrong.
    true_walls: Array | None = None  # N x 2 x 2
    points: Array | None = None  # for the picture
    counts: Counter[str] = field(default_factory=Counter)

    def __post_init__(self) -> None:
        self.objects = [named(box, self.up) for box in self.scene["objects"]]
        self.truth = [each for each in self.truth if scored_as(each.name) in self.scored]
        self.reported = [each for each in self.objects if scored_as(each.name) in self.scored]
        self.pairs = matched(self.truth, self.reported)
        self.counts.update(true=len(self.truth), reported=len(self.reported), right=len(self.pairs))
        if self.true_walls is not None:
            found = self.polygons("wall")
            self._compare_walls(
                np.reshape([wall[:2, :2] for wall in found], (-1, 2, 2)), self.true_walls
            )

    def polygons(self, kind: str) -> list[Array]:
        surfaces = self.scene["surfaces"]
        return [s["polygon"] @ TO_Z_UP[self.up].T for s in surfaces if s["kind"] == kind]

    def confidences(self) -> list[tuple[float, bool]]:
        right = set(self.pairs.values())
        return [(each.confidence, row in right) for row, each in enumerate(self.reported)]

    def check_walls_against(self, frames: Iterable[Frame]) -> None:
        """Count the walls' points, other than in their openings, that depth shows to be air."""
        points = np.concatenate([np.empty((0, 3)), *map(_points_on, self.polygons("wall"))])
        for each, box in zip(self.objects, self.scene["objects"], strict=True):
            if "wall" in box:
                local, wider = each.box.local(points), each.box.grown(_STEP)
                points = points[((local < wider.low) | (local > wider.high)).any(axis=1)]
        through, on = np.zeros((2, len(points)), int)
        for frame in frames:
            gaps = _gaps_behind(points @ TO_Z_UP[self.up], frame)
            through, on = through + (gaps > _BEHIND), on + (np.abs(gaps) <= _BEHIND)
        self.seen_through = points[(through >= _LEAST_FRAMES) & (through > on)]
        self.counts.update(wall_points=len(points), seen_through=len(self.seen_through))

    def _compare_walls(self, found: Array, truth: Array) -> None:
        for name, own, others in ("wall", found, truth), ("true_wall", truth, found):
            lines = shapely.linestrings(own)
            near = shapely.union_all(shapely.linestrings(others)).buffer(_WALL_TOLERANCE)
            self.counts[f"{name}_cm"] = round(100 * shapely.length(lines).sum())
            self.counts[f"{name}_right_cm"] = round(
                100 * shapely.length(shapely.intersection(lines, near)).sum()
            )


def matched(truth: list[Named], reported: list[Named]) -> dict[int, int]:
    """From rows of `truth` to the rows of `reported` that are right, one to one."""
    ious = overlaps([each.box for each in truth], [each.box for each in reported])
    is_named = [[may_be_called(a.name, b.name) for b in reported] for a in truth]
    return best_pairs(ious * np.reshape(is_named, ious.shape), _LEAST_IOU)


def scored_as(name: str) -> str:
    return _SCORED_AS.get(name, name)


def may_be_called(true_name: str, name: str) -> bool:
    """A cabinet may be called storage, a counter or a shelf, but a shelf only a shelf."""
    return name == "shelf" if true_name == "shelf" else scored_as(true_name) == scored_as(name)


def named(box: DescribedObject, up: str) -> Named:
    shape = Cuboid.at(TO_Z_UP[up] @ box["center"], np.abs(TO_Z_UP[up]) @ box["size"], box["yaw"])
    return Named(box["name"], shape, box["confidence"], TO_Z_UP[up] @ (box["front"] or np.zeros(3)))


def _points_on(wall: Array) -> Array:
    across, up = wall[1] - wall[0], wall[3] - wall[0]
    a, b = (
        (np.arange(n := math.ceil(np.linalg.norm(side) / _STEP)) + 0.5) / n for side in (across, up)
    )
    return (wall[0] + a[:, None, None] * across + b[:, None] * up).reshape(-1, 3)


def _gaps_behind(points: Array, frame: Frame) -> Array:
    """How far behind each point the frame's reading lies; NaN where it has none."""
    camera, depth = frame.camera, frame.depth
    assert camera is not None and depth is not None
    u, v, ahead = np.linalg.solve(
        camera.pose[:3, :3] @ camera.pixel_rays, (points - camera.pose[:3, 3]).T
    )
    with np.errstate(divide="ignore", invalid="ignore"):
        u, v = np.rint(u / ahead), np.rint(v / ahead)
    inside = (
        (ahead > 0)
        & (ahead < _FARTHEST)
        & (u >= 0)
        & (u < camera.width)
        & (v >= 0)
        & (v < camera.height)
    )
    readings = depth[v[inside].astype(int), u[inside].astype(int)] / (
        1 if depth.dtype.kind == "f" else 1000
    )
    gaps = np.full(len(points), np.nan)
    gaps[inside] = np.where(readings > 0, readings - ahead[inside], np.nan)
    return gaps
