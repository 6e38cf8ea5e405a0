"""The figures of many comparisons, as data and as a table."""

from collections import Counter
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from roomsense.evaluation.scenes.scoring import Comparison
from roomsense.support.terminal import format_table

# Each figure, its heading, and the counts that it is the ratio of.
_RATIOS = {
    "precision": ("right", "right", "reported"),
    "wall_right": ("wall right", "wall_right_cm", "wall_cm"),
    "wall_found": ("wall found", "true_wall_right_cm", "true_wall_cm"),
    "wall_seen_through": ("seen through", "seen_through", "wall_points"),
    "ids_an_object": ("ids each", "ids", "objects"),
}


def summarise(comparisons: Iterable[Comparison], pictures: Path | None) -> dict[str, Any]:
    """A row for each comparison, and one for all of each way in which the rooms were seen."""
    rows: dict[str, tuple[Counter[str], list[tuple[float, bool]]]] = {}
    totals: dict[str, tuple[Counter[str], list[tuple[float, bool]]]] = {}
    for each in comparisons:
        rows[f"{each.title}, {each.way}"] = each.counts, each.confidences()
        counts, confidences = totals.setdefault(f"all {each.way}s", (Counter(), []))
        counts.update(each.counts)
        confidences += each.confidences()
        if pictures is not None:
            from roomsense.evaluation.scenes.picture import draw_comparison  # It loads matplotlib.

            pictures.mkdir(parents=True, exist_ok=True)
            draw_comparison(each, pictures / f"{each.title}-{each.way}.png")
    return {
        name: _figures(*row)
        for name, row in (rows | (totals if len(rows) > len(totals) else {})).items()
    }


def _figures(counts: Counter[str], confidences: list[tuple[float, bool]]) -> dict[str, Any]:
    ratios = {
        name: counts[a] / counts[b] if counts[b] else None for name, (_, a, b) in _RATIOS.items()
    }
    right, wrong = (
        [score for score, is_right in confidences if is_right == side] for side in (True, False)
    )
    return {
        **{name: counts[name] for name in ("true", "reported", "right", "swung")},
        "f1": 2 * counts["right"] / max(counts["true"] + counts["reported"], 1),
        "confidence_auc": float(np.greater.outer(right, wrong).mean()) if right and wrong else None,
        **ratios,
    }


def format_scenes(scenes: Mapping[str, Mapping[str, Any]]) -> str:
    headings = {"f1": "F1", "confidence_auc": "AUC"} | {
        name: each[0] for name, each in _RATIOS.items()
    }
    shown = [name for name in headings if any(row[name] is not None for row in scenes.values())]
    plain = "f1", "confidence_auc", "ids_an_object"
    rows = [
        (title, "{right} of {true}".format(**row), row["reported"], *(
            "" if row[name] is None else format(row[name], ".2f" if name in plain else ".1%")
            for name in shown
        ))
        for title, row in scenes.items()
    ]  # fmt: skip
    return format_table([("scenes", "found", "reported", *map(headings.get, shown)), *rows])
