//! Grows trees depth first. The stack is explicit, so no depth can overflow the call stack.

use std::ops::Range;

use fearless_simd::{dispatch, prelude::*};
use fearless_simd_macros::simd;
use rand::RngExt;

use super::bootstrap::{draw_rows, resample_counts};
use super::histogram::{Criterion, NodeTotals, SplitCriteria};
use super::nodes::{ClassWeight, Node, ParentEdge, Tree};
use super::ranks::{MISSING_RANK, RankedData, Row};
use super::split::{SearchMode, Split, Splitter};
use crate::error::Result;
use crate::math::random::{RandomGenerator, create_generator};
use crate::runtime::memory::check_available_memory;
use crate::runtime::{Job, split_range};
use crate::simd::groups::for_each_bucket_grouped;

/// A node with more values (rows times features) than this is worth searching on several threads.
const MIN_PARALLEL_VALUES: usize = 30_000;
/// The values in one task of such a search.
const VALUES_PER_TASK: usize = MIN_PARALLEL_VALUES / 4;
/// A node with at most `1 / SUBTREE_ROW_DIVISOR` of the rows becomes a subtree for one thread, so
/// that there are enough subtrees to balance the load.
const SUBTREE_ROW_DIVISOR: usize = 32;
/// An upper bound on the bytes per row that searching and partitioning a node allocate.
const SCRATCH_BYTES_PER_ROW: usize = 48;
/// The bytes per row of a bootstrap sample: a `Row` and its draw count.
const BOOTSTRAP_BYTES_PER_ROW: usize = 24;
/// A small tree is below the size that memory checks apply to. So `TREE_BATCH_BYTES` are checked
/// once for each batch of this many trees.
const TREE_BATCH_SIZE: usize = 64;
const TREE_BATCH_BYTES: usize = 1 << 20;
/// Small nodes between checks for an interrupt.
const NODES_PER_CHECKPOINT: usize = 256;

#[derive(Clone, Copy)]
pub struct TreeOptions {
    pub criterion: Criterion,
    pub max_depth: usize,
    /// The minimum number of distinct rows in a leaf, whatever their weights.
    pub min_leaf_rows: usize,
}

#[derive(Clone, Copy)]
pub struct ForestOptions {
    pub tree_count: usize,
    /// The number of features drawn at each node.
    pub max_features: usize,
    pub seed: u64,
    /// Whether to resample the observations that the weights count, rather than the rows.
    pub is_count_table: bool,
}

/// Grows one tree by exact search of all rows and features. The threads first divide the features
/// of each large node, and then the subtrees below those nodes.
pub fn grow_tree(job: &Job, data: &RankedData, options: TreeOptions) -> Result<Tree> {
    check_available_memory(size_of_val(&data.rows[..]))?;
    let mut rows = data.rows.clone();
    let max_deferred_rows =
        (rows.len() / SUBTREE_ROW_DIVISOR).max(MIN_PARALLEL_VALUES / data.features.len());
    let make_context = |search| Context { job, data, options, search };
    let top_context = make_context(FeatureSearch::Parallel { max_deferred_rows });
    let PartialTree { mut tree, deferred_nodes } =
        TreeBuilder::default().build_tree(top_context, &mut rows, 0)?;

    let subtrees =
        job.map_with_scratch(deferred_nodes.iter(), |builder: &mut TreeBuilder, node| {
            let mut rows = rows[node.rows.clone()].to_vec();
            Ok(builder.build_tree(make_context(FeatureSearch::Serial), &mut rows, node.depth)?.tree)
        })?;
    // Growing a `Vec` briefly needs the old allocation and one of twice its size.
    check_available_memory(
        subtrees.iter().chain([&tree]).map(|tree| 3 * tree.count_bytes()).sum(),
    )?;
    for (node, subtree) in deferred_nodes.iter().zip(subtrees) {
        tree.append_subtree(node.edge, subtree);
    }
    set_default_missing_sides(&mut tree.nodes);
    Ok(tree)
}

