"""Turns about the up axis, and from one up axis to another."""

import math

import numpy as np

from roomsense.support.arrays import Array

# Each rotation takes a world with that up axis to a world with z up.
TO_Z_UP: dict[str, Array] = {"y": np.array([[1.0, 0, 0], [0, 0, -1], [0, 1, 0]]), "z": np.eye(3)}


def yaw_rotation(angle: float) -> Array:
    cos, sin = math.cos(angle), math.sin(angle)
    return np.array([[cos, -sin, 0], [sin, cos, 0], [0, 0, 1]])


def look_rotation(yaw: float, pitch: float) -> Array:
    """From a camera's axes to z up. At yaw 0 it heads along +y; a negative pitch looks down."""
    cos, sin = math.cos(pitch), math.sin(pitch)
    return yaw_rotation(yaw) @ np.array([[1, 0, 0], [0, -sin, -cos], [0, cos, -sin]])
