"""How one frame or scan spreads its work over the cores that are free."""

import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from functools import cache, partial
from itertools import pairwise

from threadpoolctl import ThreadpoolController

from roomsense.support.machine import cores, frame_threads
from roomsense.support.pools import KEYFRAMES, POOLS, Work

_NEVER_SPREAD = (Work.FRAME_PARTS, Work.TILES, Work.WARMING_UP, *KEYFRAMES)

_labelling: set[int] = set()  # the threads that are working on a frame
_contested_until = 0.0


def threads_now() -> int:
    """A lone frame spreads over the cores; once frames compete, a core each is more efficient."""
    frames = max(len(_labelling), 2 * (time.monotonic() < _contested_until))
    if POOLS.current_work in _NEVER_SPREAD or frames * frame_threads() > cores():
        return 1
    return frame_threads()


def expect_competition(seconds: float) -> None:
    """Say that for this long, another frame is likely to come before one that starts is done."""
    global _contested_until
    _contested_until = max(_contested_until, time.monotonic() + seconds)


@contextmanager
def labelling() -> Iterator[None]:
    """Count the calling thread as working on a frame."""
    _labelling.add(threading.get_ident())
    try:
        yield
    finally:
        _labelling.discard(threading.get_ident())


def in_parallel(work: Callable[[int, int], object], count: int, least: int = 1) -> None:
    """Call `work(start, stop)` on ranges that cover `count`, none of them shorter than `least`."""
    parts = max(min(threads_now(), count // least), 1)
    own, *others = pairwise(count * part // parts for part in range(parts + 1))
    helpers = [meanwhile(partial(work, *span)) for span in others]
    work(*own)
    for finish in helpers:
        finish()


def meanwhile[Value](job: Callable[[], Value]) -> Callable[[], Value]:
    """Start `job` on a free core. Calling the result waits for it, or runs it if nobody has."""
    if threads_now() == 1:
        return job
    future = POOLS.submit(Work.FRAME_PARTS, job)
    return lambda: job() if future.cancel() else future.result()


def on_all_cores[Item, Value](
    job: Callable[[Item], Value], items: Sequence[Item]
) -> Iterator[Value]:
    """Like `map`. With enough items, a core for each wastes less than all the cores for one."""
    if (threads := threads_now()) == 1 or len(items) < 2 * threads:
        yield from map(job, items)
        return
    futures = [POOLS.submit(Work.TILES, job, item) for item in items][::-1]
    try:
        while futures:
            yield futures.pop().result()
    finally:
        for future in futures:
            future.cancel()


def on_one_thread[Value](job: Callable[[], Value]) -> Value:
    """Run `job` without letting it spread over the cores."""
    return POOLS.submit(Work.WARMING_UP, job).result()


def let_frames_in() -> None:
    """Call it between turns at a lock. Without a pause, a waiting frame would never get it."""
    time.sleep(1e-4)


def without_openmp() -> AbstractContextManager[object]:
    """Keeps pykdtree off its own pool, whose idle threads spin for longer than a frame."""
    return _openmp().limit(limits=1)


@cache
def _openmp() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="openmp")
