"""Correct a stream's drift against its room, a little at each frame."""

import math

import numpy as np

from roomsense.geometry.projection import transformed
from roomsense.geometry.rotations import level_motion
from roomsense.room.alignment import align
from roomsense.room.field import BEHIND, DistanceField
from roomsense.room.patches import Patches
from roomsense.support.arrays import Array, Floats

_REACHES, _STIFFNESS = (0.2, 0.06), 0.1
_GOOD_RANGE = 2.0  # Farther readings are off by the same amount in many frames.
_GAIN, _MOST_STEP = 0.5, 0.02  # of the misfit at each step; metres
_MEMORY = 0.12  # how much of a running mean the latest frame makes up
# Drift is a lasting misfit of this many times the readings' scatter, within these metres.
_DRIFT_SCATTERS, _LEAST_DRIFT, _MOST_DRIFT = 5, 0.012, 0.045
_LEAST_PATCHES = 50


class Follower:
    """A good phone's own pose is better than a fit to its depth, which is bent by a few percent.

    So it only watches until drift has shown itself, or until the caller sets `is_correcting`.
    """

    def __init__(self) -> None:
        self.is_correcting = False
        self._misfit, self._scatter = np.zeros(4), 0.01

    def correction(self, patches: Patches, placement: Array, field: DistanceField) -> Array:
        """A 4 x 4 map within the room, toward where a frame's patches fit it best."""
        if len(patches.points) < _LEAST_PATCHES:
            return np.eye(4)
        ranges = np.sqrt(np.einsum("ij,ij->i", patches.points, patches.points))
        weights = patches.weights * np.minimum(_GOOD_RANGE / ranges, 1) ** 2
        best = align(field, patches._replace(weights=weights), placement, _REACHES, _STIFFNESS)
        middle = np.append(patches.points.mean(axis=0), 1)
        shift = (best - placement)[:3] @ middle
        turn = math.atan2(*(best[1::-1, :3] @ placement[0, :3]))
        # A turn counts by how far it moves the patches, which lie about half their range apart.
        misfit = np.append(shift, turn * float(ranges.mean()) / 2)
        if not self.is_correcting:
            self._watch(misfit, transformed(patches.points[::4].copy(), best.astype("f4")), field)
            return np.eye(4)
        share, pivot = min(_GAIN, _MOST_STEP / (math.hypot(*misfit) + 1e-9)), placement[:3] @ middle
        return level_motion(share * turn, pivot + share * shift) @ level_motion(0, -pivot)

    def _watch(self, misfit: Array, aligned: Floats, field: DistanceField) -> None:
        distances, _, weights = field.sample(aligned)
        distances = np.sort(np.abs(distances[(weights > 0.5) & (np.abs(distances) < BEHIND)]))
        if len(distances):
            self._scatter += _MEMORY * (float(distances[len(distances) // 2]) - self._scatter)
        self._misfit += _MEMORY * (misfit - self._misfit)
        drift = min(max(_DRIFT_SCATTERS * self._scatter, _LEAST_DRIFT), _MOST_DRIFT)
        self.is_correcting = math.hypot(*self._misfit) > drift
