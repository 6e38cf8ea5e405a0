"""Label a whole recording. Only the frames that add something are read, and they share a memory."""

import math
from collections.abc import Iterator

from roomsense.formats.labelled_cloud import LabelledCloud
from roomsense.formats.recording import Recording
from roomsense.frames.frame import Frame
from roomsense.frames.packed import MAX_FRAME_POINTS
from roomsense.labels import LabelSet
from roomsense.pipeline.gather import gather
from roomsense.pipeline.pipeline import Pipeline
from roomsense.pipeline.slimmer import Slimmer
from roomsense.room.room import Room
from roomsense.segmenters.models import Model
from roomsense.support.arrays import Bytes
from roomsense.support.errors import InputError
from roomsense.support.progress import report_progress, reporting_to

# By its stated cost, a model gets images for this share of the time that the recording lasts.
_IMAGE_SHARE = 0.25


def label_recording(
    recording: Recording, model: Model, labels: LabelSet | str | None, slimmer: Slimmer | None
) -> LabelledCloud:
    pipeline = Pipeline(model, labels, slimmer, fuse=True)
    return gather(_labelled(recording, pipeline), pipeline.label_set.classes, recording.orientation)


def room_of_recording(recording: Recording, model: Model, slimmer: Slimmer | None) -> Room:
    pipeline = Pipeline(model, None, slimmer, fuse=True)
    for _ in _labelled(recording, pipeline):
        pass
    pipeline.check_has_views(view := pipeline.memory.view())
    return view.room


def _labelled(recording: Recording, pipeline: Pipeline) -> Iterator[tuple[Frame, Bytes]]:
    done, best = 0, pipeline.model.for_spare_time or pipeline.model.with_image[0]
    for seconds, frame in recording.key_frames(best.fixed_ms / 1000 / _IMAGE_SHARE):
        if (readings := math.prod(frame.shape)) > MAX_FRAME_POINTS:
            raise InputError(
                f"a frame has {readings:,} readings, over the limit of {MAX_FRAME_POINTS:,}",
                "too_large",
            )
        with reporting_to(None):
            labels = pipeline.label(frame).labels
        yield frame, labels
        before, done = (
            done,
            min(int(recording.length * seconds / (recording.seconds or 1)), recording.length),
        )
        report_progress(done - before, recording.length)
