"""The owner of every thread pool. Work of one kind never waits behind work of another."""

import os
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from enum import Enum, auto
from typing import Any

from roomsense.support.machine import cores, frame_threads, is_rationed


class Work(Enum):
    FRAMES = auto()
    SLOW_FRAMES = auto()  # those that are large, slow or without a budget
    FRAME_PARTS = auto()  # a lone frame spreads over the free cores
    TILES = auto()  # of a large scan
    BEST_KEYFRAMES = auto()
    QUICK_KEYFRAMES = auto()
    SPARE_KEYFRAMES = auto()  # They start only when no other keyframe is waiting.
    IDLE = auto()  # the keyframes' network calls, which get only time that nothing else wants
    LOCATING = auto()  # searches for a stream's place in a room
    JOINING = auto()  # the room that a `hello` names
    LOADING_MODELS = auto()
    WARMING_UP = auto()  # a model that is to run on one thread
    SAVING = auto()
    READING = auto()  # lists of rooms, and rooms for viewers and exports
    CLIENT_SCENES = auto()
    CLIENT_MESHES = auto()
    VIEWER_SCENES = auto()  # of rooms that are being scanned
    EXPORTS = auto()  # and the scenes of closed rooms
    UPLOADS = auto()
    UPLOAD_FILES = auto()
    RECORDINGS = auto()
    LATENCY_LOG = auto()


KEYFRAMES = Work.BEST_KEYFRAMES, Work.QUICK_KEYFRAMES, Work.SPARE_KEYFRAMES


def _threads_for(work: Work) -> int:
    """A kind that is not listed has one thread, so its jobs run in order."""
    return {
        # More threads than cores would only queue for the GIL, at a far higher cost.
        Work.FRAMES: cores(),
        Work.SLOW_FRAMES: 2 * cores(),
        Work.FRAME_PARTS: cores(),
        Work.TILES: frame_threads(),
        Work.BEST_KEYFRAMES: max(cores() - 1 if is_rationed() else cores() // 2, 1),
        Work.QUICK_KEYFRAMES: max(cores() // 2, 1),
        Work.IDLE: max(cores(), 2) + 1,
        Work.LOADING_MODELS: 4,  # One may wait long for its kernels.
        Work.WARMING_UP: 4,
        # These also wait for the disk.
        Work.JOINING: 4,
        Work.SAVING: 3,
        Work.READING: 3,
    }.get(work, 1)


class Pools:
    """Makes each pool when it is first needed. There is one, as a process has one set of cores."""

    def __init__(self) -> None:
        self._forget_threads()
        if hasattr(os, "register_at_fork"):
            os.register_at_fork(after_in_child=self._forget_threads)

    @property
    def current_work(self) -> Work | None:
        """What the calling thread is for, if it is one of these."""
        return getattr(self._local, "work", None)

    def submit[Value](
        self, work: Work, job: Callable[..., Value], *arguments: Any
    ) -> Future[Value]:
        return (self._pools.get(work) or self._start(work)).submit(job, *arguments)

    def idle_seconds(self) -> float:
        """The CPU time that the threads of idle priority have had."""
        return sum(map(time.clock_gettime, self._idle_clocks))

    def _start(self, work: Work) -> ThreadPoolExecutor:
        if work in (Work.QUICK_KEYFRAMES, Work.SPARE_KEYFRAMES) and is_rationed():
            # A quota counts idle time too, so all keyframes together leave frames a core.
            pool = self._start(Work.BEST_KEYFRAMES)
        else:
            name = f"roomsense-{work.name.lower()}"
            pool = ThreadPoolExecutor(_threads_for(work), name, self._begin_thread, (work,))
        return self._pools.setdefault(work, pool)

    def _begin_thread(self, work: Work) -> None:
        self._local.work = work
        if work is Work.IDLE:
            self._idle_clocks.append(time.pthread_getcpuclockid(threading.get_ident()))
            with suppress(OSError):  # Some sandboxes forbid it. It applies to this thread alone.
                os.sched_setscheduler(0, os.SCHED_IDLE, os.sched_param(0))

    def _forget_threads(self) -> None:
        self._pools: dict[Work, ThreadPoolExecutor] = {}
        self._idle_clocks: list[int] = []
        self._local = threading.local()


POOLS = Pools()
