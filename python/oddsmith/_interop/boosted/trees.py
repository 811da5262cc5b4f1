"""Converts the node arrays of a boosting library to `TreeArrays`."""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from oddsmith._interop.boosted.files import check_count
from oddsmith._models.trees.arrays import CLASS_WEIGHT_DTYPE, LEAF_FEATURE, NODE_DTYPE, TreeArrays
from oddsmith.errors import DataError


class SourceTrees(NamedTuple):
    """The concatenated nodes of all trees, in any order. Unreachable nodes are ignored."""

    roots: np.ndarray
    first_scores: np.ndarray
    """For each tree, the index of the first score to which its leaves add."""
    features: np.ndarray
    """For each node, the feature of a split or `LEAF_FEATURE`."""
    children: np.ndarray
    """Shape (node_count, 2): the indices of a split's left and right child."""
    thresholds: np.ndarray
    """A row goes right if its float64 value exceeds this."""
    is_missing_right: np.ndarray
    leaf_values: np.ndarray
    """Shape (node_count, scores per leaf)."""
    right_levels: Mapping[int, np.ndarray]
    """For each categorical split by node index, the non-negative codes that go right. A value is
    truncated toward zero to give its code. NaN follows `is_missing_right`."""
    weights: np.ndarray | None = None
    """The training weight of each node, which only tunes the speed."""


def convert_trees(source: SourceTrees, feature_count: int) -> tuple[TreeArrays, np.ndarray]:
    """Return the trees in breadth-first order, and the index in `source` of each of their nodes."""
    check_count("trees", len(source.roots))
    check_count("nodes", len(source.features))
    check_count("leaf values", source.leaf_values.size)
    order, tree_indices, depths = _order_nodes(source)
    positions = np.empty(len(source.features), np.int64)
    positions[order] = np.arange(len(order))
    is_leaf = source.features[order] == LEAF_FEATURE
    splits = np.flatnonzero(~is_leaf)
    features = source.features[order[splits]]
    if ((features < 0) | (features >= feature_count)).any():
        raise DataError(f"a split's feature index is outside the range 0 to {feature_count - 1}")
    offsets = positions[source.children[order[splits]]] - splits[:, None]

    nodes = np.zeros(len(order), NODE_DTYPE)
    nodes["feature"] = source.features[order]
    nodes["threshold"][splits] = source.thresholds[order[splits]]
    nodes["is_missing_right"][splits] = source.is_missing_right[order[splits]]
    nodes["left_offset"][splits], nodes["right_offset"][splits] = offsets.T
    nodes["weight"] = np.exp2(-depths) if source.weights is None else source.weights[order]

    categorical = np.flatnonzero(np.isin(order, list(source.right_levels)) & ~is_leaf)
    levels = [np.unique(source.right_levels[index]) for index in order[categorical].tolist()]
    nodes["level_count"][categorical] = list(map(len, levels))
    nodes["threshold"][categorical] = np.inf  # A split without levels sends no number right.

    values = source.leaf_values[order[is_leaf]]
    nodes["class_count"][is_leaf] = values.shape[1]
    class_weights = np.empty(values.shape, CLASS_WEIGHT_DTYPE)
    class_weights["weight"] = values
    first_scores = source.first_scores[tree_indices[is_leaf]]
    class_weights["class_index"] = first_scores[:, None] + np.arange(values.shape[1])
    trees = TreeArrays(
        roots=positions[source.roots].astype(np.uint32),
        nodes=nodes,
        class_weights=class_weights.ravel(),
        split_levels=np.concatenate([[], *levels]).astype(np.uint64),
    )
    return trees, order


def concatenate_trees(
    node_counts: np.ndarray, children: np.ndarray, is_split: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the `roots` and `children` of `SourceTrees`, given indices within each tree."""
    roots = np.cumsum(node_counts) - node_counts
    is_outside = (children < 0) | (children >= np.repeat(node_counts, node_counts)[:, None])
    if is_outside[is_split].any() or (node_counts < 1).any():
        raise DataError("a tree is empty or has a child index out of range")
    return roots, children + np.repeat(roots, node_counts)[:, None]


def swap_children(source: SourceTrees, is_swapped: np.ndarray) -> SourceTrees:
    """Exchange the children of some splits. NaN still reaches the same child."""
    return source._replace(
        children=np.where(is_swapped[:, None], source.children[:, ::-1], source.children),
        is_missing_right=source.is_missing_right ^ is_swapped,
    )


def unpack_bitset(words: np.ndarray) -> np.ndarray:
    """Return the bits of 32-bit `words` as booleans, from the least significant one."""
    return np.unpackbits(words.astype("<u4").view(np.uint8), bitorder="little").view(bool)


def _order_nodes(source: SourceTrees) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the reachable nodes by tree and then breadth-first, with their trees and depths."""
    is_visited = np.zeros(len(source.features), bool)
    indices, tree_indices = np.asarray(source.roots, np.int64), np.arange(len(source.roots))
    levels: list[tuple[np.ndarray, ...]] = []
    while len(indices):
        check_count("splits between a root and a leaf", len(levels), minimum=0)
        is_in_range = indices.min() >= 0 and indices.max() < len(is_visited)
        if not is_in_range or is_visited[indices].any() or len(np.unique(indices)) < len(indices):
            raise DataError("a tree has a cycle, a shared node or a child index out of range")
        is_visited[indices] = True
        levels.append((indices, tree_indices, np.full(len(indices), float(len(levels)))))
        is_split = source.features[indices] != LEAF_FEATURE
        indices = source.children[indices[is_split]].ravel()
        tree_indices = tree_indices[is_split].repeat(2)
    indices, tree_indices, depths = map(np.concatenate, zip(*levels, strict=True))
    order = np.argsort(tree_indices, kind="stable")
    return indices[order], tree_indices[order], depths[order]
