"""Score a model on a dataset, through the pipeline that serves."""

import time
from collections.abc import Iterable
from typing import Any

import numpy as np

from roomsense.evaluation.accuracy import Scoring, Tally
from roomsense.formats.dataset import Example
from roomsense.pipeline.pipeline import Pipeline
from roomsense.pipeline.slimmer import Slimmer
from roomsense.segmenters.models import Model
from roomsense.support.terminal import format_table

_FPS = 30


class Trial:
    """One setting's running score."""

    def __init__(
        self, model: Model, scoring: Scoring, slimmer: Slimmer, budget_ms: float = 0
    ) -> None:
        self.pipeline = Pipeline(model, scoring.predicted, slimmer, budget_ms)
        self._budget_ms = budget_ms
        self.slimmer, self._scoring, self._tally = (
            slimmer,
            scoring,
            Tally(scoring.predicted.classes),
        )
        self.timings: list[dict[str, float]] = []
        self._kept = self._points = self._late = 0

    def add(self, example: Example, fuse_seconds: float | None = None) -> None:
        """With `fuse_seconds`, the frame gets a memory of its own, and is repeated for so long."""
        if fuse_seconds is not None:
            pipeline = self.pipeline
            self.pipeline = Pipeline(
                pipeline.model, pipeline.label_set, self.slimmer, self._budget_ms, True
            )
        started, result = time.monotonic(), self.pipeline.label(example.frame)
        for repeat in range(1, round((fuse_seconds or 0) * _FPS) + 1):
            time.sleep(max(started + repeat / _FPS - time.monotonic(), 0))
            result = self.pipeline.label(example.frame)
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
    trial = Trial(model, scoring, slimmer, budget_ms)
    for index, example in enumerate(examples):
        if index == 0:  # Loading the kernels is not the first frame's time.
            Trial(model, scoring, slimmer).add(example, None if fuse_seconds is None else 0.1)
        trial.add(example, fuse_seconds)
    return trial.summary()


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
    title = "{model}, labels {labels}: {examples} examples, {points:,} labelled points".format(
        **summary
    )
    return f"{title}\n\n{format_table([('class', 'IoU'), *rows, ('', ''), *totals])}"
