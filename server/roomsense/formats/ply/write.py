"""Labelled points as binary PLY."""

from collections.abc import Sequence
from contextlib import nullcontext
from pathlib import Path
from typing import BinaryIO
from urllib.parse import quote

import numpy as np

from roomsense.support.arrays import Array, Bytes
from roomsense.support.atomic import replacing

_TYPE_NAMES = {"<f4": "float", "<f8": "double", "u1": "uchar"}
_ROWS_AT_ONCE = 1 << 18


def write_labelled_ply(
    target: Path | BinaryIO,
    points: Array,
    labels: Bytes,
    confidence: Bytes,
    classes: Sequence[str],
    colors: Bytes | None = None,
) -> None:
    """Write the points at their own precision. A path gets the whole file or stays as it was."""
    real = "<f4" if np.can_cast(points.dtype, np.float32) else "<f8"
    columns = {name: (real, points[:, axis]) for axis, name in enumerate("xyz")}
    if colors is not None:
        columns |= {name: ("u1", colors[:, i]) for i, name in enumerate(("red", "green", "blue"))}
    columns |= {"label": ("u1", labels), "confidence": ("u1", confidence)}
    if any(values.shape != (len(points),) for _, values in columns.values()):
        raise ValueError("labels, confidence and colors need one entry for each point")
    header = [
        "ply",
        "format binary_little_endian 1.0",
        *(f"comment class {index} {_escaped(name)}" for index, name in enumerate(classes)),
        f"element vertex {len(points)}",
        *(f"property {_TYPE_NAMES[kind]} {name}" for name, (kind, _) in columns.items()),
        "end_header\n",
    ]
    row_type = np.dtype([(name, kind) for name, (kind, _) in columns.items()])
    with replacing(target) if isinstance(target, Path) else nullcontext(target) as file:
        file.write("\n".join(header).encode("ascii"))
        for start in range(0, len(points), _ROWS_AT_ONCE):
            rows = np.empty(min(_ROWS_AT_ONCE, len(points) - start), row_type)
            for name, (_, values) in columns.items():
                rows[name] = values[start : start + len(rows)]
            file.write(rows.tobytes())


def _escaped(name: str) -> str:
    """A name as one line of ASCII. Some readers stop at any "end_header", even in a comment."""
    return quote(name, safe=" /()&+,:'", errors="replace").replace("end_header", "end%5Fheader")
