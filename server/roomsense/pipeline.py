"""The path of a frame: decode, simplify, segment, propagate."""

from os import PathLike

import numpy as np

from roomsense.arrays import Bytes, Floats
from roomsense.budget import BudgetController, ladder
from roomsense.decode import Readings, decode
from roomsense.frame import Frame
from roomsense.geometry.propagate import vote
from roomsense.labels import NO_LABEL, LabelSet, find_label_set
from roomsense.result import Result
from roomsense.segmenters.models import Model, load_model
from roomsense.slimmer import Slimmer, Subset
from roomsense.stopwatch import Stopwatch
from roomsense.threads import labelling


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
        labels, confidence = np.full((2, *frame.shape), NO_LABEL, np.uint8)
        with labelling():
            readings = decode(frame)
            watch.lap("decode")
            subset = _simplify(readings.cloud.points, budget)
            watch.lap("simplify")
            kept, segmenter = readings.cloud.take(subset.kept).colored(), budget.setting.segmenter
            watch.lap("decode")
            if len(kept):
                decided = self.label_set.decide(segmenter.segment(kept, subset.cell))
                watch.lap("segment")
                _propagate(readings, subset, self._slimmer.k, decided, (labels, confidence))
                watch.lap("propagate")

        timing = watch.timing()
        if len(kept):
            budget.record(len(kept), timing["segment"], timing["total"])
        classes, is_late = self.label_set.classes, 0 < budget.budget_ms < timing["total"]
        return Result(labels, confidence, classes, len(kept), segmenter.name, timing, is_late)


def _simplify(points: Floats, budget: BudgetController) -> Subset:
    """Thin as for the last frame; thin again if the count shows that the budget needs it."""
    slimmer = budget.setting.slimmer
    subset = slimmer.subset(points)
    budget.revise(len(subset.kept))
    return subset if budget.setting.slimmer == slimmer else budget.setting.slimmer.subset(points)


def _propagate(
    readings: Readings,
    subset: Subset,
    k: int,
    decided: tuple[Bytes, Bytes],
    into: tuple[Bytes, Bytes],
) -> None:
    """Copy the kept points' labels and confidence to every reading, the doubtful ones too."""
    points, labels = readings.cloud.points, decided[0]
    routes = [(readings.indices, subset.sources(points, labels, k))]
    if len(readings.doubtful):
        sources = vote(points.take(subset.kept, axis=0), labels, readings.doubtful, k)
        routes.append((readings.doubtful_indices, sources))
    for places, sources in routes:
        for values, target in zip(decided, into, strict=True):
            target.put(places, values.take(sources))
