"""The budget controller: the finest setting whose predicted time fits."""

from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from roomsense.pipeline.slimmer import Slimmer, Subset
from roomsense.segmenters.base import Segmenter
from roomsense.support.arrays import Floats

_STEP = 0.8  # Each setting keeps this share of the points of the one before.
# A view of a large space bears coarser cells than the model's limit, while it keeps enough points.
_STRETCH, _LEAST_POINTS, _LEAST_RATIO = 1.7, 800, 0.016
_HISTORY = 60
_HEADROOM = 0.9  # A finer setting must fit in this share of the budget ...
_PATIENCE = 10  # ... for this many frames running. The gap is what prevents oscillation.
_CALM = 2 * _HISTORY  # After this many frames without a retreat, it only has to fit.
_OPTIMISM = 0.75  # Until it is measured, the machine is taken to be faster than the reference.


@dataclass(frozen=True, eq=False)
class Setting:
    segmenter: Segmenter
    slimmer: Slimmer
    share: float = 1.0  # of the points that the finest setting keeps
    is_stretch: bool = False


def ladder(
    segmenters: Sequence[Segmenter], slimmer: Slimmer, coarsest_cell: float
) -> list[Setting]:
    """Each segmenter from the best down, then the last on ever fewer points."""
    settings = [Setting(each, slimmer.with_default_cell(each.cell)) for each in segmenters]
    last = settings[-1]
    least_share = ((last.slimmer.cell or last.segmenter.cell) / coarsest_cell) ** 2
    share = _STEP
    while share >= least_share / _STRETCH**2 and last.slimmer.simplify != "none":
        settings.append(
            Setting(last.segmenter, last.slimmer.thinner(share), share, share < least_share)
        )
        share *= _STEP
    return settings


class BudgetController:
    """Predicts a frame's time by replaying it under the conditions of each recent frame.

    A replay is that frame's total time, waiting included, corrected for the difference in work.
    The prediction is the second worst replay, so one stall is forgiven and two are not.
    """

    def __init__(self, budget_ms: float, settings: Sequence[Setting]) -> None:
        self.budget_ms, self._settings = budget_ms, settings
        self._step = self._frames_with_room = self._calm_frames = 0
        # Total time, the segmenter's reference cost, and how much slower than that it ran.
        self._conditions = deque([(0.0, 0.0, _OPTIMISM)] * 2, maxlen=_HISTORY)
        self._was_modelled: deque[bool] = deque(maxlen=_HISTORY)

    @property
    def setting(self) -> Setting:
        return self._settings[self._step]

    def simplify(self, points: Floats, aim: float) -> Subset:
        """Thin as for the last frame; thin again if the count shows that the budget needs it."""
        slimmer = self.setting.slimmer
        subset = slimmer.subset(points)
        self.revise(len(subset.kept), len(points), aim)
        return subset if self.setting.slimmer == slimmer else self.setting.slimmer.subset(points)

    def revise(self, kept: int, points: int, aim: float = 1) -> None:
        """Choose again, knowing that the present setting keeps `kept` of the frame's `points`.

        `aim` is the share of the budget to plan for.
        """
        if not self.budget_ms:
            return
        totals, past_costs, slowness = np.array(self._conditions).T
        scale, least = kept / self.setting.share, max(_LEAST_POINTS, _LEAST_RATIO * points)
        # Counts on other grids are estimates, so a stretch already made is kept down to half.
        usable = (
            setting
            for step, setting in enumerate(self._settings)
            if not setting.is_stretch
            or scale * setting.share >= (least / 2 if step <= self._step else least)
        )
        costs = [setting.segmenter.cost(scale * setting.share) for setting in usable]
        extra = np.subtract.outer(costs, past_costs)
        # More work goes at the usual pace: a stall in a small frame must not be multiplied.
        pace = np.where(extra > 0, np.minimum(slowness, np.median(slowness[-9:])), slowness)
        predicted = np.sort(totals + extra * pace)[:, -2]

        def first_within(limit: float, start: int) -> int:
            fitting = (step for step in range(start, len(costs)) if predicted[step] <= aim * limit)
            return next(fitting, len(costs) - 1)

        roomy = first_within(self.budget_ms * (_HEADROOM if self._calm_frames < _CALM else 1), 0)
        self._frames_with_room = self._frames_with_room + 1 if roomy < self._step else 0
        if self._frames_with_room < _PATIENCE:
            fitting = first_within(self.budget_ms, self._step)
            self._calm_frames = 0 if fitting > self._step else self._calm_frames + 1
            self._step = fitting
        else:  # Half way, as costs far from the measured setting are the least certain.
            self._step, self._frames_with_room = (roomy + self._step) // 2, 0

    def record(self, kept: int, segment_ms: float, total_ms: float) -> None:
        cost = self.setting.segmenter.cost(kept)
        self._conditions.append((total_ms, cost, segment_ms / cost))
        self._was_modelled.append(True)

    def skip(self) -> None:
        """A frame needed no model. It ages the history, or an old stall would last for minutes."""
        self._was_modelled.append(False)
        self._frames_with_room += self._frames_with_room > 0
        if len(self._conditions) > sum(self._was_modelled) + 2:
            self._conditions.popleft()
