"""Live indoor labels for AR depth."""

import os
from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from roomsense.client.connection import Client
    from roomsense.errors import InputError, RoomsenseError
    from roomsense.frame import Camera, Frame
    from roomsense.pipeline import Pipeline
    from roomsense.result import Result
    from roomsense.scans import label
    from roomsense.segmenters.models import load_model
    from roomsense.slimmer import Slimmer

# onnxruntime reports to its makers unless this is set before it starts.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")

__all__ = [
    "Camera", "Client", "Frame", "InputError", "Pipeline", "Result", "RoomsenseError", "Slimmer",
    "label", "load_model",
]  # fmt: skip

# Imported on first use, so that `roomsense --help` does not wait for Numba.
_HOMES = {
    "Camera": "frame",
    "Client": "client.connection",
    "Frame": "frame",
    "InputError": "errors",
    "Pipeline": "pipeline",
    "Result": "result",
    "RoomsenseError": "errors",
    "Slimmer": "slimmer",
    "label": "scans",
    "load_model": "segmenters.models",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'roomsense' has no attribute {name!r}")
    return getattr(import_module(f"roomsense.{_HOMES[name]}"), name)
