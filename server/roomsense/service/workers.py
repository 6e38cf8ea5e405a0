"""The threads that label frames."""

import asyncio
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from roomsense.support.threads import cores, expect_competition

Value = TypeVar("Value")

_TOGETHER_SECONDS = 0.08


class Workers:
    """Frames start in order of arrival, and a session has one at a time, so sessions take turns.

    More threads than cores would only queue for the GIL, at a far higher cost. But slow frames
    have threads of their own, or a few of them would hold up all the quick ones.
    """

    def __init__(self) -> None:
        self._quick = ThreadPoolExecutor(cores(), "roomsense-worker")
        self._slow = ThreadPoolExecutor(2 * cores(), "roomsense-slow")
        self._last: tuple[str, float] = "", 0

    def run(self, session: str, is_slow: bool, job: Callable[[], Value]) -> asyncio.Future[Value]:
        (other, then), now = self._last, time.monotonic()
        self._last = session, now
        if other != session and now - then < _TOGETHER_SECONDS:
            expect_competition(_TOGETHER_SECONDS)
        return asyncio.get_running_loop().run_in_executor(
            self._slow if is_slow else self._quick, job
        )
