"""The routes, and the process that serves them."""

import gc
import ipaddress
import socket
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any
from urllib.parse import urlsplit

import uvicorn
from fastapi import FastAPI, HTTPException, Request, Response, WebSocket
from starlette.requests import HTTPConnection

from roomsense.errors import RoomsenseError
from roomsense.labels import label_sets
from roomsense.service import protocol
from roomsense.service.engine import Engine
from roomsense.service.session import serve_stream
from roomsense.service.upload import segment_upload


def is_loopback(host: str | None) -> bool:
    try:
        return host == "localhost" or ipaddress.ip_address(host or "").is_loopback
    except ValueError:
        return False


def create_app(engine: Engine) -> FastAPI:
    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        yield
        engine.latency.close()

    app = FastAPI(openapi_url=None, lifespan=lifespan)

    # The socket listens only once the models are warm, so being alive is being ready.
    @app.get("/healthz")
    @app.get("/readyz")
    async def health() -> dict[str, str]:
        return {"status": "ok"}

    @app.get("/v1/models")
    async def models(request: Request) -> dict[str, Any]:
        _require_access(request, engine)
        loaded = {
            name: {set_name: each.classes for set_name, each in label_sets(model.classes).items()}
            for name, model in engine.models.items()
        }
        return {"default": engine.default.name, "models": engine.model_names, "labels": loaded}

    @app.post("/v1/segment")
    async def segment(request: Request) -> Response:
        _require_access(request, engine)
        return await segment_upload(request, engine)

    @app.websocket(protocol.PATH)
    async def stream(websocket: WebSocket) -> None:
        if _is_foreign(websocket, engine):
            await websocket.close()
        else:
            await serve_stream(websocket, engine)

    return app


def bind(host: str, port: int) -> socket.socket:
    """Claim the port before the slow start, so that a clash is reported at once."""
    listener = socket.socket(socket.AF_INET6 if ":" in host else socket.AF_INET)
    listener.setsockopt(
        socket.SOL_SOCKET, getattr(socket, "SO_EXCLUSIVEADDRUSE", socket.SO_REUSEADDR), 1
    )
    try:
        listener.bind((host, port))
    except OSError as error:
        listener.close()
        raise RoomsenseError(f"cannot listen on {host} port {port}: {error.strerror}") from error
    return listener


def run_server(engine: Engine, listener: socket.socket) -> None:
    config = uvicorn.Config(
        create_app(engine),
        ws_max_size=protocol.MAX_MESSAGE_BYTES,
        ws_per_message_deflate=False,  # Compressing a frame takes longer than labelling it.
        log_level="warning",
        timeout_graceful_shutdown=5,
    )
    config.load()
    gc.freeze()  # A full collection over Numba's objects would stall a frame.
    listener.listen()
    host, port = listener.getsockname()[:2]
    address = f"[{host}]:{port}" if ":" in host else f"{host}:{port}"
    print(
        f"Ready on ws://{address}{protocol.PATH} with the model {engine.default.name}", flush=True
    )
    uvicorn.Server(config).run([listener])


def _is_foreign(connection: HTTPConnection, engine: Engine) -> bool:
    """Without a token, any web page that the user visits could reach a loopback server."""
    if not engine.admits(None):
        return False
    origins = ["//" + connection.headers.get("host", ""), *connection.headers.getlist("origin")]
    try:
        return not all(is_loopback(urlsplit(origin).hostname) for origin in origins)
    except ValueError:
        return True


def _require_access(request: Request, engine: Engine) -> None:
    if _is_foreign(request, engine):
        raise HTTPException(403, "without a token, the server answers only to localhost")
    scheme, _, token = request.headers.get("authorization", "").partition(" ")
    if not engine.admits(token if scheme.lower() == "bearer" else None):
        raise HTTPException(401, "send Authorization: Bearer TOKEN", {"WWW-Authenticate": "Bearer"})
