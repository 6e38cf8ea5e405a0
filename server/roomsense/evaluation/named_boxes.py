"""Whether the points inside a real home's true boxes get the boxes' names."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
from tqdm import tqdm

from roomsense.evaluation.scenes.real_rooms import Asker
from roomsense.evaluation.scenes.report import summarise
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
    recordings: Sequence[AnnotatedRecording],
    model: Model,
    slimmer: Slimmer,
    limit: int | None,
    pictures: Path | None = None,
) -> dict[str, Any]:
    """Stream each recording into a room of its own, and score every answer and the scene.

    There is no budget, so the result does not depend on the machine's speed.
    """
    shares, frames, scenes = Shares(), 0, []
    for each in recordings:
        pipeline = Pipeline(model, None, slimmer, 0, True)
        asker = Asker(pipeline)
        timed = tqdm(
            each.recording.frames(True),
            "evaluating",
            each.recording.length,
            leave=False,
            disable=None,
        )
        for time, frame in islice(timed, limit):
            score_frame(shares, frame, pipeline.label(frame), each.boxes)
            asker.note(time)
            frames += 1
        scenes.append(asker.compare(each.name, each.recording.up, each.boxes))
        scenes[-1].check_walls_against(
            frame for _, frame in islice(each.recording.frames(False), limit)
        )
    if not (kinds := dict(sorted(shares.summary().items()))):
        raise InputError("no reading lies inside a true box")
    return {
        "model": model.name,
        "measure": "points named as their box",
        "examples": frames,
        "shares": kinds,
        "scenes": summarise(scenes, pictures),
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
