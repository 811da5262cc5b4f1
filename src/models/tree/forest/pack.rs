//! Converts [`Trees`] to a [`Forest`], with the probabilities of each leaf.

use super::Forest;
use super::leaves::{LeafStorage, LeafTerm, SumLayout};
use crate::error::{Result, check_argument};
use crate::models::tree::binned::BinnedTrees;
use crate::models::tree::nodes::{ClassWeight, Node, Trees};
use crate::models::tree::packed::{PackedNode, PackedTrees};
use crate::runtime::Job;
use crate::runtime::memory::check_available_memory;

/// Leaves are stored sparsely if on average they contain under `1 / SPARSITY_RATIO` of the classes.
const SPARSITY_RATIO: usize = 8;
/// A leaf's vote weight cannot exceed the number of rows. The limit keeps the sums finite.
const MAX_VOTE_WEIGHT: f64 = u32::MAX as f64;
/// An upper bound on the bytes that packing allocates for a class weight. Vote sums double it.
const BYTES_PER_ELEMENT: usize = 72;

impl Forest {
    /// Checks every index in `trees`, and packs them.
    ///
    /// Each leaf gains the weight `smoothing`, divided among the classes by `class_frequencies`. If
    /// `is_calibrated`, vote weights go to separate sums for a `Calibration`. Otherwise they weight
    /// the mean over trees, as in files of version 1.
    pub fn new(
        job: &Job,
        trees: Trees,
        feature_count: usize,
        class_frequencies: Vec<f64>,
        smoothing: f64,
        is_calibrated: bool,
    ) -> Result<Self> {
        let class_count = class_frequencies.len();
        let leaf_count = trees.nodes.iter().filter(|node| node.is_leaf()).count();
        let has_vote_weights = trees.nodes.iter().any(Node::has_vote_weight);
        let vote_start = class_count + usize::from(smoothing > 0.0);
        let vote_sum_count = if has_vote_weights && is_calibrated { class_count } else { 0 };
        let layout = SumLayout { vote_start, sum_count: vote_start + vote_sum_count };

        let element_bytes = BYTES_PER_ELEMENT * if layout.has_vote_sums() { 2 } else { 1 };
        check_available_memory(element_bytes * trees.class_weights.len())?;
        let mut leaf_storage = if layout.sum_count == 2 && !has_vote_weights {
            LeafStorage::Binary
        } else if leaf_count * class_count <= SPARSITY_RATIO * trees.class_weights.len() {
            LeafStorage::new_dense(leaf_count, layout.sum_count)?
        } else {
            LeafStorage::new_sparse()
        };
        let mut leaf_indices = 0..;
        let trees =
            PackedTrees::new(job, trees, feature_count, |node, class_weights, self_loop| {
                let terms =
                    compute_leaf_terms(node, class_weights, class_count, layout, smoothing)?;
                let leaf_index = leaf_indices.next().unwrap_or_default();
                Ok(leaf_storage.push_leaf(leaf_index, terms, layout.sum_count, self_loop))
            })?;
        let read_leaf = |leaf: &PackedNode, values: &mut [f64]| {
            values.fill(0.0);
            leaf_storage.add_leaves(&[*leaf], &[0], &[0], layout.sum_count, values);
            0
        };
        let binned = match leaf_storage {
            // The kernel would add a zero for each class that a leaf lacks.
            LeafStorage::Sparse { .. } => None,
            _ => BinnedTrees::new(job, &trees, layout.sum_count, &read_leaf)?,
        };
        Ok(Self { trees, binned, leaf_storage, layout, class_frequencies })
    }
}

/// Returns the values that a leaf adds to a row's sums.
fn compute_leaf_terms(
    node: &Node,
    class_weights: &[ClassWeight],
    class_count: usize,
    layout: SumLayout,
    smoothing: f64,
) -> Result<impl Iterator<Item = LeafTerm>> {
    let total = class_weights.iter().map(|class| class.weight).sum::<f64>() + smoothing;
    check_argument(
        class_weights.iter().all(|class| class.class_index < class_count as u64),
        "a leaf's class_index must be less than the number of classes",
    )?;
    check_argument(
        class_weights.iter().all(|class| class.weight >= 0.0) && total > 0.0 && total.is_finite(),
        "a leaf's class weights must be nonnegative, with a positive and finite sum",
    )?;

    // The smoothing counts as rows of the mean weight, whose vote weight is 1.
    let smoothing_fraction = smoothing / total;
    let vote_weight = if node.has_vote_weight() {
        1.0 / ((1.0 - smoothing_fraction) / node.vote_weight + smoothing_fraction)
    } else {
        1.0
    };
    let vote_weight = vote_weight.clamp(f64::MIN_POSITIVE, MAX_VOTE_WEIGHT);
    let (factor, voted_classes) =
        if layout.has_vote_sums() { (1.0, class_weights) } else { (vote_weight, &[][..]) };
    let make_term = move |class: &ClassWeight, first_sum: usize, factor: f64| LeafTerm {
        sum_index: first_sum + class.class_index as usize,
        value: class.weight / total * factor,
    };
    let smoothing_term = LeafTerm { sum_index: class_count, value: smoothing_fraction * factor };
    let vote_start = layout.vote_start;
    Ok((class_weights.iter().map(move |class| make_term(class, 0, factor)))
        .chain((smoothing > 0.0).then_some(smoothing_term))
        .chain(voted_classes.iter().map(move |class| make_term(class, vote_start, vote_weight))))
}
