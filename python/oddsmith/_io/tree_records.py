"""Converts trees between their arrays in memory and their records in a file.

The file has `roots`, `nodes` and `entries`. Three of its fields depend on the kind of node:

- A node's `threshold` is the vote weight of a leaf, if it is positive.
- A node's `entries` counts the class weights of a leaf, or the levels of a split.
- An entry's `code` is a class index for a leaf, or a level code for a split, with `weight` 0.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from oddsmith._io.checks import require
from oddsmith._io.states import Codec, State, make_record_codec
from oddsmith._models.trees.arrays import CLASS_WEIGHT_DTYPE, LEAF_FEATURE, NODE_DTYPE, TreeArrays
from oddsmith._models.trees.boosted import BoostedFit
from oddsmith._models.trees.fit import TreesFit
from oddsmith._oddsmith import check_memory_limit

# The field names are part of the file format.
FILE_NODE_DTYPE = np.dtype(
    [
        ("threshold", "<f8"),
        ("weight", "<f8"),
        ("impurity", "<f8"),
        ("feature", "<i4"),
        ("left", "<u4"),
        ("right", "<u4"),
        ("entries", "<u4"),
        ("missing_right", "<u4"),
        ("saw_missing", "<u4"),
    ]
)
FILE_ENTRY_DTYPE = np.dtype([("code", "<u8"), ("weight", "<f8")])

# Nodes converted at a time: about 400 KB in both layouts, which stay in the L2 cache while each
# field is copied.
BLOCK_SIZE = 1 << 12


def make_trees_codec(cls: type[TreesFit | BoostedFit]) -> Codec:
    """Return the codec of a fit whose state has `roots`, `nodes` and `entries` for `trees`."""
    record_codec = make_record_codec(cls)

    def get_state(fit: TreesFit | BoostedFit) -> State:
        return record_codec.get_state(fit) | _encode_trees(fit.trees)

    def restore(state: State) -> Any:
        trees = _decode_trees(state.pop("roots"), state.pop("nodes"), state.pop("entries"))
        return record_codec.restore(state | {"trees": trees})

    return Codec(cls, get_state, restore)


def _encode_trees(trees: TreeArrays) -> State:
    entry_count = len(trees.class_weights) + len(trees.split_levels)
    check_memory_limit(trees.nodes.nbytes + entry_count * FILE_ENTRY_DTYPE.itemsize)
    file_nodes = np.empty(len(trees.nodes), FILE_NODE_DTYPE)
    for start in range(0, len(file_nodes), BLOCK_SIZE):
        block = slice(start, start + BLOCK_SIZE)
        _encode_nodes(trees.nodes[block], file_nodes[block])

    entries = trees.class_weights.view(FILE_ENTRY_DTYPE)
    if len(trees.split_levels):
        is_class_weight = _find_leaf_entries(file_nodes)
        entries = np.zeros(entry_count, FILE_ENTRY_DTYPE)
        entries["code"][is_class_weight] = trees.class_weights["class_index"]
        entries["weight"][is_class_weight] = trees.class_weights["weight"]
        entries["code"][~is_class_weight] = trees.split_levels
    return {"roots": trees.roots, "nodes": file_nodes, "entries": entries}


def _encode_nodes(nodes: np.ndarray, file_nodes: np.ndarray) -> None:
    vote_weights = nodes["vote_weight"]
    file_nodes["threshold"] = np.where(vote_weights > 0, vote_weights, nodes["threshold"])
    file_nodes["weight"] = nodes["weight"]
    file_nodes["impurity"] = nodes["impurity"]
    file_nodes["feature"] = nodes["feature"]
    file_nodes["left"] = nodes["left_offset"]
    file_nodes["right"] = nodes["right_offset"]
    file_nodes["entries"] = nodes["class_count"] + nodes["level_count"]
    file_nodes["missing_right"] = nodes["is_missing_right"]
    file_nodes["saw_missing"] = nodes["has_missing"]


def _decode_trees(roots: Any, file_nodes: Any, entries: Any) -> TreeArrays:
    for array, dtype in (roots, "u4"), (file_nodes, FILE_NODE_DTYPE), (entries, FILE_ENTRY_DTYPE):
        is_valid = isinstance(array, np.ndarray) and array.dtype == dtype and array.ndim == 1
        require(is_valid, "the trees")
    require(file_nodes["entries"].sum(dtype=np.uint64) == len(entries), "the trees")
    check_memory_limit(len(file_nodes) * NODE_DTYPE.itemsize + entries.nbytes)
    nodes = np.empty(len(file_nodes), NODE_DTYPE)
    for start in range(0, len(nodes), BLOCK_SIZE):
        block = slice(start, start + BLOCK_SIZE)
        _decode_nodes(file_nodes[block], nodes[block])

    split_levels = np.empty(0, np.uint64)
    if nodes["level_count"].any():
        is_class_weight = _find_leaf_entries(file_nodes)
        split_levels = entries["code"][~is_class_weight]
        entries = entries.compress(is_class_weight)
    return TreeArrays(roots, nodes, entries.view(CLASS_WEIGHT_DTYPE), split_levels)


def _decode_nodes(file_nodes: np.ndarray, nodes: np.ndarray) -> None:
    is_leaf = file_nodes["feature"] == LEAF_FEATURE
    thresholds = file_nodes["threshold"]
    is_vote_weight = is_leaf & (thresholds > 0)
    nodes["threshold"] = np.where(is_vote_weight, 0.0, thresholds)
    nodes["vote_weight"] = np.where(is_vote_weight, thresholds, 0.0)
    nodes["weight"] = file_nodes["weight"]
    nodes["impurity"] = file_nodes["impurity"]
    nodes["feature"] = file_nodes["feature"]
    nodes["left_offset"] = file_nodes["left"]
    nodes["right_offset"] = file_nodes["right"]
    nodes["class_count"] = file_nodes["entries"] * is_leaf
    nodes["level_count"] = file_nodes["entries"] * ~is_leaf
    nodes["is_missing_right"] = file_nodes["missing_right"] != 0
    nodes["has_missing"] = file_nodes["saw_missing"] != 0


def _find_leaf_entries(file_nodes: np.ndarray) -> np.ndarray:
    """Return the mask of the entries that belong to leaves."""
    return np.repeat(file_nodes["feature"] == LEAF_FEATURE, file_nodes["entries"])
