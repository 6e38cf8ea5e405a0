"""Score a model on a dataset, through the pipeline that serves."""

import time
from collections.abc import Iterable
from typing import Any

import numpy as np

from roomsense.evaluation.accuracy import Scoring, Tally
from roomsense.formats.dataset import Example
from roomsense.formats.scan import Scan
from roomsense.frames.frame import Frame
from roomsense.frames.result import Result
from roomsense.labels import LabelSet
from roomsense.pipeline.pipeline import Pipeline
from roomsense.pipeline.scans import label_levelled, level_scan
from roomsense.pipeline.slimmer import Slimmer
from roomsense.segmenters.models import Model
from roomsense.support.terminal import format_table

_FPS = 30


def label_as_scan(frame: Frame, model: Model, labels: LabelSet | None, slimmer: Slimmer) -> Result:
    """Label a cloud that has no camera as `roomsense segment` labels a scan file."""
    assert frame.points is not None
    levelled = level_scan(Scan(frame.points, frame.colors), frame.up, "m")
    return label_levelled(levelled, model, labels, slimmer)


class RunningScore:
    """The running score of one model with one Slimmer and budget."""

    def __init__(
        self, model: Model, scoring: Scoring, slimmer: Slimmer, budget_ms: float = 0
    ) -> None:
        self.pipeline = Pipeline(model, scoring.predicted, slimmer, budget_ms)
        self.slimmer, self._scoring, self._budget_ms = slimmer, scoring, budget_ms
        self._tally = Tally(scoring.predicted.classes)
        self.timings: list[dict[str, float]] = []
        self._kept = self._points = self._late = 0

    def add(self, example: Example) -> None:
        """Score the example as one frame of a stream without memory."""
        self._record(example, self.pipeline.label(example.frame))

    def add_scan(self, example: Example) -> None:
        """Score a cloud that has no camera as a scan file."""
        model, labels = self.pipeline.model, self._scoring.predicted
        self._record(example, label_as_scan(example.frame, model, labels, self.slimmer))

    def add_fused(self, example: Example, seconds: float) -> None:
        """Repeat the frame into a fresh memory for so long, and score the last answer."""
        model, labels = self.pipeline.model, self._scoring.predicted
        pipeline = Pipeline(model, labels, self.slimmer, self._budget_ms, True)
        started, result = time.monotonic(), pipeline.label(example.frame)
        for repeat in range(1, round(seconds * _FPS) + 1):
            time.sleep(max(started + repeat / _FPS - time.monotonic(), 0))
            result = pipeline.label(example.frame)
        self._record(example, result)

    def _record(self, example: Example, result: Result) -> None:
        self._tally.add(
            self._scoring.truth.regroup(example.labels), result.labels, result.confidence
        )
        self.timings.append(result.timing)
        self._kept += result.kept
        self._points += result.labels.size
        self._late += result.over_budget

    def summary(self) -> dict[str, Any]:
        return {
            "model": self.pipeline.model.name,
            "labels": self._scoring.predicted.name,
            "examples": len(self.timings),
            **self._tally.summary(),
            "kept_share": self._kept / self._points,
            "median_ms": float(np.median([timing["total"] for timing in self.timings])),
            "within_budget": 1 - self._late / len(self.timings),
        }


def evaluate(
    examples: Iterable[Example],
    model: Model,
    scoring: Scoring,
    slimmer: Slimmer,
    budget_ms: float = 0,
    fuse_seconds: float | None = None,
) -> dict[str, Any]:
    """A cloud without a camera is labelled as a scan file, unless it has a budget or is fused."""

    def add(score: RunningScore, example: Example, seconds: float | None) -> None:
        if seconds is not None:
            score.add_fused(example, seconds)
        elif example.frame.camera is None and not budget_ms:
            score.add_scan(example)
        else:
            score.add(example)

    score = RunningScore(model, scoring, slimmer, budget_ms)
    for index, example in enumerate(examples):
        if index == 0:  # A run that is not scored loads the kernels, which takes time.
            add(
                RunningScore(model, scoring, slimmer),
                example,
                None if fuse_seconds is None else 0.1,
            )
        add(score, example, fuse_seconds)
    return score.summary()


def format_evaluation(summary: dict[str, Any]) -> str:
    rows = [
        (name, "absent" if iou is None else f"{iou:.1f}") for name, iou in summary["iou"].items()
    ]
    totals = [
        ("mIoU", f"{summary['miou']:.1f}"),
        ("accuracy", f"{summary['accuracy']:.1f}"),
        ("calibration error", f"{summary['calibration_error']:.3f}"),
        ("points kept", f"{summary['kept_share']:.1%}"),
        ("median ms", f"{summary['median_ms']:.1f}"),
        ("within budget", f"{summary['within_budget']:.1%}"),
    ]
    if summary["fine_miou"] is not None:
        totals.insert(1, ("mIoU of the fine classes", f"{summary['fine_miou']:.1f}"))
    title = "{model}, labels {labels}: {examples} examples, {points:,} labelled points".format(
        **summary
    )
    return f"{title}\n\n{format_table([('class', 'IoU'), *rows, ('', ''), *totals])}"
