//! Selects the class that scikit-learn predicts where the probabilities of an imported forest tie.
//!
//! Packing renormalizes each leaf, which changes the last bits. That can reorder classes that are
//! tied in exact arithmetic. For such a row, the leaves' original probabilities are averaged again
//! in scikit-learn's order of operations.

use super::Forest;
use crate::error::{Result, check_argument};
use crate::models::tree::nodes::{ClassWeight, NodeKind, Trees};
use crate::models::tree::packed::BlockKeys;
use crate::predict::probability_rows::find_most_probable;
use crate::predict::{Block, Scratch, TieBreak};
use crate::runtime::Job;
use crate::runtime::memory::check_available_memory;

/// Mean probabilities that are closer than this may be ordered by the rounding of their sums.
const TIE_TOLERANCE: f64 = 1e-12;
/// An upper bound on the bytes per node of `offsets` and of the breadth-first visit.
const BYTES_PER_NODE: usize = 40;

/// The leaf probabilities of the source model, by packed node index.
pub struct TieResolver {
    probabilities: Vec<ClassWeight>,
    /// Node `i` has `probabilities[offsets[i]..offsets[i + 1]]`.
    offsets: Vec<usize>,
}

impl TieResolver {
    /// Returns `None` if rounding cannot decide a tie. `forest` must have been packed from `trees`,
    /// whose class weights are scikit-learn's leaf probabilities.
    pub fn new(job: &Job, forest: &Forest, trees: Trees) -> Result<Option<Self>> {
        if !has_inexact_ties(trees) {
            return Ok(None);
        }
        let class_count = forest.class_count() as u64;
        check_argument(
            trees.nodes.len() == forest.trees.nodes().len()
                && trees.class_weights.iter().all(|class| class.class_index < class_count),
            "trees must be the arrays from which the forest was packed",
        )?;
        check_available_memory(
            BYTES_PER_NODE * trees.nodes.len() + size_of_val(trees.class_weights),
        )?;
        let mut probabilities = Vec::with_capacity(trees.class_weights.len());
        let mut offsets = Vec::with_capacity(trees.nodes.len() + 1);
        offsets.push(0);
        trees.visit_breadth_first(job, |visit| {
            if let NodeKind::Leaf { class_weights } = visit.kind {
                probabilities.extend_from_slice(class_weights);
            }
            offsets.push(probabilities.len());
            Ok(())
        })?;
        Ok(Some(Self { probabilities, offsets }))
    }

    /// Corrects `class_indices` in the rows that have a near tie. `scratch` must contain the class
    /// probabilities of `block` in `sums`, which are overwritten.
    pub fn resolve_ties(
        &self,
        job: &Job,
        forest: &Forest,
        block: &Block,
        scratch: &mut Scratch,
        class_indices: &mut [i64],
    ) {
        let Scratch { features, encoded_features, sums, .. } = scratch;
        let row_sums = sums.chunks_exact_mut(forest.layout.sum_count);
        for ((row, sums), class_index) in block.rows.clone().zip(row_sums).zip(class_indices) {
            let means = &mut sums[..forest.class_count()];
            let min_tied_mean = means[*class_index as usize] - TIE_TOLERANCE;
            if means.iter().filter(|&&mean| mean >= min_tied_mean).count() > 1 {
                let row = Block { features: block.features, rows: row..row + 1 };
                let keys = forest.trees.encode_block(job, &row, features, encoded_features);
                self.average_leaves(forest, &keys, means);
                *class_index = find_most_probable(means, TieBreak::First) as i64;
            }
        }
    }

    /// Adds the trees in order and then divides, as scikit-learn does.
    fn average_leaves(&self, forest: &Forest, row_keys: &BlockKeys, means: &mut [f64]) {
        means.fill(0.0);
        forest.trees.traverse_row(row_keys, 0, |leaves| {
            for leaf in leaves.iter().map(|&leaf| leaf as usize) {
                for class in &self.probabilities[self.offsets[leaf]..self.offsets[leaf + 1]] {
                    means[class.class_index as usize] += class.weight;
                }
            }
        });
        means.iter_mut().for_each(|sum| *sum /= forest.tree_count() as f64);
    }
}

/// Returns whether rounding can decide a tie: in a sum of impure leaves, or within one leaf.
fn has_inexact_ties(trees: Trees) -> bool {
    let mut fractions = trees.class_weights.iter().map(|class| class.weight).filter(|&p| p != 1.0);
    if trees.roots.len() > 1 {
        return fractions.next().is_some();
    }
    let mut gaps = fractions.clone().zip(fractions.skip(1)).map(|(p, q)| (q - p).abs());
    gaps.any(|gap| gap > 0.0 && gap < TIE_TOLERANCE)
}
