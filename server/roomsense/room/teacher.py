"""A strong, slow model, and the keyframes that it is spent on."""

import logging
from collections.abc import Callable
from functools import partial

import numpy as np

from roomsense.errors import InputError
from roomsense.frame import Camera
from roomsense.keyframes import has_moved
from roomsense.room.memory import Sight
from roomsense.segmenters.base import Segmenter
from roomsense.slimmer import Slimmer
from roomsense.threads import in_background, when_idle

# Weights, as multiples of the model's strength.
_UNTAUGHT, _WELL_TAUGHT = 0.1, 4
_MOST_UNTAUGHT, _MOST_WANTING = 0.05, 0.15  # shares of a view
_REFRESH_FRAMES = 150  # A door may close, or a picture be hung, with no change of shape.

log = logging.getLogger("roomsense")


class Teacher:
    """Each stream has at most one keyframe under way, so streams take turns at the idle cores."""

    def __init__(self, segmenter: Segmenter, slimmer: Slimmer) -> None:
        self.segmenter, self._slimmer = segmenter, slimmer.with_default_cell(segmenter.cell)
        self.keyframes = 0  # finished in the background
        self._last: Camera | None = None
        self._frames_since = 0
        self._offer: Sight | None = None
        self._is_busy = False

    def offer(self, sight: Sight) -> None:
        """When this stream's turn comes, its newest offer is taken."""
        if not self._is_busy and self._wants(sight):
            is_queued, self._offer = self._offer is not None, sight
            if not is_queued:
                in_background(self._teach)

    def takes_now(self, sight: Sight) -> bool:
        """For a stream with no budget, which waits for its keyframes."""
        if is_wanted := self._wants(sight):
            self._last, self._frames_since = sight.camera, 0
        return is_wanted

    def _wants(self, sight: Sight) -> bool:
        """Whether much of the view was never taught, or a new angle on it would still help."""
        if self.segmenter.strength == 1 or sight.readings.cloud.view is None:
            return False
        self._frames_since += 1
        taught = sight.recall.weights / np.float32(self.segmenter.strength)
        if self._frames_since > _REFRESH_FRAMES or np.mean(taught < _UNTAUGHT) > _MOST_UNTAUGHT:
            return True
        wanting = 1 - np.minimum(taught, _WELL_TAUGHT).mean() / _WELL_TAUGHT
        last = self._last
        return wanting > _MOST_WANTING and (last is None or has_moved(last, sight.camera))

    def _teach(self) -> None:
        assert self._offer is not None
        self._is_busy, sight = True, self._offer
        self._last, self._frames_since = sight.camera, 0
        try:
            when_idle(partial(self._segment, sight))()
            self.keyframes += 1
        except InputError:
            pass  # The frame's own answer has said what is wrong with it.
        except Exception:
            log.exception("a keyframe failed")
        finally:
            self._offer, self._is_busy = None, False

    def _segment(self, sight: Sight) -> Callable[[], None]:
        """Returns the fusing, which must not hold the room's lock at idle priority."""
        cloud = sight.readings.cloud
        subset = self._slimmer.subset(cloud.points)
        probabilities = self.segmenter.segment(cloud.take(subset.kept).colored(), subset.cell)
        rows = subset.sources(cloud.points, None, 1)
        return partial(sight.fuse, probabilities, rows, self.segmenter.strength, is_current=False)
