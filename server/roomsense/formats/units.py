"""The unit of a scan that declares none, or one that cannot be right."""

from typing import TYPE_CHECKING

import numpy as np
from pykdtree.kdtree import KDTree

from roomsense.frames.orientation import METRE, UNITS, Unit
from roomsense.geometry.directions import (
    MIN_POINTS,
    axes_around,
    both_ways,
    candidates,
    extents,
    middle_part,
    surface_normals,
)
from roomsense.support.arrays import Array
from roomsense.support.errors import InputError

if TYPE_CHECKING:
    from roomsense.segmenters.upright import Verdict

_SMALLEST, _SMALLEST_ROOM, _HIGHEST_STOREY = 0.2, 1.5, 4.5  # metres
_SURE = 2.5  # in log odds that the scan has its true size
_WORDS = {"mm": "millimetres", "cm": "centimetres", "in": "inches", "ft": "feet"}


def find_unit(points: Array, sample: Array, stated: str, declared: Unit | None) -> Unit:
    """`sample` is the points' `finite_sample`, and `stated` a key of UNITS or "auto"."""
    unit = (declared or METRE) if stated == "auto" else (UNITS[stated],) * 3
    if len(sample) < MIN_POINTS:
        return unit
    sizes = _principal_extents(sample)
    measures = "the scan measures {2:.4g} x {1:.4g} x {0:.4g}".format(*sizes)
    if 0 < sizes[2] * unit[0] < _SMALLEST:
        raise InputError(f"{measures}, far too small for a room: scale it to metres")
    if is_too_large := _is_too_large(sizes * unit[0], sample * unit[0], len(points)):
        tried = [name for name in _WORDS if sizes[2] * UNITS[name] > _SMALLEST_ROOM]
    elif stated == "auto" and declared is None and sizes[0] > _HIGHEST_STOREY:
        tried = ["ft"]
    else:
        return unit
    # Too small a unit shrinks the room, so the first that does not is the right one.
    verdicts = {name: _verdict(points, sample, UNITS[name]) for name in tried}
    likely = next((name for name in tried if verdicts[name].is_full_size > 0), None)
    if likely is not None and not is_too_large:  # A building may be as large as a room in feet.
        is_better = verdicts[likely].is_upright > _verdict(points, sample, 1).is_upright
        likely = likely if is_better else None
    if likely is None and not is_too_large:
        return unit
    if stated == "auto" and likely is not None and verdicts[likely].is_full_size > _SURE:
        return (UNITS[likely],) * 3
    likely = likely or min(_WORDS, key=lambda name: abs(sizes[0] * UNITS[name] - 3))
    raise InputError(
        f"{measures}, so it seems to be in {_WORDS[likely]}: pass --unit {likely}, "
        f"or else one of {', '.join(name for name in UNITS if name != likely)}"
    )


def _principal_extents(sample: Array) -> Array:
    """The least first. A tilt does not change them."""
    few = sample[:: len(sample) // 10_000 + 1]
    offsets = few - np.median(few, axis=0)
    lengths = np.linalg.norm(offsets, axis=1)
    inner = offsets[lengths <= np.percentile(lengths, 98)]
    return np.sort(extents(offsets @ np.linalg.eigh(inner.T @ inner)[1]))


def _is_too_large(sizes: Array, sample: Array, count: int) -> bool:
    """A building can be wide, but it is not as tall too, nor are its points so far apart."""
    thin, middle, long = sizes
    return bool(thin > 60 or long > 1500 or (middle > 40 and _spacing(sample, count) > 0.25))


def _spacing(sample: Array, count: int) -> float:
    """The usual distance between neighbours in the whole cloud of `count` points."""
    distinct = np.unique(sample, axis=0)
    distances, _ = KDTree(distinct).query(distinct[:: len(distinct) // 2000 + 1].copy(), k=2)
    return float(np.median(distances[:, 1]) * np.sqrt(len(sample) / count))


def _verdict(points: Array, sample: Array, metres: float) -> Verdict:
    """The network's verdict on the scan in this unit, turned the way that it looks most upright."""
    from roomsense.segmenters.upright import Verdict, judge

    normals = surface_normals(part := middle_part(points, sample, (metres,) * 3))
    ways = both_ways(candidates(normals))
    return max((judge(part @ axes_around(normals, up).T) for up in ways), default=Verdict(0, 0))
