//! Tests of fitting, and the data sets that the tests of scoring also use.

use fearless_simd::Level;
use rand::RngExt;

use super::nodes::{NodeKind, NodeLookup};
use super::*;
use crate::data::{Column, Labels, Matrix, Weights};
use crate::error::{Error, Result};
use crate::math::random::{RandomGenerator, create_generator};
use crate::runtime::{Job, create_test_jobs};

pub const UNLIMITED: TreeOptions =
    TreeOptions { criterion: Criterion::Gini, max_depth: usize::MAX, min_leaf_rows: 1 };

pub fn make_job(thread_count: usize) -> Job<'static> {
    Job::new(Level::new(), thread_count)
}

pub fn assert_close(actual: &[f64], expected: &[f64]) {
    assert_eq!(actual.len(), expected.len());
    let is_close = actual.iter().zip(expected).all(|(a, e)| (a - e).abs() < 1e-10);
    assert!(is_close, "{actual:?} differs from {expected:?}");
}

/// The distribution of a random feature.
#[derive(Clone, Copy, Debug)]
pub enum FeatureKind {
    Continuous,
    /// Five distinct values.
    Discrete,
    /// Continuous, with 20% NaN.
    Incomplete,
    Categorical {
        level_count: u32,
    },
}

impl FeatureKind {
    fn draw_value(self, random: &mut RandomGenerator) -> f64 {
        match self {
            Self::Incomplete if random.random_bool(0.2) => f64::NAN,
            Self::Continuous | Self::Incomplete => random.random_range(-1.0..1.0),
            Self::Discrete => random.random_range(0..5_u32).into(),
            Self::Categorical { level_count } => random.random_range(0..level_count).into(),
        }
    }
}

pub struct Dataset {
    /// Row-major.
    pub values: Vec<f64>,
    pub labels: Vec<u32>,
    pub weights: Vec<f64>,
    pub is_categorical: Vec<bool>,
    pub class_count: usize,
}

impl Dataset {
    /// Returns numeric rows of two classes and weight 1.
    fn new(values: &[f64], labels: &[u32]) -> Self {
        Self {
            values: values.to_vec(),
            labels: labels.to_vec(),
            weights: vec![1.0; labels.len()],
            is_categorical: vec![false; values.len() / labels.len()],
            class_count: 2,
        }
    }

    /// Returns rows of weight 1 whose labels are independent of the features.
    pub fn draw_rows(seed: u64, row_count: usize, kinds: &[FeatureKind], class_count: u32) -> Self {
        let mut random = create_generator(seed, 0);
        let cell_kinds = kinds.iter().cycle().take(row_count * kinds.len());
        let is_categorical = |kind| matches!(kind, &FeatureKind::Categorical { .. });
        Self {
            values: cell_kinds.map(|kind| kind.draw_value(&mut random)).collect(),
            labels: (0..row_count).map(|_| random.random_range(0..class_count)).collect(),
            weights: vec![1.0; row_count],
            is_categorical: kinds.iter().map(is_categorical).collect(),
            class_count: class_count as usize,
        }
    }

    pub fn with_random_weights(mut self) -> Self {
        let mut random = create_generator(99, 0);
        self.weights.fill_with(|| random.random_range(0.1..5.0));
        self
    }

