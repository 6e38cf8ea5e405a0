"""POST /v1/segment: a scan file in, and its labelled points, scene or plan out."""

import asyncio
import tempfile
from collections.abc import AsyncIterator
from functools import partial
from pathlib import Path
from typing import Annotated, BinaryIO, Literal

from fastapi import Request, Response
from fastapi.responses import StreamingResponse
from pydantic import Field, ValidationError
from starlette.requests import ClientDisconnect

from roomsense.formats.export_forms import MEDIA_TYPES, check_form
from roomsense.formats.labelled_cloud import LabelledCloud
from roomsense.formats.scan import Scan
from roomsense.formats.scans import read_scan, sniff_suffix
from roomsense.pipeline.scans import for_scans, label_scan, room_of_scan
from roomsense.protocol.limits import MAX_UPLOAD_BYTES, MAX_UPLOAD_POINTS
from roomsense.scene.export import export_room
from roomsense.segmenters.sparse import SparseSegmenter
from roomsense.service.engine import MOST_UPLOADS, Engine
from roomsense.service.memory_limit import MemoryLimit
from roomsense.service.scenes import stopping_error
from roomsense.service.upload_progress import UploadProgress
from roomsense.service.waiting import in_pool, while_connected
from roomsense.support.errors import InputError, RoomsenseError
from roomsense.support.pools import POOLS, Work
from roomsense.support.progress import reporting_to
from roomsense.support.schema import Strict, describe
from roomsense.support.threads import expect_competition

_STALL_SECONDS = 30
_READ_BYTES_A_POINT, _TILED_BYTES_A_POINT, _WHOLE_BYTES_A_POINT = 30, 130, 350
_ROOM_BYTES_A_POINT = 400
_VIEWS_BYTES = 200 << 20  # for drawing and labelling views of one tile
_SHARING_SECONDS = 5  # longer than the time between two reports of progress


class _Query(Strict):
    model: str | None = None
    labels: str | None = None
    up: Literal["auto", "y", "z"] = "auto"
    unit: Literal["m", "cm", "mm", "ft"] = "m"
    format: str = "ply"
    class_colors: bool = False
    job: Annotated[str, Field(min_length=1, max_length=64)] | None = None


async def segment_upload(request: Request, engine: Engine) -> Response:
    query = _read_query(request)
    check_form(query.format)
    if not engine.upload_places.acquire(blocking=False):
        raise InputError(f"the limit of {MOST_UPLOADS} uploads at once is reached", "server_full")
    try:
        with engine.upload_jobs.tracked(query.job) as progress:
            file = await _receive_and_segment(request, query, engine, progress)
    except OSError as error:
        raise RoomsenseError(f"cannot store the upload: {error.strerror}") from error
    finally:
        engine.upload_places.release()
    size = {"Content-Length": str(await in_pool(Work.UPLOAD_FILES, file.tell))}
    saving = {"Content-Disposition": f'attachment; filename="labelled.{query.format}"'}
    return StreamingResponse(_chunks(file), 200, size | saving, MEDIA_TYPES[query.format])


async def _receive_and_segment(
    request: Request, query: _Query, engine: Engine, progress: UploadProgress
) -> BinaryIO:
    # It gets a folder of its own, as an OBJ may name files beside it.
    folder = await in_pool(Work.UPLOAD_FILES, tempfile.TemporaryDirectory, None, "roomsense-")
    try:
        await _receive(request, path := Path(folder.name, "upload"))
        labelling = in_pool(Work.UPLOADS, _segment, path, query, engine, progress)
        return await while_connected(request, labelling, progress.abandon)
    except RoomsenseError as error:
        raise InputError(str(error).replace(f"{folder.name}/", ""), error.code) from error
    finally:
        POOLS.submit(Work.UPLOAD_FILES, folder.cleanup)


def _read_query(request: Request) -> _Query:
    if request.headers.get("content-type", "").startswith("multipart/"):
        raise InputError(
            "send the file as the body (curl --data-binary), not as a form", "bad_file"
        )
    try:
        return _Query.model_validate(dict(request.query_params))
    except ValidationError as error:
        raise InputError(describe(error), "bad_option") from error


