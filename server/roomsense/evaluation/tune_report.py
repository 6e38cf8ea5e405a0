"""The results of a sweep as a table like the Slimmer paper's, as JSON, and as curves."""

from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

from roomsense.evaluation.qoe import LAMBDAS, Outcome, best
from roomsense.pipeline.slimmer import Slimmer
from roomsense.support.atomic import replacing
from roomsense.support.terminal import format_table

_COLORS = {
    "grid": "#1f77b4",
    "grid by cell": "#2ca02c",
    "random": "#ff7f0e",
    "hierarchy": "#9467bd",
}


def as_options(slimmer: Slimmer) -> str:
    given = {name: value for name, value in asdict(slimmer).items() if value is not None}
    return " ".join(f"--{name.replace('_', '-')} {value}" for name, value in given.items())


def as_record(outcome: Outcome, weights: tuple[float, float]) -> dict[str, Any]:
    shares = {
        name: getattr(outcome, name) for name in ("time_saved", "memory_saved", "accuracy_lost")
    }
    qoe = {"qoe_short": outcome.qoe(weights[0]), "qoe_full": outcome.qoe(*weights)}
    return {**asdict(outcome.measured), **shares, **qoe}


def best_by_lambda(outcomes: Sequence[Outcome]) -> list[tuple[float, Outcome]]:
    """For each lambda and simplifier, the best setting."""
    by_name: dict[str, list[Outcome]] = {}
    for outcome in outcomes[1:]:
        by_name.setdefault(outcome.measured.slimmer.simplify, []).append(outcome)
    return [(weight, best(own, weight)) for weight in LAMBDAS for own in by_name.values()]


def format_sweep(outcomes: Sequence[Outcome], memory_weight: float) -> str:
    rows: list[Sequence[object]] = [
        (
            "lambda",
            "simplifier",
            "r",
            "K",
            "QoE",
            "with M",
            "mIoU",
            "loss",
            "ms",
            "saved",
            "MB",
            "saved",
        )
    ]
    for weight, outcome in [(0, outcomes[0]), *best_by_lambda(outcomes)]:
        measured, slimmer = outcome.measured, outcome.measured.slimmer
        rows.append((
            "" if outcome is outcomes[0] else f"{weight:g}",
            slimmer.simplify + (f" {100 * slimmer.cell:g} cm" if slimmer.cell else ""),
            f"{measured.ratio:.1%}", slimmer.k,
            f"{outcome.qoe(weight):.3f}", f"{outcome.qoe(weight, memory_weight):.3f}",
            f"{measured.miou:.1f}", f"{outcome.accuracy_lost:.1%}",
            f"{measured.ms:.1f}", f"{outcome.time_saved:.0%}",
            f"{measured.megabytes:.1f}", f"{outcome.memory_saved:.0%}",
        ))  # fmt: skip
    return format_table(rows, left=2)


def draw_curves(path: Path, outcomes: Sequence[Outcome], title: str, weight: float) -> None:
    from matplotlib.figure import Figure
    from matplotlib.ticker import PercentFormatter

    curves: dict[tuple[str, int], list[Outcome]] = {}
    for outcome in sorted(outcomes[1:], key=lambda outcome: outcome.measured.ratio):
        slimmer = outcome.measured.slimmer
        name = "grid by cell" if slimmer.cell else slimmer.simplify
        curves.setdefault((name, slimmer.k), []).append(outcome)
    panels: dict[str, Any] = {
        "mIoU": lambda outcome: outcome.measured.miou,
        "time (ms)": lambda outcome: outcome.measured.ms,
        "peak memory (MB)": lambda outcome: outcome.measured.megabytes,
        f"QoE at lambda {weight:g}": lambda outcome: outcome.qoe(weight),
    }
    figure = Figure((10, 6.5), layout="constrained")
    least_k = min(k for _, k in curves)
    for axes, (label, value) in zip(figure.subplots(2, 2).flat, panels.items(), strict=True):
        axes.axhline(value(outcomes[0]), color="grey", linewidth=1, label="full cloud")
        for (name, k), own in sorted(curves.items()):
            ratios, style = (
                [outcome.measured.ratio for outcome in own],
                ".-" if k == least_k else ":",
            )
            axes.plot(
                ratios, list(map(value, own)), style, color=_COLORS[name], label=f"{name}, K={k}"
            )
        axes.set(xscale="log", xlabel="points kept", ylabel=label)
        axes.set_xticks([0.02, 0.05, 0.1, 0.2, 0.5, 1], minor=False)
        axes.tick_params(which="minor", labelbottom=False)
        axes.xaxis.set_major_formatter(PercentFormatter(1, decimals=0))
        axes.grid(alpha=0.25)
    figure.legend(*axes.get_legend_handles_labels(), loc="outside right center", frameon=False)
    figure.suptitle(title, parse_math=False)
    with replacing(path) as file:
        figure.savefig(file, dpi=100, format="png")
