"""Converts CatBoost's symmetric or nested trees to node arrays."""

from __future__ import annotations

from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from oddsmith._interop.boosted.catboost.outputs import Outputs
from oddsmith._interop.boosted.catboost.splits import Splits
from oddsmith._interop.boosted.catboost.values import read_floats, read_indices
from oddsmith._interop.boosted.files import check_count
from oddsmith._interop.boosted.trees import SourceTrees
from oddsmith._models.trees.arrays import LEAF_FEATURE
from oddsmith.errors import DataError


class _Nodes(NamedTuple):
    roots: np.ndarray
    is_leaf: np.ndarray
    left_children: np.ndarray
    """For each node. The right child follows the left one."""
    split_indices: np.ndarray
    """For each node that is no leaf, in order."""
    leaf_values: list[list[Any]]
    """The values of the leaves, in order, in lists of any length."""


def read_trees(model: Any, splits: Splits, outputs: Outputs) -> SourceTrees:
    is_symmetric = "oblivious_trees" in model
    trees = model["oblivious_trees" if is_symmetric else "trees"]
    check_count("trees", len(trees))
    list_nodes = _expand_symmetric_trees if is_symmetric else _flatten_nested_trees
    values_per_leaf, score_count = len(outputs.score_indices), len(outputs.base_scores)
    nodes = list_nodes(trees, len(splits.features), values_per_leaf)

    node_count, is_split = len(nodes.is_leaf), ~nodes.is_leaf
    check_count("leaf values", node_count * score_count)
    leaf_values = np.zeros((node_count, score_count))
    values = read_floats("a leaf", chain.from_iterable(nodes.leaf_values)) * outputs.leaf_scale
    leaf_values[np.ix_(nodes.is_leaf, outputs.score_indices)] = values.reshape(-1, values_per_leaf)

    def assign_to_nodes(split_values: np.ndarray, leaf_value: int) -> np.ndarray:
        result = np.full(node_count, leaf_value, split_values.dtype)
        result[is_split] = split_values[nodes.split_indices]
        return result

    return SourceTrees(
        roots=nodes.roots,
        first_scores=np.zeros(len(trees), np.int64),
        features=assign_to_nodes(splits.features, LEAF_FEATURE),
        children=nodes.left_children[:, None] + [0, 1],
        thresholds=assign_to_nodes(splits.thresholds, 0),
        is_missing_right=assign_to_nodes(splits.is_missing_right, False),
        leaf_values=leaf_values,
        right_levels={},
    )


def _expand_symmetric_trees(trees: Any, split_count: int, values_per_leaf: int) -> _Nodes:
    """Split `d` of a tree sets bit `d` of the leaf index, so the last one becomes the root."""
    splits = [tree["splits"] or [] for tree in trees]
    leaf_values = [tree["leaf_values"] for tree in trees]
    for tree_splits, values in zip(splits, leaf_values, strict=True):
        if len(values) != values_per_leaf << len(tree_splits):
            raise DataError(f"a tree of depth {len(tree_splits):,} has {len(values):,} leaf_values")
    depths = np.array(list(map(len, splits)))
    node_counts = (2 << depths) - 1
    node_count = check_count("nodes", int(node_counts.sum()))
    roots = node_counts.cumsum() - node_counts
    # In breadth-first order from 1, the children of node i are 2i and 2i + 1.
    positions = np.arange(1, node_count + 1) - roots.repeat(node_counts)
    node_depths = np.frexp(positions)[1] - 1
    is_leaf = node_depths == depths.repeat(node_counts)
    indices = (split["split_index"] for split in chain.from_iterable(splits))
    split_offsets = (depths.cumsum().repeat(node_counts) - 1 - node_depths)[~is_leaf]
    split_indices = read_indices("split_index", indices, split_count)[split_offsets]
    return _Nodes(roots, is_leaf, np.arange(node_count) + positions, split_indices, leaf_values)


def _flatten_nested_trees(trees: Any, split_count: int, values_per_leaf: int) -> _Nodes:
    """List the nodes of all trees in one breadth-first order."""
    nodes, is_leaf, split_indices, leaf_values = list(trees), [], [], []
    for node in nodes:  # The list grows as the loop runs.
        is_leaf.append("value" in node)
        if is_leaf[-1]:
            leaf_values.append(node["value"] if values_per_leaf > 1 else [node["value"]])
        else:
            split_indices.append(node["split"]["split_index"])
            nodes += node["left"], node["right"]
    if set(map(len, leaf_values)) != {values_per_leaf}:
        raise DataError(f"a leaf does not have {values_per_leaf} values")
    is_split = ~np.array(is_leaf)
    return _Nodes(
        roots=np.arange(len(trees)),
        is_leaf=~is_split,
        left_children=len(trees) + 2 * (is_split.cumsum() - 1),
        split_indices=read_indices("split_index", split_indices, split_count),
        leaf_values=leaf_values,
    )
