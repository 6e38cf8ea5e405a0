"""The path of a frame: decode, recall, and where the room is not known: simplify, segment, fuse."""

from functools import partial
from os import PathLike
from typing import Any

import numpy as np

from roomsense.frames.decode import Readings, decode
from roomsense.frames.frame import Frame
from roomsense.frames.result import Result
from roomsense.geometry.propagate import copy_labels
from roomsense.labels import NO_LABEL, LabelSet, find_label_set
from roomsense.pipeline.budget import BudgetController, ladder
from roomsense.pipeline.keyframes import Teacher
from roomsense.pipeline.memory import StreamMemory
from roomsense.pipeline.placed_frame import PlacedFrame
from roomsense.pipeline.slimmer import Slimmer
from roomsense.room.room import Room
from roomsense.scene.describe import describe_room
from roomsense.segmenters.models import Model, load_model
from roomsense.support.arrays import Bytes
from roomsense.support.errors import InputError
from roomsense.support.stopwatch import Stopwatch
from roomsense.support.threads import labelling, meanwhile

_MOST_OVERLAPPED = 500_000  # Beyond this many kept points, memory matters more than the time saved.
# Frames that need a model come in bursts and are the slow ones, so they leave room in the budget.
_FUSED_AIM = 0.8


class Pipeline:
    """Labels one stream of frames, one at a time. Pipelines are cheap, and share loaded models.

    With `fuse`, frames that have a camera use and update a memory of the room.
    """

    def __init__(
        self,
        model: Model | str | PathLike[str] = "auto",
        labels: LabelSet | str | None = None,
        slimmer: Slimmer | None = None,
        budget_ms: float = 0,
        fuse: bool | StreamMemory = False,
    ) -> None:
        self.model = model if isinstance(model, Model) else load_model(model)
        if not isinstance(labels, LabelSet):
            labels = find_label_set(self.model.classes, labels, f"the model {self.model.name!r}")
        self.label_set, self._slimmer = labels, slimmer or Slimmer()
        self.memory = StreamMemory(Room(self.model.classes)) if fuse is True else fuse or None
        self._with_image, self._quickest = (
            BudgetController(budget_ms, ladder(segmenters, self._slimmer, self.model.coarsest_cell))
            for segmenters in (self.model.with_image, [self.model.without_image])
        )
        self.teacher = Teacher(self.model.with_image, self._slimmer)

    def label(self, frame: Frame, watch: Stopwatch | None = None) -> Result:
        watch = watch or Stopwatch()
        answer = np.full((2, *frame.shape), NO_LABEL, np.uint8)
        with labelling():
            readings = decode(frame)
            watch.lap("decode")
            sight = None
            if self.memory is not None and frame.camera is not None and len(readings.cloud):
                sight = self.memory.look(frame.camera, readings, self.label_set)
                watch.lap("memory")
            budget = self._choose(frame, sight)
            if budget is not None:
                kept = self._segment(readings, sight, budget, answer.reshape(2, -1), watch)
                source = budget.setting.segmenter.name
            elif sight is not None:
                sight.answer(answer.reshape(2, -1))
                kept, source = 0, "memory"
                watch.lap("propagate")
        if sight is not None and self._quickest.budget_ms:
            self.teacher.offer(sight)

        timing = watch.timing()
        if budget is not None and kept:
            budget.record(kept, timing["segment"], timing["total"])
        else:
            self._quickest.skip()
        is_late = 0 < self._quickest.budget_ms < timing["total"]
        epoch = 0 if self.memory is None else self.memory.epoch
        return Result(
            answer[0], answer[1], self.label_set.classes, kept, source, timing, is_late, epoch
        )

    def scene(self) -> dict[str, Any]:
        """The room's `surfaces` and `objects`, and its `epoch`, as the protocol has them."""
        if self.memory is None:
            raise InputError("a scene needs a Pipeline made with fuse=True", "bad_option")
        return {"epoch": self.memory.epoch, **describe_room(self.memory.room, self.label_set)}

    def _choose(self, frame: Frame, sight: PlacedFrame | None) -> BudgetController | None:
        """The settings for this frame's model, or None if the room can answer alone."""
        best = self._quickest if frame.image is None else self._with_image
        if self.memory is None or frame.camera is None:
            return best
        if best.budget_ms:  # The teacher runs the best model in the background.
            return self._quickest if sight is None or sight.needs_model else None
        return best if sight is None or self.teacher.takes_now(sight) or sight.needs_model else None

    def _segment(
        self, readings: Readings, sight: PlacedFrame | None, budget: BudgetController, answer: Bytes,
        watch: Stopwatch,
    ) -> int:  # fmt: skip
        """Fill in the answer with a model's help. Returns how many points it saw."""
        image = meanwhile(readings.cloud.color_view)
        subset = budget.simplify(readings.cloud.points, 1 if sight is None else _FUSED_AIM)
        segmenter, count = budget.setting.segmenter, len(subset.kept)
        watch.lap("simplify")
        if not count:
            return 0
        # The nearest kept point does not depend on the labels, so a free core finds it now.
        find_routes = partial(subset.routes, readings, self._slimmer.k)
        can_overlap = self._slimmer.k == 1 and count <= _MOST_OVERLAPPED
        kept = readings.cloud.take(subset.kept).colored(image())
        early = meanwhile(partial(find_routes, None)) if can_overlap else None
        watch.lap("decode")
        if sight is None:
            decided = segmenter.decide(kept, subset.cell, self.label_set)
        else:
            probabilities = segmenter.segment(kept, subset.cell)
            decided = self.label_set.decide(probabilities)
        watch.lap("segment")
        routes = early() if early else find_routes(decided[:, 0])
        for sources, places in routes:
            copy_labels(decided, sources, places, answer)
        watch.lap("propagate")
        if sight is not None:
            strength = budget.setting.share * (1 if kept.view is None else segmenter.strength)
            sight.fuse(probabilities, routes[0][0], strength, is_current=True)
            sight.overrule(answer)
            watch.lap("memory")
        return count
