"""A scene and its truth from above, side by side."""

from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from roomsense.evaluation.scenes.scoring import Comparison, Named
from roomsense.geometry.rotations import TO_Z_UP
from roomsense.support.atomic import replacing

_RIGHT, _WRONG, _UNSCORED = "#1a7f37", "#cf222e", "#888888"
_IN_WALLS = {"door": "#d97706", "window": "#0ea5e9", "opening": "#d946ef"}


def draw_comparison(comparison: Comparison, path: Path) -> None:
    """Green boxes are found or right, red ones missed or wrong, and grey ones not scored."""
    figure = Figure((16, 8.5), layout="constrained")
    truth, result = figure.subplots(1, 2, sharex=True, sharey=True)
    for axes, title in (truth, "truth"), (result, "result"):
        axes.set(aspect=1, title=f"{comparison.title}, {comparison.way}: {title}")
    if comparison.points is not None:
        truth.scatter(*comparison.points[:, :2].T, s=1, c="#00000030", linewidths=0)
    for wall in () if comparison.true_walls is None else comparison.true_walls:
        truth.plot(*wall.T, color="black", linewidth=2)
    for row, each in enumerate(comparison.truth):
        _draw_box(truth, each, _RIGHT if row in comparison.pairs else _WRONG, each.name)

    turn = TO_Z_UP[comparison.up].T
    for surface in comparison.scene["surfaces"]:
        x, y, _ = (surface["polygon"] @ turn).T
        if surface["kind"] == "wall":
            result.plot(x[:2], y[:2], color="black", linewidth=2, marker=".")
        elif surface["kind"] != "ceiling":
            color, layer = ("#f1e9d2", 0) if surface["kind"] == "floor" else ("#ffd8a8", 0.5)
            result.fill(x, y, facecolor=color, edgecolor="#b09f74", zorder=layer)
            for region in surface["free"]:
                for ring in region["polygon"], *region["holes"]:
                    shade = "#c3e6cb" if ring is region["polygon"] else color
                    result.fill(*(ring @ turn).T[:2], color=shade, linewidth=0, zorder=layer + 0.1)
    right = [comparison.reported[row] for row in comparison.pairs.values()]
    for each in comparison.objects:
        color = _WRONG if any(each is other for other in comparison.reported) else _UNSCORED
        color = _RIGHT if any(each is other for other in right) else _IN_WALLS.get(each.name, color)
        _draw_box(result, each, color, f"{each.name} {each.confidence:.2f}")
        if each.front.any():
            result.arrow(*each.box.centre[:2], *0.2 * each.front[:2], color=color, head_width=0.04)
    with replacing(path) as file:
        figure.savefig(file, format="png", dpi=100)


def _draw_box(axes: Axes, each: Named, color: str, text: str) -> None:
    axes.plot(*np.take(each.box.footprint(), range(5), 0, mode="wrap").T, color=color, linewidth=1)
    x, y, _ = each.box.centre
    axes.text(x, y, text, color=color, size=7, ha="center", parse_math=False)
