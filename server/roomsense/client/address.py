"""Where a server is, and how to know that a token may be sent there."""

import ipaddress
import socket
import ssl
from dataclasses import dataclass, field
from urllib.parse import parse_qsl, quote, urlencode, urlsplit

from roomsense.protocol.limits import STREAM_PATH
from roomsense.protocol.pairing import SCHEME, Pairing, authority, fingerprint
from roomsense.support.errors import InputError, RoomsenseError

_IS_SECURE = {"ws": False, "http": False, "wss": True, "https": True}


class Unreachable(RoomsenseError):
    """A failure that may pass."""


@dataclass(frozen=True)
class Address:
    is_secure: bool
    host: str
    port: int
    prefix: str = ""  # the path under which the service is mounted
    query: dict[str, str] = field(default_factory=dict)
    login: str = field(default="", repr=False)  # USER:PASSWORD, for a proxy in front
    token: str | None = field(default=None, repr=False)
    sha256: str | None = None
    relay_port: int | None = None  # a port on loopback that leads to the host

    @classmethod
    def parse(cls, url: str) -> Address:
        """A pairing link, HOST:PORT, or a ws(s) or http(s) URL of the service or its stream."""
        url = url.strip()
        if url.lower().startswith(f"{SCHEME}://"):
            link = Pairing.parse(url)
            return cls(True, link.host, link.port, token=link.token, sha256=link.sha256)
        try:
            parts = urlsplit(url if "://" in url else f"ws://{url}")
            if parts.scheme not in _IS_SECURE or not parts.hostname:
                raise ValueError(f"it needs a host, after ws://, wss:// or {SCHEME}://")
            parts.hostname.encode("idna")
            is_secure = _IS_SECURE[parts.scheme]
            port = parts.port or (443 if is_secure else 80)
        except ValueError as error:
            raise InputError(f"{url.partition('#')[0]!r} is not a URL: {error}") from error
        prefix = quote(parts.path.rstrip("/").removesuffix(STREAM_PATH), safe="/%:@!$&'()*+,;=")
        login = parts.netloc.rpartition("@")[0]
        return cls(is_secure, parts.hostname, port, prefix, dict(parse_qsl(parts.query)), login)

    def __str__(self) -> str:
        return f"{'wss' if self.is_secure else 'ws'}://{authority(self.host, self.port)}"

    @property
    def is_this_machine(self) -> bool:
        try:
            return self.relay_port is None and ipaddress.ip_address(self.host).is_loopback
        except ValueError:
            return self.host == "localhost"

    def stream_url(self, room: str | None) -> str:
        query = {
            name: value for name, value in {**self.query, "room": room}.items() if value is not None
        }
        start = str(self).replace("://", f"://{self.login}@") if self.login else str(self)
        return f"{start}{self.prefix}{STREAM_PATH}?{urlencode(query)}".removesuffix("?")

    def open_socket(self, timeout: float) -> socket.socket:
        """Plain TCP. No proxy is used: one from the environment cannot reach the LAN."""
        first_hop = ("127.0.0.1", self.relay_port) if self.relay_port else (self.host, self.port)
        plain = socket.create_connection(first_hop, timeout)
        plain.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        return plain

    def tls_context(self) -> ssl.SSLContext | None:
        """Nothing may be sent through it until `check_certificate` has passed."""
        if not self.is_secure:
            return None
        if self.sha256 is None:
            return ssl.create_default_context()
        # The fingerprint names one certificate, which says more than any authority could.
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
        return context

    def check_certificate(self, tls: ssl.SSLSocket | ssl.SSLObject) -> None:
        if self.sha256 and fingerprint(tls.getpeercert(True) or b"") != self.sha256:
            raise RoomsenseError(
                f"{self} has another certificate than the pairing link names, so nothing was "
                "sent. If the server has a new one, pair again"
            )

    def failure(self, cause: object) -> RoomsenseError:
        """The error to raise for `cause`. It is `Unreachable` unless a retry cannot help."""
        if isinstance(cause, ConnectionRefusedError):
            return Unreachable(f"no server at {self}: start `roomsense serve`")
        if isinstance(cause, ssl.SSLCertVerificationError):
            return RoomsenseError(
                f"the certificate of {self} is not trusted ({cause.verify_message}): "
                "use the pairing link, which `roomsense pair` prints"
            )
        return Unreachable(f"the connection to {self} failed: {str(cause) or repr(cause)}")
