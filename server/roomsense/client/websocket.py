"""One WebSocket connection to a server."""

import asyncio
import socket
import threading
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Self

import msgpack
from websockets.asyncio.client import ClientConnection, connect
from websockets.exceptions import ConnectionClosed, WebSocketException
from websockets.protocol import State

from roomsense.client.address import Address
from roomsense.protocol.client_session import POLICY_VIOLATION
from roomsense.support.errors import RoomsenseError

_PING_EVERY_SECONDS, _DEAD_AFTER_SECONDS = 5, 20
_CLOSE_SECONDS = 1


@dataclass
class Traffic:
    sent: int = 0
    received: int = 0


class WebSocket:
    """Its errors are `Unreachable` if another connection is worth a try."""

    def __init__(self, address: Address, connection: ClientConnection, traffic: Traffic) -> None:
        self._address, self._connection, self._traffic = address, connection, traffic
        self._has_heard = self._is_silent = False
        self._pinger = asyncio.create_task(self._ping_until_silent())

    @classmethod
    async def open(
        cls, address: Address, room: str | None, timeout: float, traffic: Traffic
    ) -> Self:
        class CheckedConnection(ClientConnection):
            async def handshake(self, *args: Any, **kwargs: Any) -> None:
                # This runs after TLS is set up, and before the request that names the room.
                address.check_certificate(self.transport.get_extra_info("ssl_object"))
                await super().handshake(*args, **kwargs)

        try:
            connection = await connect(
                address.stream_url(room),
                # With a socket of ours, the library uses no proxy and follows no redirect.
                sock=await _open_socket(address, timeout),
                ssl=address.tls_context(),
                create_connection=CheckedConnection,
                compression=None,
                open_timeout=timeout,
                close_timeout=_CLOSE_SECONDS,
                ping_interval=None,
                max_size=None,
            )
        except RoomsenseError:
            raise
        except (OSError, WebSocketException, ValueError) as error:  # The last is a redirect.
            raise address.failure(error) from error
        return cls(address, connection, traffic)

    @property
    def is_open(self) -> bool:
        return self._connection.state is State.OPEN

    async def send(self, message: bytes) -> None:
        """The message goes out whole even if this is cancelled. `receive` reports a loss."""
        self._traffic.sent += len(message)
        with suppress(ConnectionClosed):
            await self._connection.send(message)

    async def receive(self) -> Any:
        try:
            data = await self._connection.recv(decode=False)
        except ConnectionClosed as closed:
            silence = f"no answer to a ping within {_DEAD_AFTER_SECONDS} s"
            cause = silence if self._is_silent else closed.rcvd or closed.__cause__
            failure = self._address.failure(cause or "the server closed it")
            is_final = closed.rcvd and closed.rcvd.code == POLICY_VIOLATION
            raise (RoomsenseError(str(failure)) if is_final else failure) from closed
        self._has_heard = True
        self._traffic.received += len(data)
        with suppress(ValueError, TypeError, msgpack.UnpackException):
            if isinstance(message := msgpack.unpackb(data), dict) and "type" in message:
                return message
        raise RoomsenseError(f"{self._address} is not a roomsense server")

    async def close(self) -> None:
        """A close without the handshake could lose frames that the server has not yet read."""
        self._pinger.cancel()
        try:
            with suppress(TimeoutError):
                async with asyncio.timeout(_CLOSE_SECONDS):
                    await self._connection.close()
        finally:
            self._connection.transport.abort()
        await self._connection.wait_closed()

    async def _ping_until_silent(self) -> None:
        """The library's own pings never time out while they wait behind an unsent frame."""
        with suppress(ConnectionClosed):
            while not self._is_silent:
                await asyncio.sleep(_PING_EVERY_SECONDS)
                self._has_heard = False
                try:
                    async with asyncio.timeout(_DEAD_AFTER_SECONDS):
                        await (await self._connection.ping())
                except TimeoutError:
                    self._is_silent = not self._has_heard
            self._connection.transport.abort()


async def _open_socket(address: Address, timeout: float) -> socket.socket:
    """The loop's thread pool would delay an exit, and refuses work once the main thread ends."""
    opened: Future[socket.socket] = Future()
    opened.set_running_or_notify_cancel()

    def open_it() -> None:
        try:
            opened.set_result(address.open_socket(timeout))
        except Exception as error:
            opened.set_exception(error)

    def close_it(_: object) -> None:
        if not opened.exception():
            opened.result().close()

    threading.Thread(target=open_it, name="roomsense connect", daemon=True).start()
    try:
        return await asyncio.wrap_future(opened)
    except asyncio.CancelledError:
        opened.add_done_callback(close_it)
        raise
