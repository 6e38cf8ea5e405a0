"""When `auto` runs the model that it keeps for spare time."""

from dataclasses import replace

import numpy as np
import pytest

from roomsense import Pipeline, load_model
from roomsense.labels import NYU50
from roomsense.pipeline import keyframes
from roomsense.segmenters.base import Segmenter
from roomsense.support.pools import POOLS, Work


class Always(Segmenter):
    """An image model that gives one class."""

    def __init__(self, name, strength):
        super().__init__(name, 0.06)
        self.strength = strength

    def segment(self, cloud, cell=None):
        return np.eye(50, dtype=np.float32)[np.full(len(cloud), NYU50.index(self.name))]


@pytest.fixture
def model():
    sparse = load_model("sparse")
    with_image = Always("sofa", 100), sparse.without_image
    return replace(sparse, with_image=with_image, for_spare_time=Always("bed", 200))


@pytest.fixture
def queued(monkeypatch):
    """The keyframes that wait. The test runs them itself."""
    jobs, submit = [], POOLS.submit

    def hold(work, job, *arguments):
        is_keyframe = work in (Work.BEST_KEYFRAMES, Work.SPARE_KEYFRAMES)
        return jobs.append((work, job)) if is_keyframe else submit(work, job, *arguments)

    monkeypatch.setattr(POOLS, "submit", hold)
    monkeypatch.setattr(keyframes, "_with_a_frame", set())
    return jobs


def test_it_waits_until_no_stream_has_another_keyframe(model, queued, views):
    ours, other = (Pipeline(model, budget_ms=33, fuse=True) for _ in range(2))
    frame = views[0].frame
    ours.label(frame)
    other.label(frame)
    queued.pop(0)[1]()
    assert ours.label(frame).labels[96, 128] == ours.label_set.classes.index("sofa")
    assert [work for work, _ in queued] == [Work.BEST_KEYFRAMES]
    queued.pop()[1]()
    ours.label(frame)
    assert [work for work, _ in queued] == [Work.SPARE_KEYFRAMES]
    queued.pop()[1]()
    assert ours.label(frame).labels[96, 128] == ours.label_set.classes.index("bed")


def test_without_a_budget_all_time_is_spare(model, views):
    assert {Pipeline(model, fuse=fuse).label(views[0].frame).source for fuse in (0, 1)} == {"bed"}
