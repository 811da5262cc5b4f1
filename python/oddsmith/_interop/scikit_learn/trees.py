"""Converts decision trees, random forests and extra trees."""

from __future__ import annotations

from typing import Any

import numpy as np

from oddsmith._interop.conversion import Features
from oddsmith._interop.graph.column_graph import Operation
from oddsmith._interop.scikit_learn.source import SourceColumns
from oddsmith._interop.thresholds import convert_float32_thresholds
from oddsmith._models.trees.arrays import CLASS_WEIGHT_DTYPE, LEAF_FEATURE, NODE_DTYPE, TreeArrays
from oddsmith._models.trees.fit import ImportedTreesFit


def convert_trees(model: Any, columns: SourceColumns) -> ImportedTreesFit:
    estimators = getattr(model, "estimators_", [model])
    converted = [_convert_tree(estimator.tree_) for estimator in estimators]
    nodes, class_weights = zip(*converted, strict=True)
    trees = TreeArrays(
        roots=np.cumsum([0, *map(len, nodes[:-1])]).astype(np.uint32),
        nodes=np.concatenate(nodes),
        class_weights=np.concatenate(class_weights),
        split_levels=np.empty(0, np.uint64),
    )
    class_count = len(model.classes_)
    return ImportedTreesFit(
        *columns.fit_fields,
        trees=trees,
        class_frequencies=np.full(class_count, 1 / class_count),
        smoothing=0.0,
    )


def check_tree_features(model: Any, features: Features) -> None:
    """Reject the values that `model` does, which include those that overflow float32."""
    allows_nan = model.__sklearn_tags__().input_tags.allow_nan and not features.is_sparse
    requirement = Operation.REQUIRE_NOT_INFINITE if allows_nan else Operation.REQUIRE_FINITE
    for column in features.columns:
        features.graph.apply(requirement, features.graph.round_to_float32(column))


def _convert_tree(tree: Any) -> tuple[np.ndarray, np.ndarray]:
    """Return the nodes and the class weights of an estimator's `tree_`."""
    indices = np.arange(tree.node_count)
    is_leaf = tree.children_left < 0
    nodes = np.zeros(tree.node_count, NODE_DTYPE)
    nodes["feature"] = np.where(is_leaf, LEAF_FEATURE, tree.feature)
    nodes["left_offset"] = np.where(is_leaf, 0, tree.children_left - indices)
    nodes["right_offset"] = np.where(is_leaf, 0, tree.children_right - indices)
    nodes["threshold"] = convert_float32_thresholds(tree.threshold)
    nodes["is_missing_right"] = tree.missing_go_to_left == 0
    nodes["weight"] = tree.weighted_n_node_samples
    nodes["impurity"] = tree.impurity

    probabilities = tree.value[:, 0] * is_leaf[:, None]
    leaf_indices, class_indices = np.nonzero(probabilities)
    nodes["class_count"] = np.bincount(leaf_indices, minlength=len(nodes))
    class_weights = np.empty(len(class_indices), CLASS_WEIGHT_DTYPE)
    class_weights["class_index"] = class_indices
    class_weights["weight"] = probabilities[leaf_indices, class_indices]
    return nodes, class_weights