    pub fn as_matrix(&self) -> Matrix<'_> {
        Matrix::F64 { values: &self.values, column_count: self.is_categorical.len() }
    }

    pub fn iterate_rows(&self) -> impl Iterator<Item = &[f64]> {
        self.values.chunks(self.is_categorical.len())
    }

    pub fn read_weights(&self, job: &Job) -> Weights<'_> {
        Weights::new(job, Some(self.weights[..].into())).unwrap()
    }

    fn rank_features(&self, job: &Job) -> Result<RankedData> {
        let labels = Labels::U32(&self.labels);
        let weights = self.read_weights(job);
        let x = self.as_matrix();
        RankedData::new(job, &x, labels, &weights, self.class_count, &self.is_categorical)
    }

    pub fn fit_tree(&self, job: &Job, options: TreeOptions) -> Tree {
        grow_tree(job, &self.rank_features(job).unwrap(), options).unwrap()
    }

    /// Uses the seed 0.
    pub fn fit_forest(&self, job: &Job, options: TreeOptions, tree_count: usize) -> Vec<Tree> {
        let forest_options =
            ForestOptions { tree_count, max_features: 2, seed: 0, is_count_table: false };
        grow_forest(job, &self.rank_features(job).unwrap(), options, forest_options).unwrap()
    }

    /// Returns the total weighted impurity of the two sides, or infinity if one is too small.
    fn compute_split_cost(&self, options: TreeOptions, goes_right: impl Fn(&[f64]) -> bool) -> f64 {
        let mut side_weights = [vec![0.0; self.class_count], vec![0.0; self.class_count]];
        let mut side_row_counts = [0; 2];
        for ((row, &label), weight) in self.iterate_rows().zip(&self.labels).zip(&self.weights) {
            let side = usize::from(goes_right(row));
            side_weights[side][label as usize] += weight;
            side_row_counts[side] += 1;
        }
        if side_row_counts.iter().any(|&count| count < options.min_leaf_rows) {
            return f64::INFINITY;
        }
        let compute_cost = |weights: &Vec<f64>| {
            let total: f64 = weights.iter().sum();
            let compute_term = |&weight: &f64| match options.criterion {
                Criterion::Gini => weight * (1.0 - weight / total),
                Criterion::Entropy => -weight * (weight / total).log2(),
            };
            weights.iter().filter(|&&weight| weight > 0.0).map(compute_term).sum::<f64>()
        };
        side_weights.iter().map(compute_cost).sum()
    }

    /// Tries every threshold with NaN on each side, and every subset of up to 10 levels.
    fn find_min_split_cost(&self, options: TreeOptions) -> f64 {
        let mut costs = Vec::new();
        for (j, &is_categorical) in self.is_categorical.iter().enumerate() {
            if is_categorical {
                let max_code = self.iterate_rows().map(|row| row[j] as u32).max().unwrap();
                costs.extend((1..1_u32 << max_code).map(|subset| {
                    self.compute_split_cost(options, |row| subset >> row[j] as u32 & 1 == 1)
                }));
                continue;
            }
            for threshold in self.iterate_rows().map(|row| row[j]) {
                costs.extend([false, true].map(|is_missing_right| {
                    self.compute_split_cost(options, |row| {
                        if row[j].is_nan() { is_missing_right } else { row[j] > threshold }
                    })
                }));
            }
        }
        costs.into_iter().fold(f64::INFINITY, f64::min)
    }
}

/// Returns the index, the depth and the class weights of the leaf of `row`, by a naive traversal.
pub fn find_leaf<'a>(tree: &'a Tree, row: &[f64]) -> (usize, usize, &'a [ClassWeight]) {
    let lookup = NodeLookup::new(tree.as_trees());
    let mut index = 0;
    let mut depth = 0;
    loop {
        let (children, levels) = match lookup.get_kind(index).unwrap() {
            NodeKind::Leaf { class_weights } => return (index, depth, class_weights),
            NodeKind::Split { children, levels } => (children, levels),
        };
        let node = tree.nodes[index];
        let value = row[node.feature as usize];
        let goes_right = if !levels.is_empty() {
            levels.contains(&(value as u64))
        } else if value.is_nan() {
            node.is_missing_right == 1
        } else {
            value > node.threshold
        };
        index = children[usize::from(goes_right)];
        depth += 1;
    }
}

fn count_leaves(tree: &Tree) -> usize {
    tree.nodes.iter().filter(|node| node.is_leaf()).count()
}

fn assert_root_split_is_optimal(dataset: &Dataset, min_leaf_rows: usize) {
    for criterion in [Criterion::Gini, Criterion::Entropy] {
        let options = TreeOptions { criterion, max_depth: 1, min_leaf_rows };
        let expected = dataset.find_min_split_cost(options);
        for job in create_test_jobs() {
            let tree = dataset.fit_tree(&job, options);
            let applied_cost =
                dataset.compute_split_cost(options, |row| find_leaf(&tree, row).0 == 2);
            let stored_cost = tree.nodes[1..].iter().map(|node| node.weight * node.impurity).sum();
            assert_close(&[applied_cost, stored_cost], &[expected; 2]);
        }
    }
}

#[test]
fn numeric_split_matches_brute_force() {
    // The row counts select the search by counting, by sorting, and by sorting in two batches.
    for (seed, row_count) in [(0, 20), (1, 64), (2, 100), (3, 300)] {
        for kind in [FeatureKind::Continuous, FeatureKind::Discrete, FeatureKind::Incomplete] {
            let dataset = Dataset::draw_rows(seed, row_count, &[kind], 2 + seed as u32 % 2);
            assert_root_split_is_optimal(&dataset, 1);
            assert_root_split_is_optimal(&dataset.with_random_weights(), 7);
        }
    }
}

