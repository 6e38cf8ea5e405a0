"""The path of a frame: decode, simplify, segment, propagate."""

from os import PathLike

import numpy as np

from roomsense.arrays import Array, Bytes
from roomsense.budget import BudgetController, Setting, ladder
from roomsense.decode import Readings, decode
from roomsense.frame import Frame
from roomsense.geometry.cloud import Cloud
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
        self.label_set = labels
        settings = ladder(self.model.segmenters, slimmer or Slimmer(), self.model.coarsest_cell)
        self._budget = BudgetController(budget_ms, settings)

    def label(self, frame: Frame, watch: Stopwatch | None = None) -> Result:
        watch = watch or Stopwatch()
        labels, confidence = np.full((2, *frame.shape), NO_LABEL, np.uint8)
        with labelling():
            readings = decode(frame)
            watch.lap("decode")

            setting, subset = self._simplify(readings.cloud)
            watch.lap("simplify")
            kept = readings.cloud.take(subset.kept).colored()
            watch.lap("decode")

            if len(kept):
                probabilities = setting.segmenter.segment(kept, subset.cell)
                kept_labels, kept_confidence = self.label_set.decide(probabilities)
                del probabilities
                watch.lap("segment")

                for places, sources in _propagate(readings, subset, kept, kept_labels, setting):
                    labels.reshape(-1)[places] = kept_labels.take(sources)
                    confidence.reshape(-1)[places] = kept_confidence.take(sources)
                watch.lap("propagate")

        timing = watch.timing()
        if len(kept):
            self._budget.record(setting, len(kept), timing["segment"], timing["total"])
        is_late = 0 < self._budget.budget_ms < timing["total"]
        classes, source = self.label_set.classes, setting.segmenter.name
        return Result(labels, confidence, classes, len(kept), source, timing, is_late)

    def _simplify(self, cloud: Cloud) -> tuple[Setting, Subset]:
        has_image = cloud.view is not None
        proposed = self._budget.propose(has_image)
        subset = proposed.slimmer.subset(cloud.points)
        setting = self._budget.revise(proposed, len(subset.kept), has_image)
        if setting.slimmer != proposed.slimmer:
            subset = setting.slimmer.subset(cloud.points)
        return setting, subset


def _propagate(
    readings: Readings, subset: Subset, kept: Cloud, labels: Bytes, setting: Setting
) -> list[tuple[Array, Array]]:
    """Places in the frame, each with the kept point whose label it takes."""
    k = setting.slimmer.k
    routes = [(readings.indices, subset.sources(readings.cloud.points, labels, k))]
    if len(readings.doubtful):
        routes.append((readings.doubtful_indices, vote(kept.points, labels, readings.doubtful, k)))
    return routes
