"""Which new surfaces and objects are the earlier ones."""

from collections.abc import Sequence

import numpy as np
import shapely

from roomsense.room.stored_scene import Box, Surface
from roomsense.scene.boxes import turned_box
from roomsense.support.arrays import Array

_SLACK = 0.1  # Everything is thickened by this, so that planes overlap although they shift.


def same_surfaces(new: Sequence[Surface], old: Sequence[Surface]) -> dict[int, int]:
    """The old id for each new surface that has one, by its index."""
    if not new or not old:
        return {}
    i, j, shared, volumes, old_volumes = _overlaps(*([*map(_prism, s)] for s in (new, old)))
    kinds, old_kinds = (np.array([surface.kind for surface in s]) for s in (new, old))
    normals, old_normals = (np.array([surface.across() for surface in s]) for s in (new, old))
    a, b = normals[i], old_normals[j]
    cosines = (a * b).sum(axis=1) / np.linalg.norm(a, axis=1) / np.linalg.norm(b, axis=1)
    is_same = (kinds[i] == old_kinds[j]) & (cosines > 0.9)
    is_same &= shared > 0.1 * np.minimum(volumes, old_volumes)
    return _pairs(i, j, is_same * shared / (volumes + old_volumes), old)


def same_objects(new: Sequence[Box], old: Sequence[Box]) -> dict[int, int]:
    """Likewise. The label may change, as a corner of a sofa can look like a chair."""
    if not new or not old:
        return {}
    i, j, shared, volumes, old_volumes = _overlaps(*([*map(_box, s)] for s in (new, old)))
    labels, old_labels = (np.array([box.label for box in s]) for s in (new, old))
    is_alike = labels[i] == old_labels[j]
    is_same = shared > np.where(is_alike, 0.4 * np.minimum(volumes, old_volumes), 0.6 * old_volumes)
    return _pairs(i, j, is_same * (1 + is_alike) * shared / (volumes + old_volumes), old)


Prism = tuple[Array, float, float]  # corners in plan, bottom, top


def _prism(surface: Surface) -> Prism:
    corners = np.array(surface.polygon)
    return corners[:, :2], corners[:, 2].min(), corners[:, 2].max()


def _box(box: Box) -> Prism:
    block = turned_box(box)
    return block.footprint(), block.low[2], block.high[2]


def _overlaps(new: list[Prism], old: list[Prism]) -> tuple[Array, ...]:
    """For each pair that meets in plan: both indices, the volume shared, and both volumes."""
    plans, spans = [], []
    for prisms in (new, old):
        owners = np.repeat(np.arange(len(prisms)), [len(prism[0]) for prism in prisms])
        rings = shapely.linestrings(np.concatenate([prism[0] for prism in prisms]), indices=owners)
        plans.append(shapely.buffer(shapely.convex_hull(rings), _SLACK, quad_segs=1))
        spans.append(np.add([prism[1:] for prism in prisms], (-_SLACK, _SLACK)))
    i, j = shapely.STRtree(plans[1]).query(plans[0])
    a, b = spans[0][i], spans[1][j]
    heights = np.minimum(a[:, 1], b[:, 1]) - np.maximum(a[:, 0], b[:, 0])
    shared = shapely.area(shapely.intersection(plans[0][i], plans[1][j])) * heights
    volumes = [
        shapely.area(plan) * np.ptp(span, axis=1) for plan, span in zip(plans, spans, strict=True)
    ]
    return i, j, shared, volumes[0][i], volumes[1][j]


def _pairs(i: Array, j: Array, scores: Array, old: Sequence[Surface | Box]) -> dict[int, int]:
    ids: dict[int, int] = {}
    taken = set()
    for k in np.argsort(-scores)[: np.count_nonzero(scores > 0)]:
        if i[k] not in ids and j[k] not in taken:
            ids[int(i[k])] = old[j[k]].id
            taken.add(j[k])
    return ids
