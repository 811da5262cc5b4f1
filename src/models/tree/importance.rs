//! Feature importances by mean decrease in impurity.

use super::nodes::{INVALID_CHILD, Node, Trees};
use crate::error::{Error, Result};
use crate::math::summation::sum_pairwise;
use crate::runtime::memory::check_available_memory;
use crate::runtime::{Job, split_range};

/// Nodes between checks for an interrupt: under a millisecond of work.
const NODES_PER_CHECKPOINT: usize = 1 << 14;

/// Writes each feature's fraction of a tree's total decrease in weighted impurity, averaged over
/// the trees. The values sum to 1, or are all 0 if no split decreases the impurity.
pub fn compute_feature_importances(job: &Job, trees: Trees, importances: &mut [f64]) -> Result<()> {
    check_available_memory(size_of::<f64>() * trees.roots.len())?;
    let mut tree_totals = vec![0.0; trees.roots.len()];
    visit_splits(job, trees, |tree, _, decrease| {
        tree_totals[tree] += decrease;
        Ok(())
    })?;
    importances.fill(0.0);
    visit_splits(job, trees, |tree, node, decrease| {
        let importance = (importances.get_mut(node.feature as usize))
            .ok_or(Error::InvalidArgument("a split's feature must be less than feature_count"))?;
        if tree_totals[tree] > 0.0 {
            *importance += decrease / tree_totals[tree];
        }
        Ok(())
    })?;
    let total = sum_pairwise(importances);
    if total != 0.0 {
        importances.iter_mut().for_each(|importance| *importance /= total);
    }
    Ok(())
}

/// Calls `visit_split` with the tree index, the node and the decrease in weighted impurity of each
/// split, in node order.
fn visit_splits(
    job: &Job,
    trees: Trees,
    mut visit_split: impl FnMut(usize, &Node, f64) -> Result<()>,
) -> Result<()> {
    let compute_cost = |index: usize| {
        let node = trees.nodes.get(index).ok_or(Error::InvalidArgument(INVALID_CHILD))?;
        Ok(node.weight * node.impurity)
    };
    for indices in split_range(0..trees.nodes.len(), NODES_PER_CHECKPOINT) {
        job.check_interrupt()?;
        for index in indices {
            let node = &trees.nodes[index];
            let Some([left, right]) = node.get_children(index) else { continue };
            let decrease: f64 = compute_cost(index)? - compute_cost(left)? - compute_cost(right)?;
            let tree = (trees.roots.partition_point(|&root| root as usize <= index).checked_sub(1))
                .ok_or(Error::InvalidArgument(INVALID_CHILD))?;
            // Rounding can make the decrease negative.
            visit_split(tree, node, decrease.max(0.0))?;
        }
    }
    Ok(())
}
