"""The ways in which people's scans differ from the clouds that are learned from."""

import numpy as np
from numpy.random import Generator
from pykdtree.kdtree import KDTree

from roomsense.geometry.rotations import TO_Z_UP, yaw_rotation
from roomsense.geometry.simplify import grid_subset
from roomsense.support.arrays import Array, Floats
from roomsense.training.grouping.evidence import waves
from roomsense.training.upright.clouds import box_surface

_LEAST_POINTS = 300


def varied(points: Array, is_room: bool, rng: Generator) -> Floats:
    """Still upright, but stretched, cropped, holed, noisy and among strays.

    A cloud that is no whole room is a single view.
    """
    points = points * rng.uniform((0.85, 0.85, 0.92), (1.2, 1.2, 1.1))
    points -= (*np.median(points[:, :2], axis=0), np.percentile(points[:, 2], 1))
    if is_room and rng.random() < 0.5:
        points = _narrowed(points, rng)
    if is_room and rng.random() < 0.3:
        points = _with_long_desks(points, rng)
    if is_room and rng.random() < 0.3:
        points = _with_clutter(points, rng)
    if is_room and rng.random() < 0.25:
        points = _closed_and_emptier(points, rng)
    if rng.random() < 0.3:  # Offices and halls are higher than homes.
        points = _heightened(points, rng)
    if is_room and rng.random() < 0.55:
        points = _with_ceiling(points, rng)
    if is_room and rng.random() < 0.3:  # A ceiling, too, is seldom scanned whole.
        is_high = points[:, 2] > np.percentile(points[:, 2], 99) - rng.uniform(0.1, 0.5)
        points = points[~is_high | (waves(points, rng, 1.5) < rng.normal(0.4, 0.5))]
    if is_room and rng.random() < 0.25:
        points = _smoothed(points, rng)
    if rng.random() < 0.4:  # Furniture hides much of a floor.
        points = points[
            (points[:, 2] > rng.uniform(0.1, 0.7)) | (waves(points, rng, 2) < rng.normal(0.4, 0.5))
        ]
    if is_room and rng.random() < 0.15:
        points = _among_other_rooms(points, rng)
    if rng.random() < 0.07:  # A glossy floor mirrors the room.
        mirrored = points[rng.random(len(points)) < rng.uniform(0, 0.1)]
        points = np.vstack([points, mirrored * (1, 1, -1)])
    is_kept = rng.random(len(points)) > rng.uniform(-0.5, 0.5) + rng.normal(0, 0.12) * (
        points[:, 2].clip(0, 3) - 1.3
    )
    if rng.random() < 0.4:
        is_kept &= points[:, 2] < rng.triangular(1.2, 2.1, 2.5)
        is_kept &= points[:, 2] > (rng.uniform(0.1, 0.7) if rng.random() < 0.6 else -np.inf)
    elif rng.random() < 0.08:
        is_kept &= points[:, 2] > rng.uniform(0.2, 1.6)
    elif rng.random() < 0.35:  # Few people scan the ceiling, or every wall to its top.
        is_kept &= points[:, 2] < np.percentile(points[:, 2], 99) - rng.uniform(0.1, 0.5)
    if rng.random() < 0.25:
        across = points[:, :2] @ yaw_rotation(rng.uniform(0, 7))[:2, 0]
        is_kept &= (points[:, 2] < rng.uniform(0.8, 2)) | (across > rng.normal(0, 1))
    for axis in (0, 1):
        if rng.random() < 0.3:
            is_kept &= points[:, axis] * rng.choice((-1, 1)) < rng.normal(0.2, 0.6)
    points = points[is_kept] if is_kept.sum() > _LEAST_POINTS else points
    if rng.random() < 0.4:  # Drift bends a scan.
        points += np.column_stack([waves(points, rng, 0.6) for _ in range(3)]) * rng.uniform(
            0, 0.04
        )
    points += rng.standard_normal(points.shape, np.float32) * rng.uniform(0, 0.015)
    strays = rng.uniform(-1, 1, (int(len(points) * max(rng.uniform(-0.03, 0.01), 0)), 3))
    return np.vstack([points, strays * (3, 3, 1.8) + (0, 0, 1.3)], dtype=np.float32)


