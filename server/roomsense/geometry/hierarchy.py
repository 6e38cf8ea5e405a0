"""Hierarchy simplification (Pauly, Gross and Kobbelt 2002)."""

import numpy as np

from roomsense.geometry.eigen import covariance, eigenvalues, eigenvector, with_point
from roomsense.geometry.jit import kernel
from roomsense.support.arrays import Array, Floats, Indices

MAX_VARIATION = 0.15  # smallest eigenvalue over their sum: 0 on a plane, 1/3 at most


def hierarchy_subset(points: Floats, cluster_size: float, most: int | None = None) -> Indices:
    """Split clusters that are over `cluster_size` or not flat; keep each one's most central point.

    With `most`, splitting instead goes on, largest first, until there are that many clusters.
    """
    order = np.arange(len(points), dtype=np.int32)
    if not len(points):
        return order
    stop_size = cluster_size if most is None else 1
    starts = _split(points.copy(), order, int(stop_size), int(cluster_size), most or len(points))
    return np.sort(_most_central(points, order, np.append(np.sort(starts), len(points))))


@kernel
def _plane(points: Floats, start: int, stop: int) -> tuple[float, float, float, float, bool]:
    """The splitting plane (normal and offset), and whether the cluster is rough."""
    ox, oy, oz = (
        np.float64(points[start, 0]),
        np.float64(points[start, 1]),
        np.float64(points[start, 2]),
    )
    sx = sy = sz = 0.0
    moments = (0.0, 0.0, 0.0, 0.0, 0.0, 0.0)
    for i in range(start, stop):
        x, y, z = points[i, 0] - ox, points[i, 1] - oy, points[i, 2] - oz
        sx, sy, sz, moments = sx + x, sy + y, sz + z, with_point(moments, x, y, z)
    count = stop - start
    sx, sy, sz = sx / count, sy / count, sz / count
    matrix = covariance(moments, (sx, sy, sz), count)
    largest, middle, smallest = eigenvalues(matrix)
    x, y, z = eigenvector(matrix, largest)
    is_rough = smallest > MAX_VARIATION * (largest + middle + smallest)
    return x, y, z, x * (ox + sx) + y * (oy + sy) + z * (oz + sz), is_rough


@kernel
def _partition(points: Floats, order: Indices, start: int, stop: int, plane: Array) -> int:
    """Move the points behind the plane to the front, without branches. Returns where they end."""
    middle = start
    for i in range(start, stop):
        x, y, z, index = points[i, 0], points[i, 1], points[i, 2], order[i]
        for axis in range(3):
            points[i, axis] = points[middle, axis]
        points[middle, 0], points[middle, 1], points[middle, 2] = x, y, z
        order[i], order[middle] = order[middle], index
        middle += x * plane[0] + y * plane[1] + z * plane[2] < plane[3]
    # Coincident or perfectly round clusters have no direction of greatest variance.
    return middle if start < middle < stop else (start + stop) // 2


@kernel
def _split(points: Floats, order: Indices, stop_size: int, rough_bonus: int, most: int) -> Indices:
    """Reorder the points so that clusters are runs, and return where each starts.

    Clusters wait in one linked list for each urgency, which is their size plus a bonus if rough.
    """
    starts, stops = np.empty(most, np.int32), np.empty(most, np.int32)
    planes, next_waiting = np.empty((most, 4), np.float32), np.empty(most, np.int32)
    urgency = len(points) + min(rough_bonus, len(points))
    first_waiting = np.full(urgency + 1, -1, np.int32)
    starts[0], stops[0], count = 0, len(points), 1
    fresh = np.zeros(2, np.int32)
    while True:
        for cluster in fresh[: min(count, 2)]:
            size = stops[cluster] - starts[cluster]
            if size > min(stop_size, 3):  # Three points are always flat.
                x, y, z, offset, is_rough = _plane(points, starts[cluster], stops[cluster])
                planes[cluster, 0], planes[cluster, 1] = x, y
                planes[cluster, 2], planes[cluster, 3] = z, offset
                own_urgency = size + is_rough * min(rough_bonus, len(points))
                next_waiting[cluster], first_waiting[own_urgency] = (
                    first_waiting[own_urgency],
                    cluster,
                )
                urgency = max(urgency, own_urgency)
        while urgency > stop_size and first_waiting[urgency] < 0:
            urgency -= 1
        if urgency <= stop_size or count == most:
            return starts[:count]
        cluster = first_waiting[urgency]
        first_waiting[urgency] = next_waiting[cluster]
        middle = _partition(points, order, starts[cluster], stops[cluster], planes[cluster])
        starts[count], stops[count], stops[cluster] = middle, stops[cluster], middle
        fresh[0], fresh[1] = cluster, count
        count += 1


@kernel
def _most_central(points: Floats, order: Indices, bounds: Array) -> Indices:
    kept = np.empty(len(bounds) - 1, np.int32)
    for cluster in range(len(kept)):
        members = order[bounds[cluster] : bounds[cluster + 1]]
        x = y = z = 0.0
        for i in members:
            x, y, z = x + points[i, 0], y + points[i, 1], z + points[i, 2]
        x, y, z, best = x / len(members), y / len(members), z / len(members), np.inf
        for i in members:
            distance = (points[i, 0] - x) ** 2 + (points[i, 1] - y) ** 2 + (points[i, 2] - z) ** 2
            if distance < best:
                best, kept[cluster] = distance, i
    return kept
