"""The image encoders that a vision model may be built on, and all that differs between them."""

from dataclasses import dataclass
from typing import Literal

EncoderName = Literal["small", "base"]


@dataclass(frozen=True)
class EncoderSpec:
    name: EncoderName
    model: str  # The shipped model that uses it, and so its name in `roomsense pull`.
    sha256: str
    megabytes: int
    is_fetched_at_first_use: bool
    width: int
    tapped_layers: tuple[int, ...]  # Their outputs, side by side, are a patch's features.
    float_layers: tuple[int, ...]  # The second product of their MLP stays in float32.
    ms_a_patch: float  # Its time on the reference machine, for the budget controller.
    strength: float  # The weight of its labels in a room's memory, at the larger image size.

    @property
    def repository(self) -> str:
        return f"facebook/dinov2-{self.name}"

    @property
    def token_width(self) -> int:
        return self.width * len(self.tapped_layers)


# Layers are counted from 1.
SMALL_ENCODER = EncoderSpec(
    name="small",
    model="vision",
    sha256="ae1e99fcefd534ed978cdeb8326f08030c96e28b7a81ffcbc98a857c84d14be1",
    megabytes=88,
    is_fetched_at_first_use=True,
    width=384,
    tapped_layers=(6, 9, 12),
    float_layers=(),
    ms_a_patch=0.22,
    strength=100,
)
BASE_ENCODER = EncoderSpec(
    name="base",
    model="vision-large",
    sha256="d73036b56966966d07975d696bde331762f37297e2f095de8cea0040c3aa0841",
    megabytes=346,
    is_fetched_at_first_use=False,
    width=768,
    tapped_layers=(6, 9, 11, 12),
    # A few activations there are 30 to 50 times the usual, so 8 bits would lose the usual ones.
    float_layers=(9, 12),
    ms_a_patch=0.65,
    strength=200,
)
ENCODERS = {spec.name: spec for spec in (SMALL_ENCODER, BASE_ENCODER)}
