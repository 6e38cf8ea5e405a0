"""The figures of a replay."""

from collections import Counter
from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np

from roomsense.client.replay_log import ReplayLog
from roomsense.support.errors import RoomsenseError
from roomsense.support.terminal import format_table


def summarise(logs: Sequence[ReplayLog]) -> dict[str, Any]:
    answers = [answer for log in logs for answer in log.answers]
    if not answers:
        causes = [f": {refusal}" for log in logs for refusal in log.refusals]
        raise RoomsenseError("no frame was labelled" + "".join(causes[:1]))
    trips = np.concatenate([log.round_trips_ms for log in logs])
    seconds, budget = max(log.seconds for log in logs), logs[0].ready["budget_ms"]
    offered, skipped = sum(log.offered for log in logs), sum(log.skipped for log in logs)
    stages = {stage: [a["timing"][stage] for a in answers] for stage in answers[0]["timing"]}
    modelled = [answer for answer in answers if answer["source"] != "memory"]
    return {
        "clients": len(logs),
        "seconds": round(seconds, 3),
        "offered": offered,
        "answered": len(answers),
        "offered_fps": round(offered / seconds, 2),
        "answered_fps": round(len(answers) / seconds, 2),
        "skipped_by_client": skipped,
        "dropped_by_server": sum(log.dropped for log in logs),
        "refused_by_server": sum(log.refusals.total() for log in logs),
        "lost_with_connection": sum(log.lost for log in logs),
        "reconnects": sum(log.reconnects for log in logs),
        "longest_silence_seconds": round(max(log.longest_silence for log in logs), 3),
        "round_trip_ms": _percentiles(trips),
        "bytes_up_a_frame": round(sum(log.traffic.sent for log in logs) / (offered - skipped)),
        "bytes_down_a_frame": round(sum(log.traffic.received for log in logs) / len(answers)),
        "server_ms": {stage: _percentiles(times) for stage, times in stages.items()},
        "budget_ms": budget,
        "within_budget": float(np.mean([not answer["over_budget"] for answer in answers])),
        "round_trips_within_budget": float(np.mean(trips <= (budget or np.inf))),
        "points_median": int(np.median([answer["points"] for answer in answers])),
        "kept_median": int(np.median([answer["kept"] for answer in modelled or answers])),
        "kept_share": sum(a["kept"] for a in modelled) / max(sum(a["points"] for a in modelled), 1),
        "sources": dict(Counter(answer["source"] for answer in answers)),
        "memory_share": 1 - len(modelled) / len(answers),
        "keyframes_per_second": [round(_keyframes(log) / seconds, 2) for log in logs],
        "keyframes_late_share": float(np.mean(["keyframe_lag_ms" in a for a in answers])),
        "room": logs[0].ready.get("room"),
        "located_at_frame": [_located_at(log) for log in logs],
        "search": [log.answers[-1].get("search") if log.answers else None for log in logs],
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
    up, down = (report[f"bytes_{way}_a_frame"] / 1000 for way in ("up", "down"))
    counts = [
        ("clients", f"{report['clients']}, for {report['seconds']:.1f} s"),
        ("offered", f"{report['offered']} frames, {report['offered_fps']:.1f} a second"),
        ("answered", f"{report['answered']} frames, {report['answered_fps']:.1f} a second"),
        ("skipped by the client", report["skipped_by_client"]),
        ("dropped by the server", report["dropped_by_server"]),
        ("kB a frame", f"{up:.1f} up, {down:.1f} down"),
        ("within budget", within if report["budget_ms"] else "no budget"),
        ("points kept", f"{report['kept_median']:,} of {report['points_median']:,} (median)"),
        ("answered by", ", ".join(f"{name} {n}" for name, n in report["sources"].items())),
        ("answered from memory", f"{report['memory_share']:.1%}"),
        ("keyframes a second", ", ".join(f"{n:.1f}" for n in report["keyframes_per_second"])),
    ]
    if late := report["keyframes_late_share"]:
        counts.append(("keyframes were late", f"for {late:.0%} of answers"))
    if report["room"] is not None:
        outcomes = (
            f"no ({search})" if frame is None else f"from frame {frame}"
            for frame, search in zip(report["located_at_frame"], report["search"], strict=True)
        )
        counts.append(("located", ", ".join(outcomes)))
    if report["refused_by_server"]:
        counts.append(("refused by the server", report["refused_by_server"]))
    if report["reconnects"] or report["lost_with_connection"]:
        outage = "{reconnects}, losing {lost_with_connection} frames; no labels for up to "
        counts.append(("reconnects", (outage + "{longest_silence_seconds:.1f} s").format(**report)))
    return f"{format_table(latency)}\n\n{format_table(counts, left=2)}"


def _located_at(log: ReplayLog) -> int | None:
    """The number of the first answer that said so, counted from 1."""
    return next((n for n, answer in enumerate(log.answers, 1) if answer.get("located")), None)


def _keyframes(log: ReplayLog) -> int:
    """The server's count starts again when a session could not be resumed."""
    counts = [0, *(answer.get("keyframes", 0) for answer in log.answers)]
    return sum(now - before if now >= before else now for before, now in pairwise(counts))


def _percentiles(values: Any) -> dict[str, float]:
    return {f"p{rank}": round(float(np.percentile(values, rank)), 3) for rank in (50, 95, 99)}
