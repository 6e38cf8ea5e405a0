"""Whether a cloud keeps its labels when the same points come in another order, or twice."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np

from roomsense.evaluation.conditions import without_camera
from roomsense.evaluation.evaluate import label_as_scan
from roomsense.evaluation.shares import Shares
from roomsense.formats.dataset import Example
from roomsense.pipeline.slimmer import Slimmer
from roomsense.segmenters.models import Model


def unchanged_shares(examples: Iterable[Example], model: Model, slimmer: Slimmer) -> dict[str, Any]:
    """A depth frame's pixels have a fixed order, so it is passed as a bare cloud."""
    shares, count = Shares(), 0
    for example in examples:
        frame = (without_camera(example) if example.frame.points is None else example).frame
        assert frame.points is not None
        first = label_as_scan(frame, model, None, slimmer).labels
        orders = {
            "reversed": np.arange(len(first))[::-1],
            "shuffled": np.random.default_rng(0).permutation(len(first)),
            "doubled": np.arange(len(first)).repeat(2),
        }
        for row, order in orders.items():
            colors = None if frame.colors is None else frame.colors[order]
            again = replace(frame, points=frame.points[order], colors=colors)
            shares.add(row, label_as_scan(again, model, None, slimmer).labels == first[order])
        count += 1
    measure = "labels that stay"
    return {"model": model.name, "measure": measure, "examples": count, "shares": shares.summary()}
