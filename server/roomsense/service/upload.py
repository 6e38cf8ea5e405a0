"""POST /v1/segment: a scan or a recording in, and its labelled points, scene or plan out."""

import asyncio
import re
import tempfile
from collections.abc import AsyncIterator
from functools import partial
from pathlib import Path, PurePosixPath
from typing import Annotated, BinaryIO, Literal, NamedTuple

from fastapi import Request, Response
from fastapi.responses import StreamingResponse
from pydantic import Field, ValidationError
from starlette.requests import ClientDisconnect

from roomsense.formats.export_forms import MEDIA_TYPES, check_form
from roomsense.formats.guards import limited_to, reading
from roomsense.formats.recording import Recording
from roomsense.formats.recordings.session_file import is_session
from roomsense.formats.scans import SUFFIXES, sniff_suffix
from roomsense.frames.orientation import Orientation
from roomsense.pipeline.sources import Source, open_source
from roomsense.protocol.limits import MAX_UPLOAD_BYTES, MAX_UPLOAD_POINTS
from roomsense.scene.export import export_room
from roomsense.segmenters.models import Model
from roomsense.segmenters.sparse import SparseSegmenter
from roomsense.service.engine import MOST_UPLOADS, Engine
from roomsense.service.scenes import stopping_error
from roomsense.service.upload_progress import UploadProgress
from roomsense.service.waiting import in_pool, while_connected
from roomsense.support.errors import InputError, RoomsenseError
from roomsense.support.pools import POOLS, Work
from roomsense.support.progress import reporting_to
from roomsense.support.schema import Strict, describe
from roomsense.support.terminal import escaped, megabytes
from roomsense.support.threads import expect_competition

_STALL_SECONDS = 30
_READ_BYTES_A_POINT, _TILED_BYTES_A_POINT, _WHOLE_BYTES_A_POINT = 30, 130, 350
_ROOM_BYTES_A_POINT = 400
_VIEWS_BYTES = 200 << 20  # for drawing and labelling views of one tile
_RECORDING_BYTES = 400 << 20  # for its room and its gathered points
_SHARING_SECONDS = 5  # longer than the time between two reports of progress


class _Query(Strict):
    model: str | None = None
    labels: str | None = None
    up: Literal["auto", "x", "y", "z", "-x", "-y", "-z"] = "auto"
    unit: Literal["auto", "m", "cm", "mm", "ft", "in"] = "auto"
    name: Annotated[str, Field(max_length=255)] | None = None  # of the user's file
    format: str = "ply"
    class_colors: bool = False
    job: Annotated[str, Field(min_length=1, max_length=64)] | None = None


class _Answer(NamedTuple):
    file: BinaryIO  # It has no name, so it leaves nothing if the client goes.
    orientation: Orientation


async def segment_upload(request: Request, engine: Engine) -> Response:
    query = _read_query(request)
    check_form(query.format)
    if not engine.upload_places.acquire(blocking=False):
        raise InputError(f"the limit of {MOST_UPLOADS} uploads at once is reached", "server_full")
    try:
        with engine.upload_jobs.tracked(query.job) as progress:
            file, orientation = await _receive_and_segment(request, query, engine, progress)
    except OSError as error:
        raise RoomsenseError(f"cannot store the upload: {error.strerror}") from error
    finally:
        engine.upload_places.release()
    size = {"Content-Length": str(await in_pool(Work.UPLOAD_FILES, file.tell))}
    saving = {"Content-Disposition": f'attachment; filename="labelled.{query.format}"'}
    return StreamingResponse(
        _chunks(file),
        200,
        size | saving | {"Roomsense-Scan": str(orientation)},
        MEDIA_TYPES[query.format],
    )


