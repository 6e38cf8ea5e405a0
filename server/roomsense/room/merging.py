"""Add one room's memory to another, once its pose there is known."""

import numpy as np

from roomsense.frames.anchor import MAX_ANCHORS
from roomsense.geometry.jit import kernel
from roomsense.geometry.projection import transformed
from roomsense.geometry.voxels import cell_keys, number_cells
from roomsense.room.blocks import BLOCK_MASK, SIDE, BlockTable, cell_at, cells_of
from roomsense.room.field import DistanceField, interpolate
from roomsense.room.room import Room
from roomsense.room.snapshot import VOXEL
from roomsense.support.arrays import Array, Floats, Keys
from roomsense.support.threads import let_frames_in

# Other streams' frames get the room between turns.
_VOXELS_A_TURN, _BLOCKS_A_TURN = 4096, 512
_OCTANTS = (np.mgrid[:2, :2, :2].reshape(3, -1).T * 2 + 0.5).astype(np.float32)


def merge(visit: Room, room: Room, pose: Array) -> None:
    """`pose` is the 4 x 4 map from the visit's coordinates to the room's."""
    columns, turn = visit.columns("points", "toward", "evidence", "weights"), np.zeros((4, 4), "f4")
    turn[:3, :3] = pose[:3, :3]
    columns["points"] = transformed(columns["points"], pose.astype(np.float32))
    columns["toward"] = transformed(columns["toward"], turn)
    for start in range(0, len(columns["points"]), _VOXELS_A_TURN):
        room.absorb({name: rows[start : start + _VOXELS_A_TURN] for name, rows in columns.items()})
        let_frames_in()
    _merge_field(visit.field, room.field, pose)
    for name, anchor in visit.anchors.by_name.items():
        if name in room.anchors.by_name or len(room.anchors.by_name) < MAX_ANCHORS:
            room.anchors.put(name, anchor._replace(pose=pose @ anchor.pose))


def _merge_field(source: DistanceField, target: DistanceField, pose: Array) -> None:
    corners = cells_of(source.blocks.keys[1 : source.block_count + 1]).astype(np.float32)
    spots = ((corners[:, None] + _OCTANTS) * np.float32(VOXEL)).reshape(-1, 3)
    keys = cell_keys(transformed(spots, pose.astype(np.float32)), VOXEL)
    keys, back = number_cells(keys & BLOCK_MASK)[1], np.linalg.inv(pose)
    for start in range(0, len(keys), _BLOCKS_A_TURN):
        part = keys[start : start + _BLOCKS_A_TURN]
        target.add(part, *_resample(source.blocks, part, back))
        let_frames_in()


@kernel
def _resample(source: BlockTable, keys: Keys, m: Array) -> tuple[Floats, Floats]:
    """The source's distances and weights at the places of these blocks, which `m` takes there."""
    table, block_keys, _, places = source
    distances = np.empty((len(keys), SIDE**3), np.float32)
    weights = np.empty_like(distances)
    for row, key in enumerate(keys):
        i, j, k = cell_at(key)
        for place in range(SIDE**3):
            x, y = (i + (place >> 4)) * VOXEL, (j + (place >> 2 & 3)) * VOXEL
            distances[row, place], _, _, _, weights[row, place] = interpolate(
                table, block_keys, places, m[0, 0] * x + m[0, 1] * y + m[0, 3],
                m[1, 0] * x + m[1, 1] * y + m[1, 3], (k + (place & 3)) * VOXEL + m[2, 3],
            )  # fmt: skip
    return distances, weights
