"""Fitted trees as NumPy arrays. src/models/tree/nodes.rs documents each field."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Self

import numpy as np

import oddsmith._oddsmith as core
from oddsmith._utils.results import Result

NODE_DTYPE = core.get_node_dtype()
CLASS_WEIGHT_DTYPE = core.get_class_weight_dtype()
# The `feature` of a leaf.
LEAF_FEATURE = -1


@dataclass(frozen=True, eq=False)
class TreeArrays(Result):
    """The concatenated arrays of one or more trees."""

    roots: np.ndarray
    """uint32: the index in `nodes` of each tree's root."""
    nodes: np.ndarray
    """`NODE_DTYPE`."""
    class_weights: np.ndarray
    """`CLASS_WEIGHT_DTYPE`: the classes of each leaf, in node order."""
    split_levels: np.ndarray
    """uint64: the level codes that each categorical split sends right, in node order."""

    @classmethod
    def from_grown(cls, grown: core.GrownTrees) -> Self:
        return cls(grown.roots, grown.nodes, grown.class_weights, grown.split_levels)

    def count_leaves(self) -> int:
        return int((self.nodes["feature"] == LEAF_FEATURE).sum())

    def compute_depth(self) -> int:
        """Return the maximum number of splits between the first tree's root and a leaf."""
        nodes = self.nodes
        indices = np.zeros(1, np.int64)
        depth = 0
        while len(splits := indices[nodes["feature"][indices] != LEAF_FEATURE]):
            left_children = splits + nodes["left_offset"][splits]
            right_children = splits + nodes["right_offset"][splits]
            indices = np.r_[left_children, right_children]
            depth += 1
        return depth
