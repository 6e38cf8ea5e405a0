"""Which way is up in a recording. Most apps take it from gravity, but poses may have lost it."""

from collections.abc import Iterable
from contextlib import suppress

import numpy as np

from roomsense.formats.orientation import level_near, orient, upright_odds
from roomsense.frames.frame import Frame
from roomsense.frames.orientation import AXES, METRE, Orientation
from roomsense.geometry.directions import (
    candidates,
    finite_sample,
    middle_part,
    support,
    surface_normals,
)
from roomsense.support.arrays import Array
from roomsense.support.errors import InputError

_COLUMNS, _FARTHEST = 64, 5000  # readings across a frame; millimetres
_LEVEL_ENOUGH, _NEAR = np.cos(np.radians([4, 12]))  # Support cannot tell near directions apart.
_CLEARLY_BETTER, _SURE = 1.5, 1.0  # times the support; log odds


def recording_orientation(
    frames: Iterable[Frame], up: str, stated: str, is_from_gravity: bool
) -> Orientation:
    """From a few `frames`. Gravity is overruled only by a room that plainly stands askew."""
    points = finite_sample(np.concatenate([np.empty((0, 3)), *map(_world_points, frames)]))
    if stated != "auto":
        return Orientation(orient(points, stated, "m").direction)
    if not is_from_gravity:
        with suppress(InputError):
            return Orientation(orient(points, unit="m").direction)
    normals = surface_normals(points := middle_part(points, points, METRE))
    found = level_near(points, normals, AXES[up])
    if is_from_gravity and not (
        found @ AXES[up] < _LEVEL_ENOUGH
        and len(candidates(normals)) > 1
        and (
            found @ AXES[up] > _NEAR
            or support(normals, found) > _CLEARLY_BETTER * support(normals, AXES[up])
        )
        and upright_odds(points, normals, found) > _SURE
    ):
        return Orientation.level(up)
    return Orientation(found)


def _world_points(frame: Frame) -> Array:
    assert frame.depth is not None and frame.camera is not None
    step, pose = max(max(frame.depth.shape) // _COLUMNS, 1), frame.camera.pose
    depth = frame.depth[::step, ::step]
    rows, columns = np.nonzero((depth > 0) & (depth < _FARTHEST))
    rays = (
        np.column_stack([step * columns, step * rows, np.ones(len(rows))])
        @ frame.camera.pixel_rays.T
    )
    return rays * (depth[rows, columns, None] / 1000) @ pose[:3, :3].T + pose[:3, 3]