#[test]
fn categorical_split_matches_brute_force() {
    for (level_count, class_count) in [(2, 2), (10, 2), (5, 3), (9, 4)] {
        let kinds = [FeatureKind::Categorical { level_count }];
        let dataset = Dataset::draw_rows(0, 80, &kinds, class_count);
        assert_root_split_is_optimal(&dataset, 1);
        assert_root_split_is_optimal(&dataset.with_random_weights(), 1);
    }
}

#[test]
fn split_of_mixed_features_matches_brute_force() {
    let kinds = [
        FeatureKind::Incomplete,
        FeatureKind::Categorical { level_count: 4 },
        FeatureKind::Continuous,
    ];
    for seed in 0..6 {
        assert_root_split_is_optimal(&Dataset::draw_rows(seed, 40, &kinds, 3), 1);
    }
}

#[test]
fn missing_values_split_from_all_numbers() {
    let dataset = Dataset::new(&[1.0, 2.0, f64::NAN, f64::NAN], &[0, 0, 1, 1]);
    let root = dataset.fit_tree(&make_job(1), UNLIMITED).nodes[0];
    assert_eq!(
        (root.threshold, root.is_missing_right, root.has_missing),
        (f64::NEG_INFINITY, 0, 1)
    );
}

#[test]
fn unseen_missing_value_goes_to_heavier_child() {
    for (labels, threshold, is_missing_right) in [([0, 1, 1], 1.5, 1), ([0, 0, 1], 2.5, 0)] {
        let root =
            Dataset::new(&[1.0, 2.0, 3.0], &labels).fit_tree(&make_job(1), UNLIMITED).nodes[0];
        assert_eq!((root.threshold, root.is_missing_right), (threshold, is_missing_right));
    }
}

#[test]
fn threshold_separates_adjacent_floats() {
    let low = 1.0_f64.next_up();
    let tree = Dataset::new(&[low, low.next_up()], &[0, 1]).fit_tree(&make_job(1), UNLIMITED);
    assert_eq!(tree.nodes[0].threshold, low);
}

#[test]
fn unlimited_tree_has_pure_leaves() {
    let dataset = Dataset::draw_rows(0, 150, &[FeatureKind::Continuous; 2], 3);
    let tree = dataset.fit_tree(&make_job(1), UNLIMITED);
    for (row, &label) in dataset.iterate_rows().zip(&dataset.labels) {
        let (_, _, class_weights) = find_leaf(&tree, row);
        assert!(matches!(class_weights, [class] if class.class_index == u64::from(label)));
    }
}

#[test]
fn tree_respects_depth_and_leaf_size_limits() {
    let dataset =
        Dataset::draw_rows(0, 200, &[FeatureKind::Continuous; 2], 2).with_random_weights();
    let options = TreeOptions { max_depth: 4, min_leaf_rows: 9, ..UNLIMITED };
    let tree = dataset.fit_tree(&make_job(1), options);
    let mut row_counts = vec![0; tree.nodes.len()];
    let mut max_depth = 0;
    for row in dataset.iterate_rows() {
        let (index, depth, _) = find_leaf(&tree, row);
        row_counts[index] += 1;
        max_depth = max_depth.max(depth);
    }
    assert_eq!(max_depth, 4);
    assert!(tree.nodes.iter().zip(row_counts).all(|(node, count)| !node.is_leaf() || count >= 9));
}

#[test]
fn rows_of_weight_zero_are_ignored() {
    let mut dataset = Dataset::new(&[1.0, 2.0, 3.0], &[0, 0, 1]);
    dataset.weights[1] = 0.0;
    let expected = Dataset::new(&[1.0, 3.0], &[0, 1]).fit_tree(&make_job(1), UNLIMITED);
    assert_eq!(dataset.fit_tree(&make_job(1), UNLIMITED), expected);
}

#[test]
fn invalid_training_rows_are_rejected() {
    let infinite_value = Dataset::new(&[1.0, f64::INFINITY], &[0, 1]);
    let unknown_class = Dataset::new(&[1.0, 2.0], &[0, 2]);
    let no_weight = Dataset { weights: vec![0.0; 2], ..Dataset::new(&[1.0, 2.0], &[0, 1]) };
    for dataset in [infinite_value, unknown_class, no_weight] {
        assert_eq!(dataset.rank_features(&make_job(1)).err(), Some(Error::InvalidValue));
    }
}

