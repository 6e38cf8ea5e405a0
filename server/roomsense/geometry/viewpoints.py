"""Where to stand in a scanned room, and which way to look, to see the most of it."""

from itertools import product

import numpy as np

from roomsense.geometry.jit import kernel
from roomsense.geometry.propagate import nearest_in_tree
from roomsense.geometry.rotations import look_rotation
from roomsense.geometry.simplify import grid_subset
from roomsense.support.arrays import Array, Floats, Indices

FOCAL, ASPECT = 0.7, 0.75  # The focal length and the image's height, both in image widths.
_EYE_HEIGHT, _CLEARANCE, _STANDPOINT_CELL, _MOST_STANDPOINTS = 1.5, 0.4, 0.7, 40
_HEADINGS, _PITCHES = np.radians(np.arange(10, 370, 45)), (-0.45, -0.1)
_CELL = 0.15  # Views are compared on one point for each cell of this size.
_WORTH_AGAIN = 0.7  # Each look at a cell is worth this share of the one before.
_COLUMNS = 32  # of the coarse image that finds what is hidden
# From nearer than this, a surface shows without its surroundings, and from farther it is too small.
_NEAREST, _FARTHEST = 1.2, 6.0


def choose_poses(points: Floats, count: int) -> list[Array]:
    """Up to `count` poses in one storey. Each shows the most that earlier ones have seldom seen."""
    cells = points[grid_subset(points, _CELL).kept]
    eyes = standpoints(cells, _STANDPOINT_CELL)
    eyes = eyes[np.random.default_rng(0).permutation(len(eyes))[:_MOST_STANDPOINTS]]
    poses = [level_pose(*each) for each in product(eyes, _HEADINGS, _PITCHES)]
    if not poses:
        return []
    seen = [_well_seen(((cells - p[:3, 3]) @ p[:3, :3]).astype(np.float32)) for p in poses]
    owners, cell_of = np.repeat(np.arange(len(poses)), list(map(len, seen))), np.concatenate(seen)
    worth, is_unused, chosen = np.ones(len(cells)), np.ones(len(poses)), []
    for _ in range(count):
        gains = is_unused * np.bincount(owners, worth[cell_of], len(poses))
        if not gains[best := int(gains.argmax())]:
            break
        chosen.append(poses[best])
        is_unused[best] = 0
        worth[seen[best]] *= _WORTH_AGAIN
    return chosen


def standpoints(cells: Floats, apart: float) -> Floats:
    """At eye height over something low, clear of all surfaces, and about this far `apart`."""
    eye_height = np.percentile(cells[:, 2], 2) + _EYE_HEIGHT
    eyes = cells[cells[:, 2] < eye_height - _CLEARANCE]
    eyes[:, 2] = eye_height
    eyes = eyes[
        np.linalg.norm(cells[nearest_in_tree(cells, eyes)[:, 0]] - eyes, axis=1) > _CLEARANCE
    ]
    return eyes[grid_subset(eyes, apart).kept] if len(eyes) else eyes


def level_pose(eye: Floats, heading: float, pitch: float) -> Array:
    pose = np.eye(4)
    pose[:3, :3], pose[:3, 3] = look_rotation(heading, pitch), eye
    return pose


@kernel
def _well_seen(cells: Floats) -> Indices:
    """Which cells, given in a camera's axes, are in its view, unhidden and at a good distance."""
    rows, focal, ahead = int(_COLUMNS * ASPECT), _COLUMNS * FOCAL, -cells[:, 2]
    across, down = (
        _COLUMNS / 2 + focal * cells[:, 0] / ahead,
        rows / 2 + focal * cells[:, 1] / ahead,
    )
    front = np.full((rows, _COLUMNS), np.inf, np.float32)
    for i in np.flatnonzero((ahead > _CELL) & (ahead < _FARTHEST)):
        u, v, reach = across[i], down[i], focal * _CELL / 2 / ahead[i]
        for row in range(max(int(v - reach), 0), min(int(v + reach) + 1, rows)):
            for column in range(max(int(u - reach), 0), min(int(u + reach) + 1, _COLUMNS)):
                front[row, column] = min(front[row, column], ahead[i])
    is_seen = (across >= 0) & (across < _COLUMNS) & (down >= 0) & (down < rows)
    is_seen &= (ahead > _NEAREST) & (ahead < _FARTHEST)
    for i in np.flatnonzero(is_seen):
        # On a slanted surface, a cell's nearer neighbours cover it a little.
        is_seen[i] = ahead[i] < 1.15 * front[int(down[i]), int(across[i])] + _CELL
    return np.flatnonzero(is_seen).astype(np.int32)
