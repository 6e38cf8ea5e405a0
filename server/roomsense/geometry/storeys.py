"""Splitting a building into storeys and levelling their floors, so that heights are comparable."""

import numpy as np

from roomsense.geometry.propagate import nearest_in_tree
from roomsense.geometry.simplify import grid_subset
from roomsense.support.arrays import Array, Floats

_BIN = 0.05
_DROP_HEIGHT = np.array([1, 1, 0], np.float32)
_LEAST_STOREY = 2.1
_THICKEST_SLAB, _THICKEST_VOID = 0.65, 1.8  # A void is the space over a suspended ceiling.
_SQUARE, _COLUMN, _MOST_DRIFT = 1.5, 0.25, 0.45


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
        # A ceiling has the next floor close above it, or nothing; a floor has walls standing on it.
        peers = levels[(levels > level + 2) & (bands[levels] > 0.5 * bands[level])]
        gap = bands[level : peers[0] if len(peers) else None]
        is_hollow = len(gap) <= _THICKEST_VOID / _BIN and np.median(gap) < 0.7 * walls
        has_slab_above = len(peers) and (len(gap) <= _THICKEST_SLAB / _BIN or is_hollow)
        above = bands[level + round(1.2 / _BIN) : level + round(1.8 / _BIN)]
        has_walls = len(above) > 6 and np.median(above) > 0.2 * walls
        if level - floors[-1] >= _LEAST_STOREY / _BIN and has_walls and not has_slab_above:
            floors.append(level)
    # Each cut is at the emptiest height just under a floor.
    cuts = [floor - 2 - np.argmin(counts[floor - 2 : floor - 9 : -1]) + 0.5 for floor in floors[1:]]
    storey_of = np.searchsorted(low + _BIN * np.array(cuts), heights)
    return [np.flatnonzero(storey_of == storey) for storey in np.unique(storey_of)]


def floor_drift(points: Floats) -> Array:
    """How far a storey's floor lies above its usual height, under each point.

    Scans of more than a room sag and tilt by decimetres, which would turn floors into tables.
    """
    no_drift, heights = np.zeros(len(points), np.float32), points[:, 2]
    if max(np.ptp(points[:, 0]), np.ptp(points[:, 1])) < 5 * _SQUARE:
        return no_drift
    bottom = np.percentile(heights, 0.5)
    counts, edges = np.histogram(heights, bottom + _BIN * np.arange(-1, 12))
    usual = edges[np.argmax(counts)] + _BIN / 2
    low, plan = np.abs(heights - usual) < _MOST_DRIFT, points * _DROP_HEIGHT
    square_of = grid_subset(plan[low], _SQUARE).cell_of
    by_square = np.split(points[low][np.argsort(square_of)], np.cumsum(np.bincount(square_of))[:-1])
    floor_points = []
    for square in by_square:
        middle = np.median(square, axis=0) if len(square) >= 50 else None
        if middle is not None and np.mean(np.abs(square[:, 2] - middle[2]) < _BIN) > 0.6:
            floor_points.append(middle)
    if len(floor_points) < 8:
        return no_drift
    spots = np.array(floor_points, np.float32)
    columns = grid_subset(plan, _COLUMN)
    nearest = nearest_in_tree(spots * _DROP_HEIGHT, plan.take(columns.kept, axis=0), 3)
    # The median, so that one low platform or seat is not flattened into the floor.
    return (np.median(spots[nearest, 2], axis=1) - usual).take(columns.cell_of)
