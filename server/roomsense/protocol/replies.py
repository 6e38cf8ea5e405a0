"""What a server sends. They are plain dicts at run time, which is how clients hand them on."""

from typing import TYPE_CHECKING, Literal, NotRequired, TypedDict

from roomsense.frames.compression import Compression
from roomsense.frames.mesh import PackedMesh
from roomsense.frames.result import Doubt, EpochReason
from roomsense.support.errors import RoomsenseError

if TYPE_CHECKING:  # These bring Numba, which a client does without.
    from roomsense.labels import DescribedClass
    from roomsense.scene.describe import (
        DescribedAnchor,
        DescribedObject,
        DescribedScene,
        DescribedSurface,
    )

# A client gives a frame the last of these itself, when its connection is lost.
DropReason = Literal["superseded", "stopping", "disconnected"]


class Ready(TypedDict):
    type: Literal["ready"]
    protocol: int
    session: str
    resumed: bool
    room: str | None
    epoch: int
    epoch_reason: EpochReason | None
    model: str
    labels: str
    classes: list[DescribedClass]
    budget_ms: float
    window: int
    compression: Compression | None
    asks_for_images: bool
    limits: dict[str, float]
    notice: str | None


class Labels(TypedDict):
    type: Literal["labels"]
    id: int
    labels: bytes
    confidence: NotRequired[bytes]
    compression: NotRequired[Compression]
    kept: int
    source: str
    epoch: int
    epoch_reason: EpochReason | None
    located: bool
    search: Doubt | None
    keyframes: int
    timing: dict[str, float]
    over_budget: bool
    window: NotRequired[int]
    wants_image: NotRequired[bool]
    keyframe_lag_ms: NotRequired[float]


class Dropped(TypedDict):
    type: Literal["dropped"]
    id: int
    reason: DropReason


class Error(TypedDict):
    type: Literal["error"]
    code: str
    message: str
    id: NotRequired[int]


class SceneReply(TypedDict):
    type: Literal["scene"]
    epoch: int
    epoch_reason: EpochReason | None
    room_pose: list[float] | None
    surfaces: list[DescribedSurface]
    objects: list[DescribedObject]
    anchors: list[DescribedAnchor]
    watch: NotRequired[bool]
    id: NotRequired[int]


class SceneChange(TypedDict):
    type: Literal["scene_change"]
    epoch: int
    epoch_reason: EpochReason | None
    room_pose: list[float] | None
    added: DescribedScene
    changed: DescribedScene
    removed: list[int]
    anchors: list[DescribedAnchor]


class MeshReply(PackedMesh):
    type: Literal["mesh"]
    id: NotRequired[int]


class AnchorReply(TypedDict):
    type: Literal["anchor"]
    name: str
    id: NotRequired[int]


class ResetReply(TypedDict):
    type: Literal["reset"]
    epoch: int
    id: NotRequired[int]


FrameAnswer = Labels | Dropped | Error
OtherReply = SceneReply | MeshReply | AnchorReply | ResetReply | Error
Reply = FrameAnswer | OtherReply | SceneChange


def error_reply(error: RoomsenseError, number: int | None = None) -> Error:
    reply = Error(type="error", code=error.code, message=str(error))
    if number is not None:
        reply["id"] = number
    return reply
