//! Minimal cost-complexity pruning (Breiman et al., 1984), with the complete path computed in one
//! bottom-up pass.
//!
//! The splits of a subtree form groups that are pruned together, each at the cost per leaf, alpha,
//! that equals its mean decrease in impurity. A split merges with each group below it whose alpha
//! is at least as high.

use std::collections::{BTreeMap, BinaryHeap};

use super::nodes::{ClassWeight, Node, NodeKind, NodeLookup, ParentEdge, Tree};
use crate::error::Result;
use crate::math::sort::{from_sort_key, to_sort_key};
use crate::runtime::Job;
use crate::runtime::memory::check_available_memory;

/// Alphas within this relative distance are equal up to rounding.
const ALPHA_TOLERANCE: f64 = 1e-9;
/// A decrease in impurity up to this fraction of the node's cost is rounding error, and counts as
/// 0.
const DECREASE_TOLERANCE: f64 = 1e-14;
/// An upper bound on the memory that pruning allocates, as a multiple of the tree's.
const MEMORY_FACTOR: usize = 4;

pub struct PruningPath {
    /// 0, then the ascending alphas at which the tree shrinks.
    pub alphas: Vec<f64>,
    /// The number of leaves at each alpha.
    pub leaf_counts: Vec<usize>,
}

/// Returns the smallest optimal subtree at `alpha`, or `tree` itself if `alpha` is 0, and the
/// pruning path of `tree`.
pub fn prune_tree(job: &Job, tree: Tree, alpha: f64) -> Result<(Tree, PruningPath)> {
    check_available_memory(MEMORY_FACTOR * tree.count_bytes())?;
    job.check_interrupt()?;
    let schedule = PruningSchedule::new(&tree.nodes);
    let pruned = if alpha > 0.0 { schedule.select_subtree(&tree, alpha)? } else { tree };
    Ok((pruned, schedule.compute_path()))
}

/// Splits that are pruned at the same alpha. Groups are ordered by alpha.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct SplitGroup {
    /// The sort key of alpha, because `f64` is not `Ord`.
    alpha_key: i64,
    split_count: usize,
}

impl SplitGroup {
    fn alpha(&self) -> f64 {
        from_sort_key(self.alpha_key)
    }
}

struct PruningSchedule {
    /// For each split, the alpha from which it becomes a leaf.
    effective_alphas: Vec<f64>,
    /// In ascending order.
    groups: Vec<SplitGroup>,
}

impl PruningSchedule {
    /// `nodes` are those of one tree.
    fn new(nodes: &[Node]) -> Self {
        let compute_cost =
            |index: usize| nodes[index].impurity * (nodes[index].weight / nodes[0].weight);
        let mut effective_alphas = vec![0.0; nodes.len()];
        let mut subtree_groups = vec![BinaryHeap::<SplitGroup>::new(); nodes.len()];
        for (index, node) in nodes.iter().enumerate().rev() {
            let Some([left, right]) = node.get_children(index) else { continue };
            let mut groups = std::mem::take(&mut subtree_groups[left]);
            groups.append(&mut std::mem::take(&mut subtree_groups[right]));
            let cost = compute_cost(index);
            let decrease = cost - compute_cost(left) - compute_cost(right);
            let mut alpha = if decrease > DECREASE_TOLERANCE * cost { decrease } else { 0.0 };
            let mut split_count = 1;
            while let Some(&group) = groups.peek().filter(|group| group.alpha() >= alpha) {
                groups.pop();
                split_count += group.split_count;
                alpha += (group.alpha() - alpha) * (group.split_count as f64 / split_count as f64);
            }
            groups.push(SplitGroup { alpha_key: to_sort_key(alpha), split_count });
            effective_alphas[index] = alpha;
            subtree_groups[index] = groups;
        }
        Self { effective_alphas, groups: std::mem::take(&mut subtree_groups[0]).into_sorted_vec() }
    }

    fn compute_path(&self) -> PruningPath {
        let mut leaf_count = 1 + self.groups.iter().map(|group| group.split_count).sum::<usize>();
        let mut path = PruningPath { alphas: vec![0.0], leaf_counts: vec![leaf_count] };
        for group in &self.groups {
            let last = path.alphas.len() - 1;
            leaf_count -= group.split_count;
            if group.alpha() > path.alphas[last] * (1.0 + ALPHA_TOLERANCE) {
                path.alphas.push(group.alpha());
                path.leaf_counts.push(leaf_count);
            } else if last > 0 {
                path.leaf_counts[last] = leaf_count;
            }
        }
        path
    }

    /// Returns the smallest optimal subtree of `source` at `alpha`.
    fn select_subtree(&self, source: &Tree, alpha: f64) -> Result<Tree> {
        let lookup = NodeLookup::new(source.as_trees());
        let mut tree = Tree::default();
        let mut stack = vec![(0, ParentEdge::Root)];
        while let Some((source_index, edge)) = stack.pop() {
            let node = source.nodes[source_index];
            tree.link_next_node(edge);
            if let NodeKind::Split { children: [left, right], levels } =
                lookup.get_kind(source_index)?
                && self.effective_alphas[source_index] > alpha * (1.0 + ALPHA_TOLERANCE)
            {
                let parent = tree.nodes.len();
                tree.nodes.push(node);
                tree.split_levels.extend(levels);
                stack.push((right, ParentEdge::Right { parent }));
                stack.push((left, ParentEdge::Left { parent }));
            } else {
                let weights = sum_class_weights(&lookup, source_index)?;
                tree.nodes.push(Node::new_leaf(node.weight, node.impurity, weights.len()));
                let make_class_weight = |(class_index, weight)| ClassWeight { class_index, weight };
                tree.class_weights.extend(weights.into_iter().map(make_class_weight));
            }
        }
        Ok(tree)
    }
}

/// Returns the total weight of each class in the leaves of the subtree at `root`.
fn sum_class_weights(lookup: &NodeLookup, root: usize) -> Result<BTreeMap<u64, f64>> {
    let mut totals = BTreeMap::new();
    let mut stack = vec![root];
    while let Some(index) = stack.pop() {
        match lookup.get_kind(index)? {
            NodeKind::Split { children, .. } => stack.extend(children),
            NodeKind::Leaf { class_weights } => {
                for &ClassWeight { class_index, weight } in class_weights {
                    *totals.entry(class_index).or_insert(0.0) += weight;
                }
            }
        }
    }
    Ok(totals)
}