/// The root splits on feature 0 and lowers the Gini impurity from 15/32 to 3/16. Its right child
/// splits on feature 1 and lowers it to 0.
fn fit_three_leaf_tree() -> Tree {
    let rows = [[0., 0.], [0., 0.], [0., 0.], [0., 1.], [1., 0.], [1., 0.], [1., 0.], [1., 1.]];
    Dataset::new(rows.as_flattened(), &[0, 0, 0, 0, 1, 1, 1, 0]).fit_tree(&make_job(1), UNLIMITED)
}

#[test]
fn pruning_path_matches_known_tree() {
    let (_, path) = prune_tree(&make_job(1), fit_three_leaf_tree(), 0.0).unwrap();
    assert_close(&path.alphas, &[0.0, 3.0 / 16.0, 9.0 / 32.0]);
    assert_eq!(path.leaf_counts, [3, 2, 1]);
    for (alpha, leaf_count) in [(0.18, 3), (3.0 / 16.0, 2), (0.28, 2), (9.0 / 32.0, 1)] {
        let (tree, _) = prune_tree(&make_job(1), fit_three_leaf_tree(), alpha).unwrap();
        assert_eq!(count_leaves(&tree), leaf_count);
    }
}

#[test]
fn pruned_leaf_sums_class_weights() {
    let (tree, _) = prune_tree(&make_job(1), fit_three_leaf_tree(), 1.0).unwrap();
    let expected =
        [ClassWeight { class_index: 0, weight: 5.0 }, ClassWeight { class_index: 1, weight: 3.0 }];
    assert_eq!(tree.class_weights, expected);
}

#[test]
fn split_without_decrease_is_pruned_with_its_children() {
    let xor = Dataset::new(&[0.0, 0.0, 0.0, 1.0, 1.0, 0.0, 1.0, 1.0], &[0, 1, 1, 0]);
    let (_, path) = prune_tree(&make_job(1), xor.fit_tree(&make_job(1), UNLIMITED), 0.0).unwrap();
    assert_close(&path.alphas, &[0.0, 0.5 / 3.0]);
    assert_eq!(path.leaf_counts, [4, 1]);
}

#[test]
fn importances_match_known_tree() {
    let mut importances = [f64::NAN; 3];
    compute_feature_importances(&make_job(1), fit_three_leaf_tree().as_trees(), &mut importances)
        .unwrap();
    assert_close(&importances, &[0.6, 0.4, 0.0]);
}

#[test]
fn importances_of_a_single_leaf_are_zero() {
    let tree = Dataset::new(&[1.0, 1.0], &[0, 1]).fit_tree(&make_job(1), UNLIMITED);
    let mut importances = [f64::NAN];
    compute_feature_importances(&make_job(1), tree.as_trees(), &mut importances).unwrap();
    assert_eq!(importances, [0.0]);
}

#[test]
fn forest_is_independent_of_thread_count() {
    let kinds = [FeatureKind::Incomplete, FeatureKind::Categorical { level_count: 6 }];
    let dataset = Dataset::draw_rows(0, 200, &kinds, 3).with_random_weights();
    let trees = dataset.fit_forest(&make_job(1), UNLIMITED, 6);
    assert_eq!(trees, dataset.fit_forest(&make_job(2), UNLIMITED, 6));
    assert_ne!(trees[0], trees[1]);
}

#[test]
fn tree_is_independent_of_thread_count() {
    // The root has enough values for the parallel search.
    let dataset = Dataset::draw_rows(0, 2000, &[FeatureKind::Discrete; 20], 2);
    let options = TreeOptions { max_depth: 3, ..UNLIMITED };
    assert_eq!(dataset.fit_tree(&make_job(1), options), dataset.fit_tree(&make_job(2), options));
}

#[test]
fn binned_search_finds_exact_class_boundary() {
    let values = Vec::from_iter((0..1000).map(f64::from));
    let labels = Vec::from_iter(values.iter().map(|&value| u32::from(value > 601.0)));
    for tree in Dataset::new(&values, &labels).fit_forest(&make_job(1), UNLIMITED, 4) {
        assert_eq!(count_leaves(&tree), 2);
    }
}

