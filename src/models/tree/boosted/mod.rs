//! Gradient-boosted trees: each score is a base score plus one leaf value from each of its trees.
//!
//! The leaves are added in the order of the trees and in the type `T`, as the library that trained
//! them does. So the sums have that library's bits, with either way to find the leaves.

mod linear_leaves;

pub use linear_leaves::LinearLeafArrays;
use linear_leaves::LinearLeaves;

use super::binned::{BinnedTrees, LeafValue};
use super::nodes::Trees;
use super::packed::{INDEX_LIMIT, PackedNode, PackedTrees, ScoreLeaf};
use crate::data::Matrix;
use crate::error::{Error, Result, check_argument};
use crate::predict::{Block, Model, Output, ScoreLink, Scratch};
use crate::runtime::Job;
use crate::runtime::memory::check_available_memory;

/// Fewer rows than this are faster to score one after another than tree by tree.
const MIN_TRAVERSED_BLOCK_SIZE: usize = 64;

pub struct BoostedModel<T> {
    packed: PackedTrees,
    binned: Option<BinnedTrees<T>>,
    /// Row-major, with a row of `values_per_leaf` for each leaf in breadth-first order.
    leaf_values: Vec<T>,
    values_per_leaf: usize,
    linear_leaves: Option<LinearLeaves>,
    base_scores: Vec<T>,
    link: ScoreLink,
}

impl<T: LeafValue> BoostedModel<T> {
    pub fn new(
        job: &Job,
        trees: Trees,
        feature_count: usize,
        base_scores: &[f64],
        link: ScoreLink,
        linear_leaves: Option<LinearLeafArrays>,
    ) -> Result<Self> {
        let leaf_count = trees.nodes.iter().filter(|node| node.is_leaf()).count();
        let values_per_leaf = trees.class_weights.len() / leaf_count.max(1);
        check_argument(
            values_per_leaf > 0 && base_scores.len() < INDEX_LIMIT,
            "each leaf must have a value",
        )?;
        check_available_memory(size_of_val(trees.class_weights))?;
        let mut leaf_values = Vec::with_capacity(trees.class_weights.len());
        let packed = PackedTrees::new(job, trees, feature_count, |_, values, self_loop| {
            let first_score = values.first().map_or(0, |value| value.class_index);
            let scores = values.iter().map(|value| value.class_index);
            check_argument(
                scores.eq((first_score..base_scores.len() as u64).take(values_per_leaf))
                    && values.len() == values_per_leaf
                    && first_score % values_per_leaf as u64 == 0,
                "each leaf must have the same number of values, for consecutive scores",
            )?;
            let leaf_index = (leaf_values.len() / values_per_leaf) as u32;
            leaf_values.extend(values.iter().map(|value| T::from_f64(value.weight)));
            let leaf = ScoreLeaf { leaf_index, first_score: first_score as u32, self_loop };
            Ok(PackedNode::from_record(leaf))
        })?;
        let has_fixed_scores = |tree| {
            let leaves = packed.get_tree_range(tree).filter(|&index| packed.is_leaf(index));
            let mut scores =
                leaves.map(|index| packed.nodes()[index].as_record::<ScoreLeaf>().first_score);
            let first_score = scores.next();
            scores.all(|score| Some(score) == first_score)
        };
        check_argument(
            (0..packed.tree_count()).all(has_fixed_scores),
            "all leaves of a tree must add to the same scores",
        )?;
        let base_scores = Vec::from_iter(base_scores.iter().map(|&score| T::from_f64(score)));
        // This bound on every sum leaves only linear leaves able to overflow.
        let magnitudes = leaf_values.iter().chain(&base_scores).map(|&value| value.into().abs());
        check_argument(
            magnitudes.sum::<f64>() < f64::from(f32::MAX) / 2.0,
            "the leaf values and base scores must be finite, with a sum below 1e38",
        )?;
        let linear_leaves = linear_leaves
            .map(|arrays| LinearLeaves::new(arrays, leaf_count, feature_count))
            .transpose()?;
        let read_leaf = |node: &PackedNode, values: &mut [T]| {
            let leaf = node.as_record::<ScoreLeaf>();
            values.copy_from_slice(
                &leaf_values[leaf.leaf_index as usize * values_per_leaf..][..values_per_leaf],
            );
            leaf.first_score as usize
        };
        let binned = match linear_leaves {
            None => BinnedTrees::new(job, &packed, values_per_leaf, &read_leaf)?,
            Some(_) => None,
        };
        Ok(Self { packed, binned, leaf_values, values_per_leaf, linear_leaves, base_scores, link })
    }

