"""Camera-to-world matrices from the ways that recordings store them."""

import numpy as np
from numpy.typing import ArrayLike

from roomsense.geometry.rotations import quaternion_rotation
from roomsense.support.arrays import Array
from roomsense.support.errors import InputError

# A pose times this turns a camera with y down and z ahead into one with y up and -z ahead.
FROM_CV_AXES = np.diag([1.0, -1, -1, 1])


def quaternion_pose(position: ArrayLike, quaternion: ArrayLike) -> Array:
    """The quaternion is x, y, z, w."""
    length = np.linalg.norm(np.asarray(quaternion, np.float64))
    if not abs(length - 1) < 0.02:
        raise InputError(f"its rotation is not a unit quaternion: its length is {length:.3g}")
    pose = np.eye(4)
    pose[:3, :3], pose[:3, 3] = quaternion_rotation(quaternion), position
    return pose


def axis_angle_pose(position: ArrayLike, axis_angle: Array) -> Array:
    angle = np.linalg.norm(axis_angle)
    half_sine_over_angle = np.sinc(angle / (2 * np.pi)) / 2
    return quaternion_pose(position, [*axis_angle * half_sine_over_angle, np.cos(angle / 2)])
