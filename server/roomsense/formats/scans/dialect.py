"""How a table of numbers is written: its separator, decimal mark and header."""

import csv
import re
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import mode

from roomsense.errors import InputError
from roomsense.formats.columns import AXES, standard_name

_SEPARATORS = (";", "\t", "|", ",", None)  # None is any run of spaces; the first wins a tie.
_NUMBER = re.compile(r"[-+\u2212]?((\d[\d.,]*|[.,]\d+)(e[-+]?\d+)?|nan|inf(inity)?)", re.IGNORECASE)
_COMMENT_MARKS = ("#", "//")
_ROWS_TO_JUDGE = 50


@dataclass(frozen=True)
class Dialect:
    separator: str | None
    decimal_comma: bool
    start: int  # the index of the first line of numbers
    width: int
    names: list[str] | None


def split_line(line: str, separator: str | None) -> list[str]:
    """The cells, without the empty ones at the end; none for a comment."""
    if is_comment(line):
        return []
    line = line.partition(" #")[0]
    cells = (
        next(csv.reader([line], delimiter=separator, skipinitialspace=True)) if separator else None
    )
    cells = [cell.strip().strip("\"'") for cell in (line.split() if cells is None else cells)]
    while cells and not cells[-1]:
        cells.pop()
    return cells


def is_comment(line: str) -> bool:
    return line.lstrip().startswith(_COMMENT_MARKS)


def is_number(cell: str) -> bool:
    return bool(_NUMBER.fullmatch(cell))


def find_dialect(lines: Sequence[str]) -> Dialect:
    """Judge by the first lines of a file. Whatever stands above the header is a title."""
    if any("\0" in line for line in lines):
        raise InputError("it is binary or UTF-16, not plain text: save it as UTF-8")
    judged = [line for line in lines if re.search(r"\d", line)][-_ROWS_TO_JUDGE:]
    separator = max(_SEPARATORS, key=lambda s: _separator_score(judged, s))
    rows = [split_line(line, separator) for line in lines]
    numeric = [index for index, row in enumerate(rows) if _numbers_in(row) >= 3]
    if not numeric:
        raise InputError("no line near its top holds three numbers, for x, y and z")
    usual_width = mode(len(rows[index]) for index in numeric)
    names, start = _header(lines, rows, separator, numeric[0], usual_width)
    cells = [cell for row in rows[start:] for cell in row if is_number(cell)]
    commas, points = (sum(mark in cell for cell in cells) for mark in ",.")
    return Dialect(separator, commas > points, start, len(names) if names else usual_width, names)


def _numbers_in(cells: list[str]) -> int:
    return sum(map(is_number, cells))


def _separator_score(lines: list[str], separator: str | None) -> tuple[int, int]:
    """Rows of three numbers or more, then the fewest other cells: spaces also split free text."""
    rows = [split_line(line, separator) for line in lines]
    usable = [row for row in rows if _numbers_in(row) >= 3]
    return len(usable), -sum(len(row) - _numbers_in(row) - row.count("") for row in usable)


def _header(
    lines: Sequence[str], rows: list[list[str]], separator: str | None, first: int, width: int
) -> tuple[list[str] | None, int]:
    """The columns' names, if any line gives them, and the index of the first row of points."""
    for index in reversed(range(first)):
        line = lines[index].lstrip("#/ ")
        unitless = re.sub(r"\s*(\(.*?\)|\[.*?\])", "", line)
        for names in (split_line(line, separator), split_line(re.sub("[,;]", " ", unitless), None)):
            standard = [standard_name(name) for name in names]
            # A title can mention x, y and z too.
            fits = len(names) == width or (names == rows[index] and separator is not None)
            if set(AXES) <= set(standard) and (fits or standard[:3] == list(AXES)):
                below = (i for i in range(index + 1, first) if _numbers_in(rows[i]) == 2)
                return standard, next(below, first)
    if rows[first] == [str(column) for column in range(width)] and "." in "".join(lines[first:]):
        return None, first + 1  # The column numbers that pandas writes for a header.
    above = next((i for i in reversed(range(first)) if rows[i]), None)
    if above is not None and len(rows[above]) == width:
        if _numbers_in(rows[above]) == 2:
            return None, above  # A damaged first row, to be reported as such.
        if separator and width > 3:
            raise InputError(f"line {above + 1} names the columns, but not x, y and z among them")
    return None, first
