"""One WebSocket connection, read on the thread that wants the answer.

A reader thread would cost each frame another wake-up. Here a second thread only steps in to
answer pings while nobody else is reading.
"""

import selectors
import ssl
import threading
from collections import deque
from time import monotonic

from websockets.client import ClientProtocol
from websockets.frames import DATA_OPCODES, Frame
from websockets.protocol import State
from websockets.uri import parse_uri

from roomsense.client.address import Address, Unreachable

_PING_AFTER_SECONDS = 5
_DEAD_AFTER_SECONDS = 20  # from a ping that nothing followed
_TEND_SECONDS = 1.0
_WAIT_SECONDS = 0.2  # at a time, since another thread may take what this one waits for
_READ_BYTES = 1 << 17
_WOULD_BLOCK = (BlockingIOError, ssl.SSLWantReadError, ssl.SSLWantWriteError)
_Selector = getattr(selectors, "PollSelector", selectors.SelectSelector)  # Windows lacks poll.


class Wire:
    """Any thread may call any method. After `loss` is set, `messages` grows no more."""

    def __init__(self, address: Address, room: str | None, timeout: float) -> None:
        self.messages: deque[bytes] = deque()
        self.loss: Unreachable | None = None
        self._address = address
        self._protocol = ClientProtocol(parse_uri(address.stream_url(room)), max_size=None)
        self._socket = address.connect(timeout)
        self._socket.setblocking(False)
        self._descriptor = self._socket.fileno()
        self._lock, self._ended = threading.RLock(), threading.Event()
        self._unsent: deque[memoryview] = deque()
        self._fragments: list[bytes] = []
        self._heard = self._exchanged = monotonic()
        self._pinged: float | None = None
        threading.Thread(target=self._tend, name="roomsense pings", daemon=True).start()
        self._protocol.send_request(self._protocol.connect())
        deadline = monotonic() + timeout
        self.exchange()
        while self._protocol.state is State.CONNECTING and not self.loss:
            self._wait(deadline - monotonic())
            if monotonic() > deadline:
                self._end(f"no answer within {timeout:g} s")
        if self.loss:
            raise self.loss

    @property
    def close_code(self) -> int | None:
        return self._protocol.close_rcvd.code if self._protocol.close_rcvd else None

    def send(self, message: bytes) -> None:
        """Returns when the system has all of it, or the connection is lost."""
        with self._lock:
            if self.loss:
                return
            self._protocol.send_binary(message)
            self._write()
        while self._unsent:
            self._wait(_WAIT_SECONDS)

    def wait(self, timeout: float) -> None:
        """Returns when there may be a message or a loss, and after `timeout` at the latest."""
        if not self.messages:
            self._wait(timeout)

    def exchange(self) -> None:
        """Read and write what can be, without waiting."""
        with self._lock:
            if self.loss:
                return
            self._exchanged = monotonic()
            self._read()
            if self._pinged and self._exchanged - self._pinged > _DEAD_AFTER_SECONDS:
                self._end(f"no answer to a ping within {_DEAD_AFTER_SECONDS} s")
            is_quiet = self._exchanged - self._heard > _PING_AFTER_SECONDS
            if is_quiet and not self._pinged and self._protocol.state is State.OPEN:
                self._pinged = self._exchanged
                self._protocol.send_ping(b"")
            self._write()

    def close(self) -> None:
        with self._lock:
            if self._protocol.state is State.OPEN and not self.loss:
                self._protocol.send_close(1000)
                self._write()
        # Closing with unread answers would reset the connection, and lose frames not yet read.
        deadline = monotonic() + 1
        while not self.loss and monotonic() < deadline:
            self._wait(_WAIT_SECONDS)
        self._end("the client closed it")

    def _wait(self, timeout: float) -> None:
        if self.loss:
            return
        with _Selector() as selector:
            writing = selectors.EVENT_WRITE if self._unsent else 0
            selector.register(self._descriptor, selectors.EVENT_READ | writing)
            selector.select(min(timeout, _WAIT_SECONDS))
        self.exchange()

    def _read(self) -> None:
        ending: object = None
        try:
            while data := self._socket.recv(_READ_BYTES):
                self._heard, self._pinged = self._exchanged, None
                self._protocol.receive_data(data)
            ending = "the server closed it"
        except _WOULD_BLOCK:
            pass
        except OSError as error:
            ending = error
        for event in self._protocol.events_received():
            if isinstance(event, Frame) and event.opcode in DATA_OPCODES:
                self._fragments.append(event.data)  # type: ignore[arg-type]
                if event.fin:
                    self.messages.append(b"".join(self._fragments))
                    self._fragments.clear()
        protocol = self._protocol
        if ending := protocol.handshake_exc or protocol.parser_exc or protocol.close_rcvd or ending:
            self._write()  # the reply to a close
            self._end(ending)

    def _write(self) -> None:
        if self.loss:
            return
        self._unsent.extend(memoryview(data) for data in self._protocol.data_to_send() if data)
        try:
            while self._unsent:
                self._unsent[0] = self._unsent[0][self._socket.send(self._unsent[0]) :]
                if not self._unsent[0]:
                    self._unsent.popleft()
        except _WOULD_BLOCK:
            pass
        except OSError:
            self._unsent.clear()  # The next read finds the cause, after the server's last words.

    def _end(self, cause: object) -> None:
        with self._lock:
            self.loss = self.loss or self._address.failure(cause)
            self._unsent.clear()
            self._socket.close()
            self._ended.set()

    def _tend(self) -> None:
        while not self._ended.wait(_TEND_SECONDS):
            if monotonic() - self._exchanged >= _TEND_SECONDS:
                self.exchange()
