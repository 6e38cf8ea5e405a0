"""Files with a text header and then a known number of rows, as PLY, PCD and NPY are."""

import os
import struct
from collections.abc import Iterator
from itertools import chain, islice
from typing import Any, BinaryIO, TextIO

import numpy as np

from roomsense.formats.guards import check_complete
from roomsense.formats.numbers import read_numbers
from roomsense.support.arrays import Array
from roomsense.support.errors import InputError

MAX_COLUMNS = 1024

_MAX_HEADER_BYTES = 1 << 20
_MAX_LINE = 1 << 16
_LINES_AT_ONCE = 1 << 16


def header_lines(file: BinaryIO) -> Iterator[str]:
    """The header's lines that are not empty. Reading on to the end of the file is an error."""
    while line := file.readline(max(_MAX_HEADER_BYTES - file.tell(), 0)):
        if text := line.decode("utf-8-sig", "replace").strip():
            yield text
    raise InputError("its header never ends" if file.tell() else "it is empty")


def short_lines(file: TextIO) -> Iterator[str]:
    """The lines without their endings. A very long one is refused, as splitting it takes memory."""
    return chain.from_iterable(_line_blocks(file))


def _line_blocks(file: TextIO) -> Iterator[list[str]]:
    while text := file.read(4 * _MAX_LINE) + file.readline(_MAX_LINE + 1):
        lines = text.removesuffix("\n").split("\n")
        check_line(max(map(len, lines)))
        yield lines


def check_line(length: int) -> None:
    if length > _MAX_LINE:
        raise InputError(f"it has a line of over {_MAX_LINE:,} characters", "too_large")


def check_width(count: int) -> None:
    if count > MAX_COLUMNS:
        raise InputError(
            f"it has {count:,} columns, over the limit of {MAX_COLUMNS:,}", "too_large"
        )


def bytes_left(file: BinaryIO) -> int:
    return os.fstat(file.fileno()).st_size - file.tell()


def read_struct(file: BinaryIO, layout: struct.Struct, what: str) -> tuple[Any, ...]:
    check_complete(len(content := file.read(layout.size)), layout.size, what)
    return layout.unpack(content)


def read_records(file: BinaryIO, row_type: np.dtype, count: int, what: str = "points") -> Array:
    if row_type.itemsize:
        check_complete(bytes_left(file) // row_type.itemsize, count, what)
    return np.fromfile(file, row_type, count) if row_type.itemsize else np.empty(0, row_type)


def text_records(
    lines: Iterator[str], row_type: np.dtype, count: int, what: str = "points"
) -> Array:
    if row_type.itemsize > 8 * _MAX_LINE:
        raise InputError(f"its header gives its {what} more values than a line can hold")
    blocks, done = [np.empty(0, row_type)], 0
    while block := list(islice(lines, min(_LINES_AT_ONCE, count - done))):
        # Writers that follow the system's locale leave decimal commas.
        if "," in "".join(block):
            block = [line.replace(",", ".") for line in block]
        try:
            blocks.append(_as_records(block, row_type))
        except ValueError as error:
            bad = next(i for i, line in enumerate(block) if not _fits(line, row_type))
            raise InputError(
                f"it is truncated or damaged at row {done + bad + 1:,} of its {count:,} {what}: "
                f"{block[bad].strip()[:80]!r} does not match the header"
            ) from error
        done += len(block)
    check_complete(done, count, what)
    return np.concatenate(blocks)


def _as_records(lines: list[str], row_type: np.dtype) -> Array:
    """Parse the lines as rows of `row_type`, all of whose fields must be float64."""
    table = read_numbers(lines)
    if table.shape[1] * 8 != row_type.itemsize:
        raise ValueError
    return table.view(row_type).reshape(-1)


def _fits(line: str, row_type: np.dtype) -> bool:
    try:
        _as_records([line], row_type)
    except ValueError:
        return False
    return True
