"""Live indoor labels for AR depth."""

import os
from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from roomsense.client.async_client import AsyncClient
    from roomsense.client.connection import Client
    from roomsense.formats.recordings import open_recording
    from roomsense.formats.scans import read_scan
    from roomsense.frames.frame import Camera, Frame
    from roomsense.frames.result import Result
    from roomsense.pipeline.pipeline import Pipeline
    from roomsense.pipeline.scans import label, scene_of
    from roomsense.pipeline.slimmer import Slimmer
    from roomsense.segmenters.models import load_model
    from roomsense.service.app import create_app
    from roomsense.support.errors import InputError, RoomsenseError

# onnxruntime reports to its makers unless this is set before it starts.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")

__all__ = [
    "AsyncClient", "Camera", "Client", "Frame", "InputError", "Pipeline", "Result",
    "RoomsenseError", "Slimmer", "create_app", "label", "load_model", "open_recording", "read_scan",
    "scene_of",
]  # fmt: skip

# Imported on first use, so that `roomsense --help` does not wait for Numba.
_HOMES = {
    "AsyncClient": "client.async_client",
    "Camera": "frames.frame",
    "Client": "client.connection",
    "Frame": "frames.frame",
    "InputError": "support.errors",
    "Pipeline": "pipeline.pipeline",
    "Result": "frames.result",
    "RoomsenseError": "support.errors",
    "Slimmer": "pipeline.slimmer",
    "create_app": "service.app",
    "label": "pipeline.scans",
    "load_model": "segmenters.models",
    "open_recording": "formats.recordings",
    "read_scan": "formats.scans",
    "scene_of": "pipeline.scans",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'roomsense' has no attribute {name!r}")
    return getattr(import_module(f"roomsense.{_HOMES[name]}"), name)
