"""Turns about the up axis, and from one up axis to another."""

import math

import numpy as np
from numpy.typing import ArrayLike

from roomsense.support.arrays import Array

# Each rotation takes a world with that up axis to a world with z up.
TO_Z_UP: dict[str, Array] = {"y": np.array([[1.0, 0, 0], [0, 0, -1], [0, 1, 0]]), "z": np.eye(3)}


def yaw_rotation(angle: float) -> Array:
    cos, sin = math.cos(angle), math.sin(angle)
    return np.array([[cos, -sin, 0], [sin, cos, 0], [0, 0, 1]])


def level_motion(yaw: float, shift: ArrayLike, up: str = "z") -> Array:
    """The 4 x 4 map that turns about the `up` axis, and then shifts."""
    motion = np.eye(4)
    motion[:3, :3], motion[:3, 3] = TO_Z_UP[up].T @ yaw_rotation(yaw) @ TO_Z_UP[up], shift
    return motion


def random_origin(rng: np.random.Generator, up: str) -> Array:
    """The 4 x 4 map to the coordinates of another AR session, which started somewhere nearby."""
    return level_motion(
        rng.uniform(-np.pi, np.pi), rng.uniform(-1, 1, 3) * (5, 5, 1) @ TO_Z_UP[up], up
    )


def look_rotation(yaw: float, pitch: float) -> Array:
    """From a camera's axes to z up. At yaw 0 it heads along +y; a negative pitch looks down."""
    cos, sin = math.cos(pitch), math.sin(pitch)
    return yaw_rotation(yaw) @ np.array([[1, 0, 0], [0, -sin, -cos], [0, cos, -sin]])


def quaternion_rotation(quaternion: ArrayLike) -> Array:
    """The quaternion is x, y, z, w, of any length."""
    x, y, z, w = np.divide(quaternion, np.linalg.norm(np.asarray(quaternion, np.float64)))
    cross = np.array([[0, -z, y], [z, 0, -x], [-y, x, 0]])
    return np.eye(3) + 2 * w * cross + 2 * cross @ cross


def rotation_between(start: Array, end: Array) -> Array:
    """The least turn that takes one unit vector to another, which must not be its opposite."""
    return quaternion_rotation([*np.cross(start, end), 1 + start @ end])
