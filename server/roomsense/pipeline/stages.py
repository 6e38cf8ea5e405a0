"""The stages of one frame. Each writes to the frame's answer, and charges its time."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from roomsense.frames.cloud import Cloud
from roomsense.frames.decode import Readings, decode
from roomsense.frames.frame import Frame
from roomsense.frames.result import Result, Whereabouts
from roomsense.geometry.propagate import copy_labels
from roomsense.labels import NO_LABEL, LabelSet
from roomsense.pipeline.budget import BudgetController, Step
from roomsense.pipeline.memory import StreamMemory
from roomsense.pipeline.placed_frame import PlacedFrame
from roomsense.pipeline.schedule import Schedule
from roomsense.pipeline.slimmer import Route
from roomsense.support.arrays import Bytes, Floats, Indices
from roomsense.support.stopwatch import Stopwatch
from roomsense.support.threads import meanwhile

_MOST_OVERLAPPED = 500_000  # Beyond this many kept points, memory matters more than the time saved.


class Thinned(NamedTuple):
    cloud: Cloud  # the kept points, with their colours
    cell: float | None
    step: Step
    # From the kept points' labels, which of them each reading takes its label from.
    find_routes: Callable[[Bytes], list[Route]]


class Predicted(NamedTuple):
    decided: Bytes  # each kept point's label and confidence
    probabilities: Floats | None  # kept only for a frame that is fused


class Stages:
    def __init__(self, frame: Frame, label_set: LabelSet, stopwatch: Stopwatch) -> None:
        self._frame, self._label_set, self._stopwatch = frame, label_set, stopwatch
        self._answer = np.full((2, *frame.shape), NO_LABEL, np.uint8)  # labels, then confidence
        self._flat_answer, self._kept = self._answer.reshape(2, -1), 0

    def decode(self) -> Readings:
        readings = decode(self._frame)
        self._stopwatch.lap("decode")
        return readings

    def recall(
        self, readings: Readings, memory: StreamMemory, is_hurried: bool
    ) -> PlacedFrame | None:
        """None if the frame has no camera, no readings, or no place for now."""
        if self._frame.camera is None or not len(readings.cloud):
            return None
        placed = memory.place(self._frame.camera, readings, self._label_set, is_hurried)
        self._stopwatch.lap("memory")
        return placed

    def answer_from_memory(self, placed: PlacedFrame) -> None:
        placed.answer(self._flat_answer)
        self._stopwatch.lap("propagate")

    def simplify(
        self, readings: Readings, budget: BudgetController, placed: PlacedFrame | None
    ) -> Thinned:
        image = meanwhile(readings.cloud.color_view)
        subset = budget.simplify(readings.cloud.points, is_fused=placed is not None)
        subset = subset.without_reflections(readings.cloud)
        self._kept, k = len(subset.kept), budget.step.slimmer.k
        self._stopwatch.lap("simplify")
        cloud = (readings.cloud if placed is None else placed.cloud()).take(subset.kept)
        cloud = cloud.colored(image())
        # The nearest kept point does not depend on the labels, so a free core finds it now.
        routes = partial(subset.routes, readings, k)
        can_overlap = k == 1 and self._kept <= _MOST_OVERLAPPED
        early = meanwhile(partial(routes, None)) if can_overlap else None
        self._stopwatch.lap("decode")
        return Thinned(cloud, subset.cell, budget.step, (lambda _: early()) if early else routes)

    def segment(self, thinned: Thinned, is_fused: bool) -> Predicted:
        segmenter, cloud, cell = thinned.step.segmenter, thinned.cloud, thinned.cell
        if is_fused:
            probabilities = segmenter.segment(cloud, cell)
            predicted = Predicted(self._label_set.decide(probabilities), probabilities)
        else:
            predicted = Predicted(segmenter.decide(cloud, cell, self._label_set), None)
        self._stopwatch.lap("segment")
        return predicted

    def propagate(self, thinned: Thinned, predicted: Predicted) -> Indices:
        """Returns the kept point that each trusted reading took its label from."""
        routes = thinned.find_routes(predicted.decided[:, 0])
        for sources, places in routes:
            copy_labels(predicted.decided, sources, places, self._flat_answer)
        self._stopwatch.lap("propagate")
        return routes[0][0]

    def fuse(
        self, placed: PlacedFrame, thinned: Thinned, predicted: Predicted, sources: Indices
    ) -> None:
        assert predicted.probabilities is not None
        step = thinned.step
        strength = step.share * (1 if thinned.cloud.view is None else step.segmenter.strength)
        placed.fuse(predicted.probabilities, sources, strength, is_current=True)
        placed.overrule(self._flat_answer)
        self._stopwatch.lap("memory")

    def finish(
        self, schedule: Schedule, budget: BudgetController | None, whereabouts: Whereabouts
    ) -> Result:
        """`budget` is the one whose model labelled the frame, if one did."""
        timing = self._stopwatch.timing()
        schedule.record(budget, self._kept, timing)
        return Result(
            labels=self._answer[0],
            confidence=self._answer[1],
            classes=self._label_set.classes,
            kept=self._kept,
            source="memory" if budget is None else budget.step.segmenter.name,
            timing=timing,
            over_budget=0 < schedule.budget_ms < timing["total"],
            **schedule.keyframe_state._asdict(),
            **whereabouts._asdict(),
        )