    fn select_binned(&self, job: &Job, row_count: usize) -> Option<&BinnedTrees<T>> {
        self.binned.as_ref().filter(|binned| binned.is_faster(job, row_count))
    }

    /// Returns the row-major scores of `block`, by descending each tree.
    fn sum_by_traversal(&self, job: &Job, block: &Block, scratch: &mut Scratch) -> Vec<T> {
        let Scratch { features, encoded_features, .. } = scratch;
        let keys = self.packed.encode_block(job, block, features, encoded_features);
        let score_count = self.base_scores.len();
        let mut sums = self.base_scores.repeat(block.rows.len());
        if block.rows.len() < MIN_TRAVERSED_BLOCK_SIZE {
            for (row, sums) in sums.chunks_exact_mut(score_count).enumerate() {
                let add_leaves =
                    |leaves: &[u32]| self.add_row_leaves(leaves, keys.get_row(row), sums);
                self.packed.traverse_row(&keys, row, add_leaves);
            }
            return sums;
        }
        self.packed.traverse_block(&keys, None, |leaves, row_indices| {
            for (&leaf, &row) in leaves.iter().zip(row_indices) {
                self.add_leaf(leaf, keys.get_row(row), &mut sums[row * score_count..]);
            }
        });
        sums
    }

    /// Adds the leaves with the node indices `leaves` to the `sums` of the row with `keys`.
    fn add_row_leaves(&self, leaves: &[u32], keys: &[u64], sums: &mut [T]) {
        if let ([sum], None) = (&mut *sums, &self.linear_leaves) {
            // A local sum stays in a register, which shortens the chain of additions.
            let mut total = *sum;
            for &leaf in leaves {
                total += self.leaf_values[self.get_leaf(leaf).leaf_index as usize];
            }
            *sum = total;
        } else {
            leaves.iter().for_each(|&leaf| self.add_leaf(leaf, keys, sums));
        }
    }

    #[inline(always)]
    fn add_leaf(&self, node_index: u32, keys: &[u64], sums: &mut [T]) {
        let ScoreLeaf { leaf_index, first_score, .. } = *self.get_leaf(node_index);
        let (leaf_index, sums) = (leaf_index as usize, &mut sums[first_score as usize..]);
        let linear_leaves = self.linear_leaves.as_ref();
        if let Some(value) = linear_leaves.and_then(|leaves| leaves.evaluate(leaf_index, keys)) {
            sums[0] += T::from_f64(value);
        } else if self.values_per_leaf == 1 {
            sums[0] += self.leaf_values[leaf_index];
        } else {
            let values = &self.leaf_values[leaf_index * self.values_per_leaf..];
            let pairs = sums.iter_mut().zip(&values[..self.values_per_leaf]);
            pairs.for_each(|(sum, &value)| *sum += value);
        }
    }

    #[inline(always)]
    fn get_leaf(&self, node_index: u32) -> &ScoreLeaf {
        self.packed.nodes()[node_index as usize].as_record()
    }
}

impl<T: LeafValue> Model for BoostedModel<T> {
    fn feature_count(&self) -> usize {
        self.packed.feature_count()
    }

    fn output_count(&self) -> usize {
        self.link.class_count()
    }

    fn estimate_row_work(&self) -> usize {
        self.packed.estimate_row_work()
    }

    fn select_block_size(&self, job: &Job, row_count: usize) -> usize {
        match self.select_binned(job, row_count) {
            Some(binned) => binned.select_block_size(job, row_count),
            None => self.packed.select_block_size(job, row_count, self.base_scores.len()),
        }
    }

    fn predict(
        &self,
        job: &Job,
        block: &Block,
        scratch: &mut Scratch,
        output: Output,
    ) -> Result<()> {
        let column_count = self.base_scores.len();
        scratch.sums.clear();
        if let Some(binned) = self.select_binned(job, block.rows.len()) {
            let Scratch { binned_columns, sums, .. } = scratch;
            sums.resize(block.rows.len() * column_count, 0.0);
            binned.sum_leaves(job, block, &self.base_scores, binned_columns, sums)?;
        } else {
            let sums = self.sum_by_traversal(job, block, scratch);
            scratch.sums.extend(sums.into_iter().map(T::into));
        }
        let scores = &scratch.sums;
        if let Some(index) = scores.iter().position(|score| !score.is_finite()) {
            return Err(Error::Overflow { row: block.rows.start + index / column_count });
        }
        self.link.write_output(job, &Matrix::F64 { values: scores, column_count }, output)
    }
}
