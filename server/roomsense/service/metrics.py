"""What Prometheus is told. No label holds a client's text."""

from typing import Any

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector

from roomsense.protocol.replies import FrameAnswer
from roomsense.service.memory_limit import MemoryLimit
from roomsense.service.rooms import Rooms
from roomsense.service.sessions import Sessions
from roomsense.support.stopwatch import STAGES

_SECONDS = [ms / 1000 for ms in (0.5, 1, 2, 4, 8, 16, 24, 33, 50, 100, 250, 1000)]
_LAGS = 0.25, 0.5, 1, 2, 4, 8


class Metrics:
    def __init__(self, sessions: Sessions, rooms: Rooms, memory: MemoryLimit) -> None:
        self.registry = CollectorRegistry()
        ProcessCollector(registry=self.registry)
        ours: dict[str, Any] = {"namespace": "roomsense", "registry": self.registry}
        stages = Histogram("stage_seconds", "A frame's time", ["stage"], buckets=_SECONDS, **ours)
        self._stages = {stage: stages.labels(stage) for stage in (*STAGES, "total")}
        self._frames = Counter("frames", "Labelled frames", ["source"], **ours)
        self._misses = Counter("budget_misses", "Frames labelled over their budget", **ours)
        self._lag = Histogram("keyframe_lag_seconds", "While keyframes lag", buckets=_LAGS, **ours)
        self._drops = Counter("dropped_frames", "Frames answered with `dropped`", **ours)
        self._errors = Counter(
            "errors", "Refused messages, and closes with a cause", ["code"], **ours
        )
        rooms.on_failed_save = Counter("failed_saves", "Saves of a room that failed", **ours).inc
        unsaved = Gauge("unsaved_rooms", "Rooms whose latest save failed", **ours)
        unsaved.set_function(lambda: len(rooms.failing))
        Gauge("memory_limit_bytes", "The bound on resident memory", **ours).set(memory.most_bytes)
        Gauge("sessions", "Connected clients", **ours).set_function(lambda: len(sessions.connected))
        Gauge("rooms", "Named rooms in memory", **ours).set_function(lambda: len(rooms.in_memory))
        Gauge("voxels", "Voxels in all rooms in memory", **ours).set_function(
            lambda: sum(map(len, [*rooms.in_memory, *sessions.private_rooms]))
        )

    def record(self, answer: FrameAnswer) -> None:
        if answer["type"] == "labels":
            for stage, ms in answer["timing"].items():
                self._stages[stage].observe(ms / 1000)
            self._frames.labels(answer["source"]).inc()
            self._misses.inc(answer["over_budget"])
            if lag_ms := answer.get("keyframe_lag_ms"):
                self._lag.observe(lag_ms / 1000)
        elif answer["type"] == "dropped":
            self._drops.inc()
        else:
            self.refused(answer["code"])

    def refused(self, code: str) -> None:
        self._errors.labels(code).inc()
