"""The path of a frame: decode, simplify, segment, propagate."""

from functools import partial
from os import PathLike

import numpy as np

from roomsense.arrays import Bytes, Floats, Indices
from roomsense.budget import BudgetController, ladder
from roomsense.decode import Readings, decode
from roomsense.frame import Frame
from roomsense.geometry.propagate import copy_labels, vote
from roomsense.geometry.simplify import grid_subset
from roomsense.labels import NO_LABEL, LabelSet, find_label_set
from roomsense.result import Result
from roomsense.segmenters.models import Model, load_model
from roomsense.slimmer import Slimmer, Subset
from roomsense.stopwatch import Stopwatch
from roomsense.threads import labelling, meanwhile

_DOUBTFUL_CELL = 0.1
_MOST_OVERLAPPED = 500_000  # Beyond this many kept points, memory matters more than the time saved.

Route = tuple[Indices, Indices]  # kept points, and the places in the frame that take their labels


class Pipeline:
    """Labels one stream of frames, one at a time. Pipelines are cheap, and share loaded models."""

    def __init__(
        self,
        model: Model | str | PathLike[str] = "auto",
        labels: LabelSet | str | None = None,
        slimmer: Slimmer | None = None,
        budget_ms: float = 0,
    ) -> None:
        self.model = model if isinstance(model, Model) else load_model(model)
        if not isinstance(labels, LabelSet):
            labels = find_label_set(self.model.classes, labels, f"the model {self.model.name!r}")
        self.label_set, self._slimmer = labels, slimmer or Slimmer()
        self._with_image, self._without_image = (
            BudgetController(budget_ms, ladder(segmenters, self._slimmer, self.model.coarsest_cell))
            for segmenters in (self.model.with_image, [self.model.without_image])
        )

    def label(self, frame: Frame, watch: Stopwatch | None = None) -> Result:
        watch = watch or Stopwatch()
        budget = self._without_image if frame.image is None else self._with_image
        labels, confidence = answer = np.full((2, *frame.shape), NO_LABEL, np.uint8)
        with labelling():
            readings = decode(frame)
            watch.lap("decode")
            subset = _simplify(readings.cloud.points, budget)
            segmenter, count = budget.setting.segmenter, len(subset.kept)
            watch.lap("simplify")
            if count:
                # The nearest kept point does not depend on the labels, so a free core finds it now.
                find_routes = partial(_routes, readings, subset, self._slimmer.k)
                can_overlap = self._slimmer.k == 1 and count <= _MOST_OVERLAPPED
                early = meanwhile(partial(find_routes, None)) if can_overlap else None
                kept = readings.cloud.take(subset.kept).colored()
                watch.lap("decode")
                decided = segmenter.decide(kept, subset.cell, self.label_set)
                watch.lap("segment")
                for sources, places in early() if early else find_routes(decided[:, 0]):
                    copy_labels(decided, sources, places, answer.reshape(2, -1))
                watch.lap("propagate")

        timing = watch.timing()
        if count:
            budget.record(count, timing["segment"], timing["total"])
        classes, is_late = self.label_set.classes, 0 < budget.budget_ms < timing["total"]
        return Result(labels, confidence, classes, count, segmenter.name, timing, is_late)


def _simplify(points: Floats, budget: BudgetController) -> Subset:
    """Thin as for the last frame; thin again if the count shows that the budget needs it."""
    slimmer = budget.setting.slimmer
    subset = slimmer.subset(points)
    budget.revise(len(subset.kept), len(points))
    return subset if budget.setting.slimmer == slimmer else budget.setting.slimmer.subset(points)


def _routes(readings: Readings, subset: Subset, k: int, labels: Bytes | None) -> list[Route]:
    points = readings.cloud.points
    routes = [(subset.sources(points, labels, k), readings.indices)]
    if len(readings.doubtful):
        # Their positions are rough and often far from any kept point, so one search serves a cell.
        grid = grid_subset(readings.doubtful, _DOUBTFUL_CELL)
        sources = vote(points.take(subset.kept, 0), labels, readings.doubtful.take(grid.kept, 0), k)
        routes.append((sources.take(grid.cell_of), readings.doubtful_indices))
    return routes
