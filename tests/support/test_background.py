import os
import threading

import pytest

from roomsense.support import background
from roomsense.support.pools import POOLS, Work

pytestmark = pytest.mark.skipif(not hasattr(os, "SCHED_IDLE"), reason="needs Linux")


@pytest.fixture(autouse=True)
def _with_idle_cores(monkeypatch):
    monkeypatch.setattr(background, "_busy_until", 0)


def test_a_call_runs_on_the_idle_threads():
    assert background.in_idle_time(lambda: POOLS.current_work, pytest.fail, True) is Work.IDLE
    assert not background.are_cores_full()


def test_a_call_that_gets_no_time_is_abandoned_and_the_next_is_not_tried(monkeypatch):
    monkeypatch.setattr(background, "_LEAST_BUSY_SECONDS", 8)
    starved = threading.Event()
    assert background.in_idle_time(starved.wait, starved.set, may_starve=False) is None
    assert background.are_cores_full()
    assert background.in_idle_time(pytest.fail, pytest.fail, may_starve=False) is None


@pytest.mark.parametrize(("is_full", "rest"), [(False, 0), (True, 0.3 / 0.15 - 0.5)])
def test_a_thread_rests_only_after_taking_time_from_others(monkeypatch, is_full, rest):
    class Clock:
        now, used, slept = 100, 0, 0

        def monotonic(self):
            return self.now

        def thread_time(self):
            return self.used

        def sleep(self, seconds):
            self.slept += seconds

    monkeypatch.setattr(background, "time", clock := Clock())
    monkeypatch.setattr(background, "_thread", threading.local())
    monkeypatch.setattr(background, "_busy_until", 1000 * is_full)
    with background.within_share():
        clock.now, clock.used = 100.5, 0.3
    with background.within_share():
        assert clock.slept == pytest.approx(rest)
