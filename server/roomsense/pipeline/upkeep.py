"""What a frame does to its room after it has been answered."""

from collections.abc import Callable
from functools import partial

from roomsense.frames.frame import Camera
from roomsense.frames.motion import has_moved
from roomsense.pipeline.following import Follower
from roomsense.pipeline.placed_frame import PlacedFrame
from roomsense.pipeline.posed_frame import PosedFrame
from roomsense.room.carving import carve
from roomsense.support.arrays import Array
from roomsense.support.threads import meanwhile

# Upkeep costs as much as answering. So it is done only every few frames, unless the camera has
# moved, or more than this share of the view is new or gone.
_FRAMES, NOTABLE = 3, 0.01


class Upkeep:
    """For one stream. It is done before the next frame, so timing does not change the result."""

    def __init__(self) -> None:
        self._follower = Follower()
        self._pending: Callable[[], Array] | None = None
        self._last_camera: Camera | None = None
        self._frames_left = 0

    def offer(self, frame: PosedFrame, placed: PlacedFrame) -> None:
        self._frames_left -= 1
        if (
            self._frames_left <= 0
            or placed.recall.unknown_share > NOTABLE
            or has_moved(self._last_camera, frame.camera)
        ):
            self._pending, self._last_camera = partial(self._run, frame, placed), frame.camera

    def start(self) -> None:
        """Call it once the frame has its answer, so that a free core can do the work."""
        if self._pending is not None:
            self._pending = meanwhile(self._pending)

    def finish(self) -> Array | None:
        """The correction of the stream's pose, if there was any work."""
        pending, self._pending = self._pending, None
        return None if pending is None else pending()

    def _run(self, frame: PosedFrame, placed: PlacedFrame) -> Array:
        """Follow the drift, add the frame's shape, and forget what it sees through."""
        room, depth = placed.room, frame.depth
        # An anchor must stay on its surface, even where that bends the map a little.
        self._follower.is_correcting |= bool(room.anchors.by_name)
        correction = self._follower.correction(depth.patches(), placed.placement, room.field)
        placement = correction @ placed.placement
        carve(room.field, depth, placement, placed.may_grow)
        is_changing = room.seen_through(depth, placement, forget=True) > NOTABLE
        self._frames_left = 1 if is_changing else _FRAMES
        return correction
