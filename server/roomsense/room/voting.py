"""Rough poses of a visit in a room, from patches that could be the same.

The directions that upright surfaces face give a few headings. For each, every pair of patches that
face the same way votes for the shift between them, and counts more if their labels agree.
"""

from collections.abc import Iterator
from itertools import product

import numpy as np

from roomsense.geometry.jit import inlined, kernel
from roomsense.geometry.rotations import yaw_rotation
from roomsense.geometry.voxels import cell_keys
from roomsense.room.patches import Patches
from roomsense.support.arrays import Array, Bytes, Floats

_BINS, _HEADINGS = 180, 8
_CELL = 0.2  # metres, of the shifts that are voted for
_SIDES = 12  # directions of upright patches; two more stand for facing up and facing down
_LEVEL = 0.7  # A normal that points up or down by more than this belongs to a level patch.
_OTHER_LABEL = 0.4  # what a vote counts for if the labels differ
_PEAKS = 8
# A large room is searched in overlapping parts, so the votes need a bounded table.
_PART, _OVERLAP, _LEAST_PATCHES = 16.0, 2.5, 30


def rough_poses(visit: Patches, room: Patches) -> tuple[Array, Floats]:
    """N x 4 x 4 poses from the visit's coordinates to the room's, and the votes for each."""
    poses, votes, own_directions = [np.empty((0, 4, 4))], [np.empty(0, "f4")], _directions(visit)
    for part in _parts(room):
        sides = _sides(part.normals)
        order = np.argsort(sides, kind="stable")
        part, starts = part.take(order), np.searchsorted(sides[order], np.arange(_SIDES + 3))
        for heading in _headings(own_directions, _directions(part)):
            turn = yaw_rotation(heading)
            points, normals = (each @ turn.T.astype(np.float32) for each in visit[:2])
            shifts, counts = _vote(
                points, normals, visit.weights, visit.labels, part.points, part.labels, starts
            )
            found = np.tile(np.eye(4), (len(shifts), 1, 1))
            found[:, :3, :3], found[:, :3, 3] = turn, shifts
            poses.append(found)
            votes.append(counts)
    return np.concatenate(poses), np.concatenate(votes)


def _parts(room: Patches) -> Iterator[Patches]:
    if not len(room.points):
        return
    points = room.points - room.points.min(axis=0)
    if points.max() < _PART + _OVERLAP:
        yield room
        return
    # Each patch goes into every part that one of the corners of a cube around it lies in.
    corners = np.array(list(product((-_OVERLAP, _OVERLAP), repeat=3)), np.float32)
    keys = np.sort([cell_keys(np.maximum(points + c, 0) - _PART / 2, _PART) for c in corners], 0)
    is_new = np.diff(keys, axis=0, prepend=-1) != 0
    keys, rows = keys[is_new], np.nonzero(is_new)[1]
    order = np.argsort(keys, kind="stable")
    for members in np.split(rows[order], np.flatnonzero(np.diff(keys[order])) + 1):
        if len(members) >= _LEAST_PATCHES:
            yield room.take(members)


def _directions(patches: Patches) -> Array:
    """The spectrum of how much upright surface faces each way."""
    x, y, z = patches.normals.T
    bins = np.rint(np.arctan2(y, x) * (_BINS / 2 / np.pi)).astype(int) % _BINS
    spectrum = np.fft.rfft(np.bincount(bins, patches.weights * (np.abs(z) < _LEVEL), _BINS))
    return spectrum * np.exp(-0.5 * (np.arange(len(spectrum)) * np.radians(2.5)) ** 2)


def _headings(visit: Array, room: Array) -> Array:
    match = np.fft.irfft(room * visit.conj(), _BINS)
    before, after = np.roll(match, 1), np.roll(match, -1)
    (peaks,) = np.nonzero((match > before) & (match >= after))
    peaks = peaks[np.argsort(-match[peaks])[:_HEADINGS]]
    vertex = (after - before)[peaks] / (4 * match - 2 * before - 2 * after)[peaks]
    return (peaks + vertex) * (2 * np.pi / _BINS)


@inlined
def _side(normals: Floats, i: int, lean: float) -> int:
    if abs(normals[i, 2]) > _LEVEL:
        return _SIDES + int(normals[i, 2] < 0)
    turns = np.arctan2(normals[i, 1], normals[i, 0]) / (2 * np.pi) + 1
    return int(turns * _SIDES + lean) % _SIDES


