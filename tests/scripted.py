"""A WebSocket server that a test scripts, for what the real one cannot be made to do at will."""

import ssl
import threading
from contextlib import contextmanager, suppress
from types import SimpleNamespace

import msgpack
from websockets.exceptions import ConnectionClosed
from websockets.sync.server import serve


class Peer:
    def __init__(self, connection, seen):
        self.connection, self.seen, self.epoch = connection, seen, 7

    def take(self):
        data = self.connection.recv(30)
        self.seen.messages.append(data)
        return msgpack.unpackb(data)

    def say(self, **message):
        self.connection.send(msgpack.packb(message))

    def greet(self, classes=("floor",)):
        self.seen.hellos.append(hello := msgpack.unpackb(self.connection.recv(30)))
        if hello.get("resume"):  # No session is kept, and a resume that fails gets a new epoch.
            self.epoch = 1000 * len(self.seen.hellos)
        self.seen.paths.append(self.connection.request.path)
        self.say(
            type="ready", session=f"s{len(self.seen.hellos)}", window=2, budget_ms=33,
            classes=[{"name": name} for name in classes], limits={"message_bytes": 1 << 25},
        )  # fmt: skip

    def refuse(self, code, close):
        self.connection.recv(30)
        self.say(type="error", code=code, message=f"because of {code}")
        self.connection.close(close)

    def answer(self, message):
        if message["type"] != "frame":
            return self.say(type=message["type"], id=message["id"], epoch=1)
        blank = bytes(len(message.get("points", b"")) // 12)
        self.say(
            type="labels", id=message["id"], labels=blank, confidence=blank, kept=1, source="x",
            epoch=self.epoch, keyframes=3, timing={"total": 1}, over_budget=False,
        )  # fmt: skip

    def behave(self):
        self.greet()
        while True:
            self.answer(self.take())


@contextmanager
def scripted(*scripts, certificate=None, **options):
    """Each connection gets the next script; those after the last are served properly."""
    remaining, context = list(scripts), None
    seen = SimpleNamespace(hellos=[], paths=[], messages=[], connections=0)

    def handle(connection):
        seen.connections += 1
        with suppress(ConnectionClosed):
            (remaining.pop(0) if remaining else Peer.behave)(Peer(connection, seen))

    if certificate:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(certificate.cert, certificate.key)
    with serve(handle, "127.0.0.1", 0, ssl=context, max_size=None, **options) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        seen.port = server.socket.getsockname()[1]
        seen.url = f"{'wss' if context else 'ws'}://127.0.0.1:{seen.port}"
        yield seen
