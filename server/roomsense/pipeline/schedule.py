"""Which model runs when. No other file decides that.

| The stream              | At once                             | In the background           |
|-------------------------|-------------------------------------|-----------------------------|
| does not fuse           | the best model that fits the budget |                             |
| fuses, with a budget    | the quickest, on unknown places     | the image models, keyframes |
| fuses, without a budget | the best, on those and on keyframes |                             |

A frame must be answered in a thirtieth of a second, and the image models take several times that.
So with a budget, a new place gets rough labels at once and better ones a moment later. Without one,
nothing runs in the background, and the labels do not depend on the machine's speed.

Keyframes run in idle time, or in a share of their own if there is none. A stream that has them
needs an image only now and then, and says when.

`auto` may also have a model for spare time. It is the best where the table says so, and in the
background it takes a keyframe only when no stream has one for the others.
"""

from collections.abc import Sequence

import numpy as np

from roomsense.frames.frame import Frame
from roomsense.frames.motion import has_moved
from roomsense.frames.result import KeyframeState
from roomsense.pipeline.budget import BudgetController, Step, thinner_steps
from roomsense.pipeline.keyframes import KeyframeQueue, has_spare_time
from roomsense.pipeline.placed_frame import PlacedFrame
from roomsense.pipeline.slimmer import Slimmer
from roomsense.room.evidence import SATURATION
from roomsense.segmenters.base import Segmenter
from roomsense.segmenters.models import Model
from roomsense.support.background import are_cores_full
from roomsense.support.pools import Work

# A model runs once the unknown shares of the views since its last run add up to this. So a new
# view gets one at once, and a small new thing within a few frames.
_MOST_UNKNOWN = 0.06
# A voxel's weight, over the best model's strength, is about how often that model has seen it.
_BARELY_SEEN, _WELL_SEEN = 0.25, 3
_MOST_BARELY_SEEN, _MOST_SHORTFALL = 0.1, 0.15  # shares of a view
_REFRESH_FRAMES = 150  # A door may close, or a picture be hung, with no change of shape.
_LATE_MS = 2000


def ladder(segmenters: Sequence[Segmenter], slimmer: Slimmer, coarsest_cell: float) -> list[Step]:
    """What a budget gives up, in order: each model from the best down, and then points."""
    steps = [Step(each, slimmer.with_default_cell(each.cell)) for each in segmenters]
    return steps + thinner_steps(steps[-1], coarsest_cell)


class Schedule:
    def __init__(self, model: Model, slimmer: Slimmer, budget_ms: float, fuse: bool) -> None:
        self.budget_ms, self._fuse, self._unknown = budget_ms, fuse, 0.0
        spare = [model.for_spare_time] if model.for_spare_time else []
        self._best, self._quickest = (
            BudgetController(budget_ms, ladder(segmenters, slimmer, model.coarsest_cell))
            for segmenters in ([*spare, *model.with_image], [model.without_image])
        )
        # The second best is several times quicker, so new places need not wait for the best.
        image_models = [each for each in model.with_image if each.uses_image]
        pools = Work.BEST_KEYFRAMES, Work.QUICK_KEYFRAMES
        self._queues = [
            KeyframeQueue(segmenter, slimmer, pool)
            for segmenter, pool in zip(image_models, pools, strict=False)
        ]
        self._spare = [KeyframeQueue(each, slimmer, Work.SPARE_KEYFRAMES) for each in spare]
        self.asks_for_images = fuse and bool(budget_ms and self._queues)
        self._wants_image = False

    @property
    def keyframe_state(self) -> KeyframeState:
        finished = sum(queue.finished for queue in self._spare + self._queues)
        lag_ms = round(max((queue.lag_ms for queue in self._queues), default=0), 1)
        is_late = lag_ms > (0 if are_cores_full() else _LATE_MS)
        return KeyframeState(finished, lag_ms if is_late else 0, self._wants_image)

    def model_for(self, frame: Frame, placed: PlacedFrame | None) -> BudgetController | None:
        """What runs before this frame is answered, or None if the room can answer alone."""
        best = self._quickest if frame.image is None else self._best
        if not self._fuse or frame.camera is None:
            return best
        is_needed = placed is None or self._is_too_unknown(placed)
        if self.budget_ms:
            return self._quickest if is_needed else None
        queues = self._spare + self._queues
        if placed is not None and queues and _wants_best(queues[0], placed) and _has_image(placed):
            queues[0].note(placed.camera)
            return best
        return best if is_needed else None

    def offer_keyframe(self, placed: PlacedFrame | None) -> None:
        self._wants_image = False
        if placed is None or not self.budget_ms:
            return
        rules = zip(self._queues, (_wants_best, _wants_quick), strict=False)
        takers = [queue for queue, wants in rules if wants(queue, placed)]
        spare = [queue for queue in self._spare if _wants_best(queue, placed)]
        takers = takers or (spare if has_spare_time() else [])
        if not _has_image(placed):
            self._wants_image = bool(takers)
            return
        for queue in takers:
            queue.offer(placed)

    def record(self, budget: BudgetController | None, kept: int, timing: dict[str, float]) -> None:
        if budget is not None and kept:
            budget.record(kept, timing["segment"], timing["total"])
        else:
            self._quickest.skip()

    def close(self) -> None:
        for queue in self._spare + self._queues:
            queue.close()

    def _is_too_unknown(self, placed: PlacedFrame) -> bool:
        self._unknown += placed.recall.unknown_share
        if is_reached := self._unknown >= _MOST_UNKNOWN:
            self._unknown = 0
        return is_reached


def _has_image(placed: PlacedFrame) -> bool:
    return placed.readings.cloud.view is not None


def _wants_quick(queue: KeyframeQueue, placed: PlacedFrame) -> bool:
    """Whether much of the view has labels from geometry alone."""
    return queue.can_take(placed) and _is_much_under(SATURATION, placed)


def _wants_best(queue: KeyframeQueue, placed: PlacedFrame) -> bool:
    """Whether the view is new to the model, is due a new look, or would gain from a new angle."""
    queue.frames_since += 1
    if not queue.can_take(placed):
        return False
    strength, weights = queue.segmenter.strength, placed.recall.weights
    if _is_much_under(_BARELY_SEEN * strength, placed) or queue.frames_since > _REFRESH_FRAMES:
        return True
    enough = _WELL_SEEN * strength
    shortfall = 1 - np.minimum(weights, enough).sum() / (enough * len(weights))
    return bool(shortfall > _MOST_SHORTFALL) and has_moved(queue.last_camera, placed.camera)


def _is_much_under(weight: float, placed: PlacedFrame) -> bool:
    weights = placed.recall.weights
    return bool(np.count_nonzero(weights <= weight) > _MOST_BARELY_SEEN * len(weights))
