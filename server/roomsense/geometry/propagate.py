"""Carry labels from the kept points to all the others."""

from functools import partial

import numpy as np
from pykdtree.kdtree import KDTree

from roomsense.geometry.jit import inlined, kernel
from roomsense.geometry.simplify import GridSubset, point_hashes
from roomsense.geometry.voxels import CELLS_A_THREAD, GOLDEN, adjacent_reach, build_levels
from roomsense.support.arrays import Array, Bytes, Floats, Indices
from roomsense.support.threads import in_parallel, without_openmp

_QUERIES_A_THREAD = 15_000
_VOTES_AT_ONCE = 1 << 22


def nearest_in_tree(kept: Floats, queries: Floats, k: int = 1) -> Array:
    """Each query's `k` nearest kept points, nearest first."""
    tree, found = KDTree(kept), np.empty((len(queries), k), np.uint32)

    def search(start: int, stop: int) -> None:
        with without_openmp():
            found[start:stop] = tree.query(queries[start:stop], k, sqr_dists=True)[1].reshape(-1, k)

    in_parallel(search, len(queries), _QUERIES_A_THREAD // 5)
    return found


def nearest_in_grid(points: Floats, grid: GridSubset) -> Indices:
    """For each of the points that made `grid`, the cell whose kept point is exactly the nearest."""
    fine, coarse, *_ = build_levels(grid.cells, 4)
    kept = points.take(grid.kept, axis=0)
    counts = np.empty(len(kept), np.uint8)
    in_parallel(partial(_pack_present, fine.neighbours, counts), len(kept), CELLS_A_THREAD)
    nearest = np.empty(len(points), np.int32)

    def search(start: int, stop: int) -> None:
        own, cell_of, found = points[start:stop], grid.cell_of[start:stop], nearest[start:stop]
        unsure = _search_adjacent(own, cell_of, kept, fine.neighbours, counts, grid.cell, found)
        _search_wider(
            own, cell_of, kept, fine.slots, fine.children, coarse.neighbours, unsure, found
        )

    in_parallel(search, len(points), _QUERIES_A_THREAD)
    return nearest


def vote(kept: Floats, labels: Bytes | None, queries: Floats, k: int) -> Indices:
    """For each query, the nearest kept point with the majority label of its `k` nearest.

    With one neighbour there is no vote, and no need for `labels`.
    """
    if k == 1 or labels is None:
        return nearest_in_tree(kept, queries)[:, 0].astype(np.int32)
    k, labels = min(k, len(kept)), np.ascontiguousarray(labels)
    step = max(_VOTES_AT_ONCE // k, 4 * len(kept))
    parts = np.split(queries, range(step, len(queries), step))
    return np.concatenate(
        [_majority(nearest_in_tree(kept, part, k), labels, point_hashes(part)) for part in parts]
    )


@kernel
def nearest_of_few(few: Floats, queries: Floats) -> Indices:
    """The index of each query's nearest point in `few`, to within 0.01% of the distance.

    `few` has at most 1024 points, so trying them all is faster than building a tree.
    """
    xs, ys, zs = few[:, 0].copy(), few[:, 1].copy(), few[:, 2].copy()
    nearest = np.empty(len(queries), np.int32)
    for i in range(len(queries)):
        x, y, z, best = queries[i, 0], queries[i, 1], queries[i, 2], np.uint32(0xFFFFFFFF)
        for j in range(len(xs)):
            squared = np.float32((xs[j] - x) ** 2 + (ys[j] - y) ** 2 + (zs[j] - z) ** 2)
            best = min(
                best, np.uint32(squared.view(np.uint32) & np.uint32(0xFFFFFC00) | np.uint32(j))
            )
        nearest[i] = best & 1023
    return nearest


@kernel
def copy_labels(decided: Bytes, sources: Indices, places: Indices, into: Bytes) -> None:
    """Copy a label and confidence from row `sources[i]` to column `places[i]` of `into`.

    A source with the label 255 leaves the place as it is.
    """
    for i in range(len(places)):
        place, source = np.uint32(places[i]), np.uint32(sources[i])
        if decided[source, 0] != 255:
            into[0, place], into[1, place] = decided[source, 0], decided[source, 1]


@inlined
def _ranked(dx: np.float32, dy: np.float32, dz: np.float32, index: np.uint32) -> np.uint64:
    """Squared distance and index in one integer, so that the nearest is a branchless min."""
    bits = np.float32(dx * dx + dy * dy + dz * dz).view(np.uint32)
    return np.uint64(bits) << np.uint64(32) | np.uint64(index)


@kernel
def _pack_present(neighbours: Indices, counts: Bytes, start: int, stop: int) -> None:
    """Move each row's occupied cells to its front, in place, and count them."""
    for cell in range(np.uint32(start), np.uint32(stop)):
        count = np.uint64(0)
        for k in range(27):
            neighbour = neighbours[cell, count] = neighbours[cell, k]
            count += np.uint64(neighbour < len(neighbours))
        counts[cell] = count


@kernel
def _search_adjacent(
    points: Floats, cell_of: Indices, kept: Floats, neighbours: Indices, counts: Bytes,
    size: float, nearest: Indices,
) -> Indices:  # fmt: skip
    """Search the 27 cells around each point. Returns the points that need a wider search."""
    unsure, unsure_count = np.empty(len(points), np.int32), 0
    always_sure = np.float32((0.9 * size) ** 2)
    for i in range(len(points)):
        cell, x, y, z = np.uint32(cell_of[i]), points[i, 0], points[i, 1], points[i, 2]
        if x == kept[cell, 0] and y == kept[cell, 1] and z == kept[cell, 2]:
            nearest[i] = cell
            continue
        best = np.uint64(0xFFFFFFFFFFFFFFFF)
        for k in range(counts[cell]):
            j = np.uint32(neighbours[cell, k])
            best = min(best, _ranked(kept[j, 0] - x, kept[j, 1] - y, kept[j, 2] - z, j))
        nearest[i] = np.uint32(best)
        squared = np.uint32(best >> np.uint64(32)).view(np.float32)
        if squared > always_sure:
            unsure[unsure_count] = i
            unsure_count += int(squared > adjacent_reach(x, y, z, size) ** 2)
    return unsure[:unsure_count]


@kernel
def _search_wider(
    points: Floats, cell_of: Indices, kept: Floats, slots: Indices, children: Indices,
    coarse_neighbours: Indices, unsure: Indices, nearest: Indices,
) -> None:  # fmt: skip
    """Search two cells each way. That is enough, as a point's own cell keeps one within 1.74."""
    for i in unsure:
        x, y, z, own = points[i, 0], points[i, 1], points[i, 2], cell_of[i]
        best = np.uint64(0xFFFFFFFFFFFFFFFF)
        for k in range(27):
            parent = coarse_neighbours[slots[own] >> 3, k]
            if parent < len(children):
                for octant in range(8):
                    child = children[parent, octant]
                    j = np.uint32(child if child < len(kept) else own)
                    best = min(best, _ranked(kept[j, 0] - x, kept[j, 1] - y, kept[j, 2] - z, j))
        nearest[i] = np.uint32(best)


@kernel
def _majority(neighbours: Array, labels: Bytes, hashes: Array) -> Indices:
    winners, votes = np.empty(len(neighbours), np.int32), np.zeros(256, np.uint64)
    for i in range(len(neighbours)):
        for j in neighbours[i]:
            votes[labels[j]] += np.uint64(1)
        best = np.uint64(0)
        for j in neighbours[i]:
            # The low bits break ties between labels at random.
            luck = np.uint64(hashes[i] | np.uint32(1)) * np.uint64(labels[j] + 1) * GOLDEN
            score = votes[labels[j]] << np.uint64(32) | luck >> np.uint64(32)
            if score > best:
                best, winners[i] = score, j
        for j in neighbours[i]:
            votes[labels[j]] = 0
    return winners
