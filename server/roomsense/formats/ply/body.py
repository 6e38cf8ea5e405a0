"""The rows of a PLY file's elements, in any layout that the format allows.

Text is first turned into a run of float64 values. From there on it is read as binary is.
"""

import io
from collections.abc import Iterator
from typing import BinaryIO, NamedTuple

import numpy as np

from roomsense.formats.guards import check_complete, check_count
from roomsense.formats.numbers import read_numbers
from roomsense.formats.ply.header import Element, Header
from roomsense.geometry.jit import kernel
from roomsense.support.arrays import Array, Bytes
from roomsense.support.errors import InputError

_CHARACTERS_AT_ONCE = 1 << 18
_LONGEST_NUMBER = 400


class Rows(NamedTuple):
    scalars: Array  # records
    lists: dict[str, tuple[Array, Array]]  # for each, the rows' lengths and all their values

    @property
    def names(self) -> tuple[str, ...]:
        return self.scalars.dtype.names or ()


def read_body(file: BinaryIO, header: Header, wanted: set[str]) -> dict[str, Rows]:
    """Reading binary stops after the last of the `wanted` elements."""
    body = np.fromfile(file, np.uint8) if header.is_binary else _text_values(file).view(np.uint8)
    found, left = dict[str, Rows](), wanted & {element.name for element in header.elements}
    for element in header.elements:
        if header.is_binary and not left:
            return found
        rows, size = _read_rows(body, element, header.is_binary)
        if element.name in left:
            found[element.name] = rows
        body, left = body[size:], left - {element.name}
    # Rows of text need not keep to lines, so only their total shows that the header is right.
    if len(body) and not header.is_binary:
        raise InputError(f"it holds {len(body) // 8:,} more values than its header describes")
    return found


def _read_rows(body: Bytes, element: Element, is_binary: bool) -> tuple[Rows, int]:
    """The rows at the start of `body`, and their size in bytes."""
    what = "points" if element.name == "vertex" else f"{element.name} rows"
    kinds = [np.dtype(p.kind if is_binary else "f8") for p in element.properties]
    length_kinds = [
        np.dtype(p.length_kind if is_binary else "f8") if p.length_kind else None
        for p in element.properties
    ]
    named = list(zip((p.name for p in element.properties), kinds, length_kinds, strict=True))
    row_type = np.dtype([(name, kind) for name, kind, length in named if length is None])
    lists = [(name, kind, length) for name, kind, length in named if length is not None]
    least = row_type.itemsize + sum(length.itemsize for *_, length in lists)
    if not least:
        return Rows(np.empty(0, row_type), {}), 0
    check_complete(len(body) // least, element.count, what)
    if not lists:
        return Rows(np.frombuffer(body, row_type, element.count), {}), element.count * least

    layout = np.array([(kind.itemsize, *_length_form(length)) for _, kind, length in named])
    lengths = np.empty((len(lists), element.count), np.int64)
    done, size = _measure(body, layout, lengths)
    check_complete(done, element.count, what)
    sizes = [
        int(own.sum()) * kind.itemsize for own, (_, kind, _) in zip(lengths, lists, strict=True)
    ]
    ends = np.cumsum([0, element.count * row_type.itemsize, *sizes])
    scalars, *values = np.split(_sorted_out(body, layout, lengths, ends), ends[1:-1])
    by_name = {
        name: (own, content.view(kind))
        for (name, kind, _), own, content in zip(lists, lengths, values, strict=True)
    }
    return Rows(np.ndarray(element.count, row_type, scalars), by_name), size


def _length_form(kind: np.dtype | None) -> tuple[int, bool, bool]:
    """The size of a list's length, whether it is big-endian, and whether it is a float64."""
    return (
        (0, False, False) if kind is None else (kind.itemsize, kind.str[0] == ">", kind.kind == "f")
    )


@kernel
def _measure(body: Bytes, layout: Array, lengths: Array) -> tuple[int, int]:
    """Fill in each list's lengths. Returns how many rows are whole, and their size."""
    at, values = 0, body[: len(body) // 8 * 8].view(np.float64)
    for row in range(lengths.shape[1]):
        number = 0
        for column in range(len(layout)):
            size, length = layout[column, 1], 1.0
            if at + size > len(body):
                return row, at
            if size:
                length = values[at // 8] if layout[column, 3] else 0.0
                for byte in range(0 if layout[column, 3] else size):
                    length = (
                        256 * length + body[at + (byte if layout[column, 2] else size - 1 - byte)]
                    )
                if not 0 <= length <= len(body) or length != int(length):
                    return row, at
                lengths[number, row], number = length, number + 1
            at += size + int(length) * layout[column, 0]
        if at > len(body):
            return row, at
    return lengths.shape[1], at


@kernel
def _sorted_out(body: Bytes, layout: Array, lengths: Array, ends: Array) -> Bytes:
    """All the rows' scalars, and then all the values of each list in turn."""
    output, places, at = np.empty(ends[-1], np.uint8), ends.copy(), np.uint64(0)
    for row in range(lengths.shape[1]):
        number = 0
        for column in range(len(layout)):
            part, size = 0, layout[column, 0]
            if layout[column, 1]:
                size, number = size * lengths[number, row], number + 1
                part, at = number, at + np.uint64(layout[column, 1])
            place = np.uint64(places[part])
            for byte in range(np.uint64(size)):
                output[place + byte] = body[at + byte]
            places[part], at = places[part] + size, at + np.uint64(size)
    return output


def _text_values(file: BinaryIO) -> Array:
    values = bytearray()
    with io.TextIOWrapper(file, "ascii", "replace") as text:
        for block in _blocks(text):
            # Writers that follow the system's locale leave decimal commas.
            values += _numbers(block.replace(",", ".")).data
            check_count(len(values), "unpacked bytes")
    return np.frombuffer(values, np.float64)


def _blocks(text: io.TextIOWrapper) -> Iterator[str]:
    """Each ends between two numbers, and at the end of a line if the lines are short."""
    rest = ""
    while more := text.read(_CHARACTERS_AT_ONCE):
        block = rest + more
        end = max(map(block.rfind, "\n" if "\n" in more else " \t")) + 1
        if not end and len(block) > _LONGEST_NUMBER:
            raise InputError("its rows are not numbers")
        yield block[:end]
        rest = block[end:]
    yield rest


def _numbers(block: str) -> Array:
    if not (block := block.strip(" \t\n\0\x1a")):
        return np.empty(0)
    try:
        return read_numbers(block.split("\n"), comments=None).ravel()
    except ValueError:  # The lines differ in length.
        words = block.split()
    try:
        return read_numbers(words, comments=None).ravel()
    except ValueError as error:
        raise InputError(f"its rows are truncated or damaged: {error}") from error