/// Grows trees on bootstrap samples. Each tree has a separate random generator, so the result does
/// not depend on the thread count.
pub fn grow_forest(
    job: &Job,
    data: &RankedData,
    options: TreeOptions,
    forest_options: ForestOptions,
) -> Result<Vec<Tree>> {
    let ForestOptions { tree_count, max_features, seed, is_count_table } = forest_options;
    let row_count = data.rows.len();
    let weights = data.rows.iter().map(|row| row.weight);
    let has_vote_weights =
        !is_count_table && weights.clone().any(|weight| weight != data.rows[0].weight);
    let mean_weight = has_vote_weights.then(|| weights.clone().sum::<f64>() / row_count as f64);
    check_available_memory(if is_count_table { size_of::<f64>() * row_count } else { 0 })?;
    let counts: Option<Vec<f64>> =
        is_count_table.then(|| weights.map(|weight| weight / data.weight_scale).collect());

    job.map_with_scratch(
        0..tree_count,
        |(builder, rows): &mut (TreeBuilder, Vec<Row>), tree_index| {
            let is_batch_end = (tree_index + 1).is_multiple_of(TREE_BATCH_SIZE);
            let batch_bytes = if is_batch_end { TREE_BATCH_BYTES } else { 0 };
            check_available_memory(BOOTSTRAP_BYTES_PER_ROW * row_count + batch_bytes)?;
            let mut random = create_generator(seed, tree_index);
            rows.clone_from(&data.rows);
            let mut drawn_row_count = 0;
            let mut push_row = |row: Row, weight: f64| {
                rows[drawn_row_count] = Row { weight, ..row };
                drawn_row_count += usize::from(weight > 0.0);
            };
            if let Some(counts) = &counts {
                let draws = data.rows.iter().zip(resample_counts(&mut random, counts)?);
                draws.for_each(|(&row, draw_count)| push_row(row, draw_count * data.weight_scale));
            } else {
                let draws = data.rows.iter().zip(draw_rows(&mut random, row_count));
                draws.for_each(|(&row, draw_count)| {
                    push_row(row, row.weight * f64::from(draw_count))
                });
            }
            let search = FeatureSearch::Random { random, max_features, mean_weight };
            let context = Context { job, data, options, search };
            let mut tree = builder.build_tree(context, &mut rows[..drawn_row_count], 0)?.tree;
            set_default_missing_sides(&mut tree.nodes);
            Ok(tree)
        },
    )
}

/// Which features of a node are searched, and by how many threads.
enum FeatureSearch {
    /// All features, on the calling thread.
    Serial,
    /// All features, on several threads. Nodes of up to `max_deferred_rows` rows are deferred.
    Parallel { max_deferred_rows: usize },
    /// A random subset of the features, on the calling thread.
    Random {
        random: RandomGenerator,
        max_features: usize,
        /// The mean weight of all rows, if the leaves have vote weights.
        mean_weight: Option<f64>,
    },
}

/// The inputs that all nodes of a tree have in common.
struct Context<'a> {
    job: &'a Job<'a>,
    data: &'a RankedData,
    options: TreeOptions,
    search: FeatureSearch,
}

/// A node that has not been added yet.
struct PendingNode {
    rows: Range<usize>,
    depth: usize,
    edge: ParentEdge,
}

/// A numeric split whose `threshold` has not been set yet.
struct PendingThreshold {
    node_index: usize,
    /// The result of [`Split::find_boundary_ranks`].
    boundary_ranks: [u32; 2],
}

/// A tree that lacks the subtrees of `deferred_nodes`, and the default sides for NaN.
struct PartialTree {
    tree: Tree,
    deferred_nodes: Vec<PendingNode>,
}

/// The buffers that one thread reuses from tree to tree.
#[derive(Default)]
struct TreeBuilder {
    totals: NodeTotals,
    splitter: Splitter,
    /// A permutation of the feature indices, which each node partially shuffles.
    feature_order: Vec<usize>,
    partition_buffer: Vec<Row>,
    pending_thresholds: Vec<PendingThreshold>,
    tree: Tree,
}

