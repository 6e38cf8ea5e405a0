"""One stream's use of a room: which frames to trust, and which need a model."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from roomsense.arrays import Array, Bytes, Floats, Indices
from roomsense.decode import Readings
from roomsense.frame import Camera
from roomsense.geometry.propagate import copy_labels, vote
from roomsense.keyframes import has_moved
from roomsense.labels import NO_LABEL, LabelSet
from roomsense.room.room import Recall, Room
from roomsense.room.tracking import Glimpse, follows_from
from roomsense.room.visibility import DepthMap

# A model runs once the unknown shares of the views since its last run add up to this. So a new
# view gets one at once, and a small new thing within a few frames.
_MOST_UNKNOWN = 0.06
_DOUBT_FRAMES = 8  # A jump that lasts longer than this is a new world.
_RETURN_FRAMES = 15  # How often a stream that has left its named room looks for the way back.
_MOST_METRES = 10_000  # from the room's origin, where float32 still holds millimetres
_FILL_FROM = 1000


@dataclass(frozen=True, eq=False)
class Sight:
    """A trusted frame, placed in its room."""

    room: Room
    label_set: LabelSet
    camera: Camera
    readings: Readings
    placement: Array
    recall: Recall
    needs_model: bool

    def fuse(self, probabilities: Floats, rows: Indices, strength: float, is_current: bool) -> None:
        eye = self.placement[:3, 3].astype(np.float32)
        self.room.fuse(self.recall, eye, probabilities, rows, strength, is_current)

    def answer(self, into: Bytes) -> None:
        """Label every reading. One that the room does not know takes a nearby one's label."""
        (known,) = np.nonzero(self.recall.decided[:, 0] != NO_LABEL)
        known = known[:: len(known) // _FILL_FROM + 1]
        for recall, places in (self.recall, self.readings.indices), *self._doubtful():
            decided, (unknown,) = recall.decided, np.nonzero(recall.decided[:, 0] == NO_LABEL)
            if len(unknown):
                nearest = vote(_spots(self.recall, known), None, _spots(recall, unknown), 1)
                decided = decided.copy()
                decided[unknown] = self.recall.decided[known[nearest]]
            copy_labels(decided, recall.grid.cell_of, places, into)

    def overrule(self, into: Bytes) -> None:
        """Where the room knew the place already, its labels replace those of this frame alone."""
        is_new = self.recall.decided[:, 0] == NO_LABEL
        if not is_new.all():
            fused = self.room.recall_again(self.recall.points, self.recall.grid, self.label_set)
            fused.decided[is_new] = NO_LABEL
            for recall, places in (fused, self.readings.indices), *self._doubtful():
                copy_labels(recall.decided, recall.grid.cell_of, places, into)

    def _doubtful(self) -> Iterator[tuple[Recall, Indices]]:
        if len(points := self.readings.doubtful):
            recall = self.room.recall(points, self.placement, self.label_set)
            yield recall, self.readings.doubtful_indices


class Memory:
    """Starts in `room`. `epoch` counts the times that it has moved to another."""

    def __init__(self, room: Room) -> None:
        self.room, self.epoch = room, 0
        self.home = room if room.name is not None else None
        self._last: Glimpse | None = None  # the last trusted frame
        self._earlier: Camera  # and the one before
        self._doubted = self._frames_away = 0
        self._unknown = 0.0

    def reset(self) -> None:
        """Leave for a fresh private room, for good."""
        self.home = None
        self._move_to(self.room.fresh())

    def suspend(self) -> None:
        """Let go of a named room while the client is away, as it may be saved and unloaded."""
        self.resume(self.room.fresh())

    def resume(self, home: Room | None) -> None:
        self._last = None
        if self.home is not None and home is not None:
            self.room, self.home = home if self.room is self.home else self.room, home

    def current_room(self) -> Room:
        if self.home is not None and self.home.is_deleted:
            self.reset()
        return self.room

    def look(self, camera: Camera, readings: Readings, label_set: LabelSet) -> Sight | None:
        """None while the pose is in doubt: such a frame neither uses nor changes the room."""
        now = Glimpse(camera, readings, DepthMap.of(readings, camera))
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
        overlap = room.check(now.depth, placement, forget=True)
        recall = room.recall(readings.cloud.points, placement, label_set)
        if overlap.contradicts:  # So much has changed that what still fits may be chance.
            recall = replace(recall, decided=np.full_like(recall.decided, NO_LABEL))
        is_unknown = recall.decided[:, 0] == NO_LABEL
        if is_unknown.any():
            self._unknown += np.count_nonzero(is_unknown.take(recall.grid.cell_of)) / len(
                readings.cloud
            )
        needs_model = self._unknown >= _MOST_UNKNOWN
        self._unknown *= not needs_model
        return Sight(room, label_set, camera, readings, placement, recall, needs_model)

    def _is_trusted(self, now: Glimpse) -> bool:
        last = self._last
        if last is not None and not has_moved(last.camera, now.camera):
            return True
        placement = self.room.placement(now.readings)
        if np.abs(placement).max() > _MOST_METRES:
            return False
        follows = None if last is None else follows_from(self._earlier, last, now, self._doubted + 1)
        if follows is not None:
            return follows
        if self._doubted:
            return _confirms(self.room, now)
        return not self.room.check(now.depth, placement, forget=False).contradicts

    def _move_to(self, room: Room) -> None:
        self.room, self.epoch, self._last, self._doubted = room, self.epoch + 1, None, 0


def _confirms(room: Room, now: Glimpse) -> bool:
    """Whether the room shows this very view. A floor alone would fit anywhere."""
    placement, points = room.placement(now.readings), now.readings.cloud.points
    if np.abs(placement).max() > _MOST_METRES or points[:, 2].std() < 0.15:
        return False
    overlap = room.check(now.depth, placement, forget=False)
    is_own = room.recall(points, placement, room.label_set).is_own
    return bool(is_own.mean() > 0.6 and overlap.seen_through < 0.1 * overlap.on_surface)


def _spots(recall: Recall, cells: Array) -> Floats:
    return recall.points.take(recall.grid.kept.take(cells), axis=0)
