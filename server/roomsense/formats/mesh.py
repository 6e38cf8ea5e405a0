"""Triangle meshes, and even samples of their surface."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from roomsense.formats.columns import color_bytes
from roomsense.formats.guards import point_limit
from roomsense.formats.scan import Scan
from roomsense.support.arrays import Array, Bytes
from roomsense.support.errors import InputError

SAMPLE_SPACING = 0.02
MAX_SAMPLES = 2_000_000
UNKNOWN_GREY = 128  # for the uncoloured parts of a coloured mesh

_FACES_AT_ONCE = 1 << 18


@dataclass(frozen=True, eq=False)
class MeshPart:
    """Triangles that share a material."""

    faces: Array  # F x 3 vertex numbers
    texture: Bytes | None = None  # rows x columns x 3
    uv: Array | None = None  # F x 3 x 2, with v = 0 at the bottom of the texture


def fan(corners: Array) -> Array:
    """Polygons with the same number of corners (F x K x ...) as triangles."""
    order = np.array([(0, k, k + 1) for k in range(1, corners.shape[1] - 1)], int).reshape(-1, 3)
    return corners[:, order].reshape(-1, 3, *corners.shape[2:])


def with_surface(vertices: Scan, parts: Sequence[MeshPart]) -> Scan:
    """The vertices, coloured by any textures, with samples of the triangles between them."""
    points, parts = vertices.points, [part for part in parts if len(part.faces)]
    for part in parts:
        if part.faces.min() < 0 or part.faces.max() >= len(points):
            raise InputError(f"a face refers to a vertex that is not among its {len(points):,}")
    colors = _vertex_colors(vertices, parts)
    areas = [_areas(points, part.faces) for part in parts]
    total = sum(float(area.sum()) for area in areas)
    area_each = max(SAMPLE_SPACING**2, total / min(MAX_SAMPLES, point_limit()))
    rng = np.random.default_rng(0)
    samples, sample_colors = [points[:0]], [np.empty((0, 3), np.uint8)]
    for part, area in zip(parts, areas, strict=True):
        ends = np.cumsum(area)
        marks = (np.arange(int(ends[-1] / area_each)) + 0.5) * area_each
        for start in range(0, len(marks), _FACES_AT_ONCE):
            chosen = np.searchsorted(ends, marks[start : start + _FACES_AT_ONCE])
            weights = rng.dirichlet(np.ones(3), len(chosen))[:, :, None]
            corners = part.faces[chosen]
            samples.append((points[corners] * weights).sum(axis=1).astype(points.dtype))
            if part.texture is not None and part.uv is not None:
                sample_colors.append(
                    _look_up(part.texture, (part.uv[chosen] * weights).sum(axis=1))
                )
            elif colors is not None:
                sample_colors.append(
                    np.rint((colors[corners] * weights).sum(axis=1)).astype(np.uint8)
                )
    surface_colors = None if colors is None else color_bytes(np.concatenate(sample_colors))
    if colors is not None and surface_colors is None:
        colors = color_bytes(colors)
    if colors is not None:  # Vertices and samples both have colours or neither, to be joined.
        surface_colors = np.concatenate(sample_colors)
    surface = Scan(np.concatenate(samples), surface_colors) if len(samples) > 1 else None
    return Scan(points, colors, vertices.properties, surface)


def _vertex_colors(vertices: Scan, parts: Sequence[MeshPart]) -> Bytes | None:
    colors = vertices.colors
    for part in parts:
        if part.texture is not None and part.uv is not None:
            if colors is None:
                colors = np.full((len(vertices.points), 3), UNKNOWN_GREY, np.uint8)
            colors[part.faces] = _look_up(part.texture, part.uv)
    return colors


def _areas(points: Array, faces: Array) -> Array:
    areas = np.empty(len(faces))
    for start in range(0, len(faces), _FACES_AT_ONCE):
        a, b, c = points[faces[start : start + _FACES_AT_ONCE].T].astype(np.float64)
        with np.errstate(all="ignore"):
            areas[start : start + len(a)] = np.linalg.norm(np.cross(b - a, c - a), axis=1) / 2
    return np.nan_to_num(areas, posinf=0)


def _look_up(texture: Bytes, uv: Array) -> Bytes:
    """The nearest texel. Textures repeat, but a coordinate of exactly 1 is the far edge."""
    height, width, _ = texture.shape
    uv = np.nan_to_num(uv)
    uv = np.where((uv < 0) | (uv > 1), uv % 1, uv)
    columns = np.minimum(uv[..., 0] * width, width - 1).astype(np.intp)
    rows = np.minimum((1 - uv[..., 1]) * height, height - 1).astype(np.intp)
    return texture[rows, columns]
