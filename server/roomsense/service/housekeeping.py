"""The event loop that keeps the rooms and the sessions.

Connections run on the ASGI server's loop, and a test client starts a new one for each request.
What they share lives on this loop instead, so its locks and timers work under any server. Frames
never pass through it.
"""

import asyncio
import threading
from collections.abc import AsyncIterator, Callable, Coroutine
from concurrent.futures import Future
from contextlib import AbstractAsyncContextManager, AsyncExitStack, asynccontextmanager
from functools import cache
from typing import Any

from roomsense.service.waiting import until_done


@cache
def loop() -> asyncio.AbstractEventLoop:
    made = asyncio.new_event_loop()
    threading.Thread(target=made.run_forever, name="roomsense-housekeeping", daemon=True).start()
    return made


def start[Value](work: Coroutine[Any, Any, Value]) -> Future[Value]:
    return asyncio.run_coroutine_threadsafe(work, loop())


async def run[Value](work: Coroutine[Any, Any, Value]) -> Value:
    """Cancelling the caller cancels the work."""
    return await asyncio.wrap_future(start(work))


def call[Value](function: Callable[[], Value]) -> Value:
    """For a thread of a pool. It blocks until the loop has made the call."""

    async def work() -> Value:
        return function()

    return start(work()).result()


@asynccontextmanager
async def within[Value](context: AbstractAsyncContextManager[Value]) -> AsyncIterator[Value]:
    """Enter and leave a context on this loop. It is left in full, whatever befalls the caller."""
    entered, released = Future[Value](), Future[None]()

    async def hold() -> None:
        async with AsyncExitStack() as stack:
            try:
                entered.set_result(await stack.enter_async_context(context))
            except Exception as error:
                entered.set_exception(error)
            await asyncio.wrap_future(released)

    entered.set_running_or_notify_cancel()  # From now on, the caller cannot cancel it.
    holding = start(hold())
    try:
        yield await asyncio.wrap_future(entered)
    finally:
        released.set_result(None)
        await until_done(holding)
        holding.result()
