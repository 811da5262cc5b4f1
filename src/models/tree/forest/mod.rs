//! A forest, whose probabilities are the mean of its trees' leaves.
//!
//! `pack` computes the values of the leaves, and `leaves` adds them to a row's sums. `model` and
//! `calibrated` convert the sums to probabilities, and `ties` reproduces scikit-learn's choice
//! between tied classes.

mod calibrated;
mod leaves;
mod model;
mod pack;
#[cfg(test)]
mod tests;
mod ties;

use fearless_simd::dispatch;
use leaves::{LeafStorage, SumLayout};
pub use model::ForestModel;

use super::InBagMasks;
use super::binned::BinnedTrees;
use super::packed::PackedTrees;
use crate::error::{Result, check_argument, check_values};
use crate::predict::{Block, Scratch};
use crate::runtime::Job;

pub struct Forest {
    trees: PackedTrees,
    binned: Option<BinnedTrees<f64>>,
    leaf_storage: LeafStorage,
    layout: SumLayout,
    /// The proportions in which the smoothing weight is divided among the classes.
    class_frequencies: Vec<f64>,
}

impl Forest {
    pub fn class_count(&self) -> usize {
        self.class_frequencies.len()
    }

    pub fn tree_count(&self) -> usize {
        self.trees.tree_count()
    }

    fn select_block_size(&self, job: &Job, row_count: usize) -> usize {
        match self.select_binned(job, row_count) {
            Some(binned) => binned.select_block_size(job, row_count),
            None => self.trees.select_block_size(job, row_count, self.layout.sum_count),
        }
    }

    fn select_binned(&self, job: &Job, row_count: usize) -> Option<&BinnedTrees<f64>> {
        self.binned.as_ref().filter(|binned| binned.is_faster(job, row_count))
    }

    /// Writes each row's sums to `scratch`, and returns the sums. With `in_bag`, a row
    /// skips the trees whose bootstrap sample contains it.
    fn sum_leaves<'a>(
        &self,
        job: &Job,
        block: &Block,
        in_bag: Option<&InBagMasks>,
        scratch: &'a mut Scratch,
    ) -> Result<&'a mut [f64]> {
        if let Some(masks) = in_bag {
            check_argument(
                masks.tree_count() == self.tree_count()
                    && masks.row_count() == block.features.row_count(),
                "the in-bag masks must have a bit for each tree and each row of x",
            )?;
        }
        let Scratch { features, encoded_features, binned_columns, sums } = scratch;
        let keys = self.trees.encode_block(job, block, features, encoded_features);
        check_values(!keys.has_infinity)?;
        let sum_count = self.layout.sum_count;
        sums.clear();
        sums.resize(block.rows.len() * sum_count, 0.0);
        if let (None, Some(binned)) = (in_bag, self.select_binned(job, block.rows.len())) {
            binned.sum_leaves(job, block, &vec![0.0; sum_count], binned_columns, sums)?;
            return Ok(sums);
        }
        self.trees.traverse_block(&keys, in_bag, |node_indices, row_indices| {
            let nodes = self.trees.nodes();
            dispatch!(job.simd_level, _ => {
                self.leaf_storage.add_leaves(nodes, node_indices, row_indices, sum_count, sums);
            });
        });
        Ok(sums)
    }
}
