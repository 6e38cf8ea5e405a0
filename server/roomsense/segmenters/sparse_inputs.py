"""The sparse network's inputs: voxel features and index tables. Training and serving share them."""

from dataclasses import dataclass, replace

import numpy as np

from roomsense.frames.cloud import Cloud
from roomsense.geometry.context import color_contrast, column_spans, depth_behind
from roomsense.geometry.floor import SURFACE_BAND, find_floor
from roomsense.geometry.jit import kernel
from roomsense.geometry.simplify import grid_subset
from roomsense.geometry.surface import FLATNESS_COLUMN, local_shape
from roomsense.geometry.voxels import IndexLevel, build_levels, in_cells
from roomsense.support.arrays import Array, Floats, Indices

LEVELS = 5
FEATURES = 36
FINEST_CELL = 0.04  # Training sees no finer one.

_ABOVE_CAMERA_COLUMN = 20
_USUAL_CAMERA_HEIGHT = 1.4
_MIN_CAMERA_HEIGHT = 0.9  # A level surface nearer than this below the camera may be a table.
# A view that passes over a table for this many metres also shows something beneath its edge. One
# that is level enough to show a wall shows that sooner.
_TABLE_REACH, _TABLE_REACH_TO_A_WALL, _LEAST_WALL = 1.4, 1.0, 0.3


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

    heights, flatness = points[:, 2], shape[:, FLATNESS_COLUMN]
    floor = _floor_of(cloud, flatness, cell) if seek_floor else cloud.floor
    ground = _guess_ground(heights, cloud.has_camera) if floor is None else floor
    features = _features(points, colors, shape, cell, ground, floor is not None, cloud.has_camera)

    eye_x, eye_y = (0.0, 0.0) if cloud.has_camera else np.median(points[:, :2], axis=0).tolist()
    region_of = levels[0].slots >> 3
    for level in levels[1:-1]:
        region_of = level.slots.take(region_of) >> 3
    contrast = color_contrast(colors, levels[0].neighbours, region_of, len(levels[-1].slots))
    behind, spans = depth_behind(points, eye_x, eye_y), column_spans(points)
    _add_context(features, points, contrast, behind, spans, ground, _ranked(heights, 0.995))
    return VoxelizedCloud(features, points, grid.cell_of, levels, ground)


def as_from_standing_height(voxels: VoxelizedCloud) -> VoxelizedCloud:
    """For a frame whose floor the room knows.

    The network has learned to doubt a floor close under the camera, since one frame's lowest
    surface may be a bed or a table. Giving it heights from a usual camera removes that doubt.
    """
    if voxels.ground < -_MIN_CAMERA_HEIGHT:
        return voxels
    features = voxels.features.copy()
    features[:, _ABOVE_CAMERA_COLUMN] -= voxels.ground + _USUAL_CAMERA_HEIGHT
    return replace(voxels, features=features)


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


def _ranked(values: Floats, share: float) -> float:
    rank = int(share * len(values))
    return float(np.partition(values, rank)[rank])


def _floor_of(cloud: Cloud, flatness: Floats, cell: float) -> float | None:
    """The lowest level surface, unless a lower floor is known or it may be a table.

    The network is trained on these answers, so it can still call a wrong one a table.
    """
    points, heights = cloud.points, cloud.points[:, 2]
    lowest = find_floor(heights, flatness, cell, -SURFACE_BAND if cloud.has_camera else np.inf)
    if cloud.floor is not None:
        is_floor = lowest is not None and lowest < cloud.floor + 2 * SURFACE_BAND
        return lowest if is_floor else cloud.floor
    if lowest is None or not cloud.has_camera or lowest < -_MIN_CAMERA_HEIGHT:
        return lowest
    on_it = points[(np.abs(heights - lowest) < SURFACE_BAND / 2) & (flatness > 0.5)]
    reach = _ranked(np.hypot(on_it[:, 0], on_it[:, 1]), 0.98)
    meets_a_wall = _ranked(heights, 0.98) > lowest + _LEAST_WALL
    return lowest if reach > (_TABLE_REACH_TO_A_WALL if meets_a_wall else _TABLE_REACH) else None


def _guess_ground(heights: Floats, has_camera: bool) -> float:
    lowest = _ranked(heights, 0.01)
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
            row[_ABOVE_CAMERA_COLUMN], row[21] = min(max(z, -2.5), 2.5), 1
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
