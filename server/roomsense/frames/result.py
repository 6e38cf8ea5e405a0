"""A labelled frame."""

from dataclasses import dataclass

from roomsense.support.arrays import Bytes


@dataclass(frozen=True, eq=False)
class Result:
    """`labels` index `classes`. Both arrays have the frame's shape, and 255 where no reading is."""

    labels: Bytes
    confidence: Bytes
    classes: tuple[str, ...]
    kept: int
    source: str
    timing: dict[str, float]
    over_budget: bool
    epoch: int = 0
    keyframes: int = 0