impl TreeBuilder {
    /// Grows a tree on `rows` from a root at `depth`. It reorders `rows` so that each node's rows
    /// are consecutive.
    fn build_tree(
        &mut self,
        mut context: Context,
        rows: &mut [Row],
        depth: usize,
    ) -> Result<PartialTree> {
        let mut stack = vec![PendingNode { rows: 0..rows.len(), depth, edge: ParentEdge::Root }];
        let mut deferred_nodes = Vec::new();
        let additional_row_count = rows.len().saturating_sub(self.partition_buffer.capacity());
        check_available_memory(SCRATCH_BYTES_PER_ROW * additional_row_count)?;
        self.feature_order = (0..context.data.features.len()).collect();
        self.partition_buffer.resize(rows.len(), Row::default());
        self.pending_thresholds.clear();
        self.tree.clear();
        while let Some(pending) = stack.pop() {
            if let FeatureSearch::Parallel { max_deferred_rows } = context.search
                && pending.rows.len() <= max_deferred_rows
            {
                deferred_nodes.push(pending);
                continue;
            }
            let node_index = self.tree.nodes.len();
            if pending.rows.len() * self.feature_order.len() > MIN_PARALLEL_VALUES
                || node_index.is_multiple_of(NODES_PER_CHECKPOINT)
            {
                context.job.check_interrupt()?;
            }
            if node_index.is_power_of_two() {
                // Until the next check, the tree doubles, and so may the capacity of its arrays.
                check_available_memory(4 * self.tree.count_bytes())?;
            }
            self.tree.link_next_node(pending.edge);
            let node_rows = &mut rows[pending.rows.clone()];
            let left_row_count = dispatch!(context.job.simd_level, simd => {
                self.add_node(simd, &mut context, node_rows, pending.depth)
            })?;
            if let Some(left_row_count) = left_row_count {
                let Range { start, end } = pending.rows;
                let middle = start + left_row_count;
                let depth = pending.depth + 1;
                let right_edge = ParentEdge::Right { parent: node_index };
                let left_edge = ParentEdge::Left { parent: node_index };
                stack.push(PendingNode { rows: middle..end, depth, edge: right_edge });
                stack.push(PendingNode { rows: start..middle, depth, edge: left_edge });
            }
        }
        self.set_thresholds(context.data);
        check_available_memory(self.tree.count_bytes())?;
        Ok(PartialTree { tree: self.tree.clone(), deferred_nodes })
    }

    /// Adds a leaf and returns `None`, or adds a split, moves its left rows to the front of `rows`
    /// and returns their number.
    #[simd]
    fn add_node<S: Simd>(
        &mut self,
        simd: S,
        context: &mut Context,
        rows: &mut [Row],
        depth: usize,
    ) -> Result<Option<usize>> {
        let TreeOptions { criterion, max_depth, min_leaf_rows } = context.options;
        let data = context.data;
        self.totals.sum_rows(rows, data.class_count);
        self.splitter.reset();
        if self.totals.classes.len() > 1 && depth < max_depth && rows.len() / 2 >= min_leaf_rows {
            self.find_best_split(simd, context, rows)?;
        }
        let class_weights = self.totals.class_weights();
        let weight = class_weights.iter().sum::<f64>();
        let impurity = self.totals.compute_impurity(criterion);
        let mut node = Node::new_leaf(weight / data.weight_scale, impurity, class_weights.len());
        if !self.splitter.has_split() {
            let make_class_weight = |(&class, weight)| ClassWeight {
                class_index: u64::from(class),
                weight: weight / data.weight_scale,
            };
            let classes = self.totals.classes.iter();
            self.tree.class_weights.extend(classes.zip(class_weights).map(make_class_weight));
            if let FeatureSearch::Random { mean_weight: Some(mean_weight), .. } = context.search {
                let count_draws = |row: &Row| row.weight / data.rows[row.index as usize].weight;
                let draw_count: f64 = rows.iter().map(count_draws).sum();
                node.vote_weight = (weight / draw_count / mean_weight).max(f64::MIN_POSITIVE);
            }
            self.tree.nodes.push(node);
            return Ok(None);
        }

        let split = &self.splitter.best_split;
        let feature = &data.features[split.feature_index];
        node.feature = split.feature_index as i32;
        node.class_count = 0;
        if feature.is_categorical {
            let levels = split.right_ranks.iter().map(|&rank| feature.get_value(rank) as u64);
            self.tree.split_levels.extend(levels);
            node.level_count = split.right_ranks.len() as u32;
        } else {
            self.pending_thresholds.push(PendingThreshold {
                node_index: self.tree.nodes.len(),
                boundary_ranks: split.find_boundary_ranks(),
            });
            node.has_missing = split.missing_key.is_some().into();
            node.is_missing_right =
                split.missing_key.is_some_and(|key| key > split.max_left_key).into();
        }
        self.tree.nodes.push(node);
        Ok(Some(partition_rows(rows, split, &mut self.partition_buffer)))
    }

