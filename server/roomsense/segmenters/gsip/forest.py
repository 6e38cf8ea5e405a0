"""Boosted trees of depth 6, walked for hundreds of points at once.

Features are first reduced to one-byte ranks among the thresholds that the trees use. A vector
instruction then takes a decision for 32 points, so evaluating every node beats following one path.
"""

import zipfile
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from roomsense.geometry.jit import kernel
from roomsense.support.arrays import Array, Floats
from roomsense.support.atomic import replacing
from roomsense.support.errors import ModelError

DEPTH = 6
NODES, LEAVES = 2**DEPTH - 1, 2**DEPTH
BLOCK = 256  # points walked together
_LANES = 64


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
    def load(cls, path: Path) -> Forest:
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
        with replacing(path) as file:
            np.savez_compressed(
                file, features=self.features, thresholds=self.thresholds, leaves=self.leaves
            )

    def margins(self, rows: Floats) -> Floats:
        """The sum of the trees for each row and class."""
        cuts, cut_counts, features, ranks = self._ranked
        if rows.shape[1] < len(cuts):
            raise ModelError(f"the trees read {len(cuts)} features, but there are {rows.shape[1]}")
        blocks = (rows[start : start + BLOCK] for start in range(0, len(rows), BLOCK))
        sums = [
            _walk(_rank(b, cuts, cut_counts), len(b), features, ranks, self.leaves) for b in blocks
        ]
        return np.concatenate(sums, axis=1).T

    @cached_property
    def _ranked(self) -> tuple[Floats, Array, Array, Array]:
        """Each feature's sorted thresholds and their count, and each node's feature and rank."""
        cuts = np.full((self.features.max(initial=0) + 1, 256), np.inf, np.float32)
        counts = np.zeros(len(cuts), np.int32)
        # No value exceeds 127, so points go left at a node that has no feature.
        ranks = np.full(self.features.shape, 127, np.int8)
        for feature in range(len(cuts)):
            uses = self.features == feature
            own, own_ranks = np.unique(self.thresholds[uses], return_inverse=True)
            if len(own) > 255:
                raise ModelError(f"feature {feature} has over 255 different thresholds")
            cuts[feature, : len(own)], counts[feature], ranks[uses] = own, len(own), own_ranks - 128
        return cuts, counts, np.maximum(self.features, 0, order="C").astype(np.uint16), ranks


@kernel
def _rank(rows: Floats, cuts: Floats, cut_counts: Array) -> Array:
    """Features x points: how many of the feature's thresholds each value reaches, minus 128."""
    ranks = np.zeros((len(cuts), BLOCK), np.int8)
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


@intrinsic
def _find_leaves(
    _: Any, x: Any, start: Any, features: Any, ranks: Any, tree: Any, found: Any
) -> Any:
    """Write the leaf that `tree` gives each of the LANES points from `start` into `found`.

    It is spelt out as LLVM vector instructions, because the compiler does not find them in a loop.
    """

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        x, features, ranks, found = (
            context.make_array(signature.args[i])(context, builder, arguments[i])
            for i in (0, 2, 3, 5)
        )
        start, tree, index = arguments[1], arguments[4], ir.IntType(64)
        lanes = ir.VectorType(ir.IntType(8), _LANES)

        def vector_at(array: Any, offset: Any) -> Any:
            return builder.bitcast(builder.gep(array.data, [offset]), lanes.as_pointer())

        def leaf_under(node: int) -> Any:
            if node >= NODES:
                return ir.Constant(lanes, node - NODES)
            left, right = leaf_under(2 * node + 1), leaf_under(2 * node + 2)
            place = builder.add(builder.mul(tree, index(NODES)), index(node))
            feature = builder.zext(builder.load(builder.gep(features.data, [place])), index)
            values = vector_at(x, builder.add(builder.mul(feature, index(BLOCK)), start))
            rank = builder.load(builder.gep(ranks.data, [place]))
            rank = builder.insert_element(ir.Constant(lanes, None), rank, index(0))
            rank = builder.shuffle_vector(rank, rank, ir.VectorType(ir.IntType(32), _LANES)(None))
            goes_right = builder.icmp_signed(">", builder.load(values, align=1), rank)
            return builder.select(goes_right, right, left)

        builder.store(leaf_under(0), vector_at(found, start), align=1)

    return types.void(x, types.int64, features, ranks, types.int64, found), generate


@kernel
def _walk(x: Array, count: int, features: Array, ranks: Array, leaves: Floats) -> Floats:
    rounds, classes, _ = leaves.shape
    margins, found = np.zeros((classes, BLOCK), np.float32), np.empty(BLOCK, np.uint8)
    for label in range(classes):
        for step in range(rounds):
            for start in range(0, count, _LANES):
                _find_leaves(x, start, features, ranks, step * classes + label, found)  # type: ignore[call-arg]
            for i in range(count):
                margins[label, i] += leaves[step, label, found[i]]
    return margins[:, :count]
