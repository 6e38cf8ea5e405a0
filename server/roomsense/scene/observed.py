"""What is known of a room's space: its established voxels, and where it was seen to be empty."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from roomsense.geometry.cuboid import Cuboid
from roomsense.geometry.projection import transformed
from roomsense.room.room import Room
from roomsense.room.snapshot import VOXEL, Snapshot
from roomsense.support.arrays import Array, Bytes, Floats

# A voxel is established if the field has a surface this near it, on this much weight of readings.
# One square-on reading from 1.5 m weighs 1, and one from 3 m a quarter.
_NEAR_SURFACE, _LEAST_WEIGHT = 0.055, 0.08
_SOUND_WEIGHT = 0.6  # Things count in full from this weight on.
_EMPTY_DISTANCE, _EMPTY_WEIGHT = 0.09, 0.02
_IN_A_BOX = (np.indices((4, 4, 4)).reshape(3, -1).T + 0.5) / 4


@dataclass(frozen=True, eq=False)
class Voxels(Snapshot):
    soundness: Floats  # from 0, for a few far readings, to 1


class Observed:
    """`guests` are other rooms with their 4 x 4 poses in this one. They fill in what it lacks."""

    def __init__(self, room: Room, guests: Sequence[tuple[Room, Array]] = ()) -> None:
        self.room, self.guests = room, guests
        self._guest_voxels = [_moved(guest, pose) for guest, pose in guests]

    def guest_points(self) -> Floats:
        return np.concatenate([np.empty((0, 3), "f4"), *(v.points for v in self._guest_voxels)])

    def labelled(self, low: Array, high: Array) -> tuple[Floats, Bytes]:
        """The room's own established voxels in a rectangle whose corners lie on blocks."""
        _, points, labels = self.room.slots_under(*_in_cells(low, high))
        (rows,) = np.nonzero(_soundness(self.room, points))
        return points.take(rows, axis=0), labels.take(rows)

    def voxels(self, low: Array, high: Array) -> Voxels:
        """The established voxels in such a rectangle."""
        slots, points, _ = self.room.slots_under(*_in_cells(low, high))
        soundness = _soundness(self.room, points)
        own = self.room.snapshot_of(slots[soundness > 0])
        parts: list[list[Array]] = [
            [own.points, own.toward, own.evidence, soundness[soundness > 0]]
        ]
        for each in self._guest_voxels:
            inside = ((each.points[:, :2] >= low) & (each.points[:, :2] < high)).all(axis=1)
            parts.append(
                [c[inside] for c in (each.points, each.toward, each.evidence, each.soundness)]
            )
        points, toward, evidence, soundness = (
            map(np.concatenate, zip(*parts, strict=True)) if self.guests else parts[0]
        )
        return Voxels(points, toward, evidence, self.room.classes, soundness)

    def distances(self, points: Array) -> Floats:
        """From each point to the nearest surface, up to 15 cm. It is NaN where nothing was seen."""
        flat = np.ascontiguousarray(points, np.float32).reshape(-1, 3)
        distances, weights = self.room.field.nearest(flat)
        for guest, pose in self.guests:
            other, more = guest.field.nearest(transformed(flat, np.linalg.inv(pose).astype("f4")))
            distances, weights = (
                np.where(more > weights, other, distances),
                np.maximum(more, weights),
            )
        distances[weights < _EMPTY_WEIGHT] = np.nan
        return distances.reshape(points.shape[:-1])

    def is_empty(self, points: Array) -> Array:
        """Whether a camera saw through each point, well clear of any surface."""
        return self.distances(points) > _EMPTY_DISTANCE

    def empty_share(self, box: Cuboid) -> float:
        return float(self.is_empty(box.at_shares(_IN_A_BOX)).mean())


def _in_cells(low: Array, high: Array) -> Array:
    return np.rint(np.array([low, high]) / VOXEL).astype(np.int64)


def _soundness(room: Room, points: Floats) -> Floats:
    distances, weights = room.field.nearest(points)
    is_established = (weights > _LEAST_WEIGHT) & (np.abs(distances) < _NEAR_SURFACE)
    return np.minimum(weights / np.float32(_SOUND_WEIGHT), np.float32(1)) * is_established


def _moved(room: Room, pose: Array) -> Voxels:
    all_of_it, pose = room.snapshot(), pose.astype(np.float32)
    soundness = _soundness(room, all_of_it.points)
    kept = soundness > 0
    points, toward = (
        transformed(all_of_it.points[kept], pose),
        all_of_it.toward[kept] @ pose[:3, :3].T,
    )
    return Voxels(points, toward, all_of_it.evidence[kept], room.classes, soundness[kept])
