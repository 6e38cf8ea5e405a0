"""What a camera would see inside a labelled scan, so that real rooms can be seen from any place."""

import numpy as np

from roomsense.formats.dataset import Example
from roomsense.frames.frame import Camera, Frame
from roomsense.geometry.jit import kernel
from roomsense.geometry.propagate import nearest_in_tree
from roomsense.geometry.rotations import TO_Z_UP
from roomsense.geometry.simplify import grid_subset
from roomsense.labels import NO_LABEL
from roomsense.support.arrays import Array, Floats, Indices

_CELL = 0.015  # metres; denser scans are thinned to this
_NEIGHBOURS = 10  # A point's disc lies in the plane of these, and reaches the farthest of them.
_MOST_RADIUS = 0.08  # metres; a stray point must not hide the room
_SAME_SURFACE = 0.05  # Discs this near behind the nearest one are blended with it.
_NEAREST = 0.1  # metres from the camera


class ScanSurface:
    """A scan as overlapping flat discs, one for each point. Its coordinates have z up."""

    def __init__(self, scan: Example) -> None:
        assert scan.frame.points is not None
        points = scan.frame.points @ TO_Z_UP[scan.frame.up].T
        finite = np.flatnonzero(np.isfinite(points).all(axis=1))
        # Float32 holds millimetres only near the origin.
        points = (points[finite] - np.median(points[finite], axis=0)).astype(np.float32)
        kept = grid_subset(points, _CELL).kept
        self.points, self.labels = points[kept], scan.labels[finite[kept]]
        self._colors = None if scan.frame.colors is None else scan.frame.colors[finite[kept]]
        nearest = nearest_in_tree(self.points, self.points, min(_NEIGHBOURS, len(kept)))
        around = self.points[nearest]
        spread = around - around.mean(axis=1, keepdims=True)
        self.normals = np.linalg.eigh(spread.transpose(0, 2, 1) @ spread)[1][:, :, 0]
        self._radii = np.linalg.norm(around[:, -1] - self.points, axis=1).clip(max=_MOST_RADIUS)

    def view(self, camera: Camera) -> Example:
        """Depth and labels, and an image if the scan has colours. Its gaps have no depth."""
        turn, eye = camera.pose[:3, :3], camera.pose[:3, 3]
        colors = np.zeros(self.points.shape) if self._colors is None else self._colors
        depth, image, source = _draw_discs(
            ((self.points - eye) @ turn).astype(np.float32),
            (self.normals @ turn).astype(np.float32),
            self._radii,
            colors.astype(np.float32),
            np.array([camera.fx, camera.fy, camera.cx, camera.cy]),
            camera.height,
            camera.width,
        )
        pixels = None if self._colors is None else image.round().astype(np.uint8)
        labels = np.where(source >= 0, self.labels[source], NO_LABEL).astype(np.uint8)
        return Example(Frame(depth=depth, camera=camera, image=pixels, up="z"), labels)


@kernel
def _draw_discs(
    centres: Floats, normals: Floats, radii: Floats, colors: Floats, lens: Array, height: int,
    width: int,
) -> tuple[Floats, Floats, Indices]:  # fmt: skip
    """Each pixel's depth, colour and main disc. The discs are in the camera's axes.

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
