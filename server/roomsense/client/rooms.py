"""A server's named rooms, over HTTP."""

import json
from contextlib import closing
from http.client import HTTPConnection, HTTPException
from typing import Any
from urllib.parse import urlencode

from roomsense.client.address import Address
from roomsense.support.errors import InputError, RoomsenseError

_CONNECT_SECONDS, _ANSWER_SECONDS = 10, 120


class RemoteRooms:
    def __init__(self, url: str, token: str | None) -> None:
        if token and not token.isprintable():
            raise InputError("the token has a line break or another control character")
        self._address = Address.parse(url)
        self._headers = {"Authorization": f"Bearer {token}".encode()} if token else {}

    def entries(self) -> list[dict[str, Any]]:
        if (rooms := _fields(self._request("GET", "/v1/rooms")).get("rooms")) is None:
            raise RoomsenseError(f"{self._address} is not a roomsense server")
        return rooms

    def export(self, name: str, form: str, labels: str | None, of: str = "room") -> bytes:
        """`of` says whether the name is a room's or a session's."""
        query = {of: name, "format": form} | ({"labels": labels} if labels else {})
        return self._request("GET", f"/v1/rooms/export?{urlencode(query)}")

    def delete(self, name: str) -> None:
        self._request("DELETE", f"/v1/rooms?{urlencode({'room': name})}")

    def _request(self, method: str, target: str) -> bytes:
        """Redirects are not followed, so the token goes to this server alone."""
        address = self._address
        with closing(HTTPConnection(address.host, address.port)) as connection:
            try:
                connection.sock = address.open_socket(_CONNECT_SECONDS)
                if tls := address.tls_context():
                    connection.sock = tls.wrap_socket(connection.sock, server_hostname=address.host)
                    address.check_certificate(connection.sock)
                connection.sock.settimeout(_ANSWER_SECONDS)
                connection.request(method, address.prefix + target, headers=self._headers)
                response = connection.getresponse()
                body = response.read()
            except (OSError, HTTPException) as error:
                raise address.failure(error) from error
        if response.status == 401:
            raise InputError("the token is missing or wrong: give --token, or the pairing link")
        if response.status >= 300:
            status = f"{address} answered {response.status} {response.reason}"
            raise RoomsenseError(_fields(body).get("message") or status)
        return body


def _fields(body: bytes) -> dict[str, Any]:
    try:
        return dict(json.loads(body))
    except ValueError, TypeError:
        return {}  # A proxy answers in HTML.
