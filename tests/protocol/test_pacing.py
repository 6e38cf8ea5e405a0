"""The window, on a simulated link with a simulated clock."""

import numpy as np
import pytest

from roomsense.protocol.limits import MOST_WINDOW
from roomsense.protocol.pacing import ImageRequests, Window
from roomsense.protocol.requests import FrameRequest
from roomsense.protocol.session import RequestQueue

PERIOD = 1000 / 30


def simulate(sending_ms, trip_ms, work_ms=5, jitter_ms=0, seconds=40):
    """The first two may be functions of the time. Gives each answer's time, age and window."""
    window, rng = Window(), np.random.default_rng(0)
    under_way, answers, size, last = [], [], window.size, None
    link_free = server_free = back = 0
    for number, now in enumerate(np.arange(0, 1000 * seconds, PERIOD)):
        while under_way and under_way[0][0] <= now:
            at, answered, age, size = under_way.pop(0)
            answers.append((at, age, size))
            last = answered, age
        if len(under_way) < size:
            sending, trip = (
                each(now) if callable(each) else each for each in (sending_ms, trip_ms)
            )
            link_free = max(link_free, now) + sending
            server_free = max(server_free, link_free + trip / 2) + work_ms
            back = max(back, server_free + trip / 2 + rng.exponential(jitter_ms))
            under_way.append((back, number, back - now, window.for_answer(number, work_ms, last)))
    return np.array(answers)


def rate_and_age(answers, start=10, end=40):
    times, ages, _ = answers.T
    ages = ages[(times > 1000 * start) & (times <= 1000 * end)]
    return len(ages) / (end - start), np.median(ages), ages.max()


@pytest.mark.parametrize("trip_ms", [1, 20, 60, 150, 300])
@pytest.mark.parametrize("jitter_ms", [0, 8])
def test_a_wide_link_carries_every_frame_however_long_it_is(trip_ms, jitter_ms):
    rate, age, _ = rate_and_age(simulate(12, trip_ms, jitter_ms=jitter_ms))
    assert rate > 29
    assert age < 17 + trip_ms + jitter_ms + 1


@pytest.mark.parametrize("sending_ms", [40, 60, 100, 200, 400])
@pytest.mark.parametrize("trip_ms", [5, 60, 150])
def test_on_a_narrow_link_the_rate_falls_and_no_queue_builds(sending_ms, trip_ms):
    rate, age, worst = rate_and_age(simulate(sending_ms, trip_ms))
    alone = sending_ms + trip_ms + 5
    assert rate > 0.5 * 1000 / sending_ms
    assert age <= alone + 30
    assert worst <= alone + 30 + 2 * sending_ms  # while a larger window is being tried


def test_it_follows_a_link_that_slows_and_recovers():
    answers = simulate(lambda now: 150 if 10_000 < now < 25_000 else 12, 60)
    assert rate_and_age(answers, 13, 25)[1] <= 215 + 30
    assert rate_and_age(answers, 10, 25)[2] < 3 * 215
    assert rate_and_age(answers, 30, 40)[0] > 29


def test_it_follows_a_link_that_grows_longer():
    assert rate_and_age(simulate(12, lambda now: 20 if now < 5000 else 200), 15)[0] > 29


def test_frames_do_not_queue_for_a_slow_model():
    assert rate_and_age(simulate(1, 1, work_ms=200))[1] < 230


def test_no_reports_leave_it_as_it_was_and_false_ones_leave_it_within_its_bounds():
    silent, lying, rng = Window(), Window(), np.random.default_rng(0)
    assert {silent.for_answer(number, 5, None) for number in range(100)} == {2}
    sizes = {
        lying.for_answer(number % 70, 5, (rng.integers(70), rng.choice([0, 1e300])))
        for number in range(5000)
    }
    assert 1 <= min(sizes) < max(sizes) <= MOST_WINDOW


def test_an_image_is_asked_for_once_and_again_if_it_never_comes():
    requests = ImageRequests()
    assert not requests.for_answer(had_image=True, is_wanted=False)
    asked = [requests.for_answer(False, True) for _ in range(20)]
    assert np.flatnonzero(asked).tolist() == [0, 15]
    assert [requests.for_answer(True, False), requests.for_answer(False, True)] == [False, True]


@pytest.mark.parametrize(("size", "held"), [(100_000, 6), (5 << 20, 3), (30 << 20, 2)])
def test_a_wide_window_holds_only_so_many_bytes(size, held):
    queue = RequestQueue(6)
    dropped = [queue.add(FrameRequest(number, {}, size)) for number in range(10)]
    assert dropped.count(None) == held
