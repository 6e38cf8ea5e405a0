"""A labelled cloud as a picture: seen from above at an angle, cut open, with a legend."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from roomsense.frames.orientation import Orientation
from roomsense.geometry.propagate import nearest_in_tree
from roomsense.geometry.rotations import yaw_rotation
from roomsense.labels import NO_LABEL, class_colors
from roomsense.support.arrays import Array, Bytes
from roomsense.support.atomic import replacing
from roomsense.support.errors import InputError

_WIDTH, _HEIGHT, _LEGEND_WIDTH, _MARGIN = 1100, 800, 220, 30
_MAX_POINTS = 600_000
_ELEVATION = np.radians(50)
_PAPER = (250, 250, 248)


def draw_cloud(
    path: Path, points: Array, labels: Bytes, classes: Sequence[str], orientation: Orientation
) -> None:
    (shown,) = np.nonzero(labels != NO_LABEL)
    if not len(shown):
        raise InputError("there are no labelled points to draw")
    counts = np.bincount(labels[shown], minlength=len(classes))
    shown = shown[:: len(shown) // _MAX_POINTS + 1]
    points, labels = (points[shown] - points[shown[0]]) @ orientation.to_level.T, labels[shown]
    points = points @ yaw_rotation(0.5 - _wall_direction(points)).T
    is_open = _cut_open(points, labels, classes)
    colors = class_colors(classes)
    image = Image.new("RGB", (_WIDTH + _LEGEND_WIDTH, _HEIGHT), _PAPER)
    image.paste(Image.fromarray(_splat(points[is_open], colors[labels[is_open]])))
    draw, font = ImageDraw.Draw(image), ImageFont.load_default(17)
    for row, label in enumerate(np.argsort(-counts)[:26]):
        if (share := counts[label] / counts.sum()) >= 0.001:
            top = _MARGIN + 28 * row
            draw.rounded_rectangle((_WIDTH, top, _WIDTH + 19, top + 19), 4, tuple(colors[label]))
            draw.text((_WIDTH + 28, top), f"{classes[label]}  {share:.1%}", (40, 40, 40), font)
    with replacing(path) as file:
        image.save(file, "PNG")


def _wall_direction(points: Array) -> float:
    """The yaw of the tightest rectangle around the points, as seen from above."""
    sample, angles = points[:: len(points) // 5000 + 1], np.linspace(0, np.pi, 60, endpoint=False)
    spans = [
        np.ptp(np.percentile(sample @ yaw_rotation(a), (1, 99), axis=0), axis=0) for a in angles
    ]
    return float(angles[np.argmin([x * y if x >= y else np.inf for x, y, _ in spans])])


def _cut_open(points: Array, labels: Bytes, classes: Sequence[str]) -> Array:
    """A mask that leaves out the ceiling, and whatever stands along the room's near edges."""
    plan = (points @ yaw_rotation(0.5))[:, :2]
    floor, top = np.percentile(points[:, 2], (3, 99))
    low = np.percentile(plan[points[:, 2] <= floor + 0.1], 8, axis=0)
    hides = (plan < low + 0.1).any(axis=1) & (points[:, 2] > floor + 0.25)
    hides &= ~_is_called(labels, classes, "table", "chair", "seat", "sofa", "bed")
    hides |= _is_called(labels, classes, "ceiling")
    hides |= (points[:, 2] > top - 0.1) & (top - floor > 2.3)
    is_room = top - floor > 1.5 and hides.mean() < 0.8
    return ~hides if is_room else np.ones(len(points), bool)


def _is_called(labels: Bytes, classes: Sequence[str], *names: str) -> Array:
    return np.isin(labels, [label for label, name in enumerate(classes) if name in names])


def _splat(points: Array, colors: Bytes) -> Bytes:
    sin, cos = np.sin(_ELEVATION), np.cos(_ELEVATION)
    view = (points @ np.array([[1, 0, 0], [0, -sin, cos], [0, -cos, -sin]])).astype(np.float32)
    low, high = np.percentile(view[:, :2], (0.1, 99.9), axis=0)
    size = np.array([_WIDTH, _HEIGHT])
    scale = np.min((size - 2 * _MARGIN) / np.maximum(high - low, 0.1))
    sample = view[:: len(view) // 2000 + 1]
    gaps = view[nearest_in_tree(view, sample, min(5, len(view)))[:, -1]] - sample
    dot = int(np.clip(0.5 + 1.5 * scale * np.median(np.linalg.norm(gaps, axis=1)), 2, 20))
    pixels = ((view[:, :2] - (low + high) / 2) * scale + size / 2).astype(int)
    (inside,) = np.nonzero(((pixels >= 0) & (pixels < size - dot)).all(axis=1))
    near_first = inside[np.argsort(view[inside, 2])]
    corner, rank = pixels[near_first] @ (1, _WIDTH), np.arange(len(near_first))
    nearest: Array = np.full(_HEIGHT * _WIDTH, len(rank))
    for row, column in np.ndindex(dot, dot):
        np.minimum.at(nearest, corner + row * _WIDTH + column, rank)
    nearest = nearest.reshape(_HEIGHT, _WIDTH)
    depth = np.append(view[near_first, 2], view[:, 2].max() + 1)[nearest]
    # Eye-dome lighting: a pixel darkens by how far it lies behind its surroundings.
    behind = sum(
        np.clip(depth - np.roll(depth, step, axis), 0, 0.25)
        for step in (-dot, dot)
        for axis in (0, 1)
    )
    shade = np.where(nearest < len(rank), np.exp(-1.6 * behind), 1)[..., None]
    return (np.vstack([colors[near_first], _PAPER])[nearest] * shade).astype(np.uint8)
