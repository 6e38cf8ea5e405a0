"""The pairing link, which holds all that a client needs to reach one server safely."""

import hashlib
import re
from dataclasses import dataclass, field
from urllib.parse import quote, unquote, urlsplit

from roomsense.support.errors import InputError

SCHEME = "roomsense"
_FORM = f"{SCHEME}://HOST:PORT#token=T&sha256=H"


@dataclass(frozen=True)
class Pairing:
    host: str
    port: int
    token: str | None = field(repr=False)
    sha256: str

    @classmethod
    def parse(cls, link: str) -> Pairing:
        """Errors never quote the link, because it holds the token."""
        try:
            parts = urlsplit(link.strip())
            host, port = parts.hostname, parts.port
        except ValueError:
            host = port = None
        if not (host and port and parts.scheme == SCHEME):
            raise InputError(f"the pairing link lacks its host or port: it reads {_FORM}")
        # Unlike in a form, a plus sign stands for itself: tokens are often base64.
        pairs = (pair.partition("=") for pair in parts.fragment.split("&"))
        fields = {name: unquote(value) for name, _, value in pairs}
        sha256 = fields.get("sha256", "").lower()
        if not re.fullmatch("[0-9a-f]{64}", sha256):
            raise InputError(
                "the pairing link lacks the 64 hex digits of sha256: "
                "copy all of it, and put it in quotes in a shell"
            )
        return cls(host, port, fields.get("token") or None, sha256)

    @property
    def link(self) -> str:
        fields = filter(None, [self._token_field, f"sha256={self.sha256}"])
        return f"{SCHEME}://{authority(self.host, self.port)}#{'&'.join(fields)}"

    def page(self, path: str) -> str:
        """A link for browsers, which keep its fragment out of requests and so out of logs."""
        return f"https://{authority(self.host, self.port)}{path}#{self._token_field}".rstrip("#")

    @property
    def _token_field(self) -> str:
        return f"token={quote(self.token, safe='')}" if self.token else ""


def fingerprint(certificate_der: bytes) -> str:
    return hashlib.sha256(certificate_der).hexdigest()


def authority(host: str, port: int) -> str:
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"
