"""Labels a stream's keyframes in the background, and adds the results to their room."""

import logging
import threading
import time
from collections.abc import Callable
from functools import partial

from roomsense.frames.frame import Camera
from roomsense.pipeline.placed_frame import PlacedFrame
from roomsense.pipeline.slimmer import Slimmer
from roomsense.segmenters.base import Segmenter
from roomsense.support.background import are_cores_full, within_share
from roomsense.support.errors import InputError
from roomsense.support.pools import POOLS, Work

log = logging.getLogger("roomsense")
_with_a_frame: set[KeyframeQueue] = set()


def predict_keyframe(
    placed: PlacedFrame, segmenter: Segmenter, slimmer: Slimmer
) -> Callable[[], None]:
    """Run a model on this frame. Calling the result adds it to the voxels that the room has."""
    cloud = placed.cloud()
    subset = slimmer.with_default_cell(segmenter.cell).subset(cloud.points)
    subset = subset.without_reflections(cloud)
    probabilities = segmenter.segment(cloud.take(subset.kept).colored(), subset.cell)
    sources = subset.sources(cloud.points, None, 1)
    return partial(placed.fuse, probabilities, sources, segmenter.strength, is_current=False)


def has_spare_time() -> bool:
    """Whether no stream has a keyframe that waits or runs, and a core is idle at times."""
    return not _with_a_frame and not are_cores_full()


class KeyframeQueue:
    """For one stream and one model. It holds one frame at most, so streams take turns."""

    def __init__(self, segmenter: Segmenter, slimmer: Slimmer, pool: Work) -> None:
        self.segmenter, self._pool = segmenter, pool
        self._slimmer = slimmer
        self.finished = self.frames_since = 0
        self.last_camera: Camera | None = None
        self._waiting: PlacedFrame | None = None
        self._queued_at: float | None = None
        self._is_busy = self._is_closed = self._has_failed = False

    @property
    def lag_ms(self) -> float:
        """How long this stream has waited for the keyframe that it has in hand."""
        return 0 if (since := self._queued_at) is None else 1000 * (time.monotonic() - since)

    def can_take(self, placed: PlacedFrame) -> bool:
        return not self._is_busy and placed.may_write

    def note(self, camera: Camera) -> None:
        """Record that the model is looking through this camera now."""
        self.last_camera, self.frames_since = camera, 0

    def offer(self, placed: PlacedFrame) -> None:
        """When this stream's turn comes, its newest offer is taken."""
        is_queued, self._waiting = self._waiting is not None, placed
        if self._is_closed:
            self._waiting = None
        elif not is_queued:
            _with_a_frame.add(self)
            self._queued_at = time.monotonic()
            POOLS.submit(self._pool, self._take_turn)

    def close(self) -> None:
        """A frame that is still waiting then holds neither memory nor cores."""
        self._is_closed, self._waiting = True, None

    def _take_turn(self) -> None:
        with within_share():
            self._label_newest()

    def _label_newest(self) -> None:
        if (placed := self._waiting) is None:
            _with_a_frame.discard(self)
            return
        self._is_busy = True
        self.note(placed.camera)
        try:
            predict_keyframe(placed, self.segmenter, self._slimmer)()
            self.finished += 1
        except Exception as error:
            # The next frame is likely to fail in the same way, and at an exit the pools have gone.
            if not self._has_failed and threading.main_thread().is_alive():
                is_bug = not isinstance(error, InputError)
                log.error("a keyframe failed: %s", error, exc_info=is_bug)
            self._has_failed = True
        finally:
            _with_a_frame.discard(self)
            self._queued_at, self._waiting, self._is_busy = None, None, False
