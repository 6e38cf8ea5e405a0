"""GSIP's hops: four that pool features onto ever fewer points, and four that carry them back."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from roomsense.geometry.jit import kernel
from roomsense.geometry.knn import k_nearest
from roomsense.geometry.simplify import point_hashes
from roomsense.segmenters.gsip.attributes import Attributes
from roomsense.support.arrays import Array, Floats, Indices
from roomsense.support.threads import in_parallel

KEPT_ONE_IN = (4, 4, 2, 2)
POOLED_NEIGHBOURS = 64
INTERPOLATED_NEIGHBOURS = 3
_GRAIN = 0.01  # metres; well under the spacing of the points, and well over their rounding

Scales = Sequence[tuple[float, float]]  # a mean and a deviation for each hop


@dataclass(frozen=True, eq=False)
class HopFeatures:
    """Every point's features. `rows` expands them on request, as in full they take 1 kB a point."""

    own: Floats
    coarser: Floats
    nearest_coarser: Indices
    scales: Scales

    def __len__(self) -> int:
        return len(self.own)

    def rows(self, chosen: Array | slice) -> Floats:
        return _join(self.own[chosen], self.coarser, self.nearest_coarser[chosen])


def random_share(points: Floats, one_in: int) -> Array:
    kept = -(-len(points) // one_in)
    return np.sort(np.argpartition(point_hashes(points, _GRAIN), kept - 1)[:kept])


def hop_features(
    attributes: Attributes, spacing: float, scales: Scales | None = None
) -> HopFeatures:
    """Without `scales`, each hop is standardised by this cloud's own mean and deviation."""
    positions, values = attributes.positions, attributes.values
    levels, used_scales = [], []
    for hop, one_in in enumerate(KEPT_ONE_IN):
        centres = positions.take(random_share(positions, one_in), axis=0)
        neighbours = k_nearest(positions, centres, POOLED_NEIGHBOURS, spacing)
        pooled = np.empty((len(centres), values.shape[1] + 10), np.float32)
        in_parallel(
            partial(_pool, positions, values, centres, neighbours, pooled), len(centres), 500
        )
        mean, deviation = scales[hop] if scales else (float(pooled.mean()), float(pooled.std()))
        used_scales.append((mean, deviation))
        spacing *= one_in**0.5
        levels.append((values, k_nearest(centres, positions, INTERPOLATED_NEIGHBOURS, spacing)))
        positions, values = centres, (pooled - np.float32(mean)) / np.float32(max(deviation, 1e-6))
    for own, nearest in reversed(levels[1:]):
        values = _join(own, values, nearest)
    return HopFeatures(attributes.values, values, levels[0][1], used_scales)


@kernel
def _pool(
    positions: Floats, values: Floats, centres: Floats, neighbours: Indices, pooled: Floats,
    start: int, stop: int,
) -> None:  # fmt: skip
    """The maximum over the neighbours of: values, point, neighbour, their difference, distance."""
    width, count = values.shape[1], neighbours.shape[1]
    best = np.empty(width, np.float32)
    for i in range(start, stop):
        best[:] = -np.inf
        for k in range(0, count, 4):  # Taking four at a time passes over `best` less often.
            a, b = np.uint32(neighbours[i, k]), np.uint32(neighbours[i, min(k + 1, count - 1)])
            c = np.uint32(neighbours[i, min(k + 2, count - 1)])
            d = np.uint32(neighbours[i, min(k + 3, count - 1)])
            for f in range(width):
                best[f] = max(best[f], values[a, f], values[b, f], values[c, f], values[d, f])
        for f in range(width):
            pooled[i, f] = best[f]
        x, y, z = centres[i, 0], centres[i, 1], centres[i, 2]
        low, high, far = (x, y, z), (x, y, z), np.float32(0)
        for k in range(count):
            j = np.uint32(neighbours[i, k])
            u, v, w = positions[j, 0], positions[j, 1], positions[j, 2]
            low = min(low[0], u), min(low[1], v), min(low[2], w)
            high = max(high[0], u), max(high[1], v), max(high[2], w)
            far = max(far, (u - x) * (u - x) + (v - y) * (v - y) + (w - z) * (w - z))
        for axis in range(3):
            pooled[i, width + axis], pooled[i, width + 3 + axis] = centres[i, axis], high[axis]
            pooled[i, width + 6 + axis] = centres[i, axis] - low[axis]
        pooled[i, width + 9] = np.sqrt(far)


@kernel
def _join(own: Floats, coarser: Floats, nearest: Indices) -> Floats:
    """Each point's own features, then the average of its nearest coarser points'."""
    width, count = own.shape[1], nearest.shape[1]
    joined = np.empty((len(own), width + coarser.shape[1]), np.float32)
    # Tiny clouds have fewer than three coarser points.
    second, third, share = np.float32(count > 1), np.float32(count > 2), np.float32(1 / count)
    for i in range(len(own)):
        for f in range(width):
            joined[i, f] = own[i, f]
        a, b = np.uint32(nearest[i, 0]), np.uint32(nearest[i, min(1, count - 1)])
        c = np.uint32(nearest[i, count - 1])
        for f in range(coarser.shape[1]):
            total = coarser[a, f] + second * coarser[b, f] + third * coarser[c, f]
            joined[i, np.uint32(width + f)] = total * share
    return joined
