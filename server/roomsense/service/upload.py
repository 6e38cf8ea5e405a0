"""POST /v1/segment: a scan file in, a labelled PLY out."""

import asyncio
import shutil
import tempfile
from pathlib import Path
from typing import Literal

from fastapi import Request, Response
from fastapi.responses import FileResponse, JSONResponse
from pydantic import ValidationError
from starlette.background import BackgroundTask

from roomsense.errors import InputError, ModelError
from roomsense.formats.scans import read_scan, sniff_suffix
from roomsense.labelled_cloud import LabelledCloud
from roomsense.scans import label_scan
from roomsense.schema import Strict, describe
from roomsense.segmenters.models import for_bare_clouds
from roomsense.service.engine import Engine
from roomsense.service.protocol import MAX_UPLOAD_BYTES


class _Query(Strict):
    model: str | None = None
    labels: str | None = None
    up: Literal["auto", "y", "z"] = "auto"
    unit: Literal["m", "cm", "mm", "ft"] = "m"
    class_colors: bool = False


async def segment_upload(request: Request, engine: Engine) -> Response:
    # A folder of its own, as an OBJ may name files beside it.
    folder = Path(tempfile.mkdtemp(prefix="roomsense-"))
    response: Response | None = None
    try:
        query = _read_query(request)
        await _receive(request, folder / "upload")
        loop = asyncio.get_running_loop()
        labelled = await loop.run_in_executor(
            engine.uploads, _segment, folder / "upload", query, engine
        )
        cleanup = BackgroundTask(shutil.rmtree, folder)
        response = FileResponse(labelled, filename="labelled.ply", background=cleanup)
        return response
    except (InputError, ModelError) as error:
        status = {"too_large": 413, "model_failed": 503}.get(error.code, 400)
        message = str(error).replace(f"{folder}/", "")
        return JSONResponse({"code": error.code, "message": message}, status)
    finally:
        if response is None:
            shutil.rmtree(folder)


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
    with path.open("wb") as file:
        async for chunk in request.stream():
            if file.tell() + len(chunk) > MAX_UPLOAD_BYTES:
                raise too_large
            file.write(chunk)


def _segment(path: Path, query: _Query, engine: Engine) -> Path:
    model = engine.model(str(for_bare_clouds(query.model or engine.default.name)))
    with path.open("rb") as file:
        suffix = sniff_suffix(file.read(4096))
    scan = read_scan(path.rename(path.with_suffix(suffix)))
    result, up = label_scan(scan, query.up, query.unit, model, query.labels, None)
    colors, output = None if query.class_colors else scan.colors, path.with_name("labelled.ply")
    LabelledCloud(scan.points, result.labels, result.confidence, result.classes, up, colors).save(
        output
    )
    return output
