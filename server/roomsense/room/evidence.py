"""How a model's result changes a voxel."""

import numpy as np

from roomsense.arrays import Array, Floats, Indices
from roomsense.geometry.jit import kernel
from roomsense.room.blocks import Voxels

# A result weighs its model's strength times its confidence. Results never raise a voxel's weight
# above this many times their strength, and leave a heavier voxel alone. So evidence is a running
# mean that can still change, and no number of weak results outvotes a strong one.
SATURATION = 8
# A new voxel starts from an adjacent one's evidence at this share of its weight. Depth noise
# thickens surfaces, and the new layers would otherwise flicker.
INHERITED = 0.3
_POSITION_RATE = np.float32(0.25)


@kernel
def start_voxels(voxels: Voxels, slots: Indices, donors: Array, points: Floats, clock: int) -> None:
    _, means, toward, evidence, weights, _, changed = voxels
    for i, slot in enumerate(slots):
        weights[slot], changed[slot] = max(weights[donors[i]] * INHERITED, 1e-6), clock
        for k in range(evidence.shape[1]):
            evidence[slot, k] = evidence[donors[i], k]
        for axis in range(3):
            means[slot, axis], toward[slot, axis] = points[i, axis], 0


@kernel
def add_results(
    voxels: Voxels, slots: Array, is_own: Array, points: Floats, eye: Floats,
    probabilities: Floats, rows: Indices, strength: float,
) -> Indices:  # fmt: skip
    """Give each slot its row of `probabilities`. Returns the slots whose evidence changed."""
    _, means, toward, evidence, weights, _, _ = voxels
    touched, count = np.empty(len(slots), np.int32), 0
    most = np.float32(SATURATION * strength)
    for i, slot in enumerate(slots):
        if slot == 0:
            continue
        if is_own[i]:
            x, y, z = eye[0] - points[i, 0], eye[1] - points[i, 1], eye[2] - points[i, 2]
            scale = np.float32(1) / (np.sqrt(x * x + y * y + z * z) + np.float32(1e-6))
            is_first = (toward[slot, 0] == 0) & (toward[slot, 1] == 0) & (toward[slot, 2] == 0)
            rate = np.float32(1) if is_first else _POSITION_RATE
            for axis in range(3):
                direction = (eye[axis] - points[i, axis]) * scale
                toward[slot, axis] += rate * (direction - toward[slot, axis])
                means[slot, axis] += rate * (points[i, axis] - means[slot, axis])
        if weights[slot] > most:
            continue
        row, confidence = np.uint32(rows[i]), np.float32(1e-3)
        for k in range(evidence.shape[1]):
            confidence = max(confidence, probabilities[row, k])
        weight = np.float32(strength) * confidence
        new = weight / (weights[slot] + weight)
        old, new = np.float32(1) - new, new * np.float32(255)
        for k in range(evidence.shape[1]):
            mixed = old * np.float32(evidence[slot, k]) + new * probabilities[row, k]
            evidence[slot, k] = np.int32(min(mixed + np.float32(0.5), np.float32(255)))
        weights[slot] = min(weights[slot] + weight, most)
        touched[count] = slot
        count += 1
    return touched[:count]
