"""Sweep simplifiers, ratios and K on labelled data."""

from collections.abc import Sequence
from functools import partial

import numpy as np
from tqdm import tqdm

from roomsense.evaluation.accuracy import Scoring
from roomsense.evaluation.evaluate import RunningScore
from roomsense.evaluation.peak_memory import peak_bytes
from roomsense.evaluation.qoe import Measurement, Outcome
from roomsense.formats.dataset import Dataset
from roomsense.pipeline.slimmer import Slimmer
from roomsense.segmenters.models import Model

_CELL_FACTORS = (1, 1.2, 1.4, 1.6, 1.8, 2, 2.4, 3)
_MEMORY_EXAMPLES = 3


def candidates(
    model: Model, simplifiers: Sequence[str], ratios: Sequence[float], ks: Sequence[int]
) -> list[Slimmer]:
    """The settings to try.

    The grid is also swept by cell, because one ratio gives near and far frames different cells.
    """
    slimmers = [
        Slimmer(name, ratio=ratio, k=k) for name in simplifiers for k in ks for ratio in ratios
    ]
    cells = [round(model.without_image.cell * factor, 4) for factor in _CELL_FACTORS]
    return slimmers + [
        Slimmer(cell=cell, k=k) for k in ks for cell in cells if "grid" in simplifiers
    ]


def sweep(
    data: Dataset, model: Model, scoring: Scoring, slimmers: Sequence[Slimmer]
) -> list[Outcome]:
    """Measure each setting, in turns on each example. The first outcome is without thinning."""
    scores = [RunningScore(model, scoring, slimmer) for slimmer in (Slimmer("none"), *slimmers)]
    probes, megabytes = list(data.spread(_MEMORY_EXAMPLES)), []
    for score in tqdm(scores, "memory", leave=False, disable=None):
        score.pipeline.label(probes[0].frame)
        peaks = [peak_bytes(partial(score.pipeline.label, probe.frame)) for probe in probes]
        megabytes.append(float(np.mean(peaks)) / 1e6)
    for example in tqdm(data, "time and accuracy", leave=False, disable=None):
        for score in scores:
            score.add(example)
    measurements = [_measure(score, peak) for score, peak in zip(scores, megabytes, strict=True)]
    return [Outcome(measured, measurements[0]) for measured in measurements]


def _measure(score: RunningScore, megabytes: float) -> Measurement:
    summary = score.summary()
    ms = float(np.mean([timing["total"] for timing in score.timings]))
    return Measurement(score.slimmer, summary["kept_share"], ms, megabytes, summary["miou"])
