"""The routes."""

import asyncio
from typing import Any

from fastapi import APIRouter, Depends, FastAPI, Request, Response, WebSocket
from fastapi.middleware.cors import CORSMiddleware
from fastapi.responses import JSONResponse
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest

from roomsense.labels import label_sets
from roomsense.protocol.limits import STREAM_PATH
from roomsense.scene.export import MEDIA_TYPES, export_room
from roomsense.service import feed, pages
from roomsense.service.engine import Engine
from roomsense.service.stream import serve_stream
from roomsense.service.upload import segment_upload
from roomsense.support.errors import RoomsenseError

_STATUSES = {
    "bad_token": 401, "forbidden": 403, "not_found": 404, "idle": 408, "room_busy": 409,
    "too_large": 413, "model_failed": 503, "server_full": 503, "server_fault": 507,
}  # fmt: skip


def create_app(engine: Engine) -> FastAPI:
    app = FastAPI(openapi_url=None, exception_handlers={RoomsenseError: _refusal})
    app.state.engine = engine
    if engine.access.origins:
        app.add_middleware(CORSMiddleware, engine.access.origins, ["*"], ["*"])

    @app.websocket(STREAM_PATH)
    async def stream(websocket: WebSocket) -> None:
        await serve_stream(websocket, engine)

    @app.get("/healthz")
    async def alive() -> dict[str, str]:
        return {"status": "ok"}

    @app.get("/readyz")  # The socket listens only once the models are warm.
    async def ready(response: Response) -> dict[str, str]:
        response.status_code = 503 if engine.is_draining else 200
        return {"status": "draining" if engine.is_draining else "ok"}

    for router in guarded_routes(engine), feed.router, pages.router:
        app.include_router(router)
    return app


def guarded_routes(engine: Engine) -> APIRouter:
    async def check_access(request: Request) -> None:
        engine.access.check_request(request)

    router = APIRouter(dependencies=[Depends(check_access)])

    @router.get("/metrics")
    async def metrics() -> Response:
        return Response(generate_latest(engine.metrics.registry), media_type=CONTENT_TYPE_LATEST)

    @router.get("/v1/models")
    async def models() -> dict[str, Any]:
        loaded = {
            name: {set_name: each.classes for set_name, each in label_sets(model.classes).items()}
            for name, model in engine.shelf.models.items()
        }
        return {
            "default": engine.shelf.default.name,
            "models": engine.shelf.names,
            "labels": loaded,
        }

    @router.post("/v1/segment")
    async def segment(request: Request) -> Response:
        return await segment_upload(request, engine)

    @router.get("/v1/rooms")
    async def list_rooms() -> dict[str, Any]:
        return {"rooms": await engine.rooms.entries()}

    # The name is a parameter, as on the stream, so that a load balancer can route on it.
    @router.get("/v1/rooms/export")
    async def export(room: str = "", format: str = "ply", labels: str | None = None) -> Response:
        content = await asyncio.get_running_loop().run_in_executor(
            engine.chores, export_room, await engine.rooms.read(room), format, labels
        )
        saving = {"Content-Disposition": f'attachment; filename="room.{format}"'}
        return Response(content, 200, saving | {"Cache-Control": "no-store"}, MEDIA_TYPES[format])

    @router.delete("/v1/rooms", status_code=204)
    async def delete(room: str = "") -> None:
        await engine.rooms.delete(room)
        engine.sessions.notify()

    return router


async def _refusal(_: Request, error: RoomsenseError) -> Response:
    headers = {"WWW-Authenticate": "Bearer"} if error.code == "bad_token" else None
    content = {"code": error.code, "message": str(error)}
    return JSONResponse(content, _STATUSES.get(error.code, 400), headers)
