"""Whole rooms of a home, as a phone's coloured scan or as a headset's mesh."""

from collections.abc import Sequence

import numpy as np
from numpy.random import Generator

from roomsense.frames.decode import decode
from roomsense.frames.frame import Frame
from roomsense.geometry.jit import kernel
from roomsense.labels import NO_LABEL
from roomsense.support.arrays import Array, Floats, Indices
from roomsense.synthetic.homes.floor_plan import HomeRoom
from roomsense.synthetic.homes.home import Home
from roomsense.synthetic.homes.rendering import HomeExample

_SCAN_REACH = 6.0
_MARGIN = 0.25  # A headset's mesh ends this far beyond the room's walls.
_BAND = 2.5  # A view counts this many cells behind a surface as solid.
_FREE = 0.3  # Space counts as wholly empty from this share of the band in front of a surface.


def joined_scan(views: Sequence[HomeExample]) -> HomeExample:
    """The views' readings as one coloured cloud."""
    points, colors, labels, owners = [], [], [], []
    for view in views:
        readings = decode(view.frame)
        is_near = np.asarray(view.frame.depth).take(readings.indices) < _SCAN_REACH
        kept = readings.indices[is_near]
        points.append(readings.world_points()[is_near])
        labels.append(view.labels.take(kept))
        owners.append(view.owners.take(kept))
        colors.append(np.asarray(view.frame.image).reshape(-1, 3).take(kept, axis=0))
    frame = Frame(points=np.concatenate(points), colors=np.concatenate(colors), up="z")
    return HomeExample(frame, np.concatenate(labels), np.concatenate(owners))


def headset_mesh(
    home: Home, room: HomeRoom, views: Sequence[HomeExample], rng: Generator
) -> HomeExample:
    """Points on the smooth, closed skin of the space that the views saw to be empty.

    As in a Quest's mesh, thin legs vanish, corners are round, and hidden space is filled in.
    """
    cell = rng.uniform(0.055, 0.075)
    low, high = np.reshape(room.bounds, (3, 2)).T + np.array([[-_MARGIN], [_MARGIN]])
    low += rng.uniform(0, cell, 3)
    sums = np.zeros((*np.ceil((high - low) / cell).astype(int), 2), np.float32)
    nearest = np.full(sums.shape[:3], -1, np.int32)
    for view in views:
        camera = view.frame.camera
        assert camera is not None and view.frame.depth is not None
        to_image = np.linalg.inv(camera.pose[:3, :3] @ camera.pixel_rays)
        start = to_image @ (low - camera.pose[:3, 3])
        _fuse(sums, nearest, view.frame.depth, view.owners, to_image * cell, start, cell)
    field = np.divide(
        sums[..., 0],
        sums[..., 1],
        out=np.full(nearest.shape, -1, np.float32),
        where=sums[..., 1] > 0,
    )
    share = np.float32(rng.uniform(0.08, 0.25))
    for axis in (0, 1, 2) * int(rng.integers(1, 4)):
        along = np.moveaxis(field, axis, 0)
        along[1:-1] += share * (along[:-2] + along[2:] - 2 * along[1:-1])
    points, owners = _skin(field, nearest, rng.uniform(-0.5, 0.5, (1021, 3)))
    labels = np.append(home.labels, np.uint8(NO_LABEL))[owners]
    return HomeExample(Frame(points=points * cell + low, up="z"), labels, owners)


@kernel
def _fuse(
    sums: Floats, nearest: Indices, depth: Floats, owners: Indices, steps: Array, start: Array,
    cell: float,
) -> None:  # fmt: skip
    """Add one view to each cell's weighted distance to a surface, and note the thing beside it."""
    height, width = depth.shape
    for i in range(sums.shape[0]):
        for j in range(sums.shape[1]):
            x = start[0] + steps[0, 0] * i + steps[0, 1] * j
            y = start[1] + steps[1, 0] * i + steps[1, 1] * j
            z = start[2] + steps[2, 0] * i + steps[2, 1] * j
            for k in range(sums.shape[2]):
                far = z + steps[2, 2] * k
                u, v = x + steps[0, 2] * k + far / 2, y + steps[1, 2] * k + far / 2
                if not (0 < u < width * far and 0 < v < height * far):
                    continue
                row, column = min(int(v / far), height - 1), min(int(u / far), width - 1)
                ahead = (depth[row, column] - far) / (_BAND * cell)
                if depth[row, column] > 0 and ahead > -1:
                    # Surfaces outweigh empty space, so that table tops and chair backs survive.
                    weight = 1.0 if ahead < _FREE else 0.05
                    sums[i, j, k, 0] += weight * min(ahead, _FREE)
                    sums[i, j, k, 1] += weight
                    if abs(ahead) < (1 if nearest[i, j, k] < 0 else 0.35):
                        nearest[i, j, k] = owners[row, column]


@kernel
def _skin(field: Floats, nearest: Indices, jitter: Array) -> tuple[Floats, Indices]:
    """Points where the field passes zero between two cells, spread along the surface there."""
    most = field.size
    points, owners, count = np.empty((most, 3), np.float32), np.empty(most, np.int32), 0
    for i in range(1, field.shape[0] - 1):
        for j in range(1, field.shape[1] - 1):
            for k in range(1, field.shape[2] - 1):
                here = field[i, j, k]
                for a, b, c in (1, 0, 0), (0, 1, 0), (0, 0, 1):
                    there = field[i + a, j + b, k + c]
                    if (here > 0) == (there > 0) or count + 3 > most:
                        continue
                    t = here / (here - there)
                    nx = field[i + 1, j, k] - field[i - 1, j, k]
                    ny = field[i, j + 1, k] - field[i, j - 1, k]
                    nz = field[i, j, k + 1] - field[i, j, k - 1]
                    own, other = nearest[i, j, k], nearest[i + a, j + b, k + c]
                    for _ in range(3):
                        n = count % len(jitter)
                        x, y, z = jitter[n, 0], jitter[n, 1], jitter[n, 2]
                        off = (x * nx + y * ny + z * nz) / (nx * nx + ny * ny + nz * nz + 1e-9)
                        points[count, 0] = i + t * a + x - off * nx
                        points[count, 1] = j + t * b + y - off * ny
                        points[count, 2] = k + t * c + z - off * nz
                        owners[count] = own if other < 0 or (own >= 0 and t < 0.5) else other
                        count += 1
    return points[:count], owners[:count]
