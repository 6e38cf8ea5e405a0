"""A cloud as overlapping flat discs, one for each point, so that it can be drawn without gaps."""

from typing import NamedTuple

import numpy as np

from roomsense.geometry.jit import kernel
from roomsense.geometry.propagate import nearest_in_tree
from roomsense.support.arrays import Array, Floats, Indices

DISC_CELL = 0.015  # A denser cloud should be thinned to this many metres first.
_NEIGHBOURS = 10  # A point's disc lies in the plane of these, and reaches the farthest of them.
_MOST_RADIUS = 0.08  # Without this bound, a stray point's disc would hide the room.
_SAME_SURFACE = 0.05  # Discs this near behind the nearest one are blended with it.
_NEAREST = 0.1  # metres from the camera


class Discs(NamedTuple):
    centres: Floats
    normals: Floats
    radii: Floats

    @classmethod
    def around(cls, points: Floats) -> Discs:
        around = points[nearest_in_tree(points, points, min(_NEIGHBOURS, len(points)))]
        spread = around - around.mean(axis=1, keepdims=True)
        normals = np.linalg.eigh(spread.transpose(0, 2, 1) @ spread)[1][:, :, 0]
        radii = np.linalg.norm(around[:, -1] - points, axis=1).clip(max=_MOST_RADIUS)
        return cls(points, normals, radii)

    def draw(
        self, colors: Floats, pose: Array, lens: Array, height: int, width: int
    ) -> tuple[Floats, Floats, Indices]:
        """Each pixel's depth, colour and main disc, which is -1 in a gap.

        `lens` holds fx, fy, cx and cy.
        """
        turn, eye = pose[:3, :3].astype(np.float32), pose[:3, 3].astype(np.float32)
        centres, normals = (self.centres - eye) @ turn, self.normals @ turn
        return _draw_discs(centres, normals, self.radii, colors, lens, height, width)


@kernel
def _draw_discs(
    centres: Floats, normals: Floats, radii: Floats, colors: Floats, lens: Array, height: int,
    width: int,
) -> tuple[Floats, Floats, Indices]:  # fmt: skip
    """The discs are in the camera's axes.

    The first pass finds the nearest surface, and the second averages the discs that make it up.
    """
    fx, fy, cx, cy = lens[0], lens[1], lens[2], lens[3]
    front = np.full((height, width), np.inf, np.float32)
    depth, image = np.zeros((height, width), np.float32), np.zeros((height, width, 3), np.float32)
    total, heaviest = np.zeros((height, width)), np.zeros((height, width))
    source = np.full((height, width), -1, np.int32)
    for is_blending in (False, True):
        for i in range(len(centres)):
            x, y, ahead, radius = centres[i, 0], centres[i, 1], -centres[i, 2], radii[i]
            if ahead < _NEAREST:
                continue
            nx, ny, nz = normals[i, 0], normals[i, 1], normals[i, 2]
            column, row = cx + fx * x / ahead, cy - fy * y / ahead
            reach = max(fx, fy) * radius * np.sqrt(x * x + y * y + ahead * ahead) / ahead**2 + 1
            for v in range(max(int(row - reach), 0), min(int(row + reach) + 1, height)):
                for u in range(max(int(column - reach), 0), min(int(column + reach) + 1, width)):
                    right, up = (u - cx) / fx, (cy - v) / fy
                    hit = (nx * x + ny * y - nz * ahead) / (nx * right + ny * up - nz + 1e-12)
                    off_centre = (hit * right - x) ** 2 + (hit * up - y) ** 2 + (hit - ahead) ** 2
                    if off_centre >= radius**2:
                        continue
                    if not is_blending:
                        front[v, u] = min(front[v, u], hit)
                    elif hit < front[v, u] + _SAME_SURFACE:
                        weight = (1 - off_centre / radius**2) ** 4
                        total[v, u] += weight
                        share = weight / total[v, u]
                        depth[v, u] += share * (hit - depth[v, u])
                        for channel in range(3):
                            image[v, u, channel] += share * (
                                colors[i, channel] - image[v, u, channel]
                            )
                        if weight > heaviest[v, u]:
                            heaviest[v, u], source[v, u] = weight, i
    return depth, image, source
