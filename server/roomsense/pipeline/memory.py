"""One stream's use of rooms. docs/locating.md has the rules.

A frame whose pose is not believed goes to a private visit, which is merged into the room once its
place is known. That one path serves a new client, a stall, a jump and a wrong `space`.
"""

from roomsense.frames.decode import Readings
from roomsense.frames.frame import Camera
from roomsense.frames.result import EpochReason, Whereabouts
from roomsense.labels import LabelSet
from roomsense.pipeline.placed_frame import PlacedFrame
from roomsense.pipeline.posed_frame import PosedFrame
from roomsense.pipeline.room_view import RoomView
from roomsense.pipeline.trail import Trail
from roomsense.pipeline.trust import Trust
from roomsense.pipeline.upkeep import NOTABLE, Upkeep
from roomsense.room.room import Room
from roomsense.support.arrays import Array
from roomsense.support.errors import InputError


class StreamMemory:
    """Starts in `room`, with poses in `space`. Only one thread at a time may call its methods."""

    def __init__(self, room: Room, space: str | None = None, up: str | None = None) -> None:
        self.epoch = 0
        self._epoch_reason: EpochReason | None = None
        self.may_grow = True  # Without it, results improve the room's voxels but add none.
        self._space, self._up = space, up
        self._nowhere = Room(room.classes, capacity=1)  # It is shown to a client that has no place.
        self.trail, self._trust, self.upkeep = Trail(room), Trust(), Upkeep()

    @property
    def home(self) -> Room | None:
        """The named room that the stream belongs to."""
        return self.trail.base if self.trail.base.name is not None else None

    @property
    def room(self) -> Room:
        """The one that the client is shown."""
        return self.trail.shown().room

    @property
    def whereabouts(self) -> Whereabouts:
        epoch = self.epoch, self._epoch_reason
        if (visit := self.trail.visit) is not None:
            return Whereabouts(*epoch, False, visit.doubt)
        if self.home is not None and (self.trail.pose is None or not self._trust.may_write):
            return Whereabouts(*epoch, False, "pending")
        return Whereabouts(*epoch, self.home is not None, None)

    def place(
        self, camera: Camera, readings: Readings, label_set: LabelSet, is_hurried: bool = False
    ) -> PlacedFrame | None:
        """A stream that `is_hurried` leaves its searches to the background, and never waits.

        So a frame of it may have no place, and is then labelled alone.
        """
        self._catch_up()
        if readings.up != (up := self._up or readings.up):
            raise InputError(f"the frame has up={readings.up!r}, but earlier ones had {up!r}")
        if self.trail.pose is None:
            self._enter(readings.origin, up)
        elif (visit := self.trail.visit) is not None and self._trust.cameras is not None:
            visit.search_if_due(self._trust.cameras[1], self._eye(), is_hurried)
            self._catch_up()
        frame = PosedFrame(camera, readings)
        placed = self._judge(frame, label_set)
        self._trust.note(camera, has_written := placed is not None and placed.may_write)
        if self.trail.visit is not None:
            self.trail.visit.frames += 1
        if placed is not None and has_written:
            self.upkeep.offer(frame, placed)
        return placed

    def view(self) -> RoomView:
        """What the client is shown, with all its frames so far. It may take as long as a search."""
        self._catch_up()
        self._conclude_visits(also_named=False)
        return self.view_as_it_stands()

    def view_as_it_stands(self) -> RoomView:
        """It waits for nothing and changes nothing, so any thread may call it."""
        room, pose, guests = self.trail.shown()
        if pose is None:
            room = room if self._is_hinted() else self._nowhere
            pose = room.from_world
        return RoomView(room, pose, self._up or room.up, self.whereabouts, guests)

    def set_anchor(self, name: str, pose: Array | None, data: bytes) -> None:
        """It needs the client's true place. In a new room, an anchor may come before any frame."""
        if self.trail.pose is None and pose is not None and self._up and not self.trail.base.clock:
            self._enter(pose[:3, 3], self._up)
        view = self.view()
        if self.trail.pose is None or (self.home is not None and not view.whereabouts.located):
            raise InputError("the session is not located yet: send more frames", "not_located")
        view.set_anchor(name, pose, data)

    def begin_epoch(self, reason: EpochReason, epoch: int | None = None) -> None:
        self.epoch, self._epoch_reason = self.epoch + 1 if epoch is None else epoch, reason

    def reset(self, reason: EpochReason = "reset") -> None:
        """Leave for a fresh private room, for good."""
        self._start_in(self.trail.base.fresh())
        self.begin_epoch(reason)

    def pause(self) -> None:
        """Write all that belongs in the home, as no more frames may come."""
        self._catch_up(wait=True)
        if self.home is not None:
            self._conclude_visits(also_named=True)

    def suspend(self) -> None:
        """After `pause`: put an empty room in the place of the home, which can then be unloaded."""
        if (home := self.home) is not None:
            swap = self._start_in if home.is_empty else self.trail.replace_base
            swap(Room(home.classes, home.up, 1, home.name))

    def resume(self, home: Room | None) -> None:
        """Go on with the home as it is loaded now."""
        if self.home is not None and home is not None:
            self.trail.replace_base(home)

    def _start_in(self, room: Room) -> None:
        self.upkeep.finish()
        self.trail, self._trust, self.upkeep = Trail(room), Trust(), Upkeep()

    def _is_hinted(self) -> bool:
        """Whether the client says that its world is the room's."""
        room = self.trail.base
        is_claimed = room.name is None or (self._space is not None and self._space == room.space)
        return is_claimed and self._up in (None, room.up)

    def _eye(self) -> Array:
        """Where the last camera was in the last room."""
        assert self.trail.pose is not None and self._trust.cameras is not None
        return self.trail.pose[:3] @ self._trust.cameras[1].pose[:, 3]

    def _enter(self, position: Array, up: str) -> None:
        self._up, room = up, self.trail.base
        if room.claim(position, up, self._space):
            self.trail.pose = room.from_world
        elif self._is_hinted():
            self.trail.pose = room.from_world
            self._trust.ask_for_proof()
        else:
            self.trail.begin_visit(position, up, None, None)

    def _judge(self, frame: PosedFrame, label_set: LabelSet) -> PlacedFrame | None:
        """Place the frame in the last room, or in a new visit if its pose is not borne out."""
        # A search may be merging the last visit, which can then be neither dropped nor left.
        is_busy = self.trail.visit is not None and self.trail.visit.is_searching
        if self._trust.is_sudden(frame.camera):
            if not is_busy:
                self._drop_glitch(frame)
            # A visit on a hint is checked as a whole, so its steps need no proof of their own.
            visit = self.trail.visit
            self._trust.note_sudden_step(frame, needs_proof=visit is None or visit.hint is None)
        assert self.trail.pose is not None
        if self._trust.check(frame, self.trail.rooms[-1], self.trail.pose):
            placed = self._recall(frame, label_set)
            if placed.may_write or placed.recall.unknown_share <= NOTABLE:
                return placed
        if is_busy:
            return None
        readings, trust = frame.readings, self._trust
        self.trail.begin_visit(readings.origin, readings.up, trust.believed, trust.undone_step)
        trust.believe()
        return self._recall(frame, label_set)

    def _drop_glitch(self, frame: PosedFrame) -> None:
        assert self.trail.pose is not None
        if (visit := self.trail.visit) is not None and visit.is_glitch(frame, self.trail.pose):
            self.trail.drop_visit()
            self._trust.believed = visit.left_from

    def _conclude_visits(self, also_named: bool) -> None:
        """Give the visits that rest on a hint their last chance."""
        while (visit := self.trail.visit) is not None and visit.hint is not None:
            if visit.earlier[-1].name is not None and not also_named:
                return
            self._catch_up(wait=True)
            if visit is self.trail.visit:
                visit.search(self._eye(), is_last_chance=True)
                self._catch_up()
            if visit is self.trail.visit:
                return

    def _catch_up(self, wait: bool = False) -> None:
        """Finish the last frame's upkeep, and act on a search that has ended."""
        if (correction := self.upkeep.finish()) is not None:
            self.trail.pose = correction @ self.trail.pose
        if self.trail.base.is_deleted:
            self.reset("room_deleted")
        if (reason := self.trail.take_outcome(wait)) is not None:
            self.begin_epoch(reason)

    def _recall(self, frame: PosedFrame, label_set: LabelSet) -> PlacedFrame:
        assert self.trail.pose is not None
        room, placement = self.trail.rooms[-1], frame.placement(self.trail.pose)
        recall = room.recall(frame.readings.cloud.points, placement, label_set)
        rights = self._trust.may_write, self.may_grow
        return PlacedFrame(
            room, label_set, frame.camera, frame.readings, placement, recall, *rights
        )
