"""What a scan file does not say: which axis is up, and whether the unit is metres."""

import numpy as np

from roomsense.geometry.upright import (
    MIN_POINTS,
    extents,
    finite_sample,
    is_one_view,
    spacing,
    up_scores,
)
from roomsense.support.arrays import Array
from roomsense.support.errors import InputError

# Scores are rough log odds that a direction is up.
_MIN_SCORE = -2.0
_MIN_LEAD = 0.8
_UPSIDE_DOWN_LEAD = 1.0
# Rare up directions lose this much score. The rows are +x, -x; +y, -y; and +z, -z.
_RARITY = np.array([[0.4, 0.4], [0, 0.4], [0, 0.4]])
_ASK = "pass --up y or --up z"


def find_up(points: Array) -> str:
    """The axis, "y" or "z", that points up in a cloud in metres; an error unless that is clear."""
    sample = finite_sample(points)
    if len(sample) < MIN_POINTS:
        raise InputError(f"there are too few points to tell which way is up: {_ASK}")
    _check_size(sample, len(points))
    if is_one_view(sample):
        raise InputError(
            "this looks like one view in a camera's own axes, where no axis need be up: "
            f"turn it upright, or if it is level, {_ASK}"
        )
    if (scores := up_scores(points, sample)) is None:
        raise InputError(f"there is too little surface to tell which way is up: {_ASK}")
    by_axis = (scores - _RARITY).max(axis=1)
    _, second, best = np.argsort(by_axis)
    top, name = scores[best].max(), "xyz"[best]
    if top < _MIN_SCORE or by_axis[best] - by_axis[second] < _MIN_LEAD:
        raise InputError(f"the scan's shape does not show which way is up: {_ASK}")
    if name == "x":
        raise InputError(f"the scan seems to have x up: turn it, or if that is wrong, {_ASK}")
    one_storey = extents(sample)[best] < 4.5  # In a building, floors and ceilings look alike.
    if top - scores[best, 0] > _UPSIDE_DOWN_LEAD * (1 if one_storey else 2.5):
        raise InputError(
            f"the scan seems to be upside down, with -{name} up: "
            f"turn it, or if that is wrong, {_ASK}"
        )
    return name


def check_metres(points: Array) -> None:
    """Refuse a cloud whose size cannot be that of an indoor scene in metres."""
    if len(sample := finite_sample(points)) >= MIN_POINTS:
        _check_size(sample, len(points))


def _check_size(sample: Array, count: int) -> None:
    thin, middle, long = np.sort(extents(sample))
    size = f"the scan measures {long:.4g} x {middle:.4g} x {thin:.4g}"
    if 0 < long < 0.2:
        raise InputError(f"{size}, far too small for a room in metres: scale it to metres")
    # A building can be wide, but it is not as tall too, nor are its points so far apart.
    if thin > 100 or long > 1500 or (middle > 40 and spacing(sample, count) > 0.25):
        likely, other = ("mm", "cm") if thin > 1200 or 20 * thin > long > 3000 else ("cm", "mm")
        word = {"mm": "millimetres", "cm": "centimetres"}[likely]
        raise InputError(
            f"{size}, too large for metres; it seems to be in {word}: "
            f"pass --unit {likely} (or --unit {other})"
        )
