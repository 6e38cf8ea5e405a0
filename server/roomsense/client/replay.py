"""Play frames to a server as phones would, and note what becomes of each."""

import asyncio
from collections.abc import Callable, Mapping
from contextlib import AsyncExitStack, closing
from dataclasses import replace
from itertools import starmap
from typing import Any, Literal

import numpy as np

from roomsense.client.address import Address
from roomsense.client.async_client import AsyncClient
from roomsense.client.blocking_loop import BlockingLoop
from roomsense.client.encoded import EncodedFrames
from roomsense.client.link import Link, emulated
from roomsense.client.player import Player
from roomsense.client.replay_log import ReplayLog

_USUAL_PERIOD = 1 / 30


def replay(
    frames: EncodedFrames,
    url: str,
    hello: Mapping[str, Any],
    clients: int = 1,
    fps: float | None = None,
    duration: float | None = None,
    keep_labels: bool | Literal["all"] = False,
    on_frame: Callable[[], object] = lambda: None,
    link: Link | None = None,
) -> list[ReplayLog]:
    """`hello` holds the options of `Client`.

    `fps` None is the recorded pace; 0 sends each frame as soon as the last is answered.
    `keep_labels` True fills the first client's `labels`; "all", every client's `history`.
    `on_frame` is called for each frame that the first client offers.
    """
    gaps = np.diff([each.time for each in frames.kept.values()])
    period = 1 / fps if fps else float(np.median(gaps)) if len(gaps) else _USUAL_PERIOD
    starts = [number * len(frames.kept) // clients for number in range(clients)]

    async def play(number: int, client: AsyncClient) -> ReplayLog:
        schedule = frames.schedule(starts[number], fps, is_once=not duration)
        keep = keep_labels if number == 0 or keep_labels == "all" else False
        # Without a budget, a session played as it was must give the labels that it gave.
        is_exact = frames.is_session and not (client.ready["budget_ms"] or fps or duration)
        # Real phones are not in step, so the clients' frames are spread over one period.
        await asyncio.sleep(number * period / clients)
        player = Player(client, frames, keep, is_exact, on_frame if number == 0 else None)
        return await player.play(schedule, fps == 0, duration or np.inf)

    opened = AsyncExitStack()

    async def play_all() -> list[ReplayLog]:
        address = Address.parse(url)
        if link is not None:
            port = await opened.enter_async_context(emulated(link, address.host, address.port))
            address = replace(address, relay_port=port)
        everyone = [AsyncClient(address, **hello, up=frames.up) for _ in range(clients)]
        opened.push_async_callback(lambda: asyncio.gather(*(each.close() for each in everyone)))
        for client in everyone:
            await client.connect()
        return await asyncio.gather(*starmap(play, enumerate(everyone)))

    with frames.playing(), closing(BlockingLoop(opened.aclose)) as loop:
        return loop.run(play_all())
