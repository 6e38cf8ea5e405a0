"""Exact k nearest neighbours for clouds that a grid has thinned.

Queries in one cell share their candidates, and the neighbours are not sorted, which is where the
gain over a k-d tree comes from. It needs the bounded density that thinning gives.
"""

import numpy as np

from roomsense.geometry.jit import kernel
from roomsense.geometry.voxels import adjacent_reach, build_levels, cell_keys, number_cells
from roomsense.support.arrays import Array, Floats, Indices
from roomsense.support.threads import in_parallel

_CELLS_A_THREAD = 150


def k_nearest(points: Floats, queries: Floats, k: int, spacing: float) -> Indices:
    """The `k` points nearest to each query, or all if there are fewer, in no order.

    `spacing`, the usual distance between points, affects only the speed.
    """
    found = np.empty((len(queries), min(k, len(points))), np.int32)
    pending, cell = np.arange(len(queries), dtype=np.int32), spacing * (0.6 * k**0.5 + 0.3)
    while len(pending):
        pending = _resolve(points, queries, pending, cell, found)
        cell *= 2.5
    return found


def _resolve(
    points: Floats, queries: Floats, pending: Indices, cell: float, found: Indices
) -> Array:
    """Answer the pending queries whose neighbours all lie in adjacent cells. Returns the rest."""
    keys = np.concatenate([cell_keys(points, cell), cell_keys(queries.take(pending, 0), cell)])
    cell_of, cells = number_cells(keys)
    neighbours = build_levels(cells, 2)[0].neighbours
    members, starts = _by_cell(cell_of[: len(points)], len(cells))
    asking, ask_starts = _by_cell(cell_of[len(points) :], len(cells))
    columns, asking = np.ascontiguousarray(points.take(members, axis=0).T), pending[asking]
    is_done = np.zeros(len(queries), np.bool_)

    def search(start: int, stop: int) -> None:
        own, own_starts = neighbours[start:stop], ask_starts[start : stop + 1]
        _search(columns, members, starts, own, queries, asking, own_starts, cell, found, is_done)

    in_parallel(search, len(cells), _CELLS_A_THREAD if len(pending) > 1000 else len(cells))
    return pending[~is_done[pending]]


@kernel
def _by_cell(cell_of: Indices, count: int) -> tuple[Indices, Indices]:
    """Indices sorted by cell, and where each cell starts; the missing cell is empty."""
    starts = np.zeros(count + 3, np.int32)
    for cell in cell_of:
        starts[cell + 2] += 1
    for cell in range(count + 2):
        starts[cell + 1] += starts[cell]
    order = np.empty(len(cell_of), np.int32)
    for i, cell in enumerate(cell_of):
        order[starts[cell + 1]] = i
        starts[cell + 1] += 1
    return order, starts


@kernel
def _search(
    columns: Floats, members: Indices, starts: Indices, neighbours: Indices, queries: Floats,
    asking: Indices, ask_starts: Indices, size: float, found: Indices, is_done: Array,
) -> None:  # fmt: skip
    k, room = found.shape[1], len(members) + 32
    xs, ys, zs = np.empty(room, np.float32), np.empty(room, np.float32), np.empty(room, np.float32)
    ids, squared = np.empty(room, np.int32), np.empty(room, np.float32)
    chosen = np.empty(room, np.uint32)
    for cell in range(len(neighbours)):
        if ask_starts[cell] == ask_starts[cell + 1]:
            continue
        count = 0
        for step in range(27):
            other = np.uint32(neighbours[cell, step])
            for j in range(np.uint32(starts[other]), np.uint32(starts[other + 1])):
                at = np.uint32(count)
                xs[at], ys[at], zs[at] = columns[0, j], columns[1, j], columns[2, j]
                ids[at] = members[j]
                count += 1
        if count < k:
            continue
        padded = (count + 31) & ~31  # Whole vectors leave the loops below no scalar tail.
        for j in range(count, padded):
            xs[j] = ys[j] = zs[j] = np.inf

        for place in range(ask_starts[cell], ask_starts[cell + 1]):
            query = asking[place]
            x, y, z = queries[query, 0], queries[query, 1], queries[query, 2]
            high = np.float32(adjacent_reach(x, y, z, size) ** 2)
            within = np.int32(0)
            for j in range(padded):
                dx, dy, dz = xs[j] - x, ys[j] - y, zs[j] - z
                squared[j] = dx * dx + dy * dy + dz * dz
                within = np.int32(within + (squared[j] <= high))
            if within < k:
                continue

            # On a surface the count grows with the squared radius, so interpolation finds one
            # that holds barely k in two or three tries.
            low, too_few = np.float32(0), 0
            for _ in range(12):
                if within <= k + 1:
                    break
                middle = np.float32(low + (high - low) * (k + 0.5 - too_few) / (within - too_few))
                inside = np.int32(0)
                for j in range(padded):
                    inside = np.int32(inside + (squared[j] <= middle))
                if inside >= k:
                    high, within = middle, inside
                else:
                    low, too_few = middle, int(inside)
            taken = np.uint64(0)
            for j in range(count):
                chosen[taken] = j
                taken += np.uint64(squared[j] <= high)
            for last in range(within - 1, k - 1, -1):
                farthest, distance = 0, np.float32(-1)
                for j in range(last + 1):
                    farthest = j if squared[chosen[j]] > distance else farthest
                    distance = max(distance, squared[chosen[j]])
                chosen[farthest] = chosen[last]
            for j in range(k):
                found[query, j] = ids[chosen[j]]
            is_done[query] = True
