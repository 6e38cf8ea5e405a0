"""Scans of rooms with a stated layout, for cases that generated rooms do not have."""

from itertools import pairwise

import numpy as np
import shapely

from roomsense.frames.frame import Frame
from roomsense.frames.result import Result
from roomsense.geometry.rotations import yaw_rotation
from roomsense.labels import NYU50
from roomsense.pipeline.scan_room import scan_room
from roomsense.scene.describe import describe_room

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
    """It faces +y."""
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


def room_of(parts, yaw=0.0, classes=NYU50, rename=str, noise=0.005):
    """The memory of a scan of these parts, with their names as labels."""
    points, _, names = map(np.concatenate, zip(*parts, strict=True))
    points = points + np.random.default_rng(0).normal(0, noise, points.shape)
    distinct, of_point = np.unique(names, return_inverse=True)
    labels = np.array([classes.index(rename(name)) for name in distinct], np.uint8)[of_point]
    result = Result(
        labels, np.full_like(labels, 230), tuple(classes), len(labels), "true", {}, False
    )
    return scan_room(Frame(points=points @ yaw_rotation(-yaw), up="z"), result)


def scene_of(parts, *arguments, **options):
    return describe_room(room_of(parts, *arguments, **options))


def of_kind(scene, kind):
    return [surface for surface in scene["surfaces"] if surface["kind"] == kind]


def names(scene):
    return sorted(box["name"] for box in scene["objects"])


def named(scene, name):
    return [box for box in scene["objects"] if box["name"] == name]


def assert_box(box, low, high, tolerance=0.1):
    half = np.divide(box["size"], 2)
    assert abs(box["yaw"]) < 0.06
    assert np.abs([box["center"] - half - low, box["center"] + half - high]).max() < tolerance


def free_area(surface):
    """From above, with z up."""
    return shapely.union_all([shapely.Polygon(r["polygon"], r["holes"]) for r in surface["free"]])


SOFA = solid("sofa", (1, 0.02, 0), (3, 0.9, 0.45)) + solid("sofa", (1, 0.02, 0.45), (3, 0.3, 0.85))
DOORWAY = (4.9, 1, 0.03), (5.2, 1.9, 2.05)


def two_rooms():
    """A doorway joins a room of 5 x 4 m to one of 3 x 4 m, which is east of it."""
    east = shell([(5.12, 0), (8.12, 0), (8.12, 4), (5.12, 4)], [(5.12, 0, 3, 4)])
    return edited(shell() + east, *DOORWAY) + sheet("floor", (5, 1, 0), 0.12 * X, 0.9 * Y)