async def _receive(request: Request, path: Path) -> None:
    too_large = InputError(
        f"the upload is over the limit of {MAX_UPLOAD_BYTES} bytes: use `roomsense segment`",
        "too_large",
    )
    if int(request.headers.get("content-length", 0)) > MAX_UPLOAD_BYTES:
        raise too_large
    chunks, received = request.stream(), 0
    file = await in_pool(Work.UPLOAD_FILES, lambda: path.open("wb"))
    try:
        while chunk := await asyncio.wait_for(anext(chunks), _STALL_SECONDS):
            if (received := received + len(chunk)) > MAX_UPLOAD_BYTES:
                raise too_large
            await in_pool(Work.UPLOAD_FILES, file.write, chunk)
        await in_pool(Work.UPLOAD_FILES, file.flush)
    except TimeoutError, ClientDisconnect:
        raise InputError(f"the upload stalled for {_STALL_SECONDS} s", "idle") from None
    finally:
        POOLS.submit(Work.UPLOAD_FILES, file.close)


def _segment(path: Path, query: _Query, engine: Engine, progress: UploadProgress) -> BinaryIO:
    """The answer, in a file without a name, which leaves nothing if the client goes."""
    scan, name = _read_within_limit(path, engine.memory), query.model or engine.models.default.name
    model = engine.models.model(for_scans(name, scan.colors is not None))
    points = len(scan.points) + (0 if scan.surface is None else len(scan.surface.points))
    # The sparse network works through a scan in tiles, and the others take it whole.
    is_tiled = isinstance(model.without_image, SparseSegmenter)
    size = points * (_TILED_BYTES_A_POINT if is_tiled else _WHOLE_BYTES_A_POINT)
    if scan.colors is not None and model.with_image[0].uses_image:
        size += _VIEWS_BYTES
    if query.format != "ply":
        size += _VIEWS_BYTES + points * _ROOM_BYTES_A_POINT
    with (
        engine.memory.reserved(size, f"a scan of {points:,} points"),
        reporting_to(partial(_advance, progress, engine)),
    ):
        _advance(progress, engine, 0, 1)
        if query.format != "ply":
            model.label_set(query.labels)  # A wrong name is refused before the long work.
            room = room_of_scan(scan, query.up, query.unit, model, None)
            content = export_room(room, query.format, query.labels)
            (output := tempfile.TemporaryFile()).write(content)  # noqa: SIM115 (`_chunks` closes it)
            return output
        result, up = label_scan(scan, query.up, query.unit, model, query.labels, None)
        colors = None if query.class_colors else scan.colors
        cloud = LabelledCloud(
            scan.points, result.labels, result.confidence, result.classes, up, colors
        )
        output = tempfile.TemporaryFile()  # noqa: SIM115 (`_chunks` closes it)
        cloud.save(output)
    return output


def _advance(progress: UploadProgress, engine: Engine, more: int, total: int) -> None:
    """A building takes minutes, so the work makes way for phones, and ends if nobody waits."""
    if progress.is_abandoned:
        raise InputError("the client has gone", "idle")
    if engine.is_stopping:
        raise stopping_error()
    if engine.sessions.connected:
        expect_competition(_SHARING_SECONDS)
    progress.done += more / total


def _read_within_limit(path: Path, memory: MemoryLimit) -> Scan:
    """A scan with more points than could be labelled is refused before it is unpacked."""
    with path.open("rb") as file:
        suffix = sniff_suffix(file.read(4096))
    path = path.rename(path.with_suffix(suffix))
    spare = memory.require(path.stat().st_size, "this upload")
    most = min(spare // (_READ_BYTES_A_POINT + _TILED_BYTES_A_POINT), MAX_UPLOAD_POINTS)
    try:
        return read_scan(path, most)
    except InputError as error:
        if error.code == "too_large" and most < MAX_UPLOAD_POINTS:
            raise InputError(f"{error}, or raise the server's --memory-mb", error.code) from error
        raise


async def _chunks(file: BinaryIO) -> AsyncIterator[bytes]:
    try:
        await in_pool(Work.UPLOAD_FILES, file.seek, 0)
        while chunk := await in_pool(Work.UPLOAD_FILES, file.read, 1 << 20):
            yield chunk
    finally:
        POOLS.submit(Work.UPLOAD_FILES, file.close)
