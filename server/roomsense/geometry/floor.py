"""Where the floor of a cloud is, and which points are only reflections in it."""

from itertools import chain

import numpy as np

from roomsense.geometry.jit import kernel
from roomsense.geometry.simplify import random_subset
from roomsense.geometry.storeys import storeys
from roomsense.geometry.voxels import BITS, cell_keys, number_cells
from roomsense.support.arrays import Array, Floats, Keys

SURFACE_BAND = 0.06  # The heights of one level surface differ by less than this.
_LEAST_AREA, _LARGER_THAN_FURNITURE = 0.15, 5.0  # square metres
_HIGHEST_STEP = 0.6  # between two levels of one floor
_BENEATH, _MOST_SHARE_BENEATH = 0.15, 0.04

# In one frame, the wall under a table looks like a reflection of the wall above it.
_LOWEST_TABLE = 1.15  # metres below the camera
_MIRRORS_TRIED, _REFLECTIONS_TRIED = 3, 200
_MATCH_CELL, _COVER_CELL, _MIRROR_ERRORS = 0.12, 0.3, (-0.02, 0.02)
_LEAST_HIDDEN, _LEAST_MATCHED, _LEAST_MATCHED_OF_A_STOREY = 0.3, 0.75, 0.9
_LEAST_STOREY_SHARE, _MOST_MIRRORED = 0.25, 0.55  # of the cloud; each reflection has an original


def find_floor(heights: Floats, flatness: Floats, cell: float, highest: float) -> float | None:
    """The lowest level surface under `highest`, if little lies beneath it.

    A surface that is larger than any furniture is a floor, whatever lies beneath. It is also
    preferred to a smaller one a few steps down.
    """
    level = np.sort(heights[(flatness > 0.9) & (heights < highest)])
    areas = (np.searchsorted(level, level + SURFACE_BAND) - np.arange(len(level))) * cell**2
    (starts,) = np.nonzero(areas > _LEAST_AREA + cell**2)
    if not len(starts):
        return None
    largest = int(areas[: np.searchsorted(level, level[starts[0]] + _HIGHEST_STEP)].argmax())
    is_large = areas[largest] > _LARGER_THAN_FURNITURE
    start = largest if is_large else starts[0]
    floor = float(level[(start + np.searchsorted(level, level[start] + 2 * SURFACE_BAND)) // 2])
    beneath = np.count_nonzero(heights < floor - _BENEATH)
    return floor if is_large or beneath <= _MOST_SHARE_BENEATH * len(heights) else None


def find_reflections(points: Floats, has_camera: bool) -> Array | None:
    """Which points of an evenly thinned cloud a glossy floor has mirrored, or None if none.

    They lie under a level surface that hides their place, and their originals are above it.
    """
    heights = np.ascontiguousarray(points[:, 2])
    # A dense reflection passes for a storey, so the mirror may be the second storey's floor.
    parts = [heights] if has_camera else [heights[each] for each in storeys(heights)[:2]]
    for mirror in chain.from_iterable(map(_commonest_heights, parts)):
        if has_camera and mirror > -_LOWEST_TABLE:
            continue
        (beneath,) = np.nonzero(heights < mirror - _BENEATH)
        if not 0 < len(beneath) < _MOST_MIRRORED * len(points):
            continue
        images = points.take(beneath, axis=0)
        images = images.take(random_subset(images, min(_REFLECTIONS_TRIED / len(images), 1)), 0)
        surface = points.compress(np.abs(heights - mirror) < SURFACE_BAND, axis=0)
        # Walls match in any storey, so more must match where as much lies beneath as in one.
        is_like_a_storey = len(beneath) > _LEAST_STOREY_SHARE * len(points)
        least_matched = _LEAST_MATCHED_OF_A_STOREY if is_like_a_storey else _LEAST_MATCHED
        if (
            _share_hidden(images, surface, mirror, has_camera) >= _LEAST_HIDDEN
            and _share_with_an_original(images, points, mirror) >= least_matched
        ):
            return heights < mirror - SURFACE_BAND / 2
    return None


def _share_hidden(images: Floats, surface: Floats, height: float, has_camera: bool) -> float:
    """A level surface hides a point from above, or from a camera if the ray passes through it."""
    spots = [images, images * (np.float32(height) / images[:, 2:])] if has_camera else [images]
    known, queries = (cell_keys(p, _COVER_CELL) >> BITS for p in (surface, np.concatenate(spots)))
    return float(_is_among(known, queries).reshape(len(spots), -1).any(axis=0).mean())


def _share_with_an_original(images: Floats, points: Floats, mirror: float) -> float:
    """Each is sought a little higher and lower, since a whole ceiling may lie on a cell's face."""
    originals = [images * (1, 1, -1) + (0, 0, 2 * mirror + error) for error in _MIRROR_ERRORS]
    queries = cell_keys(np.concatenate(originals, dtype=np.float32), _MATCH_CELL)
    is_found = _is_among(cell_keys(points, _MATCH_CELL), queries)
    return float(is_found.reshape(len(originals), -1).any(axis=0).mean())


def _commonest_heights(heights: Floats) -> list[float]:
    """The heights of the largest level surfaces, from the lowest up."""
    lowest, step = heights.min(), np.float32(SURFACE_BAND / 2)
    bins = ((heights - lowest) / step).astype(np.intp)
    counts, sums = np.bincount(bins), np.bincount(bins, heights)
    peaks = _peaks(counts, sums)
    return sorted(peaks[np.argsort(-peaks[:, 0])[:_MIRRORS_TRIED], 1].tolist())


@kernel
def _peaks(counts: Array, sums: Array) -> Array:
    """The count and mean height of each three bins that hold far more than the three above."""
    peaks, found = np.empty((len(counts), 2)), 0
    for i in range(len(counts) - 4):
        own = slice(max(i - 1, 0), i + 2)
        count = counts[own].sum()
        if counts[i] == counts[own].max() and count > 2 * counts[i + 2 : i + 5].sum():
            peaks[found, 0], peaks[found, 1] = count, sums[own].sum() / count
            found += 1
    return peaks[:found]


def _is_among(known: Keys, queries: Keys) -> Array:
    numbers, _ = number_cells(np.concatenate([known, queries]))
    return numbers[len(known) :] <= numbers[: len(known)].max(initial=-1)
