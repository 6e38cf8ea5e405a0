"""The figures of a replay."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np

from roomsense.client.replay import Playback
from roomsense.errors import RoomsenseError
from roomsense.tables import format_table


def summarise(plays: Sequence[Playback]) -> dict[str, Any]:
    answers = [answer for play in plays for answer in play.answers]
    if not answers:
        raise RoomsenseError("no frame was labelled")
    trips = np.concatenate([play.round_trips_ms for play in plays])
    seconds, budget = max(play.seconds for play in plays), plays[0].ready["budget_ms"]
    offered = sum(play.offered for play in plays)
    stages = {stage: [a["timing"][stage] for a in answers] for stage in answers[0]["timing"]}
    return {
        "clients": len(plays),
        "seconds": round(seconds, 3),
        "offered": offered,
        "answered": len(answers),
        "offered_fps": round(offered / seconds, 2),
        "answered_fps": round(len(answers) / seconds, 2),
        "skipped_by_client": sum(play.skipped for play in plays),
        "dropped_by_server": sum(play.dropped for play in plays),
        "round_trip_ms": _percentiles(trips),
        "server_ms": {stage: _percentiles(times) for stage, times in stages.items()},
        "budget_ms": budget,
        "within_budget": float(np.mean([not answer["over_budget"] for answer in answers])),
        "round_trips_within_budget": float(np.mean(trips <= (budget or np.inf))),
        "points_median": int(np.median([answer["points"] for answer in answers])),
        "kept_median": int(np.median([answer["kept"] for answer in answers])),
        "kept_share": sum(a["kept"] for a in answers) / max(sum(a["points"] for a in answers), 1),
        "sources": dict(Counter(answer["source"] for answer in answers)),
    }


def format_report(report: dict[str, Any]) -> str:
    times = {"round trip": report["round_trip_ms"]}
    times |= {f"  server {stage}": each for stage, each in report["server_ms"].items()}
    latency = [("ms", "p50", "p95", "p99")]
    latency += [(name, *(f"{ms:.1f}" for ms in each.values())) for name, each in times.items()]  # type: ignore[misc]
    within = (
        f"{report['within_budget']:.1%} of answers at the server, "
        f"{report['round_trips_within_budget']:.1%} of round trips ({report['budget_ms']:g} ms)"
    )
    counts = [
        ("clients", f"{report['clients']}, for {report['seconds']:.1f} s"),
        ("offered", f"{report['offered']} frames, {report['offered_fps']:.1f} a second"),
        ("answered", f"{report['answered']} frames, {report['answered_fps']:.1f} a second"),
        ("skipped by the client", report["skipped_by_client"]),
        ("dropped by the server", report["dropped_by_server"]),
        ("within budget", within if report["budget_ms"] else "no budget"),
        ("points kept", f"{report['kept_median']:,} of {report['points_median']:,} (median)"),
        ("answered by", ", ".join(f"{name} {n}" for name, n in report["sources"].items())),
    ]
    return f"{format_table(latency)}\n\n{format_table(counts, left=2)}"


def _percentiles(values: Any) -> dict[str, float]:
    return {f"p{rank}": round(float(np.percentile(values, rank)), 3) for rank in (50, 95, 99)}
