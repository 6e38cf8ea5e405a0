"""Bounds on connections that have not shown the token. uvicorn has none of its own.

Only `serve` uses these. The app works without them.
"""

import asyncio
from functools import partial
from typing import Any

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol
from uvicorn.protocols.websockets.websockets_sansio_impl import WebSocketsSansIOProtocol

from roomsense.protocol.limits import HELLO_SECONDS, MAX_HELLO_BYTES
from roomsense.service.sockets import ADMIT

_MOST_CONNECTIONS = 256
_deadlines: dict[asyncio.Transport, asyncio.TimerHandle] = {}  # the oldest first


def _set_deadline(transport: asyncio.Transport, seconds: float) -> None:
    _lift_deadline(transport)
    # If the newest were refused, idle ones could lock everyone out.
    if len(_deadlines) >= _MOST_CONNECTIONS:
        _cut(next(iter(_deadlines)))
    _deadlines[transport] = asyncio.get_running_loop().call_later(seconds, _cut, transport)


def _lift_deadline(transport: asyncio.Transport) -> None:
    if deadline := _deadlines.pop(transport, None):
        deadline.cancel()


def _cut(transport: asyncio.Transport) -> None:
    _lift_deadline(transport)
    if transport.get_write_buffer_size():  # a large answer on a slow link
        transport.close()
    else:
        transport.abort()


class GuardedHttp(HttpToolsProtocol):
    """Each request's headers must arrive soon, and be of a sane size."""

    _received = 0

    def connection_made(self, transport: Any) -> None:
        super().connection_made(transport)
        _set_deadline(self.transport, HELLO_SECONDS)

    def data_received(self, data: bytes | memoryview) -> None:
        self._received = self._received + len(data) if self.transport in _deadlines else 0
        if self._received > MAX_HELLO_BYTES:
            _cut(self.transport)
        else:
            super().data_received(data)

    def on_headers_complete(self) -> None:
        self._received = 0
        _lift_deadline(self.transport)
        super().on_headers_complete()

    def on_body(self, body: bytes) -> None:
        self._received = 0  # A refused request's body is thrown away as it comes.
        super().on_body(body)

    def on_response_complete(self) -> None:
        if not self.transport.is_closing():
            _set_deadline(self.transport, HELLO_SECONDS)
        super().on_response_complete()

    def connection_lost(self, exc: Exception | None) -> None:
        _lift_deadline(self.transport)
        super().connection_lost(exc)


class GuardedWebSocket(WebSocketsSansIOProtocol):
    """Large messages are buffered only for clients that have said a proper hello."""

    _received = 0

    def connection_made(self, transport: Any) -> None:
        super().connection_made(transport)
        # The route's own deadline comes first, and tells the client why.
        _set_deadline(self.transport, 2 * HELLO_SECONDS)

    def data_received(self, data: bytes) -> None:
        if self._received > MAX_HELLO_BYTES and self.transport in _deadlines:
            self.conn.fail(1009, f"over {MAX_HELLO_BYTES} bytes before a hello")
            self.transport.write(b"".join(self.conn.data_to_send()))
            self.transport.close()
            return
        self._received += len(data)
        super().data_received(data)

    async def run_asgi(self) -> None:
        self.scope["state"][ADMIT] = partial(_lift_deadline, self.transport)
        await super().run_asgi()

    def connection_lost(self, exc: Exception | None) -> None:
        _lift_deadline(self.transport)
        super().connection_lost(exc)
