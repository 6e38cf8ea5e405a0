"""Where a frame's time goes."""

from time import perf_counter

STAGES = ("queue", "decode", "memory", "simplify", "segment", "propagate")


class Stopwatch:
    """Starts when made. Each lap charges the time since the last one to a stage."""

    def __init__(self) -> None:
        self._started = self._last = perf_counter()
        self._stages = dict.fromkeys(STAGES, 0.0)

    def lap(self, stage: str) -> None:
        now = perf_counter()
        self._stages[stage] += 1000 * (now - self._last)
        self._last = now

    def timing(self) -> dict[str, float]:
        """Milliseconds by stage, and the total until now."""
        stages = {**self._stages, "total": 1000 * (perf_counter() - self._started)}
        return {stage: round(ms, 3) for stage, ms in stages.items()}
