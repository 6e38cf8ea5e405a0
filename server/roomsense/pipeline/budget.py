"""The budget controller: it predicts the time of each step of a ladder, and finds one that fits."""

from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from roomsense.pipeline.slimmer import Slimmer, Subset
from roomsense.segmenters.base import Segmenter
from roomsense.support.arrays import Floats

_THINNING = 0.8  # Each step keeps this share of the points of the one before.
# A view of a large space may go this far past the model's coarsest cell, if enough points remain.
_STRETCH, _LEAST_POINTS, _LEAST_RATIO = 1.7, 800, 0.016
_HISTORY = 60
_HEADROOM = 0.9  # A better step must fit in this share of the budget ...
_PATIENCE = 10  # ... for this many frames running. The gap is what prevents oscillation.
_CALM = 2 * _HISTORY  # After this many frames without a step down, it only has to fit.
_OPTIMISM = 0.75  # Until it is measured, the machine is taken to be faster than the reference.
# Fused frames that need a model come in bursts, so they aim at only this share of the budget.
_FUSED_AIM = 0.8


@dataclass(frozen=True, eq=False)
class Step:
    """One way to label a frame."""

    segmenter: Segmenter
    slimmer: Slimmer
    share: float = 1.0  # of the points that it would keep with time to spare
    is_stretch: bool = False  # whether it goes past the model's coarsest cell


def thinner_steps(last: Step, coarsest_cell: float) -> list[Step]:
    """The same model on ever fewer points."""
    least_share = ((last.slimmer.cell or last.segmenter.cell) / coarsest_cell) ** 2
    steps, share = [], _THINNING
    while share >= least_share / _STRETCH**2 and last.slimmer.simplify != "none":
        steps.append(Step(last.segmenter, last.slimmer.thinner(share), share, share < least_share))
        share *= _THINNING
    return steps


class BudgetController:
    """Predicts a frame's time by replaying it under the conditions of each recent frame.

    A replay is that frame's total time, waiting included, corrected for the difference in work.
    The prediction is the second worst replay, so one stall is forgiven and two are not.
    """

    def __init__(self, budget_ms: float, steps: Sequence[Step]) -> None:
        self.budget_ms, self._steps = budget_ms, steps
        self._rung = self._frames_with_slack = self._calm_frames = 0
        # Total time, the segmenter's reference cost, and how much slower than that it ran.
        self._conditions = deque([(0.0, 0.0, _OPTIMISM)] * 2, maxlen=_HISTORY)
        self._was_modelled: deque[bool] = deque(maxlen=_HISTORY)

    @property
    def step(self) -> Step:
        return self._steps[self._rung]

    def simplify(self, points: Floats, is_fused: bool) -> Subset:
        """Thin as for the last frame; thin again if the count shows that the budget needs it."""
        slimmer = self.step.slimmer
        subset = slimmer.subset(points)
        self.revise(len(subset.kept), len(points), _FUSED_AIM if is_fused else 1)
        return subset if self.step.slimmer == slimmer else self.step.slimmer.subset(points)

    def revise(self, kept: int, points: int, aim: float = 1) -> None:
        """Choose again, knowing that the present step keeps `kept` of the frame's `points`.

        `aim` is the share of the budget to plan for.
        """
        if not self.budget_ms:
            return
        totals, past_costs, slowness = np.array(self._conditions).T
        scale, least = kept / self.step.share, max(_LEAST_POINTS, _LEAST_RATIO * points)
        # Counts on other grids are estimates, so a step already taken needs only half as many.
        usable = (
            step
            for rung, step in enumerate(self._steps)
            if not step.is_stretch
            or scale * step.share >= (least / 2 if rung <= self._rung else least)
        )
        costs = [step.segmenter.cost(scale * step.share) for step in usable]
        extra = np.subtract.outer(costs, past_costs)
        # More work goes at the usual pace: a stall in a small frame must not be multiplied.
        pace = np.where(extra > 0, np.minimum(slowness, np.median(slowness[-9:])), slowness)
        predicted = np.sort(totals + extra * pace)[:, -2]

        def first_within(limit: float, start: int) -> int:
            fitting = (rung for rung in range(start, len(costs)) if predicted[rung] <= aim * limit)
            return next(fitting, len(costs) - 1)

        with_slack = first_within(
            self.budget_ms * (_HEADROOM if self._calm_frames < _CALM else 1), 0
        )
        self._frames_with_slack = self._frames_with_slack + 1 if with_slack < self._rung else 0
        if self._frames_with_slack < _PATIENCE:
            fitting = first_within(self.budget_ms, self._rung)
            self._calm_frames = 0 if fitting > self._rung else self._calm_frames + 1
            self._rung = fitting
        else:  # It goes half way, as costs far from the measured step are the least certain.
            self._rung, self._frames_with_slack = (with_slack + self._rung) // 2, 0

    def record(self, kept: int, segment_ms: float, total_ms: float) -> None:
        cost = self.step.segmenter.cost(kept)
        self._conditions.append((total_ms, cost, segment_ms / cost))
        self._was_modelled.append(True)

    def skip(self) -> None:
        """A frame needed no model. It ages the history, or an old stall would last for minutes."""
        self._was_modelled.append(False)
        self._frames_with_slack += self._frames_with_slack > 0
        if len(self._conditions) > sum(self._was_modelled) + 2:
            self._conditions.popleft()