#[test]
fn in_bag_masks_reproduce_bootstrap_samples() {
    // Each row is a class, so the leaves list the rows that were drawn.
    let labels = Vec::from_iter(0..70);
    let mut dataset = Dataset { class_count: 70, ..Dataset::new(&[0.0; 70], &labels) };
    dataset.weights[3] = 0.0;
    let job = make_job(1);
    let masks = InBagMasks::new(&job, 0, 3, 70, &dataset.read_weights(&job), false).unwrap();
    let selected = masks.select_rows(&job, &[69, 5]).unwrap();
    for (index, tree) in dataset.fit_forest(&job, UNLIMITED, 3).iter().enumerate() {
        let drawn_rows = tree.class_weights.iter().map(|class| class.class_index as usize);
        assert!(drawn_rows.eq((0..70).filter(|&row| masks.is_in_bag(index, row))));
        assert_eq!(selected.is_in_bag(index, 0), masks.is_in_bag(index, 69));
        assert_eq!(selected.is_in_bag(index, 1), masks.is_in_bag(index, 5));
    }
    assert!(masks.select_rows(&job, &[70]).is_err());
}

#[test]
fn count_table_is_distinguished_from_repeated_rows() {
    let job = make_job(1);
    for (labels, expected) in [([0, 1, 0, 1, 0, 1], true), ([0, 0, 1, 1, 0, 0], false)] {
        let dataset = Dataset::new(&[1.0, 1.0, 2.0, 2.0, 3.0, 3.0], &labels);
        let x = dataset.as_matrix();
        let actual = is_count_table(&job, &x, Labels::U32(&labels), &Weights::UNWEIGHTED, 2);
        assert_eq!(actual, Ok(expected));
    }
}

#[test]
fn weight_equality_ignores_zeros() {
    let mut weights = vec![2.0; 1000];
    weights[..600].fill(0.0);
    assert_eq!(has_unequal_weights(&make_job(1), &weights[..].into()), Ok(false));
    weights[999] = 3.0;
    assert_eq!(has_unequal_weights(&make_job(1), &weights[..].into()), Ok(true));
}

#[test]
fn weights_factor_into_class_means_and_relative_weights() {
    let weights = Column::from(&[1.0, 3.0, 0.0, 0.1, 0.1, 0.0][..]);
    let labels = Labels::U8(&[0, 0, 0, 1, 1, 2]);
    let mut relative_weights = [f64::NAN; 6];
    let classes = factor_weights(&make_job(1), &weights, labels, 3, &mut relative_weights).unwrap();
    assert_close(&relative_weights[..3], &[0.5, 1.5, 0.0]);
    assert_eq!(relative_weights[3..], [1.0, 1.0, 0.0]);
    for (class, expected) in
        classes.iter().zip([[2.0, 2_f64.ln(), 0.5], [2.0, 0.1_f64.ln(), 0.0], [0.0; 3]])
    {
        let actual = [class.row_count as f64, class.log_mean, class.squared_deviation_sum];
        assert_close(&actual, &expected);
    }
    let too_few_classes = factor_weights(&make_job(1), &weights, labels, 1, &mut relative_weights);
    assert_eq!(too_few_classes, Err(Error::InvalidValue));
}

#[test]
fn tiny_weight_stays_positive() {
    let weights = Column::from(&[1e300, 1e-300][..]);
    let mut relative_weights = [0.0; 2];
    factor_weights(&make_job(1), &weights, Labels::U8(&[0, 0]), 1, &mut relative_weights).unwrap();
    assert!(relative_weights[1] > 0.0);
}

#[test]
fn calibration_recovers_known_slope() {
    // The label has odds 9 to 1 where the terms differ by ln(3), so the slope is 2.
    let mut terms = Vec::new();
    let mut labels = Vec::new();
    for row in 0..2000_u32 {
        let favored_class = row % 2;
        terms.extend([0, 1].map(|class| [f64::from(class == favored_class) * 3_f64.ln(), 0.0]));
        labels.push(if row % 20 < 2 { 1 - favored_class } else { favored_class });
    }
    let calibration = fit_calibration(&make_job(1), &terms, &labels, &[1.0; 2000]).unwrap();
    assert!((calibration.slopes[0] - 2.0).abs() < 0.01);
    assert_close(&[calibration.slopes[1], calibration.biases[0]], &[0.0, calibration.biases[1]]);
}
