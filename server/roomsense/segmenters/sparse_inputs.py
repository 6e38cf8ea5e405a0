"""The sparse network's inputs: voxel features and index tables. Training and serving share them."""

from dataclasses import dataclass

import numpy as np

from roomsense.frames.cloud import Cloud
from roomsense.geometry.context import color_contrast, column_spans, depth_behind
from roomsense.geometry.jit import kernel
from roomsense.geometry.simplify import grid_subset
from roomsense.geometry.surface import FLATNESS_COLUMN, find_floor, local_shape
from roomsense.geometry.voxels import IndexLevel, build_levels, in_cells
from roomsense.support.arrays import Array, Floats, Indices

LEVELS = 5
FEATURES = 36
FINEST_CELL = 0.04  # Training sees no finer one.

_USUAL_CAMERA_HEIGHT = 1.4
_MIN_CAMERA_HEIGHT = 0.9  # A level surface nearer than this below the camera may be a table.


@dataclass(frozen=True, eq=False)
class VoxelizedCloud:
    features: Floats
    points: Floats
    voxel_of: Indices  # the voxel of each point of the cloud
    levels: list[IndexLevel]
    ground: float  # the floor's height, found or guessed

    def to_points(self, rows: Array) -> Array:
        """Turn a row for each voxel into a row for each point of the cloud."""
        return rows if len(rows) == len(self.voxel_of) else rows.take(self.voxel_of, axis=0)


def voxelize(cloud: Cloud, cell: float, seek_floor: bool = True) -> VoxelizedCloud:
    """Keep one point in each cell, and compute the features that the network gets for it."""
    grid = grid_subset(cloud.points, cell)
    if len(grid.kept) < len(cloud):
        cloud = cloud.take(grid.kept)
    points, colors = cloud.points, cloud.unit_colors()
    levels = build_levels(grid.cells, LEVELS)
    shape = local_shape(points, levels[0].neighbours, cell)

    heights = points[:, 2]
    highest = -_MIN_CAMERA_HEIGHT if cloud.has_camera else np.inf
    floor = find_floor(heights, shape[:, FLATNESS_COLUMN], cell, highest) if seek_floor else None
    ground = _guess_ground(heights, cloud.has_camera) if floor is None else floor
    features = _features(points, colors, shape, cell, ground, floor is not None, cloud.has_camera)

    eye_x, eye_y = (0.0, 0.0) if cloud.has_camera else np.median(points[:, :2], axis=0).tolist()
    region_of = levels[0].slots >> 3
    for level in levels[1:-1]:
        region_of = level.slots.take(region_of) >> 3
    contrast = color_contrast(colors, levels[0].neighbours, region_of, len(levels[-1].slots))
    behind, spans = depth_behind(points, eye_x, eye_y), column_spans(points)
    _add_context(features, points, contrast, behind, spans, ground, _ranked_height(heights, 0.995))
    return VoxelizedCloud(features, points, grid.cell_of, levels, ground)


def network_inputs(voxels: VoxelizedCloud) -> dict[str, Array]:
    return {"features": voxels.features, **index_tables(voxels.levels)}


def index_tables(levels: list[IndexLevel]) -> dict[str, Array]:
    """The tables that the network's gathers read, by their input names."""
    tables = {}
    for depth in range(1, LEVELS):
        tables[f"neighbours{depth}"] = levels[depth].neighbours
        tables[f"children{depth}"] = levels[depth - 1].children
        tables[f"slots{depth}"] = levels[depth - 1].slots
    return tables


def _ranked_height(heights: Floats, share: float) -> float:
    rank = int(share * len(heights))
    return float(np.partition(heights, rank)[rank])


def _guess_ground(heights: Floats, has_camera: bool) -> float:
    lowest = _ranked_height(heights, 0.01)
    return min(lowest, -_USUAL_CAMERA_HEIGHT) if has_camera else lowest


@kernel
def _features(
    points: Floats,
    colors: Floats,
    shape: Floats,
    cell: float,
    ground: float,
    floor_known: bool,
    has_camera: bool,
) -> Floats:
    features = np.zeros((len(points), FEATURES), np.float32)
    for i in range(len(points)):
        row, x, y, z = features[i], points[i, 0], points[i, 1], points[i, 2]
        for k in range(6):
            row[k] = 2 * shape[i, k]
        row[6], row[7] = 5 * shape[i, 6], 4 * shape[i, 7] - 1.5
        for axis in range(3):
            position = in_cells(points[i, axis], 1 / cell)
            row[8 + axis] = position - np.floor(position) - 0.5

        height = min(max(z - ground, -0.5), 3.5)
        row[11] = height - 1
        row[12] = 2 * max(1 - abs(height) / 0.15, 0)
        row[13] = 2 * max(1 - abs(height - 0.45) / 0.3, 0)
        row[14] = 2 * max(1 - abs(height - 0.8) / 0.3, 0)
        row[15], row[16] = floor_known, (cell - 0.06) * 30

        if has_camera:
            # n n^T times the direction to the camera is the normal, turned to face the camera.
            nx = -(shape[i, 0] * x + shape[i, 1] * y + shape[i, 2] * z)
            ny = -(shape[i, 1] * x + shape[i, 3] * y + shape[i, 4] * z)
            nz = -(shape[i, 2] * x + shape[i, 4] * y + shape[i, 5] * z)
            scale = 1.5 / (np.sqrt(nx * nx + ny * ny + nz * nz) + 1e-3)
            row[17], row[18], row[19] = nx * scale, ny * scale, nz * scale
            row[20], row[21] = min(max(z, -2.5), 2.5), 1
            row[22] = min(np.sqrt(x * x + y * y + z * z), 8) / 3 - 1

        red, green, blue, known = colors[i, 0], colors[i, 1], colors[i, 2], colors[i, 3]
        grey = (red + green + blue) / 3
        row[23], row[24] = known, 4 * (grey - 0.45 * known)
        row[25], row[26] = 6 * (red - blue), 12 * (green - grey)
        row[27] = 3 * (max(red, green, blue) - min(red, green, blue)) / (grey + 0.15)
    return features


@kernel
def _add_context(
    features: Floats, points: Floats, contrast: Floats, behind: Floats, spans: Floats,
    ground: float, top: float,
) -> None:  # fmt: skip
    for i in range(len(points)):
        row, z = features[i], points[i, 2]
        row[28], row[29] = 6 * np.sqrt(contrast[i, 0]), 6 * np.sqrt(contrast[i, 1])
        row[30], row[31] = 4 * contrast[i, 2], 4 * np.sqrt(contrast[i, 3])
        row[32] = 2 * np.sqrt(min(behind[i], 2)) - 1.3
        row[33] = min(max(spans[i, 1] - ground, 0), 3) - 1.4
        row[34] = 1.5 * np.sqrt(min(spans[i, 1] - spans[i, 0], 2.5)) - 1.2
        row[35] = 2 * max(1 - max(top - z, 0) / 0.3, 0)
