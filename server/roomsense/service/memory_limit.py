"""The bound on the process's memory: what can be unloaded goes first, and then work is refused."""

import logging
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import psutil

from roomsense.support.errors import InputError
from roomsense.support.machine import memory_quota
from roomsense.support.startup import return_freed_memory

MB = 1_000_000
_DEFAULT_BYTES, _OF_MACHINE, _OF_QUOTA = 4000 * MB, 0.5, 0.8
_USABLE = 0.85  # The rest is for frames in hand and for saves, which are never refused.
_WAIT_SECONDS = 10
_GROWTH_SECONDS = 0.25  # How often frames measure the process; rooms grow little in this time.
_WORTH_RETURNING = 100 * MB  # Giving memory back to the system holds up frames for a moment.

log = logging.getLogger("roomsense")


def resident_bytes() -> int:
    return psutil.Process().memory_info().rss


def default_limit() -> int:
    """An app that mounts the service keeps what it holds already, on top of the usual amount."""
    shares = _OF_MACHINE * psutil.virtual_memory().total, _OF_QUOTA * memory_quota()
    return int(min(resident_bytes() + _DEFAULT_BYTES, *shares))


class MemoryLimit:
    """It measures the process, so it counts everything. Call it from a pool, not an event loop."""

    def __init__(self, most_bytes: int, measure: Callable[[], int] = resident_bytes) -> None:
        self.most_bytes, self._measure = most_bytes, measure
        # Each lets go of one thing that is not in use, and returns whether it had any.
        self.unloaders: list[Callable[[], bool]] = []
        self._lock, self._reserved = threading.Condition(), 0
        self._may_grow, self._checked_at = True, -_GROWTH_SECONDS

    def require(self, size: int, purpose: str) -> int:
        """Raises unless this many bytes are spare once passing work has ended. Returns how many."""
        with self._lock:
            self._lock.wait_for(lambda: not self._reserved or self._spare() >= size, _WAIT_SECONDS)
            if (spare := self._make_space(size)) < size:
                raise self._refusal(purpose)
            return spare

    @contextmanager
    def reserved(self, size: int, purpose: str) -> Iterator[None]:
        """For work that is about to take `size` bytes, so that other work cannot count on them."""
        with self._lock:
            if size:
                self.require(size, purpose)
            self._reserved += size
        try:
            yield
        finally:
            if size > _WORTH_RETURNING:
                return_freed_memory()
            with self._lock:
                self._reserved -= size
                self._lock.notify_all()

    def rooms_may_grow(self) -> bool:
        """Cheap enough for every frame."""
        if (now := time.monotonic()) - self._checked_at >= _GROWTH_SECONDS:
            self._checked_at, could_grow = now, self._may_grow
            with self._lock:  # Running work counts only as measured, as its reserve is generous.
                self._may_grow = self._make_space(1 - self._reserved) > -self._reserved
            if could_grow and not self._may_grow:
                log.warning("%s. Frames are still labelled", self._refusal("rooms to grow"))
        return self._may_grow

    def _make_space(self, wanted: int) -> int:
        """Unload until this many bytes are spare, if that can be done. Returns how many are."""
        with self._lock:
            while self._spare() < wanted:
                return_freed_memory()
                if self._spare() >= wanted or not any(unload() for unload in self.unloaders):
                    break
            return self._spare()

    def _refusal(self, purpose: str) -> InputError:
        limit = f"the memory limit of {self.most_bytes // MB} MB"
        return InputError(
            f"{limit} leaves too little for {purpose}: raise --memory-mb", "server_full"
        )

    def _spare(self) -> int:
        return int(_USABLE * self.most_bytes) - self._measure() - self._reserved
