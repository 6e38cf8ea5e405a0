"""The strong, slow models, and the keyframes that they are spent on."""

import logging
from collections.abc import Sequence

import numpy as np

from roomsense.frames.frame import Camera
from roomsense.frames.motion import has_moved
from roomsense.pipeline.placed_frame import PlacedFrame
from roomsense.pipeline.slimmer import Slimmer
from roomsense.room.evidence import SATURATION
from roomsense.segmenters.base import Segmenter
from roomsense.support.errors import InputError
from roomsense.support.threads import in_background

_UNTAUGHT, _WELL_TAUGHT = 0.25, 3  # weights, as multiples of the best model's strength
_MOST_UNTAUGHT, _MOST_WANTING = 0.1, 0.15  # shares of a view
_REFRESH_FRAMES = 150  # A door may close, or a picture be hung, with no change of shape.

log = logging.getLogger("roomsense")


class Teacher:
    """The best model refines what a stream sees, and the next best gives new places a start.

    That one is several times quicker, so when streams compete, new places need not wait long.
    """

    def __init__(self, segmenters: Sequence[Segmenter], slimmer: Slimmer) -> None:
        strong = [each for each in segmenters if each.strength > 1][:2]
        self._lanes = [_Lane(rank, each, slimmer) for rank, each in enumerate(strong)]
        self._has_ended = False

    @property
    def keyframes(self) -> int:
        """How many have finished in the background."""
        return sum(lane.finished for lane in self._lanes)

    def offer(self, sight: PlacedFrame) -> None:
        for lane in self._lanes:
            if lane.wants(sight):
                lane.offer(sight)
        if self._has_ended:  # while this frame was being labelled
            self.withdraw()

    def withdraw(self) -> None:
        """The stream has ended, so what still waits its turn must hold neither memory nor cores."""
        self._has_ended = True
        for lane in self._lanes:
            lane.waiting = None

    def takes_now(self, sight: PlacedFrame) -> bool:
        """For a stream with no budget, which runs the best model itself."""
        if is_wanted := any(lane.wants(sight) for lane in self._lanes[:1]):
            self._lanes[0].note(sight)
        return is_wanted


class _Lane:
    """A stream has one keyframe at most under way in each, so streams take turns at the cores."""

    def __init__(self, rank: int, segmenter: Segmenter, slimmer: Slimmer) -> None:
        self.finished = 0
        self._rank, self._segmenter = rank, segmenter
        self._slimmer = slimmer.with_default_cell(segmenter.cell)
        self._last: Camera | None = None
        self._frames_since = 0
        self.waiting: PlacedFrame | None = None
        self._is_busy = self._has_failed = False

    def wants(self, sight: PlacedFrame) -> bool:
        """Whether much of the view was never taught, or a new angle on it would still help."""
        self._frames_since += 1
        if self._is_busy or sight.readings.cloud.view is None:
            return False
        weights, strength = sight.recall.weights, self._segmenter.strength
        untaught = SATURATION if self._rank else _UNTAUGHT * strength
        if np.count_nonzero(weights <= untaught) > _MOST_UNTAUGHT * len(weights):
            return True
        if self._rank:
            return False
        if self._frames_since > _REFRESH_FRAMES:
            return True
        enough = _WELL_TAUGHT * strength
        wanting = 1 - np.minimum(weights, enough).sum() / (enough * len(weights))
        return bool(wanting > _MOST_WANTING) and has_moved(self._last, sight.camera)

    def note(self, sight: PlacedFrame) -> None:
        self._last, self._frames_since = sight.camera, 0

    def offer(self, sight: PlacedFrame) -> None:
        """When this stream's turn comes, its newest offer is taken."""
        is_queued, self.waiting = self.waiting is not None, sight
        if not is_queued:
            in_background(self._teach, self._rank)

    def _teach(self) -> None:
        if (sight := self.waiting) is None:
            return
        self._is_busy = True
        self.note(sight)
        try:
            self._label(sight)
            self.finished += 1
        except Exception as error:
            if not self._has_failed:  # Once, as the next frame will be offered too.
                log.error(
                    "a keyframe failed: %s", error, exc_info=not isinstance(error, InputError)
                )
            self._has_failed = True
        finally:
            self.waiting, self._is_busy = None, False

    def _label(self, sight: PlacedFrame) -> None:
        cloud = sight.readings.cloud
        subset = self._slimmer.subset(cloud.points)
        probabilities = self._segmenter.segment(cloud.take(subset.kept).colored(), subset.cell)
        rows = subset.sources(cloud.points, None, 1)
        sight.fuse(probabilities, rows, self._segmenter.strength, is_current=False)
