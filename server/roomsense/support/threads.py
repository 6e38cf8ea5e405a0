"""The one place that decides how many threads do what."""

import math
import os
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager, suppress
from functools import cache, partial
from itertools import pairwise
from pathlib import Path, PurePath
from typing import TypeVar

from threadpoolctl import ThreadpoolController

from roomsense.support.errors import InputError

_HELPER, _LANE = "roomsense-helper", "roomsense-lane"
Item = TypeVar("Item")
Value = TypeVar("Value")

_labelling: set[int] = set()  # the threads that are working on a frame
_contested_until = 0.0
_local = threading.local()


@cache
def cores() -> int:
    """The cores that this process may use, or ROOMSENSE_THREADS."""
    if chosen := os.environ.get("ROOMSENSE_THREADS"):
        if not chosen.isdecimal() or int(chosen) < 1:
            raise InputError(f"ROOMSENSE_THREADS must be a positive integer, not {chosen!r}")
        return int(chosen)
    return max(min(_usable_cores(), round(min(cpu_quota(), 1 << 16))), 1)


def cpu_quota(
    groups: Path = Path("/sys/fs/cgroup"), own: Path = Path("/proc/self/cgroup")
) -> float:
    """The cores' worth of time that a container or a systemd unit allows this process."""
    lines = own.read_text().splitlines() if own.exists() else []
    path = next((PurePath(line[3:]) for line in lines if line.startswith("0::")), PurePath("/"))
    files = [[groups / each.relative_to("/") / "cpu.max"] for each in (path, *path.parents)]
    files.append([groups / "cpu/cpu.cfs_quota_us", groups / "cpu/cpu.cfs_period_us"])  # version 1
    limits = [" ".join(map(Path.read_text, each)).split() for each in files if each[0].exists()]
    shares = [int(quota) / int(period) for quota, period in limits if quota.isdecimal()]
    return min(shares, default=math.inf)


def frame_threads() -> int:
    """The most that one frame can use well."""
    return min(cores(), 4)


def threads_now() -> int:
    """A lone frame spreads over the cores; once frames compete, a core each is more efficient."""
    is_helper = threading.current_thread().name.startswith((_HELPER, _LANE))
    frames = max(len(_labelling), 2 * (time.monotonic() < _contested_until))
    return 1 if is_helper or frames * frame_threads() > cores() else frame_threads()


def expect_competition(seconds: float) -> None:
    """Another frame is likely to come before one that starts now is done."""
    global _contested_until
    _contested_until = time.monotonic() + seconds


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


def on_all_cores(job: Callable[[Item], Value], items: Sequence[Item]) -> Iterator[Value]:
    """In order. With enough items, a core for each wastes less than all the cores for one."""
    if (threads := threads_now()) == 1 or len(items) < 2 * threads:
        yield from map(job, items)
        return
    with ThreadPoolExecutor(threads, _HELPER) as pool:  # Its own, so that frames need not wait.
        yield from pool.map(job, items)


def on_one_thread(job: Callable[[], Value]) -> Value:
    return _helpers().submit(job).result()


def in_background(job: Callable[[], object], lane: int) -> None:
    """Queue a job that spends its time in `heavy`. Those of a lane, 0 or 1, start in order."""
    _lanes()[lane].submit(job)


def heavy(call: Callable[[], Value]) -> Value:
    """Make one long call that releases the GIL; in the background, on time that no frame wants.

    Only such calls get idle priority: a starved thread that held the GIL would stall every frame.
    """
    idler = getattr(_local, "idler", None)
    return call() if idler is None else idler.submit(call).result()


def without_openmp() -> AbstractContextManager[object]:
    """Keeps pykdtree off its own pool, whose idle threads spin for longer than a frame."""
    return _openmp().limit(limits=1)


@cache
def _helpers() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(cores(), _HELPER)


@cache
def _lanes() -> list[ThreadPoolExecutor]:
    if cpu_quota() < _usable_cores():
        # Idle time is charged to the quota like any other, so frames are left a core of their own.
        return [ThreadPoolExecutor(max(cores() - 1, 1), _LANE, _take_an_idler)] * 2
    return [ThreadPoolExecutor(max(cores() // 2, 1), _LANE, _take_an_idler) for _ in range(2)]


def _take_an_idler() -> None:
    _local.idler = ThreadPoolExecutor(1, "roomsense-idler", _yield_to_all)


def _yield_to_all() -> None:
    if hasattr(os, "SCHED_IDLE"):  # On Linux it applies to the calling thread alone.
        with suppress(OSError):  # Some sandboxes forbid it.
            os.sched_setscheduler(0, os.SCHED_IDLE, os.sched_param(0))


def _usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@cache
def _openmp() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="openmp")
