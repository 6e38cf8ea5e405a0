import logging
from types import SimpleNamespace

from roomsense.service.latency_log import LatencyLog
from roomsense.service.metrics import Metrics
from roomsense.support.pools import POOLS, Work

ON_TIME = {"type": "labels", "source": "memory", "timing": {"total": 2}, "over_budget": False}


def test_the_log_and_the_metrics_say_when_keyframes_lag(caplog):
    caplog.set_level(logging.INFO, "roomsense")
    rooms = SimpleNamespace(failing=[], in_memory=[])
    sessions = SimpleNamespace(connected=[], private_rooms=[])
    log, metrics = LatencyLog(None), Metrics(sessions, rooms, SimpleNamespace(most_bytes=1))
    for answer in ON_TIME, ON_TIME | {"keyframe_lag_ms": 2500}:
        log.record("a", 33, answer)
        log.summarise()
        metrics.record(answer)
    POOLS.submit(Work.LATENCY_LOG, lambda: None).result()
    assert ["keyframes lag by up to 2.5 s" in line for line in caplog.messages] == [False, True]
    assert metrics.registry.get_sample_value("roomsense_keyframe_lag_seconds_count") == 1
