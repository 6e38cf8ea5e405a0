"""Matching new surfaces and objects with earlier ones, so that they keep their ids."""

from collections.abc import Sequence

import numpy as np
import shapely

from roomsense.room.stored_scene import Box, Surface
from roomsense.scene.boxes import turned_box
from roomsense.support.arrays import Array

_SLACK = 0.1  # Everything is thickened by this, so that planes overlap although they shift.


def same_surfaces(new: Sequence[Surface], old: Sequence[Surface]) -> dict[int, int]:
    """A map from the index of each new surface that matches an old one to the old one's id."""
    if not new or not old:
        return {}
    i, j, shared, volumes, old_volumes = _overlaps(*([*map(_surface_prism, s)] for s in (new, old)))
    kinds, old_kinds = (np.array([surface.kind for surface in s]) for s in (new, old))
    normals, old_normals = (np.array([surface.across() for surface in s]) for s in (new, old))
    a, b = normals[i], old_normals[j]
    cosines = (a * b).sum(axis=1) / np.linalg.norm(a, axis=1) / np.linalg.norm(b, axis=1)
    is_same = (kinds[i] == old_kinds[j]) & (cosines > 0.9)
    is_same &= shared > 0.1 * np.minimum(volumes, old_volumes)
    return _best_pairs(i, j, is_same * shared / (volumes + old_volumes), old)


def same_objects(new: Sequence[Box], old: Sequence[Box]) -> dict[int, int]:
    """A map from the index of each new box that matches an old one to the old one's id.

    The two labels may differ, because a corner of a sofa can look like a chair.
    """
    if not new or not old:
        return {}
    i, j, shared, volumes, old_volumes = _overlaps(*([*map(_box_prism, s)] for s in (new, old)))
    labels, old_labels = (np.array([box.label for box in s]) for s in (new, old))
    is_alike = labels[i] == old_labels[j]
    is_same = shared > np.where(is_alike, 0.4 * np.minimum(volumes, old_volumes), 0.6 * old_volumes)
    return _best_pairs(i, j, is_same * (1 + is_alike) * shared / (volumes + old_volumes), old)


Prism = tuple[Array, float, float]  # the corners as seen from above, the bottom and the top


def _surface_prism(surface: Surface) -> Prism:
    corners = np.array(surface.polygon)
    return corners[:, :2], corners[:, 2].min(), corners[:, 2].max()


def _box_prism(box: Box) -> Prism:
    turned = turned_box(box)
    return turned.footprint(), turned.low[2], turned.high[2]


def _overlaps(new: list[Prism], old: list[Prism]) -> tuple[Array, ...]:
    """For each pair that overlaps from above: both indices, the shared volume, both volumes."""
    footprints, spans = [], []
    for prisms in (new, old):
        owners = np.repeat(np.arange(len(prisms)), [len(prism[0]) for prism in prisms])
        rings = shapely.linestrings(np.concatenate([prism[0] for prism in prisms]), indices=owners)
        footprints.append(shapely.buffer(shapely.convex_hull(rings), _SLACK, quad_segs=1))
        spans.append(np.add([prism[1:] for prism in prisms], (-_SLACK, _SLACK)))
    i, j = shapely.STRtree(footprints[1]).query(footprints[0])
    a, b = spans[0][i], spans[1][j]
    heights = np.minimum(a[:, 1], b[:, 1]) - np.maximum(a[:, 0], b[:, 0])
    shared = shapely.area(shapely.intersection(footprints[0][i], footprints[1][j])) * heights
    volumes = [
        shapely.area(footprint) * np.ptp(span, axis=1)
        for footprint, span in zip(footprints, spans, strict=True)
    ]
    return i, j, shared, volumes[0][i], volumes[1][j]


def _best_pairs(i: Array, j: Array, scores: Array, old: Sequence[Surface | Box]) -> dict[int, int]:
    """Pair new index `i` with old index `j`, the best scores first, using each only once."""
    ids: dict[int, int] = {}
    taken = set()
    for k in np.argsort(-scores)[: np.count_nonzero(scores > 0)]:
        if i[k] not in ids and j[k] not in taken:
            ids[int(i[k])] = old[j[k]].id
            taken.add(j[k])
    return ids
