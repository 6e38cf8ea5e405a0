"""What one frame says about its stream's pose in a room."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from roomsense.frames.decode import Readings
from roomsense.frames.frame import Camera
from roomsense.room.alignment import ROUGH, align, measure, sideways_grip
from roomsense.room.depth_map import DepthMap
from roomsense.room.landmarks import telling
from roomsense.room.room import Room, is_within_reach
from roomsense.support.arrays import Array

_LEAST_GRIP, _CHANCE_AREA = 0.15, 0.05  # m²
_MOST_IN_EMPTY, _MOST_SEEN_THROUGH = 0.25, 0.15  # of the upright surface that fits; of the view
_CHANCE_SHARE, _CLEAR_GAIN = 0.03, 0.15
_PROOF = 1.0  # in telling weight: more than a floor, a ceiling and two walls have


class FrameFit(NamedTuple):
    agrees: bool  # Little of the frame contradicts the room, as in a place that was never seen.
    is_spotless: bool  # No more of it does than chance explains.
    is_held: bool  # It agrees, and surfaces that face three ways keep it from sliding.
    is_proof: bool  # It is held and spotless, and would not fit just any corner.


@dataclass(eq=False)
class PosedFrame:
    """A frame that has a camera. A `pose` is a 4 x 4 map from the stream's world to a room."""

    camera: Camera
    readings: Readings

    @cached_property
    def depth(self) -> DepthMap:
        return DepthMap.of(self.readings, self.camera)

    def placement(self, pose: Array) -> Array:
        """The 4 x 4 map from the frame's cloud to the room."""
        return pose @ self.readings.to_world

    def fit(self, room: Room, pose: Array) -> FrameFit:
        if not is_within_reach(pose[:3] @ self.camera.pose[:, 3]):
            return FrameFit(False, False, False, False)
        placement, patches = self.placement(pose), self.depth.patches()
        fit = measure(room.field, patches, placement)
        in_empty, is_level = patches.weights @ fit.in_empty, np.abs(patches.normals[:, 2]) > 0.7
        level, upright = (patches.weights @ (fit.on_surface * m) for m in (is_level, ~is_level))
        through = room.seen_through(self.depth, placement, forget=False)
        agrees = in_empty < _CHANCE_AREA + _MOST_IN_EMPTY * upright and through < _MOST_SEEN_THROUGH
        is_spotless = in_empty < _CHANCE_AREA and through < _CHANCE_SHARE
        is_held = agrees and min(float(level), sideways_grip(patches, fit.on_surface)) > _LEAST_GRIP
        is_proof = is_held and is_spotless and telling(patches).weights @ fit.on_surface > _PROOF
        return FrameFit(*map(bool, (agrees, is_spotless, is_held, is_proof)))

    def fits_better_near(self, room: Room, pose: Array, other: Array) -> bool:
        """Whether some pose near `other` agrees with the room, and clearly more than `pose`."""
        patches = self.depth.patches()
        aligned = align(room.field, patches, self.placement(other), ROUGH)
        old, new = (measure(room.field, patches, each) for each in (self.placement(pose), aligned))
        weights = telling(patches).weights
        gain = weights @ (new.on_surface - old.on_surface + old.in_empty - new.in_empty)
        if gain < _CLEAR_GAIN * (weights @ new.on_surface) + _CHANCE_AREA:
            return False
        return self.fit(room, aligned @ np.linalg.inv(self.readings.to_world)).agrees
