"""The serving process: from claiming the port to a clean exit."""

import asyncio
import logging
import os
import signal
import socket
import sys
from contextlib import AbstractAsyncContextManager, nullcontext
from types import FrameType
from typing import NoReturn

import uvicorn

from roomsense.protocol.limits import MAX_MESSAGE_BYTES, STREAM_PATH
from roomsense.protocol.pairing import authority
from roomsense.service.access import is_loopback
from roomsense.service.app import app_around
from roomsense.service.credentials import certificate, kept_token
from roomsense.service.engine import Engine
from roomsense.service.lan import announced, invitation
from roomsense.service.settings import Settings
from roomsense.service.unauthenticated import GuardedHttp, GuardedWebSocket
from roomsense.support.errors import InputError, RoomsenseError
from roomsense.support.startup import loading_quickly
from roomsense.support.terminal import escaped

_UNREAD_SECONDS = 30  # The system cuts a client that takes nothing for this long.

log = logging.getLogger("roomsense")


def serve(settings: Settings) -> NoReturn:
    host = settings.host or ("0.0.0.0" if settings.lan else "127.0.0.1")
    if settings.lan and settings.token is None:
        settings = settings.model_copy(update={"token": kept_token(settings.state_dir)})
    if settings.token is None and not is_loopback(host):
        raise InputError(f"--host {host} is open to the network, so it needs --token or --lan")
    uses_tls = settings.lan or settings.cert or settings.key or not is_loopback(host)
    tls = certificate(settings.cert, settings.key, settings.state_dir) if uses_tls else None
    with _bound(host, settings.port) as listener:
        print("Loading. The first start also compiles, for up to a minute.", file=sys.stderr)
        with loading_quickly():
            engine = Engine(settings)
        config = uvicorn.Config(
            app_around(engine),
            http=GuardedHttp,
            ws=GuardedWebSocket,
            ws_max_size=MAX_MESSAGE_BYTES,
            ws_per_message_deflate=False,  # Compressing a frame takes longer than labelling it.
            ssl_certfile=tls.cert if tls else None,
            ssl_keyfile=tls.key if tls else None,
            lifespan="off",
            date_header=False,  # Keeping it current would wake an idle server.
            log_level="error",
            timeout_graceful_shutdown=3,
        )
        config.load()
        listener.listen()
        bound_host, port = listener.getsockname()[:2]
        address = authority(bound_host, port)
        url = f"{'wss' if tls else 'ws'}://{address}{STREAM_PATH}"
        banner = f"Ready on {url} with the model {engine.models.default.name}"
        banner = escaped(f"{banner}\n{engine.where_rooms_are_kept}", keep="\n")
        announcement: AbstractAsyncContextManager[None] = nullcontext()
        if settings.lan and tls and settings.token:
            banner += f"\n\n{invitation(host, port, settings.token, tls.sha256)}"
            announcement = announced(host, port, tls.sha256)
        elif is_loopback(host):
            banner += f"\nThe viewer is at {'https' if tls else 'http'}://{address}/"
        server = _Server(config, engine, banner, announcement)
        server.run([listener])
    # Python would wait for a keyframe, which at idle priority on a busy machine may take minutes.
    os._exit(server.exit_status)


def _bound(host: str, port: int) -> socket.socket:
    """Claim the port before the slow start, so that a clash is reported at once."""
    listener = socket.socket(socket.AF_INET6 if ":" in host else socket.AF_INET)
    listener.setsockopt(
        socket.SOL_SOCKET, getattr(socket, "SO_EXCLUSIVEADDRUSE", socket.SO_REUSEADDR), 1
    )
    if hasattr(socket, "TCP_USER_TIMEOUT"):  # Accepted sockets inherit it.
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_USER_TIMEOUT, 1000 * _UNREAD_SECONDS)
    try:
        listener.bind((host, port))
    except OSError as error:
        listener.close()
        raise RoomsenseError(f"cannot listen on {host} port {port}: {error.strerror}") from error
    return listener


class _Server(uvicorn.Server):
    """Unlike uvicorn's own, it does not poll, and it lets sessions finish before it closes them."""

    def __init__(
        self, config: uvicorn.Config, engine: Engine, banner: str,
        announcement: AbstractAsyncContextManager[None],
    ) -> None:  # fmt: skip
        super().__init__(config)
        self._engine, self._banner, self._announcement = engine, banner, announcement
        self._stop, self.exit_status = asyncio.Event(), 0

    async def main_loop(self) -> None:
        if sys.platform != "win32":
            loop = asyncio.get_running_loop()
            loop.add_signal_handler(signal.SIGUSR1, self._drain)
            if signal.getsignal(signal.SIGHUP) is not signal.SIG_IGN:  # as under nohup
                loop.add_signal_handler(signal.SIGHUP, self.handle_exit, signal.SIGHUP, None)
        print(self._banner, flush=True)
        async with self._announcement:
            await self._stop.wait()
            try:
                await self._engine.stop()
            except RoomsenseError as error:
                log.error("roomsense: %s", error)
                self.exit_status = 1

    def handle_exit(self, sig: int, frame: FrameType | None) -> None:
        self.force_exit, self.should_exit = self.should_exit, True
        asyncio.get_running_loop().call_soon_threadsafe(self._stop.set)

    def _drain(self) -> None:
        self._engine.is_draining = True
        log.info("Draining: /readyz answers 503, and present sessions go on.")
