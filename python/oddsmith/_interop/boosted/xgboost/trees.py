"""Reads the trees of XGBoost's JSON model."""

from __future__ import annotations

from itertools import chain
from typing import Any

import numpy as np

from oddsmith._interop.boosted.files import UnsupportedModelError, check_count
from oddsmith._interop.boosted.trees import SourceTrees, concatenate_trees, swap_children
from oddsmith._interop.thresholds import convert_float32_thresholds
from oddsmith._models.trees.arrays import LEAF_FEATURE
from oddsmith.errors import DataError

# XGBoost holds a code in a float32, which has every integer below this.
CODE_LIMIT = 1 << 24


def read_trees(model: dict[str, Any], tree_count: int, score_count: int) -> SourceTrees:
    """Return the first `tree_count` trees of a gbtree booster's `model`, with float32 leaves."""
    trees = model["trees"][: check_count("trees", tree_count)]
    node_counts = np.array([len(tree["left_children"]) for tree in trees])

    def read_field(key: str, dtype: type) -> np.ndarray:
        if [len(tree[key]) for tree in trees] != node_counts.tolist():
            raise DataError(f"a tree's {key} and left_children differ in length")
        return read_numbers(key, list(chain.from_iterable(tree[key] for tree in trees)), dtype)

    left_children = read_field("left_children", np.int64)
    right_children = read_field("right_children", np.int64)
    conditions = read_field("split_conditions", np.float32)
    features = read_field("split_indices", np.int64)
    is_split = left_children != -1
    roots, children = concatenate_trees(node_counts, np.c_[left_children, right_children], is_split)

    leaf_size, *other_sizes = {max(int(t["tree_param"]["size_leaf_vector"]), 1) for t in trees}
    if other_sizes:
        raise UnsupportedModelError(
            "Cannot convert an XGBoost model whose trees differ in multi_strategy."
        )
    first_scores = read_numbers("tree_info", model["tree_info"][:tree_count], np.int64)
    is_outside = (first_scores < 0) | (first_scores > score_count - leaf_size)
    if len(first_scores) != len(trees) or is_outside.any():
        raise DataError("tree_info must contain a valid class index for each tree")
    if (features[is_split] < 0).any():
        raise DataError("split_indices contains a negative feature index")

    right_levels = _read_right_levels(trees, roots)
    is_numeric = is_split.copy()
    is_numeric[list(right_levels)] = False
    if np.isnan(conditions[is_numeric]).any():
        raise DataError("split_conditions contains NaN")
    # Every number goes right at a threshold of -inf, which only swapped children can express.
    is_swapped = is_numeric & (conditions == -np.inf)
    thresholds = convert_float32_thresholds(conditions, is_strict=True)
    source = SourceTrees(
        roots=roots,
        first_scores=first_scores,
        features=np.where(is_split, features, LEAF_FEATURE),
        children=children,
        thresholds=np.where(is_swapped, np.inf, thresholds),
        is_missing_right=read_field("default_left", np.bool_) == 0,
        leaf_values=(
            conditions[:, None]
            if leaf_size == 1
            else _read_vector_leaves(trees, leaf_size, right_children, is_split)
        ),
        right_levels=right_levels,
        weights=read_field("sum_hessian", np.float64) if leaf_size == 1 else None,
    )
    return swap_children(source, is_swapped)


def read_numbers(key: str, values: list[Any], dtype: type) -> np.ndarray:
    """Convert a JSON list to a 1-D array. NumPy alone would also take text and fractions."""
    allowed_types = {int, float} if np.dtype(dtype).kind == "f" else {int, bool}
    if not isinstance(values, list) or not allowed_types.issuperset(map(type, values)):
        raise DataError(f"{key} must be a list of {np.dtype(dtype)} values")
    return np.array(values, dtype)


def _read_right_levels(trees: list[Any], roots: np.ndarray) -> dict[int, np.ndarray]:
    right_levels = {}
    for tree, root in zip(trees, roots.tolist(), strict=True):
        if not any(split_types := tree.get("split_type", ())):
            continue
        nodes, starts, sizes = (tree[f"categories_{key}"] for key in ("nodes", "segments", "sizes"))
        codes = read_numbers("categories", tree["categories"], np.int64)
        if (
            nodes != np.flatnonzero(split_types).tolist()
            or len(split_types) != len(tree["left_children"])
            or [*starts, len(codes)] != np.cumsum([0, *sizes]).tolist()
            or min(sizes) < 0
            or ((codes < 0) | (codes >= CODE_LIMIT)).any()
        ):
            raise DataError("a tree's categories do not match its categorical splits")
        for node, start, size in zip(nodes, starts, sizes, strict=True):
            right_levels[root + node] = codes[start : start + size]
    return right_levels


def _read_vector_leaves(
    trees: list[Any], leaf_size: int, leaf_indices: np.ndarray, is_split: np.ndarray
) -> np.ndarray:
    """`leaf_indices` has, for each leaf, its row in its tree's `leaf_weights`."""
    if "leaf_weights" not in trees[0]:
        raise UnsupportedModelError(
            'Cannot convert an XGBoost model with multi_strategy="multi_output_tree" that was '
            "saved before XGBoost 3.2."
        )
    check_count("leaf values", len(is_split) * leaf_size)
    tables, start = [], 0
    for tree in trees:
        nodes = slice(start, start := start + len(tree["left_children"]))
        table = read_numbers("leaf_weights", tree["leaf_weights"], np.float32)
        rows = np.where(is_split[nodes], 0, leaf_indices[nodes])
        if rows.min() < 0:
            raise DataError("a leaf has a negative index in leaf_weights")
        tables.append(table.reshape(-1, leaf_size)[rows])
    return np.concatenate(tables)
