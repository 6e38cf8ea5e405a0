"""Triangle meshes in the one form that homes are built from, and the plain ones made here."""

from dataclasses import dataclass, replace

import numpy as np
import trimesh

from roomsense.support.arrays import Array, Bytes, Floats, Indices

TEXTURE_SIDE = 128
BLOCK, PANE, CYLINDER, CUSHION, DRAPE = range(5)  # The places of `plain_shapes` in a catalogue.

_FINEST_CELL = 0.002
_REST_GRID = 8, 5
_LEAST_HEADROOM = 0.15


@dataclass(frozen=True, eq=False)
class Shape:
    """It fills the box from (-0.5, -0.5, 0) to (0.5, 0.5, 1), with its front towards +y."""

    vertices: Floats
    faces: Indices
    uv: Floats  # F x 3 x 2, with v = 0 at the bottom of the texture
    materials: Indices  # of each face; material 0 covers the most area
    colors: Floats  # for each material: red, green, blue and opacity, from 0 to 1
    texture_of: Indices  # for each material: a place in `textures`, or -1
    textures: Bytes  # T x TEXTURE_SIDE x TEXTURE_SIDE x 3
    rests: Floats  # where a thing can be put down: x, y, z, and the free height above


def in_unit_box(vertices: Array) -> Floats:
    low, high = vertices.min(axis=0), vertices.max(axis=0)
    return ((vertices - low) / np.maximum(high - low, 1e-9) - (0.5, 0.5, 0)).astype(np.float32)


def simplified(shape: Shape, size: Array, most_faces: int) -> Shape:
    """Merge the vertices in each cell of the finest grid that leaves few enough faces.

    A face that survives keeps its material and texture coordinates.
    """
    cell = _FINEST_CELL
    while len(shape.faces) > most_faces:
        cells = np.rint((shape.vertices + np.array([0.5, 0.5, 0])) * np.ceil(size / cell))
        _, merged = np.unique(cells.astype(np.int64) @ (1 << 40, 1 << 20, 1), return_inverse=True)
        faces = merged[shape.faces]
        ordered = np.sort(faces, axis=1)
        _, kept = np.unique(ordered @ (1 << 40, 1 << 20, 1), return_index=True)
        kept = kept[np.diff(ordered[kept]).all(axis=1)]
        if len(kept) <= most_faces:
            sums = np.column_stack([np.bincount(merged, axis) for axis in shape.vertices.T])
            vertices = (sums / np.bincount(merged)[:, None]).astype(np.float32)
            return replace(
                shape,
                vertices=vertices,
                faces=faces[kept].astype(np.int32),
                uv=shape.uv[kept],
                materials=shape.materials[kept],
            )
        cell *= 1.2
    return shape


def find_rests(vertices: Floats, faces: Indices, size: Array) -> Floats:
    """Drop a grid of plumb lines through a mesh, and keep the level hits with room above them."""
    a, b, c = vertices[faces.T].astype(np.float64)
    normals = np.cross((b - a) * size, (c - a) * size)
    is_level = np.abs(normals[:, 2]) > 0.9 * np.linalg.norm(normals, axis=1)
    rests = []
    for x in np.linspace(-0.39, 0.39, _REST_GRID[0]):
        for y in np.linspace(-0.32, 0.32, _REST_GRID[1]):
            weights = np.array(
                [
                    (p[:, 0] - x) * (q[:, 1] - y) - (p[:, 1] - y) * (q[:, 0] - x)
                    for p, q in ((b, c), (c, a), (a, b))
                ]
            )
            hit = ((weights >= 0).all(axis=0) | (weights <= 0).all(axis=0)) & weights.any(axis=0)
            corners = np.array([a[hit, 2], b[hit, 2], c[hit, 2]])
            heights = np.average(corners, axis=0, weights=weights[:, hit])
            order = np.argsort(heights)
            above = np.diff(heights[order], append=np.inf)
            free = is_level[hit][order] & (above * size[2] > _LEAST_HEADROOM)
            rests += [(x, y, *pair) for pair in zip(heights[order][free], above[free], strict=True)]
    return np.array(rests, np.float32).reshape(-1, 4)


def plain_shapes() -> list[Shape]:
    """A block, a pane of glass, a cylinder, a cushion and a drape."""
    block, cylinder = trimesh.creation.box(), trimesh.creation.cylinder(1, 1, sections=14)
    ball = trimesh.creation.icosphere(2)
    plump = np.sign(ball.vertices) * np.abs(ball.vertices) ** (0.45, 0.45, 1)
    across = np.linspace(0, 1, 49)
    folds = np.sin(50 * across + 2 * np.sin(9 * across))
    cloth = np.array([(x, y * (1 - z / 2), z) for x, y in np.c_[across, folds] for z in (0, 1)])
    strip = np.arange(len(cloth) - 2)[:, None] + np.arange(3)
    return [
        _plain(block.vertices, block.faces),
        _plain(block.vertices, block.faces, opacity=0.15),
        _plain(cylinder.vertices, cylinder.faces),
        _plain(plump, ball.faces),
        _plain(cloth, strip),
    ]


def _plain(vertices: Array, faces: Array, opacity: float = 1) -> Shape:
    vertices, faces = in_unit_box(vertices), np.array(faces, np.int32)
    return Shape(
        vertices,
        faces,
        np.zeros((len(faces), 3, 2), np.float32),
        np.zeros(len(faces), np.int32),
        np.array([[0.8, 0.9, 0.9, opacity]], np.float32),
        np.array([-1], np.int32),
        np.zeros((0, TEXTURE_SIDE, TEXTURE_SIDE, 3), np.uint8),
        find_rests(vertices, faces, np.ones(3)),
    )
