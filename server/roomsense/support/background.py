"""The time that keyframes get: whatever is idle, and a share of their own when nothing is."""

import os
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import wait
from contextlib import contextmanager

from roomsense.support.pools import POOLS, Work

_SHARE = 0.15  # of a core, for each keyframe thread while no core is idle
_LEAST_IDLE_SHARE, _WATCH_SECONDS = 0.1, 0.2
# Idle time is tried again soon after a burst of frames, and ever more rarely under a lasting load.
_LEAST_BUSY_SECONDS, _MOST_BUSY_SECONDS = 0.5, 8

_busy_since = _busy_until = 0.0
_thread = threading.local()


def are_cores_full() -> bool:
    """Whether keyframes have lately found no idle time."""
    return time.monotonic() < _busy_until


@contextmanager
def within_share() -> Iterator[None]:
    """For one keyframe. If the last one took time from others, this thread first rests."""
    time.sleep(max(getattr(_thread, "rests_until", 0) - time.monotonic(), 0))
    started, used = time.monotonic(), time.thread_time()
    yield
    if are_cores_full():
        _thread.rests_until = started + (time.thread_time() - used) / _SHARE


def in_idle_time[Value](
    call: Callable[[], Value], abandon: Callable[[], None], may_starve: bool
) -> Value | None:
    """Make one long call that releases the GIL. None means that the caller must make it itself.

    Only such calls get idle priority: a starved thread that held the GIL would stall every frame.
    Linux lets no ordinary user raise a thread's priority again, so a starved call is abandoned.
    """
    if not hasattr(os, "SCHED_IDLE") or (are_cores_full() and not may_starve):
        return None
    used, future = POOLS.idle_seconds(), POOLS.submit(Work.IDLE, call)
    while not may_starve and not wait([future], _WATCH_SECONDS).done:
        before, used = used, POOLS.idle_seconds()
        if used - before < _LEAST_IDLE_SHARE * _WATCH_SECONDS:
            _note_full_cores()
            if not future.cancel():
                abandon()
            return None
    return future.result()


def _note_full_cores() -> None:
    global _busy_since, _busy_until
    if (now := time.monotonic()) > _busy_until + _LEAST_BUSY_SECONDS + _WATCH_SECONDS:
        _busy_since = now
    _busy_until = now + min(_LEAST_BUSY_SECONDS + now - _busy_since, _MOST_BUSY_SECONDS)
