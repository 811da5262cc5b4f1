//! Trees in a compact layout, which a row descends one node at a time.
//!
//! `pack` converts [`Trees`](super::Trees) to the 16-byte `records` and the `right_sets`, and `traverse`
//! finds each row's leaves. What a leaf contains is up to the model.

mod pack;
mod records;
mod right_sets;
mod traverse;

use std::ops::Range;

pub use pack::INDEX_LIMIT;
use records::PackedSplit;
pub use records::{BinaryLeaf, IndexedLeaf, PackedNode, ScoreLeaf, SelfLoop, decode_key};
use right_sets::RightSets;
pub use traverse::BlockKeys;

use crate::runtime::memory::AlignedBuffer;

/// Validated trees, each in breadth-first order.
pub struct PackedTrees {
    /// The index in `nodes` of each tree's root.
    roots: Vec<u32>,
    /// The traversal relies on two invariants: every child index is in bounds, and no feature index
    /// exceeds `feature_count`.
    nodes: AlignedBuffer<PackedNode>,
    /// Has a set for each node, which the traversal also relies on.
    right_sets: RightSets,
    /// The number of steps that every traversal takes before it tests for a leaf.
    unconditional_depth: usize,
    feature_count: usize,
}

/// A decoded split. The right child follows the left.
pub struct SplitView {
    pub feature: usize,
    pub threshold: f64,
    pub is_missing_right: bool,
    /// The ascending levels that go right. The split is numeric if there are none.
    pub levels: Vec<u64>,
    pub left_child: usize,
}

impl SplitView {
    pub fn has_same_test(&self, other: &Self) -> bool {
        (self.feature, self.threshold, self.is_missing_right, &self.levels)
            == (other.feature, other.threshold, other.is_missing_right, &other.levels)
    }
}

impl PackedTrees {
    pub fn feature_count(&self) -> usize {
        self.feature_count
    }

    pub fn tree_count(&self) -> usize {
        self.roots.len()
    }

    pub fn nodes(&self) -> &[PackedNode] {
        &self.nodes
    }

    /// Returns the indices of a tree's nodes, which are none if there is no such tree.
    pub fn get_tree_range(&self, tree: usize) -> Range<usize> {
        let get_start = |tree| self.roots.get(tree).map_or(self.nodes.len(), |&root| root as usize);
        get_start(tree)..get_start(tree + 1)
    }

    pub fn is_leaf(&self, index: usize) -> bool {
        self.nodes[index].as_record::<PackedSplit>().left_child as usize == index
    }

    /// Returns the node at `index`, unless it is a leaf.
    pub fn get_split(&self, index: usize) -> Option<SplitView> {
        let split = self.nodes[index].as_record::<PackedSplit>();
        (!self.is_leaf(index)).then(|| SplitView {
            feature: split.feature as usize,
            threshold: decode_key(split.threshold_key),
            is_missing_right: self.right_sets.contains_missing(index),
            levels: self.right_sets.list_levels(index),
            left_child: split.left_child as usize,
        })
    }
}
