"""How far a stream's poses are believed.

A pose is a claim. While the camera moves smoothly, it is believed. After a sudden step, and when a
stream joins a room, its frames must bear it out.
"""

from enum import Enum, auto

from roomsense.frames.frame import Camera
from roomsense.frames.motion import is_near, is_smooth, undo_step
from roomsense.pipeline.posed_frame import PosedFrame
from roomsense.room.room import Room
from roomsense.support.arrays import Array


class _Level(Enum):
    SURE = auto()
    WATCHED = auto()  # After a small step, frames are checked until one holds the pose in place.
    UNPROVEN = auto()  # After a large one, they may also write nothing until one proves the pose.


class Trust:
    def __init__(self) -> None:
        self.cameras: tuple[Camera, Camera] | None = None  # the last two
        self.believed: Camera | None = None  # the last whose frame could write
        self.undone_step: Array | None = None  # the map of the world that undoes its last step
        self._level, self._is_small = _Level.SURE, False

    @property
    def may_write(self) -> bool:
        return self._level != _Level.UNPROVEN

    def ask_for_proof(self) -> None:
        self._level = _Level.UNPROVEN

    def believe(self) -> None:
        self._level = _Level.SURE

    def is_sudden(self, camera: Camera) -> bool:
        return self.cameras is not None and not is_smooth(*self.cameras, camera)

    def note_sudden_step(self, frame: PosedFrame, needs_proof: bool) -> None:
        assert self.cameras is not None
        self.undone_step = undo_step(self.cameras[1], frame.camera, frame.readings.up)
        self._is_small = self.believed is not None and is_near(self.believed, frame.camera)
        self._level = _Level.UNPROVEN if needs_proof and not self._is_small else _Level.WATCHED

    def check(self, frame: PosedFrame, room: Room, pose: Array) -> bool:
        """False if the pose was in doubt and the frame contradicts the room."""
        if self._level == _Level.SURE:
            return True
        fit = frame.fit(room, pose)
        if self._is_small and self.undone_step is not None:
            # Glass and people contradict a room too, but undoing the step does not mend that.
            other = pose @ self.undone_step
            if not fit.is_spotless and frame.fits_better_near(room, pose, other):
                return False
        elif not fit.agrees:
            return False
        if fit.is_proof or (fit.is_held and self._level == _Level.WATCHED):
            self.believe()
        return True

    def note(self, camera: Camera, has_written: bool) -> None:
        """Call it for each frame, once that has been judged."""
        self.cameras = (self.cameras[1] if self.cameras else camera), camera
        self.believed = camera if has_written else self.believed
