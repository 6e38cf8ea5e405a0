"""From a file's columns, named or not, to a scan."""

import re
from collections.abc import Sequence

import numpy as np

from roomsense.formats.scan import Scan
from roomsense.support.arrays import Array, Bytes
from roomsense.support.errors import InputError

AXES = ("x", "y", "z")
CHANNELS = ("red", "green", "blue")

_SPELLINGS = {
    **{axis: rf"(p|pos|position|point|points|coord)?{axis}(coord|coordinate)?" for axis in AXES},
    **{name: rf"(diffuse|colou?r)?({name}|{name[0]}f?)" for name in CHANNELS},
}
_SURVEY_AXES = {"easting": "x", "northing": "y", "elevation": "z"}
_SAMPLE = 20_000
_CLEARLY_MORE_ALIKE = 0.1


def standard_name(name: str) -> str:
    """Turn spellings such as "//X", "pos_x (m)" and "R" into x or red; others go to lower case."""
    bare = re.sub(r"\([^(]*\)|\[[^[]*\]|[ _]m$|[\W_]", "", name.strip().lower())
    known = (key for key, pattern in _SPELLINGS.items() if re.fullmatch(pattern, bare))
    return next(known, _SURVEY_AXES.get(bare, name.strip().lower()))


def scan_from_columns(named: Sequence[tuple[str, Array]]) -> Scan:
    names = [standard_name(name) for name, _ in named]
    if twice := [name for name in (*AXES, *CHANNELS) if names.count(name) > 1]:
        raise InputError(f"it has more than one column for {twice[0]}")
    columns = {name: values for name, (_, values) in zip(names, named, strict=True) if name}
    if not set(AXES) <= columns.keys():
        raise InputError(f"it needs columns x, y and z, but has {', '.join(names) or 'none'}")
    for name in (*AXES, *CHANNELS, "rgb", "rgba"):
        if name in columns and (columns[name].ndim != 1 or columns[name].dtype.kind not in "iuf"):
            raise InputError(f"its column {name} does not hold one number for each point")
    axes = [columns.pop(axis) for axis in AXES]
    points = np.stack(axes, axis=1, dtype=np.result_type(*axes, np.float32))
    colors = None
    if set(CHANNELS) <= columns.keys():
        colors = color_bytes(np.stack([columns.pop(name) for name in CHANNELS], axis=1))
    elif packed := next((name for name in ("rgb", "rgba") if name in columns), None):
        colors = color_bytes(_unpacked(columns.pop(packed)))
    others = {name: v.astype(v.dtype.newbyteorder("=")) for name, v in columns.items()}
    return Scan(points, colors, others)


def scan_from_records(records: Array) -> Scan:
    return scan_from_columns([(name, records[name]) for name in records.dtype.names or ()])


def scan_from_unnamed(table: Array, intensity_first: bool = False) -> Scan:
    """A scan from columns without names.

    x, y and z come first, after any row number. Colours are told from the rest by their values.
    """
    if table.shape[1] == 3:
        return Scan(np.ascontiguousarray(table, np.result_type(table, np.float32)))
    sample = table[:: len(table) // _SAMPLE + 1].astype(np.float64)
    numbered = table.shape[1] > 3 and len(table) > 3 and (np.diff(table[:, 0]) == 1).all()
    names = ["row"] * bool(numbered) + list(AXES)
    first = len(names)
    names += [f"column{index + 1}" for index in range(first, table.shape[1])]
    start = _color_column(sample[np.isfinite(sample).all(axis=1)], first, intensity_first)
    if start is not None:
        names[start : start + 3] = CHANNELS
    return scan_from_columns(list(zip(names, table.T, strict=True)))


def color_bytes(values: Array) -> Bytes | None:
    """N x 3 colours in 0..1, 0..255 or 16 bits as bytes; None if all are the same placeholder."""
    if values.dtype.kind == "f":
        if np.isnan(values).all(axis=0).any():
            return None
        values = np.nan_to_num(values, nan=0, posinf=0, neginf=0)
    if not len(values) or all(channel.min() == channel.max() for channel in values.T):
        return None
    if values.dtype == np.uint8:
        return values
    if values.dtype == np.int8:  # Some writers declare PLY's char where they mean uchar.
        return values.view(np.uint8)
    low, high = float(values.min()), float(values.max())
    if low < -0.01 or high > 65535:
        raise InputError(
            f"its colours run from {low:g} to {high:g}; expected 0..1, 0..255 or 0..65535"
        )
    if high >= 256:  # Writers widen by 256 or by 257; the top byte is the same.
        return (values.astype(np.uint16) >> 8).astype(np.uint8)
    scaled = values * np.float32(255 if high < 2 else 1)
    return np.rint(scaled, out=scaled).clip(0, 255, out=scaled).astype(np.uint8)


def narrowed(points: Array, tolerance: float = 1e-5) -> Array:
    """The points as float32, or as they are if that would move one by more than `tolerance`."""
    with np.errstate(all="ignore"):
        narrow = points.astype(np.float32)
        rows = range(0, len(points), _SAMPLE)  # Working in parts saves memory.
        errors = (np.abs(narrow[i : i + _SAMPLE] - points[i : i + _SAMPLE]) for i in rows)
        return points if any((each > tolerance).any() for each in errors) else narrow


def _unpacked(packed: Array) -> Bytes:
    """The channels of 0x00RRGGBB, given as an integer or as the float32 with the same bits."""
    if packed.dtype.kind == "f" and (packed.itemsize == 4 or (packed % 1 != 0).any()):
        packed = packed.astype(np.float32).view(np.uint32)
    return packed.astype("<i8").view(np.uint8).reshape(-1, 8)[:, 2::-1].copy()


def _color_column(sample: Array, first: int, intensity_first: bool) -> int | None:
    if not len(sample):
        return None
    triples = {start: sample[:, start : start + 3] for start in range(first, sample.shape[1] - 2)}
    normals = [start for start, triple in triples.items() if _are_normals(triple)]
    likeness = {
        start: _likeness(triple)
        for start, triple in triples.items()
        if _may_be_colors(triple) and all(abs(start - other) >= 3 for other in normals)
    }
    if intensity_first and first + 1 in likeness:
        return first + 1
    ranked = sorted(likeness, key=lambda start: -likeness[start])
    if len(ranked) > 1 and likeness[ranked[0]] - likeness[ranked[1]] < _CLEARLY_MORE_ALIKE:
        one, other = sorted(ranked[:2])
        raise InputError(
            f"its colours could start in column {one + 1} or {other + 1}: "
            "name the columns, for instance with a first line 'x y z intensity r g b'"
        )
    return ranked[0] if ranked else None


def _are_normals(triple: Array) -> bool:
    lengths = np.linalg.norm(triple, axis=1)
    unit = np.abs(lengths - 1) < 0.02
    return bool(unit.any() and (unit | (lengths == 0)).mean() > 0.95)


def _may_be_colors(triple: Array) -> bool:
    tops = triple.max(axis=0)
    if triple.min() < 0 or tops.max() > 65535:
        return False
    if tops.max() <= 1:
        return True
    # A label or a return number stays far below the channels beside it.
    return bool((triple % 1 == 0).all() and not ((tops > 0) & (tops < tops.max() / 6)).any())


def _likeness(triple: Array) -> float:
    """The least correlation of three columns. Colours vary together; alpha and intensity do not."""
    if not np.ptp(triple, axis=0).all():
        return -2.0
    return float(np.corrcoef(triple.T).min())
