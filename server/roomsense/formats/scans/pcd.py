"""The Point Cloud Library's PCD: ascii, binary and binary_compressed."""

import io
import struct
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import BinaryIO

import numpy as np

from roomsense.formats.columns import narrowed, scan_from_columns, scan_from_records
from roomsense.formats.guards import check_complete, check_count
from roomsense.formats.records import (
    bytes_left,
    check_width,
    header_lines,
    read_records,
    read_struct,
    short_lines,
    text_records,
)
from roomsense.formats.scan import Scan
from roomsense.support.arrays import Array
from roomsense.support.errors import InputError

_MAX_LZF_GROWTH = 88  # Three bytes stand for at most 264.


def read_pcd(path: Path) -> Scan:
    with path.open("rb") as file:
        header = _header(file)
        if "POINTS" in header:
            count = int(header["POINTS"][0])
        else:
            count = int(header["WIDTH"][0]) * int(header["HEIGHT"][0])
        check_count(count)
        match header["DATA"]:
            case ["binary"]:
                return scan_from_records(read_records(file, _row_type(header), count))
            case ["binary_compressed"]:
                return scan_from_columns(_compressed_columns(file, _row_type(header), count))
            case ["ascii"]:
                return _text_scan(file, header, count)
            case other:
                raise InputError(f"its DATA is {' '.join(other)!r}, which is not a PCD encoding")


def _header(file: BinaryIO) -> dict[str, list[str]]:
    header: dict[str, list[str]] = {}
    lines = header_lines(file)
    while "DATA" not in header:
        key, *values = next(lines).split()
        header[key.upper()] = values
    return header


def _row_type(header: dict[str, list[str]], every_kind: str | None = None) -> np.dtype:
    names = header["FIELDS"]
    check_width(len(names))
    described = header["TYPE"], header["SIZE"], header.get("COUNT", ["1"] * len(names))
    if any(len(values) != len(names) for values in described):
        raise InputError("its FIELDS, TYPE, SIZE and COUNT differ in length")
    return np.dtype(
        [
            (
                f"padding{index}" if name == "_" else name,
                every_kind or f"<{kind.lower()}{size}",
                () if count == "1" else (int(count),),
            )
            for index, (name, kind, size, count) in enumerate(zip(names, *described, strict=True))
        ]
    )


def _text_scan(file: BinaryIO, header: dict[str, list[str]], count: int) -> Scan:
    with io.TextIOWrapper(file, "ascii", "replace") as text:
        rows = text_records(filter(str.strip, short_lines(text)), _row_type(header, "f8"), count)
    scan = scan_from_records(rows)
    single = header["SIZE"][0] == "4"
    return replace(scan, points=narrowed(scan.points)) if single else scan


def _compressed_columns(file: BinaryIO, row_type: np.dtype, count: int) -> list[tuple[str, Array]]:
    """One LZF block, which holds each field's values in turn."""
    from imagecodecs import LzfError, lzf_decode

    packed, size = read_struct(file, struct.Struct("<II"), "bytes of block sizes")
    check_complete(bytes_left(file), packed, "compressed bytes")
    if size != count * row_type.itemsize or size > packed * _MAX_LZF_GROWTH:
        raise InputError(f"its compressed block cannot hold the {count:,} points of its header")
    check_count(size, "unpacked bytes")
    content = b""
    with suppress(LzfError):
        content = lzf_decode(file.read(packed), out=size) if size else b""
    if len(content) != size:
        raise InputError("its compressed block is damaged")
    return [
        (name, np.frombuffer(content, kind, count, offset * count))
        for name, (kind, offset, *_) in (row_type.fields or {}).items()
    ]
