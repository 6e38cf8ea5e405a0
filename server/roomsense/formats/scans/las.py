"""LAS and LAZ."""

import struct
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from roomsense.formats.columns import CHANNELS, color_bytes
from roomsense.formats.guards import check_complete, check_count
from roomsense.formats.records import bytes_left, read_struct
from roomsense.formats.scan import Scan
from roomsense.formats.scans.laz import check_chunks, decompressing
from roomsense.support.errors import InputError

_BYTES_AT_ONCE = 1 << 24
_START = struct.Struct("<4s92xII")  # signature, where the points start, and the number of records
_RECORD_HEADER_BYTES = 54


def read_las(path: Path) -> Scan:
    import laspy

    with path.open("rb") as file:
        _check_start(file)
        reader = laspy.open(file, laz_backend=laspy.LazBackend.Lazrs, read_evlrs=False)
        header = reader.header
        check_count(count := header.point_count)
        if not header.are_points_compressed:
            check_complete(bytes_left(file) // header.point_format.size, count)
            return _scan(reader)
        check_count(count * header.point_format.size, "unpacked bytes")
        with decompressing():
            check_chunks(file, header)
            file.seek(header.offset_to_point_data)
            return _scan(reader)


def _check_start(file: BinaryIO) -> None:
    """laspy reads as many bytes and records as the header asks for, even past the file's end."""
    size = bytes_left(file)
    signature, start, records = read_struct(file, _START, "header bytes")
    if signature != b"LASF":
        raise InputError("it does not start with 'LASF'")
    check_complete(size, start, "header bytes")
    check_complete(start // _RECORD_HEADER_BYTES, records, "header records")
    check_count(records, "parts")
    file.seek(0)


def _scan(reader: Any) -> Scan:
    count, point_format = reader.header.point_count, reader.header.point_format
    channels = CHANNELS if "red" in point_format.dimension_names else ()
    points, colors = np.empty((count, 3)), np.empty((count, len(channels)), np.uint16)
    done = 0
    for chunk in reader.chunk_iterator(_BYTES_AT_ONCE // point_format.size):
        rows = slice(done, done + len(chunk))
        for axis, values in enumerate((chunk.x, chunk.y, chunk.z)):
            points[rows, axis] = values
        for index, name in enumerate(channels):
            colors[rows, index] = chunk[name]
        done = rows.stop
    check_complete(done, count)
    return Scan(points, color_bytes(colors))
