"""The one place that decides how many threads do what."""

import os
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager
from functools import cache, partial
from itertools import pairwise
from typing import TypeVar

from threadpoolctl import ThreadpoolController

from roomsense.errors import InputError

_HELPER = "roomsense-helper"
Value = TypeVar("Value")

_labelling: set[int] = set()  # the threads that are working on a frame


@cache
def cores() -> int:
    """The cores that this process may use, or ROOMSENSE_THREADS."""
    if chosen := os.environ.get("ROOMSENSE_THREADS"):
        if not chosen.isdecimal() or int(chosen) < 1:
            raise InputError(f"ROOMSENSE_THREADS must be a positive integer, not {chosen!r}")
        return int(chosen)
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def frame_threads() -> int:
    """The most that one frame can use well."""
    return min(cores(), 4)


def threads_now() -> int:
    """A lone frame spreads over the cores; once frames compete, a core each is more efficient."""
    is_helper = threading.current_thread().name.startswith(_HELPER)
    return 1 if is_helper or len(_labelling) * frame_threads() > cores() else frame_threads()


@contextmanager
def labelling() -> Iterator[None]:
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


def meanwhile(job: Callable[[], Value]) -> Callable[[], Value]:
    """Start `job` on a free core. Calling the result waits for it, or runs it if nobody has."""
    if threads_now() == 1:
        return job
    future = _helpers().submit(job)
    return lambda: job() if future.cancel() else future.result()


def without_openmp() -> AbstractContextManager[object]:
    """Keeps pykdtree off its own pool, whose idle threads spin for longer than a frame."""
    return _openmp().limit(limits=1)


@cache
def _helpers() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(cores(), _HELPER)


@cache
def _openmp() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="openmp")
