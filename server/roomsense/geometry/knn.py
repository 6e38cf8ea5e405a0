"""Exact k nearest neighbours for clouds that a grid has thinned.

Queries in one cell share their candidates, and the neighbours are not sorted, which makes this
faster than a k-d tree. It relies on thinning to limit the number of points in a cell.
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
    queries_by_cell, query_starts = _by_cell(cell_of[len(points) :], len(cells))
    columns, queries_by_cell = (
        np.ascontiguousarray(points.take(members, axis=0).T),
        pending[queries_by_cell],
    )
    is_done = np.zeros(len(queries), np.bool_)

    def search(start: int, stop: int) -> None:
        own, own_starts = neighbours[start:stop], query_starts[start : stop + 1]
        _search(
            columns,
            members,
            starts,
            own,
            queries,
            queries_by_cell,
            own_starts,
            cell,
            found,
            is_done,
        )

    in_parallel(search, len(cells), _CELLS_A_THREAD if len(pending) > 1000 else len(cells))
    return pending[~is_done[pending]]


@kernel
def _by_cell(cell_of: Indices, count: int) -> tuple[Indices, Indices]:
    """The indices sorted by cell, and where each cell starts. A missing cell counts as empty."""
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
    queries_by_cell: Indices, query_starts: Indices, size: float, found: Indices, is_done: Array,
) -> None:  # fmt: skip
    k, capacity = found.shape[1], len(members) + 32
    xs, ys, zs = (
        np.empty(capacity, np.float32),
        np.empty(capacity, np.float32),
        np.empty(capacity, np.float32),
    )
    ids, squared = np.empty(capacity, np.int32), np.empty(capacity, np.float32)
    chosen = np.empty(capacity, np.uint32)
    for cell in range(len(neighbours)):
        if query_starts[cell] == query_starts[cell + 1]:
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
        padded = (count + 31) & ~31  # Padding to whole SIMD vectors speeds up the loops below.
        for j in range(count, padded):
            xs[j] = ys[j] = zs[j] = np.inf

        for place in range(query_starts[cell], query_starts[cell + 1]):
            query = queries_by_cell[place]
            x, y, z = queries[query, 0], queries[query, 1], queries[query, 2]
            high = np.float32(adjacent_reach(x, y, z, size) ** 2)
            within = np.int32(0)
            for j in range(padded):
                dx, dy, dz = xs[j] - x, ys[j] - y, zs[j] - z
                squared[j] = dx * dx + dy * dy + dz * dz
                within = np.int32(within + (squared[j] <= high))
            if within < k:
                continue

            # On a surface the count grows with the squared radius, so interpolation needs only
            # two or three tries to find a radius that holds barely k points.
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
