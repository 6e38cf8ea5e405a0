"""How each voxel relates to the cloud around it: cues that a small network is slow to find."""

import numpy as np

from roomsense.geometry.jit import kernel
from roomsense.geometry.voxels import cell_keys, number_cells
from roomsense.support.arrays import Floats, Indices

_BEARINGS = 256
_COLUMN_WIDTH = 0.12


@kernel
def depth_behind(points: Floats, eye_x: float, eye_y: float) -> Floats:
    """How far the cloud reaches behind each point, as seen from the eye. It is zero on walls."""
    ranges, bearings = np.empty(len(points), np.float32), np.empty(len(points), np.uint32)
    farthest = np.zeros(_BEARINGS + 1, np.float32)
    for i in range(len(points)):
        x, y = points[i, 0] - np.float32(eye_x), points[i, 1] - np.float32(eye_y)
        # This sorts as the angle does, and costs less.
        side = x / (abs(x) + abs(y) + np.float32(1e-6))
        bearings[i] = (1 + side if y > 0 else 3 - side) * (_BEARINGS / 4)
        ranges[i] = np.sqrt(x * x + y * y)
        farthest[bearings[i]] = max(farthest[bearings[i]], ranges[i])
    for i in range(len(points)):
        ranges[i] = farthest[bearings[i]] - ranges[i]
    return ranges


def column_spans(points: Floats) -> Floats:
    """The lowest and highest point of the narrow upright column that each point is in."""
    column_of, columns = number_cells(cell_keys(points, _COLUMN_WIDTH) >> 21)
    return _spans(points, column_of, len(columns)).take(column_of, axis=0)


@kernel
def _spans(points: Floats, column_of: Indices, count: int) -> Floats:
    spans = np.empty((count, 2), np.float32)
    spans[:, 0], spans[:, 1] = np.inf, -np.inf
    for i, column in enumerate(column_of):
        spans[column, 0] = min(spans[column, 0], points[i, 2])
        spans[column, 1] = max(spans[column, 1], points[i, 2])
    return spans


@kernel
def color_contrast(colors: Floats, neighbours: Indices, region_of: Indices, regions: int) -> Floats:
    """Per voxel: texture in brightness and in hue, brightness against the whole cloud's, and the
    distance from its region's mean colour. All zero where the colour is unknown."""
    # The columns are grey, red minus blue, and known. The last row is for a missing neighbour.
    tones = np.zeros((len(colors) + 1, 3), np.float32)
    sums, total = np.zeros((regions, 3), np.float32), np.zeros(3, np.float32)
    for i in range(len(colors)):
        tones[i, 0] = (colors[i, 0] + colors[i, 1] + colors[i, 2]) / 3
        tones[i, 1], tones[i, 2] = colors[i, 0] - colors[i, 2], colors[i, 3]
        for k in range(3):
            sums[region_of[i], k] += tones[i, k]
            total[k] += tones[i, k]
    contrast = np.zeros((len(colors), 4), np.float32)
    for i in range(len(colors)):
        grey, hue = tones[i, 0], tones[i, 1]
        if tones[i, 2] == 0:
            continue
        in_grey = in_hue = count = np.float32(0)
        for k in range(27):
            j = np.uint32(neighbours[i, k])
            in_grey += abs(tones[j, 0] - grey) * tones[j, 2]
            in_hue += abs(tones[j, 1] - hue) * tones[j, 2]
            count += tones[j, 2]
        region = region_of[i]
        contrast[i, 0], contrast[i, 1] = in_grey / count, in_hue / count
        contrast[i, 2] = grey - total[0] / total[2]
        contrast[i, 3] = abs(grey - sums[region, 0] / sums[region, 2]) + abs(
            hue - sums[region, 1] / sums[region, 2]
        )
    return contrast
