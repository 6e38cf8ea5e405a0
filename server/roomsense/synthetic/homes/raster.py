"""Kernels that draw a home's triangles, and colour what they drew."""

import math

import numpy as np

from roomsense.geometry.jit import inlined, kernel
from roomsense.support.arrays import Array, Bytes, Floats, Indices
from roomsense.synthetic.homes.catalogue import PackedShapes
from roomsense.synthetic.homes.home import Placements
from roomsense.synthetic.homes.shapes import TEXTURE_SIDE

SOLID, GLASS = range(2)  # the layers that `rasterise` draws
_GLASS_OPACITY = 0.75  # A material that is less opaque than this is glass.
_NEAREST = 0.02

Vector = tuple[float, float, float]


@inlined
def _cross(a: Vector, b: Vector) -> Vector:
    return a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]


@inlined
def _dot(a: Vector, b: Vector) -> float:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@inlined
def _row(rows: Array, i: int) -> Vector:
    return 1.0 * rows[i, 0], 1.0 * rows[i, 1], 1.0 * rows[i, 2]  # Always in float64.


@inlined
def _apply(matrices: Array, i: int, point: Vector) -> Vector:
    x, y, z = point
    return (
        matrices[i, 0, 0] * x + matrices[i, 0, 1] * y + matrices[i, 0, 2] * z + matrices[i, 0, 3],
        matrices[i, 1, 0] * x + matrices[i, 1, 1] * y + matrices[i, 1, 2] * z + matrices[i, 1, 3],
        matrices[i, 2, 0] * x + matrices[i, 2, 1] * y + matrices[i, 2, 2] * z + matrices[i, 2, 3],
    )


@kernel
def rasterise(
    packed: PackedShapes, shapes: Indices, to_image: Array, height: int, width: int
) -> tuple[Floats, Indices]:
    """For each layer and pixel: one over the nearest depth, and its placement and face, or -1.

    `to_image` takes each placement's unit box to (column, row, 1) times depth. Edges are tested in
    that space (Olano and Greer, 1997), so a triangle that passes the camera needs no clipping.
    """
    starts, vertices, faces, _, materials, colors, _, _ = packed
    nearness = np.zeros((2, height, width), np.float32)
    hits = np.full((2, height, width, 2), -1, np.int32)
    moved = np.empty((np.diff(starts[:, 0].copy()).max(), 3))
    pixels = np.empty((len(moved), 3))
    for i, shape in enumerate(shapes):
        if _is_hidden(to_image, i, nearness[SOLID]):
            continue
        for k in range(starts[shape + 1, 0] - starts[shape, 0]):
            x, y, z = _apply(to_image, i, _row(vertices, starts[shape, 0] + k))
            moved[k, 0], moved[k, 1], moved[k, 2] = x, y, z
            pixels[k, 0], pixels[k, 1], pixels[k, 2] = x / z, y / z, z
        for face in range(starts[shape, 1], starts[shape + 1, 1]):
            first, second, third = faces[face, 0], faces[face, 1], faces[face, 2]
            a, b, c = _row(pixels, first), _row(pixels, second), _row(pixels, third)
            left, right, top, bottom = 0.0, width - 1.0, 0.0, height - 1.0
            if min(a[2], b[2], c[2]) > _NEAREST:
                left = max(np.ceil(min(a[0], b[0], c[0])), left)
                right = min(np.floor(max(a[0], b[0], c[0])), right)
                top = max(np.ceil(min(a[1], b[1], c[1])), top)
                bottom = min(np.floor(max(a[1], b[1], c[1])), bottom)
            if left > right or top > bottom or max(a[2], b[2], c[2]) <= _NEAREST:
                continue
            a, b, c = _row(moved, first), _row(moved, second), _row(moved, third)
            edges = _cross(b, c), _cross(c, a), _cross(a, b)
            volume = _dot(a, edges[0])
            if abs(volume) < 1e-12:
                continue
            opacity = colors[starts[shape, 2] + materials[face], 3]
            layer = GLASS if opacity < _GLASS_OPACITY else SOLID
            for v in range(int(top), int(bottom) + 1):
                start, end, slope, base = left, right, 0.0, 0.0
                for edge in edges:
                    step, at_zero = edge[0] / volume, (edge[1] * v + edge[2]) / volume
                    slope, base = slope + step, base + at_zero
                    if step > 0:
                        start = max(start, -at_zero / step - 1e-6)
                    elif step < 0:
                        end = min(end, -at_zero / step + 1e-6)
                    elif at_zero < 0:
                        end = -1.0
                if start <= end:
                    for u in range(math.ceil(start), int(end) + 1):
                        near = slope * u + base
                        if near > nearness[layer, v, u]:
                            nearness[layer, v, u] = near
                            hits[layer, v, u, 0], hits[layer, v, u, 1] = i, face
    return nearness, hits