    /// Leaves the best split in `self.splitter`. A tie goes to the feature that is searched first.
    #[inline(always)]
    fn find_best_split<S: Simd>(
        &mut self,
        simd: S,
        context: &mut Context,
        rows: &[Row],
    ) -> Result<()> {
        let features = &context.data.features[..];
        let TreeOptions { criterion, min_leaf_rows, .. } = context.options;
        let criteria = SplitCriteria { totals: &self.totals, criterion, min_leaf_rows };
        let search_exactly = |splitter: &mut Splitter, feature_indices: Range<usize>| {
            splitter.reset();
            for j in feature_indices {
                splitter.search_feature(simd, criteria, rows, j, &features[j], SearchMode::Exact);
            }
        };
        match &mut context.search {
            FeatureSearch::Serial => search_exactly(&mut self.splitter, 0..features.len()),
            FeatureSearch::Parallel { .. } => {
                let tasks = split_range(0..features.len(), (VALUES_PER_TASK / rows.len()).max(1));
                let results =
                    context.job.map_with_scratch(tasks, |splitter: &mut Splitter, indices| {
                        check_available_memory(SCRATCH_BYTES_PER_ROW * rows.len())?;
                        search_exactly(splitter, indices);
                        Ok((splitter.best_split.score, splitter.best_split.feature_index))
                    })?;
                let first_best = results.into_iter().reduce(|a, b| if b.0 > a.0 { b } else { a });
                if let Some((_, j)) = first_best {
                    search_exactly(&mut self.splitter, j..j + 1);
                }
            }
            FeatureSearch::Random { random, max_features, .. } => {
                // A feature that is constant in this node counts toward `max_features`, but the
                // draws continue until one is not.
                let mut has_varying_feature = false;
                for draw in 0..features.len() {
                    if draw >= *max_features && has_varying_feature {
                        break;
                    }
                    let selected = random.random_range(draw as u32..features.len() as u32);
                    self.feature_order.swap(draw, selected as usize);
                    let j = self.feature_order[draw];
                    let mode = SearchMode::Binned;
                    has_varying_feature |=
                        self.splitter.search_feature(simd, criteria, rows, j, &features[j], mode);
                }
                if self.splitter.has_split() {
                    self.splitter.refine_split(simd, criteria, rows);
                }
            }
        }
        Ok(())
    }

    /// Converts the boundary ranks of the numeric splits to thresholds. In a separate pass, the
    /// cache misses of the lookups overlap.
    fn set_thresholds(&mut self, data: &RankedData) {
        for pending in &self.pending_thresholds {
            let node = &mut self.tree.nodes[pending.node_index];
            let feature = &data.features[node.feature as usize];
            node.threshold = match pending.boundary_ranks {
                [MISSING_RANK, _] => f64::NEG_INFINITY,
                [_, MISSING_RANK] => f64::INFINITY,
                [left, right] => {
                    compute_midpoint(feature.get_value(left), feature.get_value(right))
                }
            };
        }
    }
}

/// Stably moves the left rows of `split` to the front of `rows`, and returns their number.
#[inline(always)]
fn partition_rows(rows: &mut [Row], split: &Split, buffer: &mut [Row]) -> usize {
    let mut left_count = 0;
    for_each_bucket_grouped(
        &split.keys,
        |key| key <= split.max_left_key,
        |index, is_left| {
            // Writing to both sides avoids a branch.
            let row = rows[index];
            rows[left_count] = row;
            buffer[index - left_count] = row;
            left_count += usize::from(is_left);
        },
    );
    let right_rows = &mut rows[left_count..];
    right_rows.copy_from_slice(&buffer[..right_rows.len()]);
    left_count
}

/// Sends NaN to the heavier child of each numeric split whose training rows contained none.
fn set_default_missing_sides(nodes: &mut [Node]) {
    for index in 0..nodes.len() {
        let node = &nodes[index];
        if let Some([left, right]) = node.get_children(index)
            && node.level_count == 0
            && node.has_missing == 0
        {
            nodes[index].is_missing_right = (nodes[left].weight < nodes[right].weight).into();
        }
    }
}

/// Returns the midpoint of `low` and `high`, or `low` if the midpoint rounds to `high`.
fn compute_midpoint(low: f64, high: f64) -> f64 {
    let midpoint = low.midpoint(high);
    if midpoint < high { midpoint } else { low }
}
