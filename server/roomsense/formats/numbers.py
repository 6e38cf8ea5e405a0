"""Lines of numbers as a table."""

import numpy as np

from roomsense.geometry.jit import kernel
from roomsense.support.arrays import Array, Bytes

_POWERS = np.array([float(10**power) for power in range(16)])  # all exact
_NEWLINE, _TAB, _SPACE, _MINUS, _POINT, _ZERO = b"\n\t -.0"


def read_numbers(
    lines: list[str], separator: str | None = None, comments: str | None = "#"
) -> Array:
    """Gives exactly what NumPy's `loadtxt` gives, and is several times faster on plain decimals."""
    text = np.frombuffer(("\n".join(lines) + "\n").encode(), np.uint8)
    table = np.empty((len(lines), len(lines[0].split(separator))))
    if table.size <= len(text) and _parse_decimals(text, ord(separator or " "), table):
        return table
    return np.loadtxt(lines, delimiter=separator, comments=comments, ndmin=2)


@kernel
def _parse_decimals(text: Bytes, separator: int, table: Array) -> bool:
    """Fill `table`. Returns False unless all rows are full and no number has over 15 digits.

    With so few digits, one exact division converts a number.
    """
    at, one = np.uint64(0), np.uint64(1)
    for row in range(len(table)):
        for column in range(table.shape[1]):
            while text[at] == _SPACE or (text[at] == _TAB and separator == _SPACE):
                at += one
            is_negative = text[at] == _MINUS
            at += np.uint64(is_negative)
            whole, digits, point = 0, 0, -1
            while _ZERO <= text[at] <= _ZERO + 9 or (text[at] == _POINT and point < 0):
                if text[at] == _POINT:
                    point = digits
                else:
                    whole, digits = 10 * whole + (text[at] - _ZERO), digits + 1
                at += one
            if not 0 < digits <= 15:
                return False
            value = whole / _POWERS[0 if point < 0 else digits - point]
            table[row, column] = -value if is_negative else value
            if column < table.shape[1] - 1:
                if not (text[at] == separator or (text[at] == _TAB and separator == _SPACE)):
                    return False
                at += one
        while text[at] == _SPACE:
            at += one
        if text[at] != _NEWLINE:
            return False
        at += one
    return table.size > 0
