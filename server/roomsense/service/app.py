"""The ASGI app."""

import logging
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

from fastapi import FastAPI, Request, Response, WebSocket
from fastapi.middleware.cors import CORSMiddleware
from fastapi.responses import JSONResponse

from roomsense.protocol.limits import STREAM_PATH
from roomsense.service import pages
from roomsense.service.engine import Engine
from roomsense.service.feed import FEED_PATH, serve_viewer
from roomsense.service.routes import guarded_routes
from roomsense.service.settings import Settings
from roomsense.service.stream import serve_stream
from roomsense.support.errors import RoomsenseError

_STATUSES = {
    "bad_token": 401, "forbidden": 403, "not_found": 404, "idle": 408, "room_busy": 409,
    "too_large": 413, "model_failed": 503, "server_full": 503, "stopping": 503, "server_fault": 507,
}  # fmt: skip

log = logging.getLogger("roomsense")


def create_app(**settings: Any) -> FastAPI:
    """The service as an ASGI app, to run or to mount. It loads its models before it returns.

    The settings are those of `roomsense serve`, apart from the ones about listening.
    """
    engine = Engine(Settings.for_app(settings))
    log.info(engine.where_rooms_are_kept)
    return app_around(engine)


def app_around(engine: Engine) -> FastAPI:
    # A mounted app is told of no start or stop. So each session also sees its own room saved.
    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        engine.set_stopping(False)
        yield
        await engine.stop()

    app = FastAPI(
        openapi_url=None, lifespan=lifespan, exception_handlers={RoomsenseError: _refusal}
    )
    if engine.access.origins:
        app.add_middleware(CORSMiddleware, engine.access.origins, ["*"], ["*"])

    @app.websocket(STREAM_PATH)
    async def stream(socket: WebSocket) -> None:
        await serve_stream(socket, engine)

    @app.websocket(FEED_PATH)
    async def feed(socket: WebSocket) -> None:
        await serve_viewer(socket, engine)

    @app.get("/healthz")
    async def alive() -> dict[str, str]:
        return {"status": "ok"}

    @app.get("/readyz")  # The models are warm by the time that there is an app.
    async def ready() -> Response:
        if engine.is_draining or engine.rooms.failing:
            return JSONResponse({"status": "draining" if engine.is_draining else "not_saving"}, 503)
        return JSONResponse({"status": "ok"})

    for router in guarded_routes(engine), pages.router:
        app.include_router(router)
    return app


async def _refusal(_: Request, error: RoomsenseError) -> Response:
    headers = {"WWW-Authenticate": "Bearer"} if error.code == "bad_token" else None
    content = {"code": error.code, "message": str(error)}
    return JSONResponse(content, _STATUSES.get(error.code, 400), headers)
