"""Slimmer (Zhang et al.): thin a cloud before any segmenter, and carry the labels back after."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from roomsense.frames.cloud import Cloud
from roomsense.frames.decode import Readings
from roomsense.geometry.floor import find_reflections
from roomsense.geometry.hierarchy import hierarchy_subset
from roomsense.geometry.propagate import nearest_in_grid, vote
from roomsense.geometry.simplify import GridSubset, grid_subset, grid_subset_by_ratio, random_subset
from roomsense.geometry.voxels import MIN_CELL
from roomsense.support.arrays import Bytes, Floats, Indices
from roomsense.support.errors import InputError

_KNOBS = {
    "grid": ("cell", "ratio"),
    "random": ("ratio",),
    "hierarchy": ("cluster_size", "ratio"),
    "none": (),
}
_RANGES = {"cell": (MIN_CELL, 10), "ratio": (1e-6, 1), "cluster_size": (1, 1e6), "k": (1, 64)}
_DOUBTFUL_CELL = 0.1

# A route says which kept point (first array) gives its label to which place in the frame (second).
Route = tuple[Indices, Indices]


@dataclass(frozen=True, eq=False)
class Subset:
    kept: Indices
    cell: float | None = None
    grid: GridSubset | None = None  # given if every one of its cells keeps a point

    def without_reflections(self, cloud: Cloud) -> Subset:
        """What a glossy floor mirrors is not kept, so it takes the label of what is nearest."""
        is_mirrored = find_reflections(cloud.points.take(self.kept, axis=0), cloud.has_camera)
        return self if is_mirrored is None else Subset(self.kept[~is_mirrored], self.cell)

    def sources(self, points: Floats, labels: Bytes | None, k: int) -> Indices:
        """For each of the `points` that were thinned, the kept point whose label it takes."""
        if self.grid is not None and k == 1:
            return nearest_in_grid(points, self.grid)
        sources = np.full(len(points), -1, np.int32)
        sources[self.kept] = np.arange(len(self.kept))
        (removed,) = np.nonzero(sources < 0)
        if len(removed):
            sources[removed] = vote(points.take(self.kept, 0), labels, points.take(removed, 0), k)
        return sources

    def routes(self, readings: Readings, k: int, labels: Bytes | None) -> list[Route]:
        """The route to the trusted readings, and then the route to any doubtful ones."""
        points, doubtful = readings.cloud.points, readings.doubtful
        routes = [(self.sources(points, labels, k), readings.indices)]
        if len(doubtful):
            # Doubtful readings are rough and often far from any kept point, so all those in one
            # cell share one search.
            grid = grid_subset(doubtful, _DOUBTFUL_CELL)
            sources = vote(points.take(self.kept, 0), labels, doubtful.take(grid.kept, 0), k)
            routes.append((sources.take(grid.cell_of), readings.doubtful_indices))
        return routes


@dataclass(frozen=True)
class Slimmer:
    """How to thin a cloud: by `cell` or `cluster_size`, or by the `ratio` of points to keep.

    A grid with neither `cell` nor `ratio` uses the model's own cell. Removed points take the
    majority label of their `k` nearest kept ones.
    """

    simplify: str = "grid"
    cell: float | None = None
    ratio: float | None = None
    cluster_size: float | None = None
    k: int = 1

    def __post_init__(self) -> None:
        if self.simplify not in _KNOBS:
            raise _bad(f"simplify must be one of {', '.join(_KNOBS)}, not {self.simplify!r}")
        for name, (low, high) in _RANGES.items():
            if getattr(self, name) is not None and not low <= getattr(self, name) <= high:
                raise _bad(f"{name} must be from {low:g} to {high:g}, not {getattr(self, name)}")
        knobs, given = _KNOBS[self.simplify], self._given()
        if len(given) > 1 or not set(given) <= set(knobs):
            takes = " or ".join(knobs) or "no knob"
            raise _bad(f"simplify {self.simplify!r} takes {takes}, not {' and '.join(given)}")
        if not given and self.simplify in ("random", "hierarchy"):
            raise _bad(f"simplify {self.simplify!r} needs {' or '.join(knobs)}")

    def overridden(self, options: Mapping[str, Any]) -> Slimmer:
        """A copy with some fields changed. Any change but to `k` clears the old size or ratio."""
        if options.keys() <= {"k"}:
            return replace(self, **options)
        implied = {"cell": "grid", "cluster_size": "hierarchy"}
        simplify = next((implied[name] for name in options if name in implied), None)
        if simplify is None and self.simplify != "none":
            simplify = self.simplify
        return Slimmer(**{"simplify": simplify or "grid", "k": self.k, **options})

    def with_default_cell(self, cell: float) -> Slimmer:
        return replace(self, cell=cell) if self.simplify == "grid" and not self._given() else self

    def thinner(self, share: float) -> Slimmer:
        """The same method, keeping about `share` as many points."""
        if self.cell is not None:
            return replace(self, cell=self.cell / share**0.5)
        if self.ratio is not None:
            return replace(self, ratio=max(self.ratio * share, _RANGES["ratio"][0]))
        if self.cluster_size is not None:
            return replace(
                self, cluster_size=min(self.cluster_size / share, _RANGES["cluster_size"][1])
            )
        return self

    def subset(self, points: Floats) -> Subset:
        if self.simplify == "none" or self.ratio == 1:
            return Subset(np.arange(len(points), dtype=np.int32))
        if self.cluster_size is not None:
            return Subset(hierarchy_subset(points, self.cluster_size))
        if self.cell is not None:
            grid = grid_subset(points, self.cell)
        elif self.ratio is None:
            raise _bad("simplify 'grid' needs cell or ratio")
        elif self.simplify == "random":
            return Subset(random_subset(points, self.ratio))
        elif self.simplify == "hierarchy":
            most = max(round(self.ratio * len(points)), 1)
            return Subset(hierarchy_subset(points, 1 / self.ratio, most))
        else:
            grid = grid_subset_by_ratio(points, self.ratio)
        return Subset(grid.kept, grid.cell, grid)

    def _given(self) -> list[str]:
        return [
            name for name in ("cell", "ratio", "cluster_size") if getattr(self, name) is not None
        ]


def _bad(message: str) -> InputError:
    return InputError(message, "bad_option")
