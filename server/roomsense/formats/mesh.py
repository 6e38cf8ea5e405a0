"""Triangle meshes, and even samples of their surface."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from roomsense.formats.columns import color_bytes
from roomsense.formats.guards import check_count, point_limit
from roomsense.formats.scan import Scan
from roomsense.support.arrays import Array, Bytes
from roomsense.support.errors import InputError

SAMPLE_SPACING = 0.02
MAX_SAMPLES = 2_000_000
UNKNOWN_GREY = 128  # for the uncoloured parts of a coloured mesh

_AT_ONCE = 1 << 18


class Texturing(NamedTuple):
    images: Sequence[Bytes | None]  # each is rows x columns x 3, or None if it is missing
    image_of: Array  # for each face; -1 for none
    uv: Array  # F x 3 x 2, with v = 0 at the bottom of the image


def fan(sides: Array) -> tuple[Array, Array]:
    """Cut polygons into triangles. Gives their corners among all corners, and their polygons."""
    sides = sides.astype(np.int64)
    counts = np.maximum(sides - 2, 0)
    check_count(int(counts.sum()), "faces")
    if (sides == 3).all():
        return np.arange(3 * len(sides)).reshape(-1, 3), np.arange(len(sides))
    polygon_of = np.repeat(np.arange(len(sides)), counts)
    first = (np.cumsum(sides) - sides)[polygon_of]
    second = first + 1 + np.arange(len(first)) - (np.cumsum(counts) - counts)[polygon_of]
    return np.column_stack([first, second, second + 1]), polygon_of


def strip(corners: Array) -> Array:
    """The triangles of a strip, all wound the same way. A negative corner starts a new strip."""
    check_count(len(corners), "faces")
    places = np.arange(max(len(corners) - 2, 0))
    last_break = np.maximum.accumulate(np.where(corners[: len(places)] < 0, places, -1))
    is_odd = (places - last_break + 1) % 2
    triangles = corners[np.column_stack([places, places + 1 + is_odd, places + 2 - is_odd])]
    return triangles[(triangles >= 0).all(axis=1)]


def with_surface(vertices: Scan, faces: Array, texturing: Texturing | None = None) -> Scan:
    """The vertices, coloured by any textures, with their triangles and samples of those."""
    points, colors = vertices.points, vertices.colors
    if not len(faces):
        return vertices
    if not 0 <= faces.min() <= faces.max() < len(points):
        raise InputError(f"a face refers to a vertex that is not among its {len(points):,}")
    faces = faces.astype(np.int32)
    if texturing is None or all(image is None for image in texturing.images):
        texturing = None
    else:
        colors = np.full((len(points), 3), UNKNOWN_GREY, np.uint8) if colors is None else colors
        for start in range(0, len(faces), _AT_ONCE):
            part = slice(start, start + _AT_ONCE)
            colors[faces[part]] = _painted(colors[faces[part]], texturing, part, texturing.uv[part])
    surface = _samples(points, colors, faces, texturing)
    # Vertices and samples both have colours or neither, so that they can be joined.
    if colors is not None and surface.colors is not None:
        is_plain = color_bytes(surface.colors) is None and color_bytes(colors) is None
        colors, surface = (None, replace(surface, colors=None)) if is_plain else (colors, surface)
    return replace(
        vertices, colors=colors, faces=faces, surface=surface if len(surface.points) else None
    )


def _samples(
    points: Array, colors: Bytes | None, faces: Array, texturing: Texturing | None
) -> Scan:
    ends, rng = np.cumsum(_areas(points, faces)), np.random.default_rng(0)
    area_each = max(SAMPLE_SPACING**2, ends[-1] / min(MAX_SAMPLES, point_limit()))
    face_of = np.searchsorted(ends, (np.arange(int(ends[-1] / area_each)) + 0.5) * area_each)
    samples = np.empty((len(face_of), 3), points.dtype)
    paints = None if colors is None else np.empty(samples.shape, np.uint8)
    for start in range(0, len(face_of), _AT_ONCE):
        chosen = face_of[part := slice(start, start + _AT_ONCE)]
        weights, corners = rng.dirichlet(np.ones(3), len(chosen))[:, None], faces[chosen]
        samples[part] = (weights @ points.take(corners, axis=0))[:, 0]
        if colors is not None and paints is not None:
            paints[part] = np.rint(weights @ colors.take(corners, axis=0))[:, 0]
            if texturing is not None:
                uv = (weights @ texturing.uv[chosen])[:, 0]
                paints[part] = _painted(paints[part], texturing, chosen, uv)
    return Scan(samples, paints, {"face": face_of})


def _painted(colors: Bytes, texturing: Texturing, faces: Array | slice, uv: Array) -> Bytes:
    """Each row of `colors` belongs to one of the `faces`, and takes its texture if it has one."""
    order = np.argsort(image_of := texturing.image_of[faces], kind="stable")
    numbers, starts = np.unique(image_of[order], return_index=True)
    for number, rows in zip(numbers, np.split(order, starts[1:]), strict=True):
        if 0 <= number < len(texturing.images) and (image := texturing.images[number]) is not None:
            colors[rows] = _look_up(image, uv[rows])
    return colors


def _areas(points: Array, faces: Array) -> Array:
    areas = np.empty(len(faces))
    for start in range(0, len(faces), _AT_ONCE):
        a, b, c = points.take(faces[start : start + _AT_ONCE].T, axis=0).astype(np.float64)
        with np.errstate(all="ignore"):
            areas[start : start + len(a)] = np.linalg.norm(np.cross(b - a, c - a), axis=1) / 2
    return np.where(areas < 1e30, areas, 0)


def _look_up(texture: Bytes, uv: Array) -> Bytes:
    """The nearest texel. Textures repeat, but a coordinate of exactly 1 is the far edge."""
    height, width, _ = texture.shape
    uv = np.nan_to_num(uv)
    uv = np.where((uv < 0) | (uv > 1), uv % 1, uv)
    columns = np.minimum(uv[..., 0] * width, width - 1).astype(np.intp)
    rows = np.minimum((1 - uv[..., 1]) * height, height - 1).astype(np.intp)
    return texture[rows, columns]
