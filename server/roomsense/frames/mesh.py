"""A room's labelled surface as a client gets it, and its packed form."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple, TypedDict

import numpy as np

from roomsense.support.arrays import Array, Bytes, Floats


class MeshBlock(NamedTuple):
    """It replaces any earlier block with this `key`. One without triangles has gone."""

    key: tuple[int, ...]
    vertices: Floats  # N x 3, in the client's world
    triangles: Array  # uint16, M x 3, counter-clockwise seen from empty space
    labels: Bytes  # one for each triangle


class PackedBlock(TypedDict):
    key: list[int]
    vertices: bytes
    triangles: bytes
    labels: bytes


class PackedMesh(TypedDict):
    epoch: int
    version: int
    whole: bool
    room_pose: list[float]
    blocks: list[PackedBlock]


@dataclass(frozen=True, eq=False)
class Mesh:
    """Pass `version` as `since` next time. If it is `whole`, discard all earlier blocks."""

    epoch: int
    version: int
    whole: bool
    room_pose: Array  # 4 x 4: the one that placed these vertices
    blocks: list[MeshBlock]

    def packed(self) -> PackedMesh:
        blocks = [
            PackedBlock(
                key=list(block.key),
                vertices=block.vertices.astype("<f4", copy=False).tobytes(),
                triangles=block.triangles.astype("<u2", copy=False).tobytes(),
                labels=block.labels.tobytes(),
            )
            for block in self.blocks
        ]
        pose = self.room_pose.ravel().tolist()
        return PackedMesh(
            epoch=self.epoch, version=self.version, whole=self.whole, room_pose=pose, blocks=blocks
        )

    @classmethod
    def unpacked(cls, reply: Mapping[str, Any]) -> Mesh:
        blocks = [
            MeshBlock(
                tuple(block["key"]),
                np.frombuffer(block["vertices"], "<f4").reshape(-1, 3),
                np.frombuffer(block["triangles"], "<u2").reshape(-1, 3),
                np.frombuffer(block["labels"], np.uint8),
            )
            for block in reply["blocks"]
        ]
        pose = np.reshape(reply["room_pose"], (4, 4))
        return cls(reply["epoch"], reply["version"], reply["whole"], pose, blocks)
