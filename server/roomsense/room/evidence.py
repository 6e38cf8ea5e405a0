"""How a model's result changes the voxels."""

import numpy as np

from roomsense.geometry.jit import kernel
from roomsense.room.blocks import VoxelColumns
from roomsense.support.arrays import Array, Bytes, Floats, Indices

# A result weighs its model's strength times its confidence. Results never raise a voxel's weight
# above this many times their strength, and leave a heavier voxel alone. So evidence is a running
# mean that can still change, and no number of weak results outvotes a strong one.
SATURATION = 4
# A new voxel starts from an adjacent one's evidence at this share of its weight. Depth noise
# thickens surfaces, and the new layers would otherwise flicker.
_INHERITED = 0.3
# Because of that noise, a reading also counts for the voxels within this distance, the nearer the
# more.
_REACH = 0.11
_POSITION_RATE = np.float32(0.25)


@kernel
def start_voxels(
    voxels: VoxelColumns, slots: Indices, donors: Array, points: Floats, clock: int
) -> None:
    _, means, toward, evidence, weights, _, changed = voxels
    for i, slot in enumerate(slots):
        weights[slot], changed[slot] = max(weights[donors[i]] * _INHERITED, 1e-6), clock
        for k in range(evidence.shape[1]):
            evidence[slot, k] = evidence[donors[i], k]
        for axis in range(3):
            means[slot, axis], toward[slot, axis] = points[i, axis], 0


@kernel
def add_readings(voxels: VoxelColumns, slots: Array, points: Floats, eye: Floats) -> None:
    """Move each voxel's mean point, and its direction to the cameras, toward a reading in it."""
    means, toward = voxels.points, voxels.toward
    for i, slot in enumerate(slots):
        x, y, z = eye[0] - points[i, 0], eye[1] - points[i, 1], eye[2] - points[i, 2]
        scale = np.float32(1) / (np.sqrt(x * x + y * y + z * z) + np.float32(1e-6))
        is_first = (toward[slot, 0] == 0) & (toward[slot, 1] == 0) & (toward[slot, 2] == 0)
        rate = np.float32(1) if is_first else _POSITION_RATE
        for axis in range(3):
            direction = (eye[axis] - points[i, axis]) * scale
            toward[slot, axis] += rate * (direction - toward[slot, axis])
            means[slot, axis] += rate * (points[i, axis] - means[slot, axis])


@kernel
def share_probabilities(
    voxels: VoxelColumns, around: Array, points: Floats, probabilities: Floats, rows: Indices,
    most: float, marks: Array,
) -> tuple[Indices, Floats, Floats]:  # fmt: skip
    """Share each point's row of `probabilities` among the slots `around` it, up to weight `most`.

    Returns those slots, their sums of probabilities, and their sums of shares. `marks` is scratch
    space: it has a zero for each slot, before and after.
    """
    means, weights = voxels.points, voxels.weights
    targets, count = np.empty(around.size, np.int32), 0
    sources, shares = np.empty((around.size, 2), np.uint32), np.empty(around.size, np.float32)
    pairs, per_square = 0, np.float32(1 / _REACH**2)
    for i in range(len(around)):
        x, y, z = points[i, 0], points[i, 1], points[i, 2]
        for k in range(around.shape[1]):
            slot = around[i, k]
            if slot == 0:
                break
            dx, dy, dz = means[slot, 0] - x, means[slot, 1] - y, means[slot, 2] - z
            closeness = np.float32(1) - (dx * dx + dy * dy + dz * dz) * per_square
            if (closeness > 0) & (weights[slot] <= most):
                if marks[slot] == 0:
                    targets[count], marks[slot] = slot, count + 1
                    count += 1
                sources[pairs, 0], sources[pairs, 1] = rows[i], marks[slot] - 1
                shares[pairs] = closeness * closeness
                pairs += 1
    marks[targets[:count]] = 0
    sums = np.zeros((count, probabilities.shape[1]), np.float32)
    totals = np.zeros(count, np.float32)
    for pair in range(pairs):
        row, target, share = sources[pair, 0], sources[pair, 1], shares[pair]
        totals[target] += share
        for k in range(sums.shape[1]):
            sums[target, k] += share * probabilities[row, k]
    return targets[:count], sums, totals


@kernel
def add_evidence(
    voxels: VoxelColumns, slots: Indices, sums: Floats, totals: Floats, strength: float
) -> None:
    evidence, weights = voxels.evidence, voxels.weights
    ordered = sums.view(np.int32)  # Positive floats sort as integers, whose maximum is vectorised.
    for i in range(len(slots)):
        slot, top = np.uint32(slots[i]), np.int32(0)
        for k in range(sums.shape[1]):
            top = max(top, ordered[i, k])
        best = max(np.int32(top).view(np.float32), np.float32(1e-9))
        weight = np.float32(strength) * best / max(totals[i], np.float32(1))
        new = weight / (weights[slot] + weight)
        old, new = np.float32(1) - new, new * np.float32(255) / totals[i]
        for k in range(sums.shape[1]):
            mixed = old * np.float32(evidence[slot, k]) + new * sums[i, k]
            evidence[slot, k] = np.int32(min(mixed + np.float32(0.5), np.float32(255)))
        weights[slot] = min(weights[slot] + weight, SATURATION * strength)


def mix_evidence(voxels: VoxelColumns, slots: Array, evidence: Bytes, weights: Floats) -> None:
    """Join two memories of these voxels. The weight is the larger one, so it stays in its cap."""
    own = voxels.weights[slots]
    share = (weights / (own + weights))[:, None]
    voxels.evidence[slots] = voxels.evidence[slots] * (1 - share) + evidence * share + 0.5
    voxels.weights[slots] = np.maximum(own, weights)
