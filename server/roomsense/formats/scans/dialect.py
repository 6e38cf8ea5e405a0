"""How a table of numbers is written: its separator, decimal mark and header."""

import csv
import re
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import mode

from roomsense.formats.columns import AXES, standard_name
from roomsense.formats.records import check_width
from roomsense.support.errors import InputError

# None stands for any run of spaces. The first wins a tie.
_SEPARATORS = (";", "\t", "|", ",", None)
_NUMBER = re.compile(r"[-+\u2212]?((\d[\d.,]*|[.,]\d+)(e[-+]?\d+)?|nan|inf(inity)?)", re.IGNORECASE)
# A spreadsheet's error values, such as #DIV/0!, are cells.
_COMMENT = re.compile(r"^\s*//|(^|\s)#(?!N/A|[A-Z][A-Z/0]+[!?])")
_GROUPED = re.compile(r"-?[1-9]\d{0,2},\d{3}")
_ROWS_TO_JUDGE = 50


@dataclass(frozen=True)
class Dialect:
    separator: str | None
    decimal_comma: bool
    start: int  # the index of the first line of numbers
    width: int
    names: list[str] | None


def split_line(line: str, separator: str | None) -> list[str]:
    """A line's cells, without any comment and without the empty cells at its end."""
    if "#" in line or "/" in line:
        line = _COMMENT.split(line, maxsplit=1)[0]
    if separator:
        cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
    else:
        cells = line.split()
    cells = [cell.strip().strip("\"'") for cell in cells]
    while cells and not cells[-1]:
        cells.pop()
    return cells


def is_number(cell: str) -> bool:
    return bool(_NUMBER.fullmatch(cell))


def find_dialect(lines: Sequence[str]) -> Dialect:
    """Find the dialect from a file's first lines. Lines above the header are taken for a title."""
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
    if commas and not points:
        _check_not_thousands(rows, start)
    return Dialect(separator, commas > points, start, len(names) if names else usual_width, names)


def _check_not_thousands(rows: list[list[str]], start: int) -> None:
    """Refuse commas that may mark thousands: beside 998, 1,002 may be a thousand and two."""
    marked = [
        (index, column, cell)
        for index, row in enumerate(rows[start:], start)
        for column, cell in enumerate(row)
        if "," in cell and is_number(cell)
    ]
    columns = {column for _, column, _ in marked}
    beside = (cell for row in rows[start:] for i, cell in enumerate(row) if i in columns)
    if all(_GROUPED.fullmatch(cell) for *_, cell in marked) and any(
        cell.lstrip("-").isdecimal() for cell in beside
    ):
        index, _, cell = marked[0]
        raise InputError(
            f"line {index + 1} has {cell!r}, whose comma may mark decimals or thousands: "
            "write the numbers without thousands separators"
        )


def _numbers_in(cells: list[str]) -> int:
    return sum(map(is_number, cells))


def _separator_score(lines: list[str], separator: str | None) -> tuple[int, int]:
    """The number of rows with three numbers or more, and minus the number of their other cells.

    The second breaks ties, because spaces also split free text into many cells.
    """
    rows = [split_line(line, separator) for line in lines]
    usable = [row for row in rows if _numbers_in(row) >= 3]
    return len(usable), -sum(len(row) - _numbers_in(row) - row.count("") for row in usable)


def _header(
    lines: Sequence[str], rows: list[list[str]], separator: str | None, first: int, width: int
) -> tuple[list[str] | None, int]:
    """The columns' names, if any line gives them, and the index of the first row of points."""
    for index in reversed(range(first)):
        line = lines[index].lstrip("#/ ")
        unitless = re.sub(r"(?<!\s)\s*(\([^()]*\)|\[[^][]*\])", "", line)
        for names in (split_line(line, separator), split_line(re.sub("[,;]", " ", unitless), None)):
            check_width(len(names))
            standard = [standard_name(name) for name in names]
            # A title can mention x, y and z too.
            fits = len(names) == width or (names == rows[index] and separator is not None)
            if set(AXES) <= set(standard) and (fits or standard[:3] == list(AXES)):
                below = (i for i in range(index + 1, first) if _numbers_in(rows[i]) == 2)
                return standard, next(below, first)
    if rows[first] == [str(column) for column in range(width)] and "." in "".join(lines[first:]):
        return None, first + 1  # This row is the column numbers that pandas writes as a header.
    above = next((i for i in reversed(range(first)) if rows[i]), None)
    if above is not None and len(rows[above]) == width:
        if _numbers_in(rows[above]) == 2:
            return None, above  # The first row is damaged, and reading it will report that.
        if separator and width > 3:
            raise InputError(f"line {above + 1} names the columns, but not x, y and z among them")
    return None, first