@kernel
def _sides(normals: Floats) -> Bytes:
    sides = np.empty(len(normals), np.uint8)
    for i in range(len(normals)):
        sides[i] = _side(normals, i, 0.0)
    return sides


@kernel
def _vote(
    points: Floats, normals: Floats, weights: Floats, labels: Bytes, targets: Floats,
    target_labels: Bytes, starts: Array,
) -> tuple[Floats, Floats]:  # fmt: skip
    """The best shifts and their votes. The targets are sorted by side, which `starts` indexes."""
    own, own_low, own_size = _in_cells(points)
    theirs, their_low, their_size = _in_cells(targets)
    size = own_size + their_size + 1
    tall, wide = size[2], size[1] * size[2]
    places = (theirs[:, 0] * wide + theirs[:, 1] * tall + theirs[:, 2]).astype(np.uint32)
    votes, rest = np.zeros(size[0] * wide + wide + tall + 2, np.float32), own_size - own
    for i in range(len(points)):
        offset = np.uint32(rest[i, 0] * wide + rest[i, 1] * tall + rest[i, 2])
        same, other, label = weights[i], weights[i] * np.float32(_OTHER_LABEL), labels[i]
        first, second = _side(normals, i, -0.5), _side(normals, i, 0.5)
        for side in range(1 + (first != second)):
            start = second if side else first
            for j in range(np.uint32(starts[start]), np.uint32(starts[start + 1])):
                votes[places[j] + offset] += same if target_labels[j] == label else other
    # Rounding splits a shift's votes among eight cells, so those are summed.
    sums = np.empty(size[0] * wide, np.float32)
    a, b, c, d = votes, votes[tall:], votes[wide:], votes[wide + tall :]
    for i in range(len(sums)):
        sums[i] = (a[i] + a[i + 1]) + (b[i] + b[i + 1]) + (c[i] + c[i + 1]) + (d[i] + d[i + 1])
    peaks = _peaks(sums, wide, tall)
    shifts = np.zeros((len(peaks), 3), np.float32)
    for row, peak in enumerate(peaks):
        for corner in range(8):
            steps = corner >> 2, corner >> 1 & 1, corner & 1
            share = votes[peak + steps[0] * wide + steps[1] * tall + steps[2]] / sums[peak]
            for axis, cell in enumerate((peak // wide, peak % wide // tall, peak % tall)):
                cells = cell + steps[axis] - own_size[axis] + their_low[axis] - own_low[axis]
                shifts[row, axis] += share * cells * _CELL
    return shifts, sums[peaks]


@kernel
def _in_cells(points: Floats) -> tuple[Array, Array, Array]:
    """The points' cells, counted from the lowest; that lowest cell; and how many there are."""
    cells = np.empty((len(points), 3), np.int64)
    low, high = np.full(3, 1 << 40), np.full(3, -1 << 40)
    for i in range(len(points)):
        for axis in range(3):
            cells[i, axis] = cell = np.int64(np.floor(points[i, axis] / _CELL + 0.5))
            low[axis], high[axis] = min(low[axis], cell), max(high[axis], cell)
    return cells - low, low, high - low + 1


@kernel
def _peaks(sums: Floats, wide: int, tall: int) -> Array:
    """The highest cells that are more than two cells from any higher one that was taken."""
    ordered, top = sums.view(np.int32), np.int32(0)
    for i in range(len(ordered)):  # Positive floats sort as integers, which is vectorised.
        top = max(top, ordered[i])
    least, high, count = np.int32(top).view(np.float32) / 2, np.empty(len(sums), np.int64), 0
    for i in range(len(sums)):
        if sums[i] > least:
            high[count], count = i, count + 1
    peaks, found = np.empty(_PEAKS, np.int64), 0
    while count and found < _PEAKS:
        best = high[0]
        for cell in high[:count]:
            best = cell if sums[cell] > sums[best] else best
        peaks[found], found, left = best, found + 1, 0
        for cell in high[:count]:
            x, y = abs(cell // wide - best // wide), abs(cell % wide // tall - best % wide // tall)
            if max(x, y, abs(cell % tall - best % tall)) > 2:
                high[left], left = cell, left + 1
        count = left
    return peaks[:found]
