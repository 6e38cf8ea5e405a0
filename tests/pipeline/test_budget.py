"""The controller against a simulated machine, so that nothing here depends on a clock."""

from itertools import pairwise
from types import SimpleNamespace

import numpy as np

from roomsense import Pipeline, Slimmer
from roomsense.pipeline.budget import BudgetController
from roomsense.pipeline.schedule import ladder


def segmenter(name, fixed_ms):
    return SimpleNamespace(name=name, cell=0.05, cost=lambda points: fixed_ms + 0.001 * points)


def simulate(budget_ms, slowness, segmenters=None, points=lambda frame: 9000):
    """Each frame's time and setting. True costs differ from the controller's in scale and shape."""
    settings = ladder(segmenters or [segmenter("small", 1)], Slimmer(), 0.16)
    controller, rng = BudgetController(budget_ms, settings), np.random.default_rng(0)
    times, steps = [], []
    for frame, factor in enumerate(slowness):
        controller.revise(points(frame) * controller.step.share**0.9, 49_152)
        kept = points(frame) * controller.step.share**0.9
        segment_ms = (
            (controller.step.segmenter.cost(1.5 * kept) + 0.5) * factor * rng.lognormal(0, 0.04)
        )
        times.append(2 + segment_ms)
        controller.record(kept, segment_ms, times[-1])
        steps.append(settings.index(controller.step))
    return np.array(times), np.array(steps)


def test_nothing_is_given_up_when_every_frame_fits():
    times, steps = simulate(20, [1] * 500)
    assert times.max() < 20
    assert not steps.any()


def test_one_stall_changes_nothing():
    assert not simulate(20, [1] * 50 + [10] + [1] * 50)[1].any()


def test_stalls_in_small_frames_do_not_thin_large_ones():
    slowness = [1] * 20 + [5, 1, 5] + [1] * 30
    assert not simulate(33, slowness, points=lambda frame: 300 if frame < 30 else 9000)[1].any()


def test_half_the_time_is_met_without_oscillating_or_giving_up_more_than_needed():
    times, steps = simulate(8.5, [1] * 1000)
    assert np.mean(times[30:] <= 8.5) >= 0.95
    assert np.median(times) > 0.7 * 8.5
    assert sum(before != after for before, after in pairwise(steps[100:])) <= 2


def test_it_backs_off_on_a_busy_machine_and_recovers():
    times, steps = simulate(20, [1] * 100 + [2.5] * 200 + [1] * 300)
    assert np.mean(times[103:300] <= 20) >= 0.95
    assert steps[299] > 0
    assert not steps[500:].any()


def test_a_frame_with_many_points_is_thinned_at_once():
    times, _ = simulate(20, [1] * 100, points=lambda frame: 30_000 if frame == 60 else 8000)
    assert times[60] < 22


def test_the_best_segmenter_that_fits_is_chosen():
    segmenters = [segmenter("large", 90), segmenter("medium", 40), segmenter("small", 1)]
    chosen = [simulate(budget, [1] * 200, segmenters)[1][-1] for budget in (0, 150, 80, 33)]
    assert chosen == [0, 0, 1, 2]


def test_an_impossible_budget_settles_before_the_collapse(views):
    pipeline, frame = Pipeline("sparse", budget_ms=0.001), views[0].frame
    results = [pipeline.label(frame) for _ in range(8)][4:]
    coarsest = Pipeline("sparse", slimmer=Slimmer(cell=pipeline.model.coarsest_cell))
    assert all(result.over_budget for result in results)
    assert len({result.kept for result in results}) == 1
    assert 400 <= results[0].kept <= coarsest.label(frame).kept


def test_frames_from_memory_let_old_stalls_be_forgotten():
    settings = ladder([segmenter("small", 1)], Slimmer(), 0.16)
    controller, steps = BudgetController(20, settings), []
    for total_ms in [40] * 3 + [10] * 20:
        controller.revise(kept := 9000 * controller.step.share, 49_152)
        controller.record(kept, controller.step.segmenter.cost(kept), total_ms)
        steps.append(settings.index(controller.step))
        for _ in range(15):
            controller.skip()
    assert (max(steps) > 0, steps[-1]) == (True, 0)
