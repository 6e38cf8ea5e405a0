"""Surveys of rooms laid out by hand, for cases that generated rooms do not have."""

from itertools import pairwise

import numpy as np

from roomsense.geometry.rotations import yaw_rotation
from roomsense.geometry.simplify import grid_subset
from roomsense.labels import NYU40
from roomsense.room.snapshot import VOXEL, Snapshot

X, Y, Z = np.eye(3)
OBLONG = [(0, 0), (5, 0), (5, 4), (0, 4)]


def sheet(name, corner, u, v):
    """Readings on a rectangle, seen from the side of u x v: points, normals and class names."""
    a, b = (np.linspace(0, 1, int(np.linalg.norm(side) / 0.025) + 2) for side in (u, v))
    points = (corner + a[:, None, None] * u + b[:, None] * v).reshape(-1, 3)
    normal = np.cross(u, v) / np.linalg.norm(np.cross(u, v))
    return [(points, np.tile(normal, (len(points), 1)), np.full(len(points), name, "U20"))]


def solid(name, low, high):
    """The top and four sides."""
    (x, y, z), low = np.diag(np.subtract(high, low)), np.array(low, float)
    faces = [(low + z, x, y), (low, x, z), (low + x, y, z), (low + y, z, x), (low, z, y)]
    return [part for face in faces for part in sheet(name, *face)]


def table(name, x, y, width=1.6, depth=0.9, height=0.74):
    feet = [(x + a, y + b) for a in (0.05, width - 0.1) for b in (0.05, depth - 0.1)]
    legs = [part for a, b in feet for part in solid(name, (a, b, 0), (a + 0.05, b + 0.05, height))]
    return legs + sheet(name, (x, y, height), width * X, depth * Y)


def chair(x, y):
    back = sheet("chair", (x, y, 0.45), 0.45 * Z, 0.45 * X)
    return back + table("chair", x, y, 0.45, 0.45, 0.45)


def shell(plan=OBLONG, floors=((0, 0, 5, 4),), base=0.0, height=2.6):
    """Walls around a counter-clockwise plan, and floor and ceiling at each x, y, width, depth."""
    parts = []
    for start, end in pairwise([*plan, plan[0]]):
        parts += sheet("wall", (*start, base), height * Z, np.append(np.subtract(end, start), 0))
    for x, y, width, depth in floors:
        parts += sheet("floor", (x, y, base), width * X, depth * Y)
        parts += sheet("ceiling", (x, y, base + height), depth * Y, width * X)
    return parts


def edited(parts, low, high, name=None):
    """With the readings between two corners renamed, or removed."""
    points, normals, names = map(np.concatenate, zip(*parts, strict=True))
    inside = ((points >= low) & (points <= high)).all(axis=1)
    if name is None:
        return [(points[~inside], normals[~inside], names[~inside])]
    return [(points, normals, np.where(inside, name, names))]


def snapshot_of(parts, yaw=0.0, classes=NYU40, rename=str, noise=0.005):
    points, normals, names = map(np.concatenate, zip(*parts, strict=True))
    points = points + np.random.default_rng(0).normal(0, noise, points.shape)
    points = (points @ yaw_rotation(-yaw)).astype(np.float32)
    grid = grid_subset(points, VOXEL)
    sums = np.column_stack([np.bincount(grid.cell_of, column) for column in points.T])
    distinct, of_voxel = np.unique(names[grid.kept], return_inverse=True)
    labels = np.array([classes.index(rename(name)) for name in distinct])[of_voxel]
    return Snapshot(
        (sums / np.bincount(grid.cell_of)[:, None]).astype(np.float32),
        (normals[grid.kept] @ yaw_rotation(-yaw)).astype(np.float32),
        255 * np.eye(len(classes), dtype=np.uint8)[labels],
        tuple(classes),
    )
