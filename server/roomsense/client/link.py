"""A slow link, emulated by a relay on loopback. It loses and reorders nothing."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from time import monotonic
from typing import NamedTuple

_PIECE_BYTES, _MOST_PIECES = 1 << 16, 256


class Link(NamedTuple):
    """Both figures hold for each direction, and each connection has a link to itself."""

    megabits: float  # a second
    delay_ms: float

    def __str__(self) -> str:
        return f"{self.megabits:g} Mbit/s, {self.delay_ms:g} ms each way"


@asynccontextmanager
async def emulated(link: Link, host: str, port: int) -> AsyncIterator[int]:
    """Gives a port on 127.0.0.1 that leads over the link to this host and port."""
    relays: set[asyncio.Task[None]] = set()

    async def relay(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        far_writer = None
        try:
            with suppress(OSError):
                far_reader, far_writer = await asyncio.open_connection(host, port)
                await asyncio.gather(
                    _carry(link, reader, far_writer), _carry(link, far_reader, writer)
                )
        finally:
            for each in filter(None, (writer, far_writer)):
                each.close()

    server = await asyncio.start_server(
        lambda *ends: relays.add(asyncio.create_task(relay(*ends))), "127.0.0.1", 0
    )
    try:
        yield server.sockets[0].getsockname()[1]
    finally:
        server.close()
        for each in relays:
            each.cancel()
        await asyncio.gather(*relays, return_exceptions=True)


async def _carry(link: Link, source: asyncio.StreamReader, sink: asyncio.StreamWriter) -> None:
    """Each piece waits for those before it, takes its own time to send, and then travels."""
    under_way = asyncio.Queue[tuple[float, bytes]](_MOST_PIECES)

    async def take() -> None:
        free_at = 0.0
        with suppress(OSError):
            while piece := await source.read(_PIECE_BYTES):
                free_at = max(free_at, monotonic()) + 8e-6 * len(piece) / link.megabits
                await under_way.put((free_at + link.delay_ms / 1000, piece))
        await under_way.put((0, b""))

    taking = asyncio.create_task(take())
    try:
        with suppress(OSError):
            while (item := await under_way.get())[1]:
                await asyncio.sleep(item[0] - monotonic())
                sink.write(item[1])
                await sink.drain()
    finally:
        taking.cancel()
        sink.close()
