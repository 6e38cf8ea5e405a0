"""A labelled frame."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

from roomsense.frames.orientation import Orientation
from roomsense.support.arrays import Bytes

EpochReason = Literal["located", "jump", "wrong_space", "reset", "room_deleted", "not_resumed"]
Doubt = Literal["pending", "too_plain", "ambiguous", "no_match"]


class Whereabouts(NamedTuple):
    """Where a stream stands with its rooms. docs/protocol.md explains the values."""

    epoch: int = 0
    epoch_reason: EpochReason | None = None
    located: bool = False
    search: Doubt | None = None


class KeyframeState(NamedTuple):
    """How a stream's work in the background stands. docs/protocol.md explains the values."""

    keyframes: int
    keyframe_lag_ms: float
    wants_image: bool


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
    epoch_reason: EpochReason | None = None
    located: bool = False
    search: Doubt | None = None
    orientation: Orientation | None = None  # only for a whole scan
    keyframe_lag_ms: float = 0
    wants_image: bool = False