def _closed_and_emptier(points: Array, rng: Generator) -> Array:
    """With whole walls and a whole floor, as meshes have them, and only some of its furniture."""
    low, high = np.percentile(points, (2, 98), axis=0)
    low[2], high[2] = 0, max(high[2], 2.3)
    is_inside = ((points > low + 0.08) & (points < high - 0.08)).all(axis=1)
    is_kept = waves((points * (1, 1, 0)).astype(np.float32), rng, 0.8) > rng.normal(0, 0.5)
    return np.vstack([points[is_inside & is_kept], box_surface(low, high, rng)])


def _smoothed(points: Array, rng: Generator) -> Array:
    """A mesher rounds corners off, most of all far up, where the scanner saw least."""
    points = points.astype(np.float32)
    coarse = points[grid_subset(points, rng.uniform(0.08, 0.2)).kept]
    means = coarse[KDTree(coarse).query(points, k=min(12, len(coarse)))[1]].mean(axis=1)
    shares = (rng.uniform(0.2, 1) + rng.uniform(0, 0.3) * points[:, 2:]).clip(0, 1)
    return points + shares * (means - points)


def _heightened(points: Array, rng: Generator) -> Array:
    """A band of wall is repeated, so that the walls stay as dense as they were."""
    rise, cut = rng.uniform(0.2, 2.2), rng.uniform(1.9, 2.2)
    band = points[(points[:, 2] > cut - 0.1) & (points[:, 2] <= cut)]
    copies = [band + np.array([0, 0, step]) for step in np.arange(0.1, rise + 0.05, 0.1)]
    return np.vstack([points + np.outer(points[:, 2] > cut, (0, 0, rise)), *copies])


def _narrowed(points: Array, rng: Generator) -> Array:
    """With a strip cut out, so that it is about as wide as a storey is high."""
    along = points[:, axis := rng.integers(2)]
    low, high = np.percentile(along, (1, 99))
    if (strip := high - low - (width := rng.uniform(2.1, 3.3))) < 0:
        return points
    start = low + width * rng.uniform(0.35, 0.65)
    points = points[(along < start) | (along > start + strip)]
    points[:, axis] += np.where(points[:, axis] < start, strip, -strip) / 2
    return points


def _with_long_desks(points: Array, rng: Generator) -> Array:
    """In an office, a top may run along a whole wall. It hides most of what is under it."""
    low, high = np.percentile(points, (1, 99), axis=0)
    height = rng.uniform(0.7, 0.8)
    for _ in range(rng.integers(1, 4)):
        axis, depth = rng.integers(2), rng.uniform(0.55, 1)
        inner, outer = np.array([*low[:2], 0]), np.array([*high[:2], height])
        inner[axis] = rng.choice((low[axis], high[axis] - depth))
        outer[axis] = inner[axis] + depth
        inner[1 - axis] += max(rng.uniform(-0.6, 0.6), 0) * (high - low)[1 - axis]
        is_under = ((points > inner - 0.05) & (points < outer + 0.05)).all(axis=1)
        skin = box_surface(inner, outer, rng)
        is_front = (
            np.abs(skin[:, axis] - (low + high)[axis] / 2) < (high - low)[axis] / 2 - depth + 0.01
        )
        is_front &= waves((skin * (1, 1, 0)).astype("f4"), rng, 1.5) > rng.normal(0, 0.7)
        points = points[~is_under | (rng.random(len(points)) < rng.uniform(0, 0.6))]
        points = np.vstack([points, skin[(skin[:, 2] == height) | is_front]])
    return points


