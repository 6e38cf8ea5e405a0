"""One stream's use of a room: which frames to trust, and what the room knows of them."""

import math
from dataclasses import replace

import numpy as np

from roomsense.frames.decode import Readings
from roomsense.frames.frame import Camera
from roomsense.frames.motion import has_moved
from roomsense.labels import LabelSet
from roomsense.pipeline.jumps import PosedFrame, follows_from
from roomsense.pipeline.placed_frame import PlacedFrame
from roomsense.room.room import Room

_DOUBT_FRAMES = 8  # A jump that lasts longer than this is a new world.
_RETURN_FRAMES = 15  # How often a stream that has left its named room looks for the way back.
_MOST_METRES = 10_000  # from the room's origin, where float32 still holds millimetres
# Looking for voxels that have gone costs as much as answering. So it is done only every few frames,
# unless more than this share of the view is new or gone.
_CHECK_FRAMES, _NOTABLE = 3, 0.01


class StreamMemory:
    """Starts in `room`. `epoch` counts the times that it has moved to another.

    `home` is the named room that the stream belongs to. After a jump in its poses, the stream
    is in a private room until its frames fit its home again.
    """

    def __init__(self, room: Room) -> None:
        self.room, self.epoch = room, 0
        self.home = room if room.name is not None else None
        self._last: PosedFrame | None = None  # the last trusted frame
        self._earlier: Camera  # and the one before
        self._doubted = self._frames_away = self._frames_to_check = 0
        self.may_grow = True  # Without it, results improve the room's voxels but add none.

    def reset(self) -> None:
        """Leave for a fresh private room, for good."""
        self.home = None
        self._move_to(self.room.fresh())

    def suspend(self) -> None:
        """Put an empty room in the place of the home, which can then be unloaded."""
        self.resume(self.room.fresh())

    def resume(self, home: Room | None) -> None:
        """Go on after a pause, with the home as it is loaded now."""
        self._last = None
        if self.home is not None and home is not None:
            self.room, self.home = home if self.room is self.home else self.room, home

    def current_room(self) -> Room:
        if self.home is not None and self.home.is_deleted:
            self.reset()
        return self.room

    def place(self, camera: Camera, readings: Readings, label_set: LabelSet) -> PlacedFrame | None:
        """None while the pose is in doubt: such a frame neither uses nor changes the room."""
        now = PosedFrame(camera, readings)
        if self.current_room() is not self.home and self.home is not None:
            self._frames_away += 1
            if self._frames_away % _RETURN_FRAMES == 0 and _confirms(self.home, now):
                self._move_to(self.home)
        if not self._is_trusted(now):
            self._doubted += 1
            if self._doubted <= _DOUBT_FRAMES:
                return None
            self._move_to(self.room.fresh())
        self._earlier = (self._last or now).camera
        self._last, self._doubted = now, 0

        room, placement = self.room, self.room.placement(readings)
        recall = room.recall(readings.cloud.points, placement, label_set)
        self._frames_to_check -= 1
        if recall.unknown_share > _NOTABLE or self._frames_to_check <= 0:
            overlap = room.check(now.depth, placement, forget=True)
            is_changing = overlap.seen_through > _NOTABLE * overlap.on_surface
            self._frames_to_check = 1 if is_changing else _CHECK_FRAMES
            if overlap.contradicts:  # So much has changed that what still fits may be chance.
                recall = replace(recall, weights=np.zeros_like(recall.weights))
        return PlacedFrame(room, label_set, camera, readings, placement, recall, self.may_grow)

    def _is_trusted(self, now: PosedFrame) -> bool:
        last = self._last
        if _is_far(self.room, now):
            return False
        if last is not None and not has_moved(last.camera, now.camera):
            return True
        self._frames_to_check = 0
        if last is not None:
            follows = follows_from(self._earlier, last, now, self._doubted + 1)
            if follows is not None:
                return follows
        if self._doubted:
            return _confirms(self.room, now)
        placement = self.room.placement(now.readings)
        return not self.room.check(now.depth, placement, forget=False).contradicts

    def _move_to(self, room: Room) -> None:
        self.room, self.epoch, self._last, self._doubted = room, self.epoch + 1, None, 0


def _is_far(room: Room, now: PosedFrame) -> bool:
    return bool(room.clock) and math.dist(room.origin, now.readings.origin) > _MOST_METRES


def _confirms(room: Room, now: PosedFrame) -> bool:
    """Whether the frame fits the room where it claims to be. A bare floor fits anywhere."""
    placement, points = room.placement(now.readings), now.readings.cloud.points
    if _is_far(room, now) or points[:, 2].std() < 0.15:
        return False
    overlap = room.check(now.depth, placement, forget=False)
    is_own = room.recall(points, placement, room.label_set).is_own
    return bool(is_own.mean() > 0.6 and overlap.seen_through < 0.1 * overlap.on_surface)
