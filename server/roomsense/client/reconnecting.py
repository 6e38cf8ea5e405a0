"""A session's connection, which is made again after a loss when there is something to send."""

import asyncio
import random
from collections.abc import Callable
from time import monotonic

from roomsense.client.address import Address, Unreachable
from roomsense.client.websocket import Traffic, WebSocket
from roomsense.protocol.client_session import ClientSession, is_worth_retrying, raise_if_error
from roomsense.protocol.replies import Reply
from roomsense.support.errors import RoomsenseError

CLOSED = "the client is closed"
_CONNECT_SECONDS, _RECONNECT_SECONDS = 10, 2
_READY_SECONDS = 180  # The server may first have to compile for the model that was asked for.
_STOP_SECONDS = 5  # for a stopping server to answer the frames that it has in hand
_FIRST_PAUSE, _LONGEST_PAUSE = 0.05, 0.5


class ReconnectingSocket:
    """`deliver` gets each answer, including those for requests that a connection lost."""

    def __init__(
        self,
        address: Address,
        session: ClientSession,
        reconnect_seconds: float,
        deliver: Callable[[Reply], None],
    ) -> None:
        self.refusal: RoomsenseError | None = None  # why there will be no other connection
        self.failure: RoomsenseError | None = None  # why connecting was last given up
        self.changed = asyncio.Event()  # It is set by each answer, loss and refusal.
        self.traffic = Traffic()
        self._address, self._session = address, session
        self._reconnect_seconds, self._deliver = reconnect_seconds, deliver
        self._socket: WebSocket | None = None
        self._reader: asyncio.Task[None] | None = None
        self._connector: asyncio.Task[None] | None = None

    async def connected(self) -> WebSocket:
        """A socket that is open now. Connecting goes on if the caller is cancelled."""
        earlier_failure = self.failure
        while True:
            self.raise_if_failed_since(earlier_failure)
            if self._socket and self._socket.is_open and not self._session.is_stopping:
                return self._socket
            if self._connector is None or self._connector.done():
                self._connector = asyncio.create_task(self._connect())
            await asyncio.wait([self._connector])
            if not self._connector.cancelled():
                self._connector.result()

    def raise_if_failed_since(self, earlier_failure: RoomsenseError | None) -> None:
        if self.refusal:
            raise self.refusal.with_traceback(None)
        if self.failure and self.failure is not earlier_failure:
            raise self.failure

    async def close(self) -> None:
        self._refuse(RoomsenseError(CLOSED))
        if self._connector and self._connector.cancel():
            await asyncio.wait([self._connector])
        await self._disconnect()

    def _refuse(self, error: RoomsenseError) -> None:
        self.refusal = self.refusal or error
        self.changed.set()

    async def _disconnect(self) -> None:
        if self._socket and self._reader:
            await self._socket.close()
            await asyncio.wait([self._reader])

    async def _connect(self) -> None:
        if self._reader and self._session.is_stopping:
            await asyncio.wait([self._reader], timeout=_STOP_SECONDS)
        await self._disconnect()
        is_first = self._session.ready is None
        deadline, pause = monotonic() + self._reconnect_seconds, _FIRST_PAUSE
        while not self.refusal:
            try:
                return await self._open(_CONNECT_SECONDS if is_first else _RECONNECT_SECONDS)
            except RoomsenseError as error:
                if not (isinstance(error, Unreachable) or is_worth_retrying(error)):
                    return self._refuse(error)
                if is_first or monotonic() >= deadline:
                    self.failure = error
                    return
            # The pause is random, so that one server's clients do not all come back in step.
            await asyncio.sleep(pause * random.uniform(0.5, 1))
            pause = min(2 * pause, _LONGEST_PAUSE)

    async def _open(self, timeout: float) -> None:
        room, hello = self._session.room, self._session.hello()
        socket = await WebSocket.open(self._address, room, timeout, self.traffic)
        try:
            async with asyncio.timeout(_READY_SECONDS):
                await socket.send(hello)
                ready = await socket.receive()
            raise_if_error(ready)
            if ready["type"] != "ready":
                raise RoomsenseError(f"{self._address} is not a roomsense server")
            self._session.connected(ready)
        except BaseException as error:
            await socket.close()
            if isinstance(error, TimeoutError):
                raise self._address.failure("no answer to hello") from error
            raise
        self._socket, self._reader = socket, asyncio.create_task(self._read(socket))

    async def _read(self, socket: WebSocket) -> None:
        try:
            while True:
                if self._session.received(reply := await socket.receive()):
                    self._deliver(reply)
                    self.changed.set()
        except Unreachable:
            pass
        except RoomsenseError as error:
            self._refuse(error)
        finally:
            for dropped in self._session.disconnected():
                self._deliver(dropped)
            self.changed.set()
            await socket.close()
