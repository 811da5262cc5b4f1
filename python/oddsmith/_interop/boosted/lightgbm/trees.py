"""Reads the trees of LightGBM's text model."""

from __future__ import annotations

from itertools import chain
from typing import NamedTuple

import numpy as np

from oddsmith._interop.boosted.files import check_count
from oddsmith._interop.boosted.trees import (
    SourceTrees,
    concatenate_trees,
    swap_children,
    unpack_bitset,
)
from oddsmith._models.trees.arrays import LEAF_FEATURE
from oddsmith._models.trees.boosted import LinearLeaves
from oddsmith.errors import DataError

# LightGBM reads a value of at most this magnitude as 0.
ZERO_THRESHOLD = float(np.float32(1e-35))

# The bits of `decision_type`.
CATEGORICAL_BIT = 1
DEFAULT_LEFT_BIT = 2
ZERO_IS_MISSING_BIT = 4
NAN_IS_MISSING_BIT = 8
MISSING_TYPE_BITS = ZERO_IS_MISSING_BIT | NAN_IS_MISSING_BIT


class LightGbmTrees(NamedTuple):
    source: SourceTrees
    """Each tree has its splits, and then its leaves."""
    is_zero_missing: np.ndarray
    """For each node, whether it is a split that treats 0 as it treats NaN."""


def read_trees(trees: list[dict[str, str]], score_count: int, is_sparse: bool) -> LightGbmTrees:
    leaf_counts = np.array([int(tree["num_leaves"]) for tree in trees], np.int64)
    leaf_values = _read_field(trees, "leaf_value", leaf_counts, np.float64)
    split_counts = leaf_counts - 1
    features, types, left_children, right_children = (
        _read_field(trees, key, split_counts, np.int64)
        for key in ("split_feature", "decision_type", "left_child", "right_child")
    )
    thresholds = _read_field(trees, "threshold", split_counts, np.float64)
    if (features < 0).any() or ((types < 0) | (types >= MISSING_TYPE_BITS)).any():
        raise DataError("a split has a negative split_feature or an unknown decision_type")
    children = np.c_[left_children, right_children]
    first_leaves = split_counts.repeat(split_counts)[:, None]
    if (children >= first_leaves).any():
        raise DataError("a tree has a child index out of range")
    is_split = np.tile([True, False], len(trees)).repeat(np.c_[split_counts, leaf_counts].ravel())

    def merge_nodes(split_values: np.ndarray, leaf_values: np.ndarray | int = 0) -> np.ndarray:
        values = np.empty((len(is_split), *split_values.shape[1:]), split_values.dtype)
        values[is_split], values[~is_split] = split_values, leaf_values
        return values

    children = merge_nodes(np.where(children < 0, first_leaves + ~children, children))
    roots, children = concatenate_trees(split_counts + leaf_counts, children, is_split)
    types, thresholds = merge_nodes(types), merge_nodes(thresholds)
    is_categorical = types & CATEGORICAL_BIT != 0
    # A split without a missing type compares NaN as 0.
    is_default_right = np.where(
        types & MISSING_TYPE_BITS, types & DEFAULT_LEFT_BIT == 0, thresholds < 0
    )
    source = SourceTrees(
        roots=roots,
        first_scores=np.arange(len(trees)) % score_count,
        features=merge_nodes(features, LEAF_FEATURE),
        children=children,
        thresholds=thresholds if is_sparse else _fold_zero_threshold(thresholds),
        is_missing_right=is_default_right | is_categorical,
        leaf_values=merge_nodes(np.zeros(len(features)), leaf_values)[:, None],
        right_levels=_read_left_levels(trees, roots, is_categorical, thresholds),
        weights=merge_nodes(
            _read_field(trees, "internal_count", split_counts, np.float64),
            _read_leaf_row_counts(trees, leaf_counts),
        ),
    )
    is_zero_missing = (types & ZERO_IS_MISSING_BIT != 0) & ~is_categorical
    return LightGbmTrees(swap_children(source, is_categorical), is_zero_missing)


