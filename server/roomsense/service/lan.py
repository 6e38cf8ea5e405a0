"""How phones find a server: an invitation to scan, and an announcement by mDNS."""

import asyncio
import io
import logging
import socket
import sys
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from roomsense.protocol.pairing import Pairing
from roomsense.service.interfaces import WILDCARDS, interface_names, machine_name, reachable_hosts

SERVICE_TYPE = "_roomsense._tcp.local."
# Scanners expect dark on light, whatever the terminal's own colours are.
_WHITE_ON_BLACK, _PLAIN = "\x1b[97;40m", "\x1b[0m"

log = logging.getLogger("roomsense")


def invitation(host: str, port: int, token: str, sha256: str) -> str:
    first, *others = (Pairing(each, port, token, sha256) for each in reachable_hosts(host))
    lines = [
        *_qr_code(first.link),
        f"Pairing link  {first.link}",
        f"Viewer        {first.page('/')}",
        f"WebXR         {first.page('/ar')}",
    ]
    if others:
        lines += ["", "On this machine's other networks:", *(other.link for other in others)]
    return "\n".join([*lines, "", "Whoever has one of these links can see your rooms."])


@asynccontextmanager
async def announced(host: str, port: int, sha256: str) -> AsyncIterator[None]:
    """Claiming a name takes seconds, so the body does not wait for it."""
    task = asyncio.create_task(_announce(host, port, sha256))
    try:
        yield
    finally:
        task.cancel()
        await asyncio.wait([task])


async def _announce(host: str, port: int, sha256: str) -> None:
    try:
        from zeroconf.asyncio import AsyncServiceInfo, AsyncZeroconf

        addresses = await asyncio.to_thread(_addresses, host)
        name = f"roomsense-{machine_name()}-{port}"
        service = AsyncServiceInfo(
            SERVICE_TYPE,
            f"{name}.{SERVICE_TYPE}",
            port=port,
            properties={"sha256": sha256},
            server=f"{name}-{sha256[:8]}.local.",  # The system's responder owns the plain name.
            parsed_addresses=addresses,
        )
        async with AsyncZeroconf(interfaces=addresses) as responder:
            await responder.zeroconf.async_wait_for_start()
            if host not in WILDCARDS and sys.platform == "linux":
                # The responder listens on all addresses, and would answer a direct question.
                device = interface_names().get(addresses[0], "lo").partition(":")[0].encode()
                for reader in responder.zeroconf.engine.readers:
                    reader.sock.setsockopt(socket.SOL_SOCKET, socket.SO_BINDTODEVICE, device)
            await responder.async_register_service(service, allow_name_change=True)
            await asyncio.Event().wait()
    except Exception as error:
        log.warning("Not announced by mDNS, so phones need the link: %r", error)


def _addresses(host: str) -> list[str]:
    if host in WILDCARDS:
        return reachable_hosts(host)
    return [host if ":" in host else socket.gethostbyname(host)]


def _qr_code(link: str) -> list[str]:
    import segno

    drawing = io.StringIO()
    try:
        segno.make_qr(link, error="l").terminal(drawing, compact=True)
        drawing.getvalue().encode(sys.stdout.encoding or "utf-8")
    except segno.DataOverflowError, UnicodeEncodeError:
        return ["No QR code: the token is too long for one, or this output is not UTF-8.", ""]
    start, end = (_WHITE_ON_BLACK, _PLAIN) if sys.stdout.isatty() else ("", "")
    return [*(f"{start}{row}{end}" for row in drawing.getvalue().splitlines()), ""]
