"""Whether the points inside a real home's true boxes get the boxes' names."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import islice
from typing import Any

import numpy as np
from tqdm import tqdm

from roomsense.evaluation.shares import Shares, is_named
from roomsense.formats.datasets.arkitscenes import AnnotatedBox, AnnotatedRecording
from roomsense.frames.decode import decode
from roomsense.frames.frame import Frame
from roomsense.frames.result import Result
from roomsense.pipeline.pipeline import Pipeline
from roomsense.pipeline.slimmer import Slimmer
from roomsense.segmenters.models import Model
from roomsense.support.errors import InputError

# ARKitScenes' kinds that `indoor` calls otherwise. The others have the same name in both.
_INDOOR_NAMES = {
    "cabinet": ("storage",),
    "stool": ("chair",),
    "tv_monitor": ("television", "monitor"),
}
_SAMPLE_STEP = 7  # Scoring one reading in so many saves time. An odd step visits every column.


def named_in_boxes(
    recordings: Sequence[AnnotatedRecording], model: Model, slimmer: Slimmer, limit: int | None
) -> dict[str, Any]:
    """Stream each recording into a room of its own, and score the answer to every frame.

    There is no budget, so the result does not depend on the machine's speed.
    """
    shares, frames = Shares(), 0
    for each in recordings:
        pipeline = Pipeline(model, None, slimmer, 0, True)
        timed = tqdm(
            each.recording.frames(True),
            "evaluating",
            each.recording.length,
            leave=False,
            disable=None,
        )
        for _, frame in islice(timed, limit):
            score_frame(shares, frame, pipeline.label(frame), each.boxes)
            frames += 1
    if not (kinds := dict(sorted(shares.summary().items()))):
        raise InputError("no reading lies inside a true box")
    return {
        "model": model.name,
        "measure": "points named as their box",
        "examples": frames,
        "shares": kinds,
        "mean": float(np.mean([kind["percent"] for kind in kinds.values()])),
    }


def score_frame(
    shares: Shares, frame: Frame, result: Result, boxes: Iterable[AnnotatedBox]
) -> None:
    """A point counts once for each kind of box that holds it."""
    readings = decode(replace(frame, confidence=None))  # Doubtful readings get labels too.
    points, pixels = readings.world_points()[::_SAMPLE_STEP], readings.indices[::_SAMPLE_STEP]
    inside: dict[tuple[str, ...], Any] = defaultdict(bool)
    for box in boxes:
        inside[_INDOOR_NAMES.get(box.kind, (box.kind,))] |= box.contains(points)
    for names, is_inside in inside.items():
        shares.add(names[0], is_named(result, *names).take(pixels[is_inside]))
