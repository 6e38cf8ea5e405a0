"""Slimmer's quality of experience: what a setting saves, less what it loses."""

from collections.abc import Sequence
from dataclasses import dataclass

from roomsense.pipeline.slimmer import Slimmer

LAMBDAS = (0, 0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 1.0)


@dataclass(frozen=True)
class Measurement:
    slimmer: Slimmer
    ratio: float
    ms: float
    megabytes: float
    miou: float


@dataclass(frozen=True)
class Outcome:
    """A measurement against that of the segmenter alone on the full cloud."""

    measured: Measurement
    full: Measurement

    @property
    def time_saved(self) -> float:
        return 1 - self.measured.ms / self.full.ms

    @property
    def memory_saved(self) -> float:
        return 1 - self.measured.megabytes / self.full.megabytes

    @property
    def accuracy_lost(self) -> float:
        return 1 - self.measured.miou / self.full.miou if self.full.miou else 0

    def qoe(self, time_weight: float, memory_weight: float = 0) -> float:
        """The weighted shares of time and memory saved, less the share of accuracy lost.

        The Slimmer paper writes it alpha T + beta M - I, or without memory, lambda T - I.
        """
        return (
            time_weight * self.time_saved + memory_weight * self.memory_saved - self.accuracy_lost
        )


def best(outcomes: Sequence[Outcome], time_weight: float, memory_weight: float = 0) -> Outcome:
    return max(outcomes, key=lambda outcome: outcome.qoe(time_weight, memory_weight))
