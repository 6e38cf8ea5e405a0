"""A room as one client gets it: in that client's present coordinates."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from roomsense.frames.mesh import Mesh, MeshBlock
from roomsense.frames.result import EpochReason, Whereabouts
from roomsense.geometry.projection import transformed
from roomsense.labels import LabelSet
from roomsense.room.anchors import Anchor
from roomsense.room.blocks import cells_of
from roomsense.room.mesh import mesh_of
from roomsense.room.room import Room
from roomsense.room.surface_nets import CHUNK
from roomsense.scene.describe import (
    DescribedAnchor,
    DescribedScene,
    describe,
    describe_anchors,
)
from roomsense.scene.find import current_scene
from roomsense.support.arrays import Array

# A mesh's version has a tag above these bits, so one from another room or epoch is noticed. The
# whole stays exact in JavaScript's numbers.
_COUNT_BITS, _TAGS = 32, (1 << 20) - 1


class SceneOfClient(DescribedScene):
    epoch: int
    epoch_reason: EpochReason | None
    room_pose: list[float] | None
    anchors: list[DescribedAnchor]


@dataclass(frozen=True, eq=False)
class RoomView:
    """Any thread may use it."""

    room: Room
    pose: Array  # 4 x 4, from the client's world to the room
    up: str
    whereabouts: Whereabouts
    # What the client has seen that is not in the room yet, each with the pose that it claims there.
    guests: Sequence[tuple[Room, Array]] = ()

    @property
    def room_pose(self) -> Array:
        """The 4 x 4 map from the world of the room's first client to this one's."""
        return np.linalg.inv(self.pose) @ self.room.from_world

    def scene(self, label_set: LabelSet) -> SceneOfClient:
        """Finds it again if the room has changed, which takes far longer than a frame."""
        things = describe(current_scene(self.room, self.guests), self.pose, self.up, label_set)
        return SceneOfClient(
            epoch=self.whereabouts.epoch,
            epoch_reason=self.whereabouts.epoch_reason,
            room_pose=self.room_pose.ravel().tolist() if self.whereabouts.located else None,
            surfaces=things["surfaces"],
            objects=things["objects"],
            anchors=describe_anchors(self.room, self.pose),
        )

    def mesh(self, label_set: LabelSet, since: int) -> Mesh:
        mesh, epoch = mesh_of(self.room, label_set), self.whereabouts.epoch
        tag = (mesh.tag + epoch) % _TAGS + 1 << _COUNT_BITS
        is_whole = not tag <= since <= tag + mesh.version
        version, pieces = mesh.changes(self.room, 0 if is_whole else since - tag)
        to_client = np.linalg.inv(self.pose).astype(np.float32)
        keys = cells_of(np.array(list(pieces), np.int64)) // CHUNK
        blocks = [
            MeshBlock(tuple(key), transformed(piece.vertices, to_client), *piece[1:])
            for key, piece in zip(keys.tolist(), pieces.values(), strict=True)
        ]
        return Mesh(epoch, tag + version, is_whole, self.room_pose, blocks)

    def set_anchor(self, name: str, pose: Array | None, data: bytes) -> None:
        if pose is None:
            self.room.anchors.delete(name)
        else:
            self.room.anchors.put(name, Anchor(self.pose @ pose, data))
