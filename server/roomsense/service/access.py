"""Who may use the server."""

import hmac
import ipaddress
from collections.abc import Sequence
from urllib.parse import urlsplit

from starlette.requests import HTTPConnection

from roomsense.support.errors import InputError


def is_loopback(host: str | None) -> bool:
    try:
        address = ipaddress.ip_address(host or "")
    except ValueError:
        return host == "localhost"
    return (getattr(address, "ipv4_mapped", None) or address).is_loopback


class Access:
    def __init__(self, token: str | None, origins: Sequence[str]) -> None:
        self._token, self.origins = token, [origin.lower().rstrip("/") for origin in origins]
        for origin in self.origins:
            if origin.count("/") != 2 or "://" not in origin or "*" in origin:
                raise InputError(f"allow_origin takes SCHEME://HOST[:PORT], not {origin!r}")

    def check_token(self, token: object) -> None:
        given = token.encode() if isinstance(token, str) else b""
        if self._token is not None and not hmac.compare_digest(given, self._token.encode()):
            raise InputError(
                "token is missing or wrong: send the server's in hello, or over HTTP as "
                "Authorization: Bearer TOKEN",
                "bad_token",
            )

    def check_origin(self, connection: HTTPConnection) -> None:
        """Any web page that the user visits can send requests to a server on their machine."""
        host = connection.headers.get("host", "").lower()
        for origin in map(str.lower, connection.headers.getlist("origin")):
            if origin not in (f"http://{host}", f"https://{host}", *self.origins):
                raise InputError("a page from another origin needs --allow-origin", "forbidden")
        if self._token is None and not _is_local(connection, _host_name(host)):
            raise InputError("without a token, the server answers only to localhost", "forbidden")

    def check_request(self, request: HTTPConnection) -> None:
        self.check_origin(request)
        scheme, _, token = request.headers.get("authorization", "").partition(" ")
        self.check_token(token if scheme.lower() == "bearer" else None)


def _is_local(connection: HTTPConnection, host: str | None) -> bool:
    """A page can point its own host name at loopback, and a remote client can claim any name."""
    server, client = ((connection.scope.get(end) or [None])[0] for end in ("server", "client"))
    if any(_is_address(end) and not is_loopback(end) for end in (server, client)):
        return False
    # A test client has no socket, so the server's end is the name that it asked for.
    return is_loopback(host) or (host is not None and host == server)


def _is_address(text: str | None) -> bool:
    try:
        return bool(ipaddress.ip_address(text or ""))
    except ValueError:
        return False


def _host_name(host: str) -> str | None:
    try:
        return urlsplit(f"//{host}").hostname
    except ValueError:
        return None
