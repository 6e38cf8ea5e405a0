"""The HTTP routes that need the token."""

import asyncio
from collections.abc import AsyncIterator
from functools import partial
from typing import Any

from fastapi import APIRouter, Depends, Request, Response
from fastapi.responses import JSONResponse, StreamingResponse
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest

from roomsense.formats.export_forms import MEDIA_TYPES
from roomsense.labels import label_sets
from roomsense.service import housekeeping
from roomsense.service.engine import Engine
from roomsense.service.scenes import Export
from roomsense.service.upload import segment_upload
from roomsense.service.waiting import in_pool, while_connected
from roomsense.support.pools import Work

_CHUNK_BYTES = 1 << 18


def guarded_routes(engine: Engine) -> APIRouter:
    async def check_access(request: Request) -> None:
        engine.access.check_request(request)

    router = APIRouter(dependencies=[Depends(check_access)])

    @router.get("/metrics")
    async def metrics() -> Response:
        content = await in_pool(Work.READING, generate_latest, engine.metrics.registry)
        return Response(content, media_type=CONTENT_TYPE_LATEST)

    @router.get("/v1/models")
    async def models() -> dict[str, Any]:
        loaded = {
            name: {set_name: each.classes for set_name, each in label_sets(model.classes).items()}
            for name, model in engine.models.loaded.items()
        }
        default = engine.models.default.name
        return {"default": default, "models": engine.models.names, "labels": loaded}

    @router.post("/v1/segment")
    async def segment(request: Request) -> Response:
        return await segment_upload(request, engine)

    @router.get("/v1/segment")
    async def segment_progress(job: str = "") -> Response:
        done = engine.upload_jobs.done(job)
        return JSONResponse({"done": done}, headers={"Cache-Control": "no-store"})

    @router.get("/v1/rooms")
    async def list_rooms() -> Response:
        return JSONResponse({"rooms": await housekeeping.run(engine.rooms.entries())})

    # The name is a parameter, as on the stream, so that a load balancer can route on it.
    @router.get("/v1/rooms/export")
    async def export(
        request: Request,
        room: str = "",
        session: str = "",
        format: str = "ply",
        labels: str | None = None,
    ) -> Response:
        read = (
            partial(engine.sessions.room_of, session)
            if session
            else partial(engine.rooms.read, room)
        )
        exporting = housekeeping.run(engine.scenes.export(read, format, labels))
        made = await while_connected(request, exporting)
        headers = {
            "Content-Disposition": f'attachment; filename="room.{format}"',
            "Content-Length": str(len(made.content)),
            "Cache-Control": "no-store",
        }
        return StreamingResponse(_chunks(made), 200, headers, MEDIA_TYPES[format])

    @router.delete("/v1/rooms", status_code=204)
    async def delete(room: str = "") -> None:
        await asyncio.shield(housekeeping.run(engine.rooms.delete(room)))
        engine.sessions.notify(came_or_went=True)

    return router


async def _chunks(export: Export) -> AsyncIterator[bytes]:
    """In pieces, or the ASGI server would keep a copy of it all for each slow client."""
    for start in range(0, len(export.content), _CHUNK_BYTES):
        yield export.content[start : start + _CHUNK_BYTES]
        await asyncio.sleep(0)  # A quick client never makes the server wait, and frames would.
