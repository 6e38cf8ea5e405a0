"""POST /v1/segment: a scan file in, a labelled PLY out."""

import asyncio
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import BinaryIO, Literal

from fastapi import Request, Response
from fastapi.responses import StreamingResponse
from pydantic import ValidationError
from starlette.requests import ClientDisconnect

from roomsense.formats.labelled_cloud import LabelledCloud
from roomsense.formats.scans import read_scan, sniff_suffix
from roomsense.pipeline.scans import label_scan
from roomsense.protocol.limits import MAX_UPLOAD_BYTES, MAX_UPLOAD_POINTS
from roomsense.segmenters.models import for_bare_clouds
from roomsense.service.engine import Engine
from roomsense.support.errors import InputError, RoomsenseError
from roomsense.support.schema import Strict, describe

_MOST_WAITING, _STALL_SECONDS = 8, 30
_SAVING = {"Content-Disposition": 'attachment; filename="labelled.ply"'}


class _Query(Strict):
    model: str | None = None
    labels: str | None = None
    up: Literal["auto", "y", "z"] = "auto"
    unit: Literal["m", "cm", "mm", "ft"] = "m"
    class_colors: bool = False


async def segment_upload(request: Request, engine: Engine) -> Response:
    query = _read_query(request)
    if engine.uploads_waiting >= _MOST_WAITING:
        raise InputError(f"the limit of {_MOST_WAITING} uploads at once is reached", "server_full")
    engine.uploads_waiting += 1
    try:
        # A folder of its own, as an OBJ may name files beside it.
        with tempfile.TemporaryDirectory(prefix="roomsense-") as folder:
            await _receive(request, Path(folder, "upload"))
            file = await asyncio.get_running_loop().run_in_executor(
                engine.uploads, _segment, Path(folder, "upload"), query, engine
            )
        size = {"Content-Length": str(file.tell())}
        return StreamingResponse(_chunks(file), 200, size | _SAVING, "application/octet-stream")
    except RoomsenseError as error:
        raise InputError(str(error).replace(f"{folder}/", ""), error.code) from error
    except OSError as error:
        raise RoomsenseError(f"cannot store the upload: {error.strerror}") from error
    finally:
        engine.uploads_waiting -= 1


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
    chunks = request.stream()
    try:
        with path.open("wb") as file:
            while chunk := await asyncio.wait_for(anext(chunks), _STALL_SECONDS):
                if file.tell() + len(chunk) > MAX_UPLOAD_BYTES:
                    raise too_large
                file.write(chunk)
    except (TimeoutError, ClientDisconnect):
        raise InputError(f"the upload stalled for {_STALL_SECONDS} s", "idle") from None


def _segment(path: Path, query: _Query, engine: Engine) -> BinaryIO:
    """The labelled PLY, in a file without a name, which leaves nothing if the client goes."""
    model = engine.shelf.model(str(for_bare_clouds(query.model or engine.shelf.default.name)))
    with path.open("rb") as file:
        suffix = sniff_suffix(file.read(4096))
    scan = read_scan(path.rename(path.with_suffix(suffix)), MAX_UPLOAD_POINTS)
    result, up = label_scan(scan, query.up, query.unit, model, query.labels, None)
    colors = None if query.class_colors else scan.colors
    output = tempfile.TemporaryFile()  # noqa: SIM115 (`_chunks` closes it)
    LabelledCloud(scan.points, result.labels, result.confidence, result.classes, up, colors).save(
        output
    )
    return output


def _chunks(file: BinaryIO) -> Iterator[bytes]:
    with file:
        file.seek(0)
        yield from iter(partial(file.read, 1 << 20), b"")