def read_linear_leaves(trees: list[dict[str, str]], order: np.ndarray) -> LinearLeaves | None:
    """`order` has the leaves to return, as indices among the leaves of all trees."""
    if all(tree.get("is_linear", "0") == "0" for tree in trees):
        return None
    leaf_counts = np.array([int(tree["num_leaves"]) for tree in trees])
    trees = [
        tree | {"leaf_const": tree["leaf_value"], "num_features": "0 " * leaf_count}
        if tree.get("is_linear", "0") == "0"
        else tree
        for tree, leaf_count in zip(trees, leaf_counts.tolist(), strict=True)
    ]
    term_counts = _read_field(trees, "num_features", leaf_counts, np.uint32).astype(np.int64)
    tree_term_counts = np.add.reduceat(term_counts, leaf_counts.cumsum() - leaf_counts)
    features = _read_field(trees, "leaf_features", tree_term_counts, np.uint32)
    coefficients = _read_field(trees, "leaf_coeff", tree_term_counts, np.float64)
    counts = term_counts[order]
    terms = np.arange(counts.sum()) + (term_counts.cumsum()[order] - counts.cumsum()).repeat(counts)
    return LinearLeaves(
        intercepts=_read_field(trees, "leaf_const", leaf_counts, np.float64)[order],
        term_counts=counts.astype(np.uint32),
        features=features[terms],
        coefficients=coefficients[terms],
    )


def _read_field(
    trees: list[dict[str, str]], key: str, counts: np.ndarray, dtype: type
) -> np.ndarray:
    """Concatenate the values of `key` in all trees, of which each must have its `counts`."""
    tokens = [tree.get(key, "").split() for tree in trees]
    if list(map(len, tokens)) != counts.tolist():
        raise DataError(f"a tree has the wrong number of values in {key}")
    parse = float if dtype is np.float64 else int
    return np.array(list(map(parse, chain.from_iterable(tokens))), dtype)


def _read_leaf_row_counts(trees: list[dict[str, str]], leaf_counts: np.ndarray) -> np.ndarray:
    # Some versions write no leaf_count for a tree of one leaf.
    trees = [tree if tree.get("leaf_count") else {"leaf_count": "1"} for tree in trees]
    return _read_field(trees, "leaf_count", leaf_counts, np.float64)


def _fold_zero_threshold(thresholds: np.ndarray) -> np.ndarray:
    """Move each threshold that separates values that LightGBM reads as 0 to their boundary."""
    boundaries = np.where(thresholds < 0, np.nextafter(-ZERO_THRESHOLD, -1), ZERO_THRESHOLD)
    return np.where(abs(thresholds) <= ZERO_THRESHOLD, boundaries, thresholds)


def _read_left_levels(
    trees: list[dict[str, str]],
    roots: np.ndarray,
    is_categorical: np.ndarray,
    thresholds: np.ndarray,
) -> dict[int, np.ndarray]:
    """Return the codes in the bitset of each categorical split, whose threshold is its index."""
    left_levels, level_count = {}, 0
    for tree, root, end in zip(trees, roots, [*roots[1:], len(thresholds)], strict=True):
        if not len(nodes := root + np.flatnonzero(is_categorical[root:end])):
            continue
        words = np.array(list(map(int, tree["cat_threshold"].split())), np.uint32)
        bounds = list(map(int, tree["cat_boundaries"].split()))
        indices = thresholds[nodes].tolist()
        if sorted(indices) != list(range(len(bounds) - 1)) or (
            bounds != sorted(bounds) or (bounds[0], bounds[-1]) != (0, len(words))
        ):
            raise DataError("a tree's cat_boundaries do not match its categorical splits")
        bits = unpack_bitset(words)
        level_count += int(np.count_nonzero(bits))
        check_count("levels in categorical splits", level_count, minimum=0)
        for node, index in zip(nodes.tolist(), map(int, indices), strict=True):
            left_levels[node] = np.flatnonzero(bits[32 * bounds[index] : 32 * bounds[index + 1]])
    return left_levels
