"""Live indoor labels for AR depth."""

import os
from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from roomsense.client.async_client import AsyncClient
    from roomsense.client.connection import Client
    from roomsense.frames.frame import Camera, Frame
    from roomsense.frames.result import Result
    from roomsense.pipeline.pipeline import Pipeline
    from roomsense.pipeline.scans import label
    from roomsense.pipeline.slimmer import Slimmer
    from roomsense.segmenters.models import load_model
    from roomsense.support.errors import InputError, RoomsenseError

# onnxruntime reports to its makers unless this is set before it starts.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")

__all__ = [
    "AsyncClient", "Camera", "Client", "Frame", "InputError", "Pipeline", "Result",
    "RoomsenseError", "Slimmer", "label", "load_model",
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
    "label": "pipeline.scans",
    "load_model": "segmenters.models",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'roomsense' has no attribute {name!r}")
    return getattr(import_module(f"roomsense.{_HOMES[name]}"), name)
