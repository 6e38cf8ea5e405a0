"""Checks on a LAZ's sizes: lazrs allocates what they ask, and ends the process if it cannot."""

import os
import struct
from typing import Any, BinaryIO

from roomsense.formats.guards import check_complete
from roomsense.formats.records import bytes_left, read_struct
from roomsense.support.errors import InputError

_MAX_POINT_BYTES = 1024  # The decoder needs kilobytes of tables for each byte of a point.
_SETTINGS = struct.Struct("<H30xH")  # the compressor, and the number of items in a point
_ITEM = struct.Struct("<HH2x")  # type and size
_OFFSET = struct.Struct("<q")
_TABLE_START = struct.Struct("<4xI")  # the number of chunks
_UNCHUNKED = 1
# Point formats 6 and up have this many layers for each item type, and one for each extra byte.
_LAYERS, _EXTRA_BYTES = {10: 9, 11: 1, 12: 2, 13: 1}, 14


def check_chunks(file: BinaryIO, header: Any) -> None:
    """Check the chunks' sizes. `file` must be at the point data, and is left at any position."""
    import lazrs

    point_format, start = header.point_format, file.tell()
    if point_format.size > _MAX_POINT_BYTES:
        raise InputError(
            f"its points have {point_format.size} bytes each, over the limit of {_MAX_POINT_BYTES}",
            "too_large",
        )
    settings = header.vlrs[header.vlrs.index("LasZipVlr")].record_data
    usual = lazrs.LazVlr.new_for_compression(point_format.id, point_format.num_extra_bytes)
    if (items := _items(settings)) != _items(usual.record_data()):
        raise InputError("its compression settings do not match its point format")
    layers = sum(size if kind == _EXTRA_BYTES else _LAYERS.get(kind, 0) for kind, size in items)
    unchunked = _SETTINGS.unpack_from(settings)[0] == _UNCHUNKED
    if not header.point_count or (unchunked and not layers):
        return
    if unchunked:
        raise InputError("its compression settings do not match its point format")
    _check_table_size(file, point_format.size)
    file.seek(start)
    chunks = lazrs.read_chunk_table(file, lazrs.LazVlr(settings))
    check_complete(sum(points for points, _ in chunks), header.point_count)
    if layers:
        file.seek(start + _OFFSET.size)
        _check_layers(file, chunks, struct.Struct(f"<{point_format.size + 4}x{layers}I"))


def _items(settings: bytes) -> list[tuple[int, int]]:
    count = _SETTINGS.unpack_from(settings)[1]
    return [_ITEM.unpack_from(settings, _SETTINGS.size + i * _ITEM.size) for i in range(count)]


def _check_table_size(file: BinaryIO, point_bytes: int) -> None:
    start, size = file.tell(), file.tell() + bytes_left(file)
    (offset,) = read_struct(file, _OFFSET, "bytes of offset")
    if offset <= start:  # A writer that could not seek back puts the offset at the end.
        file.seek(-_OFFSET.size, os.SEEK_END)
        (offset,) = read_struct(file, _OFFSET, "bytes of offset")
    if not start < offset <= size - _TABLE_START.size:
        raise InputError("it is truncated: its table of chunks is missing")
    file.seek(offset)
    (count,) = read_struct(file, _TABLE_START, "bytes of table")
    # A chunk starts with one whole point; the last may be empty.
    check_complete(size // point_bytes + 1, count, "chunks")


def _check_layers(file: BinaryIO, chunks: list[tuple[int, int]], head: struct.Struct) -> None:
    """A chunk is its first point, its number of points, each layer's size, and the layers."""
    for index, (points, size) in enumerate(chunks):
        if (points, size, index) == (0, 0, len(chunks) - 1):
            break
        layer_bytes = sum(read_struct(file, head, "bytes of a chunk"))
        if not points or head.size + layer_bytes != size or layer_bytes > bytes_left(file):
            raise InputError(f"its chunk {index + 1} is truncated or damaged")
        file.seek(layer_bytes, os.SEEK_CUR)
