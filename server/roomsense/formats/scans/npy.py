"""NumPy arrays: a row for each point, or an image of points."""

import math
from pathlib import Path

from roomsense.formats.columns import scan_from_records, scan_from_unnamed
from roomsense.formats.guards import check_count
from roomsense.formats.npy_header import npy_header
from roomsense.formats.records import read_records
from roomsense.formats.scan import Scan
from roomsense.support.errors import InputError

_MAX_COLUMNS = 32


def read_npy(path: Path) -> Scan:
    with path.open("rb") as file:
        shape, by_column, kind = npy_header(file)
        tabular = len(shape) in (2, 3) and 3 <= shape[-1] <= _MAX_COLUMNS and kind.kind in "iuf"
        if not (tabular or kind.names):
            raise InputError(
                f"it holds {kind} in the shape {shape}; expected a row of x, y, z for each point"
            )
        check_count(math.prod(shape[:-1] if tabular else shape))
        values = read_records(file, kind, math.prod(shape), "values")
    array = values.reshape(shape, order="F" if by_column else "C")
    if tabular:
        return scan_from_unnamed(array.reshape(-1, shape[-1]))
    return scan_from_records(array.reshape(-1))
