"""Square tiles of a room's plan, and which of them have changed enough to be looked at again."""

from collections.abc import Iterator

import numpy as np
import shapely

from roomsense.room.blocks import cells_of
from roomsense.room.snapshot import VOXEL
from roomsense.scene.observed import Observed
from roomsense.support.arrays import Array

TILE = 0.4
_COUNTED_AT_ONCE = 32  # tiles along a side
# A tile has changed when its counts of voxels differ by this many, plus this share.
_NOTICED, _NOTICED_SHARE = 6, 0.05

Tile = complex  # x + y i, in whole tiles. NumPy can sort and compare these as single values.


def tiles_of(points: Array) -> Array:
    whole = np.floor((points[:, :2] + np.float32(VOXEL / 2)) / np.float32(TILE))
    return whole.astype(np.float32, copy=False).view(np.complex64)[:, 0]


def corners_of(tiles: Array) -> Array:
    """Each tile's lowest x and y."""
    return TILE * np.column_stack([tiles.real, tiles.imag]).astype(float)


def area_of(tiles: Array) -> shapely.Geometry:
    return shapely.coverage_union_all(
        shapely.box(*corners_of(tiles).T, *corners_of(tiles + 1 + 1j).T)
    )


def windows(tiles: Array, side: int) -> Iterator[Array]:
    """The tiles in groups that each fit a square of this many tiles a `side`."""
    if len(tiles):
        along = max(tiles.real, tiles.imag, key=np.ptp)
        if np.ptp(along) < side:
            yield tiles
        else:
            is_first = along < (along.min() + along.max()) / 2
            yield from windows(tiles[is_first], side)
            yield from windows(tiles[~is_first], side)


class TileCounts:
    """Each tile's established voxels, counted by label, when it was last looked at."""

    def __init__(self) -> None:
        self._counts: dict[Tile, Array] = {}
        self._voxel_clock = self._field_clock = self._removals = 0
        self._with_guests = np.empty(0, np.complex64)

    def changed(self, observed: Observed) -> Array:
        """The tiles that differ from then. It takes for granted that they are now looked at."""
        earlier_guests, self._with_guests = self._with_guests, _distinct(observed.guest_points())
        changed = [earlier_guests, self._with_guests]
        for tiles in windows(self._touched(observed), _COUNTED_AT_ONCE):
            counts = _count(observed, tiles)
            then = np.array([self._counts.get(tile, 0 * counts[0]) for tile in tiles.tolist()])
            is_changed = np.abs(counts - then).sum(axis=1) > _NOTICED + _NOTICED_SHARE * then.sum(1)
            is_changed |= counts.any(axis=1) != then.any(axis=1)
            self._counts.update(zip(tiles[is_changed].tolist(), counts[is_changed], strict=True))
            changed.append(tiles[is_changed])
        return np.unique(np.concatenate(changed))

    def _touched(self, observed: Observed) -> Array:
        """The tiles that a camera has seen since the last time."""
        room, field = observed.room, observed.room.field
        field_clock, removals = field.version, field.removals
        self._voxel_clock, points = room.changed_points(self._voxel_clock)
        corners = cells_of(field.seen_since(self._field_clock)) * np.float32(VOXEL)
        touched = _distinct(np.concatenate([points, corners]))
        if removals != self._removals:  # A full field has dropped blocks, which may be anywhere.
            touched = np.union1d(touched, np.array(list(self._counts), np.complex64))
        self._field_clock, self._removals = field_clock, removals
        return touched


def _distinct(points: Array) -> Array:
    return np.unique(tiles_of(points).view(np.int64)).view(np.complex64)


def _count(observed: Observed, tiles: Array) -> Array:
    corners, labels = corners_of(tiles), len(observed.room.label_set.classes)
    low, high = corners.min(axis=0), corners.max(axis=0) + TILE
    points, label_of = observed.labelled(low, high)
    shape, first = (
        np.rint((high - low) / TILE).astype(int),
        complex(tiles.real.min(), tiles.imag.min()),
    )

    def numbers(own: Array) -> Array:
        x, y = (own - first).real.astype(np.intp), (own - first).imag.astype(np.intp)
        return np.ravel_multi_index((x, y), tuple(shape), "clip")

    counts = np.bincount(
        numbers(tiles_of(points)) * labels + label_of, minlength=shape.prod() * labels
    )
    return counts.reshape(-1, labels)[numbers(tiles)]
