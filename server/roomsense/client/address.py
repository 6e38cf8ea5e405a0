"""Where a server is, and a socket to it that a token may be sent over."""

import socket
import ssl
from dataclasses import dataclass, field
from urllib.parse import parse_qsl, urlencode, urlsplit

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
    path: str = STREAM_PATH
    query: dict[str, str] = field(default_factory=dict)
    login: str = field(default="", repr=False)  # USER:PASSWORD, for a proxy in front
    token: str | None = field(default=None, repr=False)
    sha256: str | None = None

    @classmethod
    def parse(cls, url: str) -> "Address":
        """A pairing link, a ws, wss, http or https URL, or HOST:PORT."""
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
        path, login = parts.path.rstrip("/") or STREAM_PATH, parts.netloc.rpartition("@")[0]
        return cls(is_secure, parts.hostname, port, path, dict(parse_qsl(parts.query)), login)

    def __str__(self) -> str:
        return f"{'wss' if self.is_secure else 'ws'}://{authority(self.host, self.port)}"

    def stream_url(self, room: str | None) -> str:
        query = {
            name: value for name, value in {**self.query, "room": room}.items() if value is not None
        }
        start = str(self).replace("://", f"://{self.login}@") if self.login else str(self)
        return f"{start}{self.path}?{urlencode(query)}".removesuffix("?")

    def connect(self, timeout: float) -> socket.socket:
        """No proxy is used: one from the environment is no way to a server on the LAN."""
        try:
            plain = socket.create_connection((self.host, self.port), timeout)
            plain.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            return self._secured(plain) if self.is_secure else plain
        except ConnectionRefusedError as error:
            raise Unreachable(f"no server at {self}: start `roomsense serve`") from error
        except ssl.SSLCertVerificationError as error:
            raise RoomsenseError(
                f"the certificate of {self} is not trusted ({error.verify_message}): "
                "use the pairing link, which `roomsense pair` prints"
            ) from error
        except OSError as error:
            raise self.failure(error) from error

    def failure(self, cause: object) -> Unreachable:
        return Unreachable(f"the connection to {self} failed: {cause}")

    def _secured(self, plain: socket.socket) -> ssl.SSLSocket:
        if self.sha256 is None:
            return ssl.create_default_context().wrap_socket(plain, server_hostname=self.host)
        # The fingerprint names one certificate, which says more than any authority could.
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
        secured = context.wrap_socket(plain, server_hostname=self.host)
        if fingerprint(secured.getpeercert(binary_form=True) or b"") != self.sha256:
            secured.close()
            raise RoomsenseError(
                f"{self} has another certificate than the pairing link names, so nothing was "
                "sent. If the server has a new one, pair again"
            )
        return secured
