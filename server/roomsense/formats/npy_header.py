"""The header of a NumPy file."""

import io
from typing import BinaryIO

import numpy as np

from roomsense.support.errors import InputError

_MAX_HEADER_BYTES = 1 << 20


def npy_header(file: BinaryIO) -> tuple[tuple[int, ...], bool, np.dtype]:
    """The shape, whether it is stored by column, and the type. Reading stops before the values."""
    # NumPy would allocate any length that it reads.
    head = io.BytesIO(file.read(_MAX_HEADER_BYTES))
    if np.lib.format.read_magic(head) == (1, 0):
        shape, by_column, kind = np.lib.format.read_array_header_1_0(head)
    else:
        shape, by_column, kind = np.lib.format.read_array_header_2_0(head)
    if kind.hasobject:
        raise InputError("it holds pickled objects; save a plain array of numbers")
    file.seek(head.tell())
    return shape, by_column, kind