@kernel
def _is_hidden(to_image: Array, i: int, nearness: Floats) -> bool:
    """Whether a placement's whole box is out of view, or behind what is already drawn."""
    height, width = nearness.shape
    left, right, top, bottom, nearest = np.inf, -np.inf, np.inf, -np.inf, np.inf
    outside = 0b11111  # a bit for each side of the view that all corners are beyond
    for corner in range(8):
        x, y, z = _apply(to_image, i, (corner % 2 - 0.5, corner // 2 % 2 - 0.5, corner // 4 * 1.0))
        outside &= (x < 0) + 2 * (x > z * width) + 4 * (y < 0) + 8 * (y > z * height) + 16 * (z < 0)
        left, right = min(left, x / z), max(right, x / z)
        top, bottom, nearest = min(top, y / z), max(bottom, y / z), min(nearest, z)
    if outside or nearest <= _NEAREST:
        return bool(outside)
    for v in range(math.ceil(max(top, 0)), int(min(bottom, height - 1)) + 1):
        for u in range(math.ceil(max(left, 0)), int(min(right, width - 1)) + 1):
            if nearness[v, u] * nearest < 1:
                return False
    return True


@kernel
def shade(
    packed: PackedShapes, placements: Placements, nearness: Floats, hits: Indices,
    to_home: Array, lamp: Vector, light: Vector, ambient: float,
) -> Bytes:  # fmt: skip
    """The image, lit by one lamp. `to_home` is 1 x 3 x 4, from (column, row, 1) times depth."""
    starts, vertices, faces, uv, materials, colors, texture_of, textures = packed
    shapes, matrices, paints, _, _ = placements
    _, height, width = nearness.shape
    image, reach = np.full((height, width, 3), 245, np.uint8), width // 32 + 1
    eye = _apply(to_home, 0, (0.0, 0.0, 0.0))
    for v in range(height):
        for u in range(width):
            i, face = hits[SOLID, v, u, 0], hits[SOLID, v, u, 1]
            if i < 0:
                continue
            depth, first = 1 / nearness[SOLID, v, u], starts[shapes[i], 0]
            point = _apply(to_home, 0, (u * depth, v * depth, depth * 1.0))
            a = _from(point, _apply(matrices, i, _row(vertices, first + faces[face, 0])))
            b = _from(point, _apply(matrices, i, _row(vertices, first + faces[face, 1])))
            c = _from(point, _apply(matrices, i, _row(vertices, first + faces[face, 2])))
            normal = _cross(_from(a, b), _from(a, c))
            area = _dot(normal, normal) + 1e-30

            main = starts[shapes[i], 2]
            material = main + materials[face]
            tint, texture, s, t = _row(colors, material), texture_of[material], 0.0, 0.0
            is_main = material == main or (texture < 0 and tint == _row(colors, main))
            if is_main and paints[i, 3] >= 0:
                tint, texture = _row(paints, i), np.int32(paints[i, 3])
                is_level = 2 * normal[2] ** 2 > area
                s = (point[0] if is_level else point[0] + point[1]) / paints[i, 4]
                t = (point[1] if is_level else point[2]) / paints[i, 4]
            elif texture >= 0:
                tint = 1.0, 1.0, 1.0
                for k, opposite in enumerate((_cross(b, c), _cross(c, a), _cross(a, b))):
                    weight = _dot(opposite, normal) / area
                    s, t = s + weight * uv[face, k, 0], t + weight * uv[face, k, 1]

            way = _from(point, lamp)
            distance = _dot(way, way)
            facing = _dot(normal, way) / np.sqrt(area * distance)
            facing *= np.sign(_dot(normal, _from(point, eye)))
            brightness = ambient + (1 - ambient) * (0.6 + 0.7 * facing) / (1 + 0.05 * distance)
            # Creases are darker. On a plane, nearness is the mean of two opposite neighbours';
            # in a crease it is a little less, and behind another thing's edge much less.
            step = 1 + (u * u * 7 ^ v * v * 13) // 4 % reach  # It is scrambled, to fade the shadow.
            across, down = min(step, u, width - 1 - u), min(step, v, height - 1 - v)
            for du, dv in (across, 0), (0, down), (across, down), (across, -down):
                pair = nearness[SOLID, v - dv, u - du] + nearness[SOLID, v + dv, u + du]
                crease = (pair * depth - 2) * depth
                brightness *= 1 - max(min(crease, 0.3 - crease, 0.07), 0)
            haze = 0.2 if nearness[GLASS, v, u] > nearness[SOLID, v, u] else 0.0
            column = math.floor(s * TEXTURE_SIDE) % TEXTURE_SIDE
            row = math.floor(-t * TEXTURE_SIDE) % TEXTURE_SIDE
            for k in range(3):
                texel = textures[texture, row, column, k] if texture >= 0 else 255
                value = (0.06 * 255 + 0.94 * tint[k] * texel) * brightness * light[k]
                image[v, u, k] = min(max(value + haze * (220 - value), 0), 255)
    return image


@inlined
def _from(start: Vector, end: Vector) -> Vector:
    return end[0] - start[0], end[1] - start[1], end[2] - start[2]
