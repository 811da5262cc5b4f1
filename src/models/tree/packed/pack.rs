//! Validates [`Trees`], and converts them to [`PackedTrees`].

use super::PackedTrees;
use super::records::{PackedNode, PackedSplit, SelfLoop, encode_key};
use super::right_sets::RightSets;
use crate::error::{Result, check_argument};
use crate::models::tree::nodes::{ClassWeight, Node, NodeKind, Trees, Visit};
use crate::runtime::Job;
use crate::runtime::memory::{AlignedBuffer, check_available_memory};

/// Node and feature indices are below this, so they fit in 32 bits with or without a sign.
pub const INDEX_LIMIT: usize = 1 << 31;
/// `unconditional_depth` is this multiple of the mean depth of the training rows' leaves, by which
/// most traversals have finished.
const DEPTH_FACTOR: f64 = 1.1;
/// Bounds the wasted steps in a very unbalanced tree, or with invalid node weights.
const MAX_UNCONDITIONAL_DEPTH: usize = 64;
/// An upper bound on the bytes that packing allocates for each node.
const BYTES_PER_NODE: usize = 64;

impl PackedTrees {
    /// Checks every index in `trees`, and packs them. `pack_leaf` is called in breadth-first order
    /// with a leaf and its class weights, and must return a record that contains the `SelfLoop`.
    pub fn new(
        job: &Job,
        trees: Trees,
        feature_count: usize,
        mut pack_leaf: impl FnMut(&Node, &[ClassWeight], SelfLoop) -> Result<PackedNode>,
    ) -> Result<Self> {
        let node_count = trees.nodes.len();
        check_argument(
            node_count < INDEX_LIMIT && !trees.roots.is_empty(),
            "a model must have at least one tree and fewer than 2^31 nodes",
        )?;
        check_argument(
            (1..INDEX_LIMIT).contains(&feature_count),
            "feature_count must be in [1, 2^31)",
        )?;
        check_available_memory(BYTES_PER_NODE * node_count + size_of_val(trees.split_levels))?;
        let mut packed = Self {
            roots: Vec::new(),
            nodes: AlignedBuffer::zeroed(node_count)?,
            right_sets: RightSets::default(),
            unconditional_depth: compute_unconditional_depth(trees.nodes),
            feature_count,
        };
        packed.roots = trees.visit_breadth_first(job, |visit| {
            let Visit { node, kind, position, left_position } = visit;
            match kind {
                NodeKind::Split { levels, .. } => packed.push_split(node, levels, left_position),
                NodeKind::Leaf { class_weights } => {
                    let self_loop = SelfLoop {
                        sentinel_index: feature_count as u32,
                        node_index: position as u32,
                    };
                    let leaf = pack_leaf(node, class_weights, self_loop)?;
                    assert!(leaf.has_self_loop(self_loop));
                    packed.push_node(leaf, false, &[]);
                    Ok(())
                }
            }
        })?;
        Ok(packed)
    }

    fn push_node(&mut self, node: PackedNode, is_missing_right: bool, levels: &[u64]) {
        self.nodes[self.right_sets.masks.len()] = node;
        self.right_sets.push(is_missing_right, levels);
    }

    fn push_split(&mut self, node: &Node, levels: &[u64], left_child: usize) -> Result<()> {
        check_argument(
            (node.feature as usize) < self.feature_count,
            "a split's feature must be less than feature_count",
        )?;
        check_argument(!node.threshold.is_nan(), "a split's threshold must not be NaN")?;
        check_argument(levels.is_sorted(), "a split's levels must be ascending")?;
        let split = PackedSplit {
            threshold_key: encode_key(if levels.is_empty() {
                node.threshold
            } else {
                f64::INFINITY
            }),
            feature: node.feature as u32,
            left_child: left_child as u32,
        };
        self.push_node(PackedNode::from_record(split), node.is_missing_right != 0, levels);
        Ok(())
    }
}

/// The mean depth is the total weight of the splits divided by that of the leaves.
fn compute_unconditional_depth(nodes: &[Node]) -> usize {
    let mut split_weight = 0.0;
    let mut leaf_weight = 0.0;
    for node in nodes {
        split_weight += if node.is_leaf() { 0.0 } else { node.weight };
        leaf_weight += if node.is_leaf() { node.weight } else { 0.0 };
    }
    ((DEPTH_FACTOR * split_weight / leaf_weight) as usize).min(MAX_UNCONDITIONAL_DEPTH)
}