def _with_clutter(points: Array, rng: Generator) -> Array:
    """Real rooms hold more heaps, boxes and bags than generated ones."""
    low, heaps = points[points[:, 2] < 1], [points]
    for base in low[rng.integers(len(low), size=rng.integers(3, 30))] if len(low) else ():
        half = rng.uniform(0.08, 0.35, 3)
        heap = box_surface(-half, half, rng)
        heap *= 1 + rng.uniform(0, 0.3) * waves(heap, rng, 6)[:, None]
        heaps.append(heap[heap[:, 2] > 0] * (1, 1, 1.5) @ yaw_rotation(rng.uniform(0, 7)) + base)
    return np.vstack(heaps)


def _among_other_rooms(points: Array, rng: Generator) -> Array:
    """Copies of it, each stretched in its own way, beside it and on the storeys above."""
    low, high = np.percentile(points, (1, 99), axis=0)
    steps = high - low + (0.2, 0.2, rng.uniform(0.2, 1.4))
    places = np.argwhere(np.ones(rng.integers(1, (3, 3, 4))))
    copies = [
        points * (*rng.choice((-1, 1), 2) * rng.uniform(0.85, 1.05, 2), 1) + place * steps
        for place in places
    ]
    whole = np.vstack(copies)
    whole[:, :2] -= np.median(whole[:, :2], axis=0)
    return whole[(np.abs(whole - (0, 0, rng.uniform(1, 5))) < 6).all(axis=1)]


def _with_ceiling(points: Array, rng: Generator) -> Array:
    """Generated ceilings are plain. Real ones have beams, ducts, lamps and recesses."""
    low, high = np.percentile(points, (1, 99), axis=0)
    top = high[2] = max(high[2], rng.uniform(2.3, 2.7))
    parts = [points[points[:, 2] < top - 0.06], box_surface(np.append(low[:2], top), high, rng)]
    for _ in range(rng.integers(0, 7)):
        kind, along = rng.integers(4), rng.integers(2)
        size = np.append(rng.uniform(0.2, 1.3, 2), rng.uniform(0.05, 0.9))
        start = np.append(rng.uniform(low[:2] - 0.3, high[:2]), top - size[2])
        if kind < 2:  # It crosses the room, along a wall or in the open.
            start[along], size[along] = low[along], high[along] - low[along]
            start[1 - along] = (
                start[1 - along]
                if kind
                else rng.choice((low[1 - along], high[1 - along] - size[1 - along]))
            )
        elif kind == 2:
            size[along], size[1 - along], size[2] = rng.uniform((0.3, 0.1, 0.02), (3, 0.5, 0.3))
            start[2] = max(top - rng.uniform(0.2, 1.6), 1.8)
        else:
            start[2], size[2] = top, size[2] / 2
        inner, outer = np.clip([start, start + size], (*low[:2], 0), (*high[:2], np.inf))
        parts = [p[~((p > inner - 0.05) & (p < outer + 0.05)).all(axis=1)] for p in parts]
        skin = box_surface(inner, outer, rng)
        parts.append(skin[np.abs(skin[:, 2] - top) > 1e-3])
    return np.vstack(parts)


def turned(points: Floats, way: int, rng: Generator) -> Floats:
    """Way 0 stays upright, 1 is upside down, and 2 lies on a wall. Each leans a little."""
    yaw = rng.integers(4) * np.pi / 2 + (rng.uniform(0, np.pi) if rng.random() < 0.1 else 0)
    turn = (np.eye(3), np.diag([1, -1, -1]), TO_Z_UP["y"])[way] @ yaw_rotation(yaw)
    heading = rng.integers(4) * np.pi / 2 + (rng.uniform(0, np.pi) if rng.random() < 0.2 else 0)
    turn = yaw_rotation(heading) @ turn * np.array([rng.choice((-1, 1)), 1, 1])
    turn += np.cross(rng.normal(0, 0.02, 3), turn)
    return (points @ turn.T + rng.uniform(0, 2, 3)).astype(np.float32)
