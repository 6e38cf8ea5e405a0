"""LAS and LAZ."""

import re
import struct
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from roomsense.formats.columns import CHANNELS, color_bytes
from roomsense.formats.guards import check_complete, check_count, in_rust
from roomsense.formats.records import bytes_left, read_struct
from roomsense.formats.scan import Scan
from roomsense.formats.scans.laz import check_chunks
from roomsense.frames.orientation import Unit
from roomsense.support.errors import InputError

_BYTES_AT_ONCE = 1 << 24
_START = struct.Struct("<4s92xII")  # signature, where the points start, and the number of records
_RECORD_HEADER_BYTES = 54
_LATE_RECORD = struct.Struct("<2x16sHQ32x")  # its owner, its id, and the length of its content
_WKT_RECORD, _MAX_WKT_BYTES = (b"LASF_Projection", 2112), 1 << 16
# GeoTIFF's keys for the horizontal and the vertical unit, and EPSG's codes for units
_UNIT_KEYS, _METRES = (3076, 4099), {9001: 1, 9002: 0.3048, 9003: 1200 / 3937}
_WKT_LENGTH = re.compile(
    r'UNIT\[\s*"[^"]{0,40}?(?:met|f[eo]{2}t|ft)[^"]{0,40}"\s*,\s*([\d.]+)', re.I
)


def read_las(path: Path) -> Scan:
    import laspy

    with path.open("rb") as file:
        _check_start(file)
        reader = laspy.open(file, laz_backend=laspy.LazBackend.Lazrs, read_evlrs=False)
        header = reader.header
        check_count(count := header.point_count)
        unit = _declared_unit(file, header)
        file.seek(header.offset_to_point_data)
        if not header.are_points_compressed:
            check_complete(bytes_left(file) // header.point_format.size, count)
            return _scan(reader, unit)
        check_count(count * header.point_format.size, "unpacked bytes")
        with in_rust():
            check_chunks(file, header)
            file.seek(header.offset_to_point_data)
            return _scan(reader, unit)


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


def _declared_unit(file: BinaryIO, header: Any) -> Unit | None:
    """From the coordinate system, which is text (WKT) in newer files and GeoTIFF keys in older."""
    texts = [getattr(record, "string", "") for record in header.vlrs] + _late_wkt(file, header)
    # The horizontal system comes first and the vertical one last.
    lengths = [float(each) for text in texts for each in _WKT_LENGTH.findall(_after_datum(text))]
    keys = {k.id: k.value_offset for record in header.vlrs for k in getattr(record, "geo_keys", ())}
    lengths = lengths or [_METRES[keys[key]] for key in _UNIT_KEYS if keys.get(key) in _METRES]
    return (lengths[0], lengths[0], lengths[-1]) if lengths and min(lengths) > 0 else None


def _after_datum(wkt: str) -> str:
    """WKT 2 also gives units for the ellipsoid and the projection, before the axes' `CS`."""
    return "".join(re.split(r"\bCS\[", wkt, maxsplit=1)[-1:])


def _late_wkt(file: BinaryIO, header: Any) -> list[str]:
    """Version 1.4 may keep it after the points, where laspy would trust every record's length."""
    place, size = header.start_of_first_evlr, file.tell() + bytes_left(file)
    check_count(header.number_of_evlrs, "parts")
    for _ in range(header.number_of_evlrs):
        if place + _LATE_RECORD.size > size:
            break
        file.seek(place)
        owner, number, length = read_struct(file, _LATE_RECORD, "bytes")
        if (owner.rstrip(b"\0"), number) == _WKT_RECORD:
            return [file.read(min(length, _MAX_WKT_BYTES)).decode(errors="replace")]
        place += _LATE_RECORD.size + length
    return []


def _scan(reader: Any, unit: Unit | None) -> Scan:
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
    return Scan(points, color_bytes(colors), unit=unit)
