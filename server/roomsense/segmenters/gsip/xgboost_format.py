"""Conversion between XGBoost's JSON model and a `Forest`."""

from typing import Any

import numpy as np

from roomsense.segmenters.gsip.forest import LEAVES, NODES, Forest
from roomsense.support.arrays import Array, Floats


def from_xgboost(model: dict[str, Any], half_precision: bool = False) -> Forest:
    """Convert a softmax model that has a uniform base score.

    With `half_precision`, the forest treats float32 features as XGBoost does their float16 values.
    """
    trees = model["learner"]["gradient_booster"]["model"]["trees"]
    classes = int(model["learner"]["learner_model_param"]["num_class"])
    features = np.full((len(trees), NODES), -1, np.int16)
    thresholds = np.zeros((len(trees), NODES), np.float32)
    leaves = np.zeros((len(trees), LEAVES), np.float32)
    for index, tree in enumerate(trees):
        waiting = [(0, 0)]
        for theirs, ours in waiting:
            left, right = tree["left_children"][theirs], tree["right_children"][theirs]
            if left < 0:
                leaves[index, _leftmost_leaf(ours)] = tree["split_conditions"][theirs]
            else:
                features[index, ours] = tree["split_indices"][theirs]
                thresholds[index, ours] = tree["split_conditions"][theirs]
                waiting += [(left, 2 * ours + 1), (right, 2 * ours + 2)]
    thresholds = _before_rounding(thresholds) if half_precision else thresholds
    return Forest(*(a.reshape(-1, classes, a.shape[1]) for a in (features, thresholds, leaves)))


def to_xgboost(forest: Forest, width: int) -> dict[str, Any]:
    """A model that XGBoost can load, for rows of `width` features."""
    rounds, classes, _ = forest.leaves.shape
    arrays = (
        a.reshape(rounds * classes, -1) for a in (forest.features, forest.thresholds, forest.leaves)
    )
    trees = [_tree(index, width, *own) for index, own in enumerate(zip(*arrays, strict=True))]
    model = {
        "gbtree_model_param": {"num_parallel_tree": "1", "num_trees": str(len(trees))},
        "iteration_indptr": list(range(0, len(trees) + 1, classes)),
        "tree_info": list(range(classes)) * rounds,
        "trees": trees,
    }
    sizes = {"num_class": str(classes), "num_feature": str(width), "num_target": "1"}
    learner = {
        "attributes": {},
        "gradient_booster": {"name": "gbtree", "model": model},
        "learner_model_param": {"base_score": "0", "boost_from_average": "0", **sizes},
        "objective": {
            "name": "multi:softprob",
            "softmax_multiclass_param": {"num_class": str(classes)},
        },
    }
    return {"learner": learner, "version": [3, 0, 0]}


def _tree(
    index: int, width: int, features: Array, thresholds: Floats, leaves: Floats
) -> dict[str, Any]:
    nodes, parents, lefts, columns, values = [0], [2**31 - 1], [], [], []
    for theirs, ours in enumerate(nodes):
        is_split = ours < NODES and features[ours] >= 0
        lefts.append(len(nodes) if is_split else -1)
        columns.append(int(features[ours]) if is_split else 0)
        values.append(float(thresholds[ours] if is_split else leaves[_leftmost_leaf(ours)]))
        if is_split:
            nodes += [2 * ours + 1, 2 * ours + 2]
            parents += [theirs, theirs]
    sizes = {"num_nodes": len(nodes), "num_feature": width, "num_deleted": 0, "size_leaf_vector": 1}
    return {
        "id": index,
        "tree_param": {name: str(size) for name, size in sizes.items()},
        "parents": parents,
        "left_children": lefts,
        "right_children": [left + (left >= 0) for left in lefts],
        "split_indices": columns,
        "split_conditions": values,
        **{name: [0] * len(nodes) for name in ("default_left", "split_type")},
        **{name: [0.0] * len(nodes) for name in ("base_weights", "loss_changes", "sum_hessian")},
        **{f"categories{part}": [] for part in ("", "_nodes", "_segments", "_sizes")},
    }


def _leftmost_leaf(node: int) -> int:
    while node < NODES:
        node = 2 * node + 1
    return node - NODES


def _before_rounding(thresholds: Floats) -> Floats:
    """The least float32 values whose float16 roundings reach these thresholds."""
    reached = thresholds.astype(np.float16)
    reached = np.where(reached < thresholds, np.nextafter(reached, np.float16(np.inf)), reached)
    halfway = (reached.astype(np.float32) + np.nextafter(reached, np.float16(-np.inf))) / 2
    rounds_down = halfway.astype(np.float16) < reached
    return np.where(rounds_down, np.nextafter(halfway, np.float32(np.inf)), halfway)
