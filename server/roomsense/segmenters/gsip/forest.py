"""Boosted trees of depth 6, walked for hundreds of points at once.

Features are first reduced to one-byte ranks among the thresholds that the trees use. A vector
instruction then takes a decision for 32 points, so evaluating every node beats following one path.
"""

import zipfile
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from roomsense.arrays import Array, Floats
from roomsense.errors import ModelError
from roomsense.geometry.jit import kernel

DEPTH = 6
NODES, LEAVES = 2**DEPTH - 1, 2**DEPTH
BLOCK = 512  # points walked together


@dataclass(frozen=True, eq=False)
class Forest:
    """Arrays of rounds x classes x nodes. Node n's children are 2n + 1 and 2n + 2.

    A point goes left if its feature is below the threshold. Where a branch ends early, its feature
    is -1 and its value is in the leftmost leaf beneath it.
    """

    features: Array
    thresholds: Floats
    leaves: Floats

    @classmethod
    def load(cls, path: Path) -> "Forest":
        try:
            with np.load(path, allow_pickle=False) as stored:
                forest = cls(
                    stored["features"].astype(np.int16),
                    stored["thresholds"].astype(np.float32),
                    stored["leaves"].astype(np.float32),
                )
        except (OSError, ValueError, KeyError, EOFError, zipfile.BadZipFile) as error:
            raise ModelError(f"cannot load {path}: {error}") from error
        trees = forest.leaves.shape[:2]
        shapes = [forest.features.shape, forest.thresholds.shape, forest.leaves.shape]
        if shapes != [(*trees, NODES), (*trees, NODES), (*trees, LEAVES)]:
            raise ModelError(f"{path} does not hold trees of depth {DEPTH}")
        return forest

    def save(self, path: Path) -> None:
        np.savez_compressed(
            path, features=self.features, thresholds=self.thresholds, leaves=self.leaves
        )

    def margins(self, rows: Floats) -> Floats:
        """The sum of the trees for each row and class. Fastest for BLOCK rows."""
        cuts, cut_counts, ranks = self._ranked
        if rows.shape[1] < len(cuts):
            raise ModelError(f"the trees read {len(cuts)} features, but there are {rows.shape[1]}")
        return _walk(_rank(rows, cuts, cut_counts), self.features, ranks, self.leaves).T

    @cached_property
    def _ranked(self) -> tuple[Floats, Array, Array]:
        """Each feature's sorted thresholds and their count, and each node's rank among them."""
        cuts = np.full((self.features.max(initial=0) + 1, 256), np.inf, np.float32)
        counts = np.zeros(len(cuts), np.int32)
        ranks = np.full(self.features.shape, 127, np.int8)  # Never exceeded: always left.
        for feature in range(len(cuts)):
            uses = self.features == feature
            own, own_ranks = np.unique(self.thresholds[uses], return_inverse=True)
            if len(own) > 255:
                raise ModelError(f"feature {feature} has over 255 different thresholds")
            cuts[feature, : len(own)], counts[feature], ranks[uses] = own, len(own), own_ranks - 128
        return cuts, counts, ranks


@kernel
def _rank(rows: Floats, cuts: Floats, cut_counts: Array) -> Array:
    """Features x points: how many of the feature's thresholds each value reaches, less 128."""
    ranks = np.empty((len(cuts), len(rows)), np.int8)
    column, reached = np.empty(len(rows), np.float32), np.empty(len(rows), np.int32)
    for f in range(len(cuts)):
        for i in range(len(rows)):
            column[i], reached[i] = rows[i, f], -128
        for t in range(0, cut_counts[f], 4):
            a, b, c, d = cuts[f, t], cuts[f, t + 1], cuts[f, t + 2], cuts[f, t + 3]
            for i in range(len(rows)):
                x = column[i]
                reached[i] += (
                    np.int32(x >= a) + np.int32(x >= b) + np.int32(x >= c) + np.int32(x >= d)
                )
        for i in range(len(rows)):
            ranks[f, i] = reached[i]
    return ranks


@kernel
def _walk(x: Array, features: Array, ranks: Array, leaves: Floats) -> Floats:
    """A tree is nine subtrees of depth 3: the top one, then one under each of its eight exits."""
    count = x.shape[1]
    margins = np.zeros((leaves.shape[1], count), np.float32)
    path = np.empty(count, np.uint8)
    for kind in range(leaves.shape[1]):
        for tree in range(len(leaves)):
            f, r, values = features[tree, kind], ranks[tree, kind], leaves[tree, kind]
            path[:] = 128
            for subtree in range(9):
                n = 0 if subtree == 0 else 6 + subtree
                if f[n] < 0:
                    continue
                # A point that waits for the subtree under exit e holds 128 + 8e; then its leaf.
                waiting = np.uint8(128 + 8 * max(subtree - 1, 0))
                first, shift = (np.uint8(128), 3) if subtree == 0 else (np.uint8(waiting - 128), 0)
                one, two, four = np.uint8(1 << shift), np.uint8(2 << shift), np.uint8(4 << shift)
                m, k = 2 * n + 1, 4 * n + 3
                f0, f1, f2 = np.uint32(f[n]), np.uint32(max(f[m], 0)), np.uint32(max(f[m + 1], 0))
                f3, f4 = np.uint32(max(f[k], 0)), np.uint32(max(f[k + 1], 0))
                f5, f6 = np.uint32(max(f[k + 2], 0)), np.uint32(max(f[k + 3], 0))
                r0, r1, r2 = r[n], r[m], r[m + 1]
                r3, r4, r5, r6 = r[k], r[k + 1], r[k + 2], r[k + 3]
                for i in range(count):
                    a, b1, b2 = x[f0, i] > r0, x[f1, i] > r1, x[f2, i] > r2
                    c3, c4, c5, c6 = x[f3, i] > r3, x[f4, i] > r4, x[f5, i] > r5, x[f6, i] > r6
                    b = b2 if a else b1
                    c = (c6 if b2 else c5) if a else (c4 if b1 else c3)
                    code = np.uint8(first | (four * a) | (two * b) | (one * c))
                    old = path[i]
                    path[i] = code if old == waiting else old
            for i in range(count):
                margins[kind, i] += values[path[i] & 63]
    return margins
