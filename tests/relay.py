"""A TCP relay on loopback, whose connections a test can cut."""

import socket
import socketserver
import threading
from contextlib import contextmanager, suppress
from urllib.parse import urlsplit


class _Relay(socketserver.ThreadingTCPServer):
    daemon_threads = True

    def __init__(self, url):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.target, self.port = urlsplit(url).port, self.server_address[1]
        self.url = url.replace(f":{self.target}", f":{self.port}")
        self.sockets, self.refusals, self.bytes_until_cut = [], 0, float("inf")

    def cut(self):
        self.bytes_until_cut = float("inf")
        for each in list(self.sockets):
            with suppress(OSError):
                each.shutdown(socket.SHUT_RDWR)


class _Handler(socketserver.BaseRequestHandler):
    def handle(self):
        if self.server.refusals:
            self.server.refusals -= 1
            return
        with socket.create_connection(("127.0.0.1", self.server.target)) as upstream:
            self.server.sockets += [self.request, upstream]
            back = threading.Thread(target=self.copy, args=(upstream, self.request), daemon=True)
            back.start()
            self.copy(self.request, upstream)
            back.join()

    def copy(self, source, sink):
        with suppress(OSError):
            while data := source.recv(1 << 16):
                if source is self.request:
                    self.server.bytes_until_cut -= len(data)
                    if self.server.bytes_until_cut < 0:
                        self.server.cut()
                sink.sendall(data)
            sink.shutdown(socket.SHUT_WR)


@contextmanager
def relay(url):
    with _Relay(url) as running:
        threading.Thread(target=running.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield running
        finally:
            running.cut()
            running.shutdown()
