"""An event loop for callers that block.

A caller runs the loop on its own thread, because waking another thread and being woken by it
would slow each frame. A standby thread runs it when no caller can: to answer pings while the
client is idle, to finish sending, and for callers that have a loop of their own, as in Jupyter.
"""

import asyncio
import selectors
import signal
import threading
from collections.abc import Callable, Coroutine, Iterator
from concurrent import futures
from contextlib import contextmanager, suppress
from queue import Empty, SimpleQueue
from time import monotonic
from typing import Any

from roomsense.client.reconnecting import CLOSED
from roomsense.support.errors import RoomsenseError

_IDLE_SECONDS = 0.5  # between the standby thread's turns
_TURN_SECONDS = 0.01
_WAIT_SECONDS = 0.1  # A caller that waits looks this often for a Ctrl-C or a close.
_CLEAN_UP_SECONDS = 3


class BlockingLoop:
    """Any thread may call any method. `clean_up` runs at the end. It never delays an exit."""

    def __init__(self, clean_up: Callable[[], Coroutine[Any, Any, None]]) -> None:
        self._selector = selectors.DefaultSelector()
        self._loop, self._clean_up = asyncio.SelectorEventLoop(self._selector), clean_up
        self._running = threading.Lock()  # The thread that holds it runs the loop.
        self._ran_at, self._is_closing = monotonic(), False
        self._handed_over: set[futures.Future[Any]] = set()
        self._wake_ups: SimpleQueue[None] = SimpleQueue()  # Unlike an Event, it takes no lock.
        self._standby = threading.Thread(target=self._stand_by, name="roomsense client")
        self._standby.daemon = True
        self._standby.start()

    def run[Value](self, coroutine: Coroutine[Any, Any, Value]) -> Value:
        """Ctrl-C cancels the coroutine."""
        with _delayed_ctrl_c() as presses:
            if _has_running_loop() or not self._running.acquire(blocking=False):
                return self._hand_over(coroutine, presses)
            try:
                return self._run_here(coroutine, presses)
            finally:
                self._ran_at = monotonic()
                self._running.release()

    def stop(self) -> None:
        """This does not wait, so the garbage collector may call it."""
        self._is_closing = True
        self._wake_ups.put(None)

    def close(self) -> None:
        self.stop()
        self._standby.join()

    def _run_here[Value](self, coroutine: Coroutine[Any, Any, Value], presses: list[int]) -> Value:
        if self._is_closing:
            coroutine.close()
            raise RoomsenseError(CLOSED)
        task = self._start(coroutine)
        try:
            while not (task.done() or presses or self._is_closing):
                self._run_for(_WAIT_SECONDS)
        finally:
            is_abandoned = task.cancel()
            if self._has_unsent_bytes():
                self._wake_ups.put(None)
        if is_abandoned:
            raise RoomsenseError(CLOSED)
        return task.result()

    def _hand_over[Value](self, coroutine: Coroutine[Any, Any, Value], presses: list[int]) -> Value:
        """Leave the coroutine to whichever thread runs the loop."""
        try:
            future = asyncio.run_coroutine_threadsafe(coroutine, self._loop)
        except RuntimeError:
            coroutine.close()
            raise RoomsenseError(CLOSED) from None
        try:
            self._handed_over.add(future)
            future.add_done_callback(self._forget)
            self._wake_ups.put(None)
            while not (future.done() or presses or self._is_closing):
                futures.wait([future], _WAIT_SECONDS)
        finally:
            is_abandoned = future.cancel()
        if is_abandoned:
            raise RoomsenseError(CLOSED)
        return future.result()

    def _forget(self, future: futures.Future[Any]) -> None:
        self._handed_over.discard(future)
        self._loop.stop()  # The standby thread may now leave the loop to the next caller.

    def _start[Value](self, coroutine: Coroutine[Any, Any, Value]) -> asyncio.Task[Value]:
        task = self._loop.create_task(coroutine)
        task.add_done_callback(lambda _: self._loop.stop())
        return task

    def _run_for(self, seconds: float) -> None:
        """It ends sooner when any call ends."""
        end = self._loop.call_later(seconds, self._loop.stop)
        self._loop.run_forever()
        end.cancel()

    def _has_unsent_bytes(self) -> bool:
        return any(key.events & selectors.EVENT_WRITE for key in self._selector.get_map().values())

    def _stand_by(self) -> None:
        while not self._is_closing:
            try:
                self._wake_ups.get(timeout=_IDLE_SECONDS)
            except Empty:
                if monotonic() - self._ran_at < _IDLE_SECONDS:
                    continue
            with self._running:
                if monotonic() - self._ran_at >= _IDLE_SECONDS:
                    self._run_for(_TURN_SECONDS)
                while (self._handed_over or self._has_unsent_bytes()) and not self._is_closing:
                    self._run_for(_TURN_SECONDS)
                    with suppress(Empty):  # Calls that came meanwhile are served in this turn.
                        while True:
                            self._wake_ups.get_nowait()
                self._ran_at = monotonic()
        with self._running:
            finishing = self._start(self._finish())
            while not finishing.done():
                self._loop.run_forever()
            self._loop.close()

    async def _finish(self) -> None:
        # The waits are bounded, since an exception from a signal handler can leave a task stuck.
        await asyncio.wait([asyncio.create_task(self._clean_up())], timeout=_CLEAN_UP_SECONDS)
        if others := asyncio.all_tasks() - {asyncio.current_task()}:
            for task in others:
                task.cancel()
            await asyncio.wait(others, timeout=_CLEAN_UP_SECONDS)


@contextmanager
def _delayed_ctrl_c() -> Iterator[list[int]]:
    """Notes Ctrl-C in the list and raises it at the end: inside the loop it would break a task."""
    presses: list[int] = []
    is_ours = (
        threading.current_thread() is threading.main_thread()
        and signal.getsignal(signal.SIGINT) is signal.default_int_handler
    )
    if is_ours:
        signal.signal(signal.SIGINT, lambda number, _: presses.append(number))
    try:
        yield presses
    finally:
        if is_ours:
            signal.signal(signal.SIGINT, signal.default_int_handler)
        if presses:
            raise KeyboardInterrupt from None


def _has_running_loop() -> bool:
    try:
        return asyncio.get_running_loop() is not None
    except RuntimeError:
        return False