async def _receive_and_segment(
    request: Request, query: _Query, engine: Engine, progress: UploadProgress
) -> _Answer:
    # It gets a folder of its own, as an OBJ may name files beside it.
    folder = await in_pool(Work.UPLOAD_FILES, tempfile.TemporaryDirectory, None, "roomsense-")
    path = Path(folder.name, "upload")
    try:
        await _receive(request, path)
        labelling = in_pool(Work.UPLOADS, _segment_within_limit, path, query, engine, progress)
        return await while_connected(request, labelling, progress.abandon)
    except RoomsenseError as error:
        stored, name = re.escape(str(path)) + r"(\.\w+)?", escaped(query.name or "the upload")
        raise InputError(re.sub(stored, lambda _: name, str(error)), error.code) from error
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
        f"the upload is over the limit of {megabytes(MAX_UPLOAD_BYTES)}: use `roomsense segment`",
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


def _segment_within_limit(
    path: Path, query: _Query, engine: Engine, progress: UploadProgress
) -> _Answer:
    """A file with more points than could be labelled is refused before it is unpacked."""
    spare = engine.memory.require(path.stat().st_size, "this upload")
    most = min(spare // (_READ_BYTES_A_POINT + _TILED_BYTES_A_POINT), MAX_UPLOAD_POINTS)
    try:
        with limited_to(most):
            source = open_source(_with_its_suffix(path, query.name), query.up, query.unit)
            return _segment(source, query, engine, progress)
    except InputError as error:
        if error.code == "too_large" and most < MAX_UPLOAD_POINTS:
            raise InputError(f"{error}, or raise the server's --memory-mb", error.code) from error
        raise


def _with_its_suffix(path: Path, name: str | None) -> Path:
    with reading(path), path.open("rb") as file:
        suffix = PurePosixPath(name or "").suffix.lower()
        if suffix not in (*SUFFIXES, ".r3d"):
            suffix = "" if is_session(path) else sniff_suffix(file.read(4096))
    return path.rename(path.with_suffix(suffix))


def _segment(source: Source, query: _Query, engine: Engine, progress: UploadProgress) -> _Answer:
    model = engine.models.model(source.model_name(query.model or engine.models.default.name))
    model.label_set(query.labels)  # A wrong name is refused before the long work.
    with (
        engine.memory.reserved(*_memory_for(source, model, query.format)),
        reporting_to(partial(_advance, progress, engine)),
    ):
        _advance(progress, engine, 0, 1)
        if query.format != "ply":
            room = source.room(model, None)
            content = export_room(room, query.format, query.labels, None, source.orientation)
            (output := tempfile.TemporaryFile()).write(content)  # noqa: SIM115 (`_chunks` closes it)
            return _Answer(output, source.orientation)
        cloud = source.label(model, query.labels, None)
        output = tempfile.TemporaryFile()  # noqa: SIM115 (`_chunks` closes it)
        (cloud.in_class_colors() if query.class_colors else cloud).save(output)
    return _Answer(output, cloud.orientation)


def _memory_for(source: Source, model: Model, form: str) -> tuple[int, str]:
    """How many bytes the work takes, and what it is."""
    if isinstance(source.content, Recording):
        return _RECORDING_BYTES, "a recording"
    points = source.content.frame.shape[0]
    # The sparse network works through a scan in tiles, and the others take it whole.
    is_tiled = isinstance(model.without_image, SparseSegmenter)
    size = points * (_TILED_BYTES_A_POINT if is_tiled else _WHOLE_BYTES_A_POINT)
    if source.content.scan.colors is not None and model.with_image[0].uses_image:
        size += _VIEWS_BYTES
    if form != "ply":
        size += _VIEWS_BYTES + points * _ROOM_BYTES_A_POINT
    return size, f"a scan of {points:,} points"


def _advance(progress: UploadProgress, engine: Engine, more: int, total: int) -> None:
    """A building takes minutes, so the work makes way for phones, and ends if nobody waits."""
    if progress.is_abandoned:
        raise InputError("the client has gone", "idle")
    if engine.is_stopping:
        raise stopping_error()
    if engine.sessions.connected:
        expect_competition(_SHARING_SECONDS)
    progress.done += more / total


async def _chunks(file: BinaryIO) -> AsyncIterator[bytes]:
    try:
        await in_pool(Work.UPLOAD_FILES, file.seek, 0)
        while chunk := await in_pool(Work.UPLOAD_FILES, file.read, 1 << 20):
            yield chunk
    finally:
        POOLS.submit(Work.UPLOAD_FILES, file.close)
