"""Ways for a coroutine to wait, such that work that nobody waits for any more is dropped."""

import asyncio
from collections.abc import Callable, Coroutine
from concurrent.futures import Future
from typing import Any

from anyio import CancelScope
from starlette.requests import Request

from roomsense.support.errors import InputError
from roomsense.support.pools import POOLS, Work


async def in_pool[Value](work: Work, job: Callable[..., Value], *arguments: Any) -> Value:
    """Cancelling drops the job. One that has started is waited for, so that locks outlast it."""
    future = POOLS.submit(work, job, *arguments)
    try:
        return await asyncio.wrap_future(future)
    except asyncio.CancelledError:
        if not future.cancel():
            await until_done(future)
        raise


async def until_done(future: Future[Any], seconds: float | None = None) -> None:
    """Wait without taking the result, even in a request that Starlette is cancelling."""
    with CancelScope(shield=True):
        waiter = asyncio.wrap_future(future)
        waiter.add_done_callback(lambda done: done.cancelled() or done.exception())
        await asyncio.wait([waiter], timeout=seconds)


async def first_to_end[Value](*jobs: Coroutine[Any, Any, Value]) -> Value:
    """Run the jobs together. When one returns or raises, the others are cancelled."""
    tasks = [asyncio.create_task(job) for job in jobs]
    try:
        done, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
        return next(task for task in tasks if task in done).result()
    finally:
        for task in tasks:
            task.cancel()
        with CancelScope(shield=True):
            await asyncio.gather(*tasks, return_exceptions=True)


async def while_connected[Value](
    request: Request, work: Coroutine[Any, Any, Value], on_gone: Callable[[], None] = lambda: None
) -> Value:
    """Cancel the work if the client goes. An ASGI server would let it run to its end."""

    async def disconnection() -> Value:
        while (await request.receive())["type"] != "http.disconnect":
            pass
        on_gone()
        raise InputError("the client has gone", "idle")

    return await first_to_end(work, disconnection())
