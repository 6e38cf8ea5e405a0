"""Split a building into its storeys, since the networks measure height from the floor."""

import numpy as np

from roomsense.arrays import Array, Floats

_BIN = 0.05
_LEAST_STOREY = 2.1
_THICKEST_SLAB = 0.65


def storeys(heights: Floats) -> list[Array]:
    """The indices of each storey's points, for a cloud of even density."""
    low = float(heights.min())
    if heights.max() - low < 2 * _LEAST_STOREY - 0.3:
        return [np.arange(len(heights))]
    counts = np.bincount(((heights - low) / _BIN).astype(np.intp))
    bands = np.convolve(counts, np.ones(3), "same")
    walls = np.median(bands[bands > 0.01 * bands.max()])
    is_peak = (bands >= np.roll(bands, 1)) & (bands > np.roll(bands, -1))
    levels = np.flatnonzero(
        is_peak & (bands - walls > 0.2 * (bands.max() - walls)) & (bands > 2 * walls)
    )

    floors = list(levels[:1])
    for level in levels[1:]:
        # A ceiling has the next floor just above it, or nothing; a floor has walls standing on it.
        slabs = levels[(levels > level) & (levels <= level + _THICKEST_SLAB / _BIN)]
        has_slab_above = (bands[slabs] > 0.6 * bands[level]).any()
        above = bands[level + round(1.2 / _BIN) : level + round(1.8 / _BIN)]
        has_walls = len(above) > 6 and np.median(above) > 0.2 * walls
        if level - floors[-1] >= _LEAST_STOREY / _BIN and has_walls and not has_slab_above:
            floors.append(level)
    storey_of = np.searchsorted(low + (np.array(floors[1:]) - 1.5) * _BIN, heights)
    return [np.flatnonzero(storey_of == storey) for storey in range(max(len(floors), 1))]
