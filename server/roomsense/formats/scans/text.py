"""XYZ, PTS, CSV and TXT: a line for each point."""

from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path

import numpy as np

from roomsense.formats.columns import AXES, CHANNELS, scan_from_columns, scan_from_unnamed
from roomsense.formats.guards import check_complete, check_count
from roomsense.formats.numbers import read_numbers
from roomsense.formats.records import check_width, short_lines
from roomsense.formats.scan import Scan
from roomsense.formats.scans.dialect import Dialect, find_dialect, split_line
from roomsense.support.arrays import Array
from roomsense.support.errors import InputError

_HEAD_LINES = 500
_CELLS_AT_ONCE = 1 << 18
_MAX_LEFT_OFF = 64  # A cell that a row leaves off takes as much memory as a written one.
_MISSING = ("", "na", "n/a", "#n/a", "null", "none")


def read_text(path: Path) -> Scan:
    is_pts = path.suffix.lower() == ".pts"
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        lines = short_lines(file)
        head = list(islice(lines, _HEAD_LINES))
        dialect = find_dialect(head)
        check_width(dialect.width)
        # In PTS, each scan starts with its number of points.
        counts = [int(line) for line in head[: dialect.start] if is_pts and _is_count(line)]
        check_count(sum(counts))
        blocks, number, block = [], dialect.start + 1, head[dialect.start :]
        rows, at_once = 0, _CELLS_AT_ONCE // dialect.width
        while block:
            blocks.append(_table(block, number, dialect, counts if is_pts else None))
            check_count(rows := rows + len(blocks[-1]))
            check_count(rows * dialect.width * 8, "unpacked bytes")  # Short rows are padded.
            number, block = number + len(block), list(islice(lines, at_once))
    table = _joined(blocks, dialect.width)
    check_complete(len(table), sum(counts))
    if dialect.names:
        return scan_from_columns(list(zip(dialect.names, table.T, strict=True)))
    return scan_from_unnamed(table, intensity_first=is_pts)


def _is_count(line: str) -> bool:
    return line.strip().isdecimal()


def _joined(blocks: list[Array], width: int) -> Array:
    """Join the blocks, emptying the list on the way so that the table is not in memory twice."""
    table = np.empty((end := sum(map(len, blocks)), width))
    while blocks:
        block = blocks.pop()
        table[end - len(block) : end] = block
        end -= len(block)
    return table


def _table(lines: list[str], number: int, dialect: Dialect, counts: list[int] | None) -> Array:
    """Tidy lines are read at once; the rest are gone through one at a time."""
    text = "\n".join(lines)
    if text.strip() and not (dialect.decimal_comma and (dialect.separator == "," or "." in text)):
        tidy = text.replace(",", ".").split("\n") if dialect.decimal_comma else lines
        with suppress(ValueError):
            table = read_numbers(tidy, dialect.separator, comments=None)
            if table.shape[1] == dialect.width:
                return table
    return np.array(list(_rows(lines, number, dialect, counts))).reshape(-1, dialect.width)


def _rows(
    lines: list[str], first_number: int, dialect: Dialect, counts: list[int] | None
) -> Iterator[list[float]]:
    names = dialect.names or [*AXES, *[""] * (dialect.width - 3)]
    needed = max(names.index(axis) for axis in AXES) + 1
    for number, line in enumerate(lines, first_number):
        if counts is not None and _is_count(line):
            counts.append(int(line))
            continue
        if not (cells := split_line(line, dialect.separator)):
            continue
        if dialect.separator and len(cells) < dialect.width:
            written = line.count(dialect.separator) + 1
            # Named columns after the coordinates may be left off, unless they are colours.
            optional = (
                dialect.names
                and len(cells) >= max(needed, dialect.width - _MAX_LEFT_OFF)
                and not set(names[written:]) & {*CHANNELS}
            )
            cells += [""] * (
                (dialect.width if optional else min(written, dialect.width)) - len(cells)
            )
        if len(cells) != dialect.width:
            raise InputError(
                f"line {number} has {len(cells)} values where {dialect.width} are expected: "
                f"{line.strip()[:80]!r}"
            )
        yield [_value(cell, name, number, dialect) for cell, name in zip(cells, names, strict=True)]


def _value(cell: str, name: str, number: int, dialect: Dialect) -> float:
    mark, other = ",." if dialect.decimal_comma else ".,"
    if other not in cell:
        with suppress(ValueError):
            return float(cell.replace(mark, ".").replace("\u2212", "-"))
    if cell.lower() in _MISSING or name not in (*AXES, *CHANNELS):
        return np.nan
    hint = f"; write numbers like 1234{mark}5, as on the other lines" if other in cell else ""
    raise InputError(f"line {number} has {cell[:40]!r} for {name}, which is not a number{hint}")
