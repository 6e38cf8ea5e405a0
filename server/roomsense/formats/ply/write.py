"""Labelled points and faces as binary PLY."""

from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from pathlib import Path
from typing import BinaryIO
from urllib.parse import quote

import numpy as np

from roomsense.frames.orientation import Orientation
from roomsense.support.arrays import Array, Bytes
from roomsense.support.atomic import replacing

Columns = dict[str, Array]  # One with two axes is a list of vertex numbers.

_TYPE_NAMES = {"<f4": "float", "<f8": "double", "u1": "uchar"}
_ROWS_AT_ONCE = 1 << 18


def labelled_columns(
    points: Array | None, colors: Bytes | None, labels: Bytes, confidence: Bytes
) -> Columns:
    columns = {} if points is None else dict(zip("xyz", points.T, strict=True))
    if colors is not None:
        columns |= dict(zip(("red", "green", "blue"), colors.T, strict=True))
    return columns | {"label": labels, "confidence": confidence}


def write_ply(
    target: Path | BinaryIO, elements: Mapping[str, Columns], classes: Sequence[str] = (),
    orientation: Orientation | None = None,
) -> None:  # fmt: skip
    """Points keep their own precision. A path gets the whole file or stays as it was."""
    header = ["ply", "format binary_little_endian 1.0"]
    header += [f"comment class {index} {_escaped(name)}" for index, name in enumerate(classes)]
    if orientation is not None:
        numbers = " ".join(f"{number + 0:.9g}" for number in orientation.to_level.flat)
        header += [f"comment scan {orientation}", f"comment to_level {numbers}"]
    for element, columns in elements.items():
        if len(counts := set(map(len, columns.values()))) > 1:
            raise ValueError(f"the columns of {element} differ in length")
        header.append(f"element {element} {counts.pop()}")
        header += [f"property {_type_name(*column)} {column[0]}" for column in columns.items()]
    with replacing(target) if isinstance(target, Path) else nullcontext(target) as file:
        file.write("\n".join([*header, "end_header\n"]).encode("ascii"))
        for columns in elements.values():
            _write_rows(file, columns)


def _kind(name: str, values: Array) -> str:
    if name not in ("x", "y", "z"):
        return "u1"
    return "<f4" if np.can_cast(values.dtype, np.float32) else "<f8"


def _type_name(name: str, values: Array) -> str:
    return "list uchar int" if values.ndim > 1 else _TYPE_NAMES[_kind(name, values)]


def _write_rows(file: BinaryIO, columns: Columns) -> None:
    fields: list[tuple[str, str, Array]] = []
    for name, values in columns.items():
        if values.ndim > 1:
            fields.append(("sides", "u1", np.broadcast_to(values.shape[1], len(values))))
        fields.append((name, "<i4" if values.ndim > 1 else _kind(name, values), values))
    row_type = np.dtype([(name, kind, values.shape[1:]) for name, kind, values in fields])
    for start in range(0, count := len(values), _ROWS_AT_ONCE):
        rows = np.empty(min(_ROWS_AT_ONCE, count - start), row_type)
        for name, _, values in fields:
            rows[name] = values[start : start + len(rows)]
        file.write(rows.tobytes())


def _escaped(name: str) -> str:
    """A name as one line of ASCII. Some readers stop at any "end_header", even in a comment."""
    return quote(name, safe=" /()&+,:'", errors="replace").replace("end_header", "end%5Fheader")
