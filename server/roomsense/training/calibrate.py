"""Temperature scaling (Guo et al. 2017), so that a confidence of 80% is right 80% of the time."""

from pathlib import Path

import numpy as np

from roomsense.formats.dataset import Dataset
from roomsense.frames.decode import decode
from roomsense.geometry.simplify import grid_subset
from roomsense.labels import NO_LABEL, label_sets
from roomsense.segmenters.base import softmax
from roomsense.segmenters.models import load_model

_POINTS_AN_EXAMPLE = 1000
_TEMPERATURES = np.geomspace(0.5, 3, 37)


def best_temperature(folder: Path, held_out: Dataset) -> float:
    """The temperature at which mean confidence equals accuracy, averaged over the label sets."""
    segmenter, rng = load_model(folder).with_image[0], np.random.default_rng(0)
    scores, truth = [], []
    for example in held_out.spread(200):
        readings = decode(example.frame)
        labels = example.labels.take(readings.indices)
        if len(labelled := np.flatnonzero(labels != NO_LABEL)):
            grid = grid_subset(readings.cloud.points, segmenter.cell)
            probabilities = segmenter.segment(readings.cloud.take(grid.kept).colored())
            drawn = rng.choice(labelled, _POINTS_AN_EXAMPLE)
            scores.append(np.log(probabilities[grid.cell_of[drawn]] + 1e-30))
            truth.append(labels[drawn])
    logits, labels = np.concatenate(scores), np.concatenate(truth)

    def excess_confidence(temperature: float) -> float:
        probabilities, gaps = softmax(logits / np.float32(temperature)), []
        for label_set in label_sets(held_out.classes).values():
            guesses, confidence = label_set.decide(probabilities).T
            gaps.append(confidence.mean() / 255 - np.mean(guesses == label_set.regroup(labels)))
        return abs(float(np.mean(gaps)))

    return float(min(_TEMPERATURES, key=excess_confidence))
