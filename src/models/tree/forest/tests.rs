use std::sync::Arc;

use super::*;
use crate::data::Matrix;
use crate::error::{Error, Result};
use crate::models::tree::tests::{
    Dataset, FeatureKind, UNLIMITED, assert_close, find_leaf, make_job,
};
use crate::models::tree::{Calibration, ClassWeight, InBagMasks, Node, Tree, TreeOptions, Trees};
use crate::predict::{Block, Link, Model, Output, Scratch, TieBreak};

const NUMERIC: &[FeatureKind] = &[FeatureKind::Continuous, FeatureKind::Discrete];
const INCOMPLETE: &[FeatureKind] = &[FeatureKind::Incomplete, FeatureKind::Continuous];
/// Some level codes do not fit in the mask of a `RightSet`.
const MIXED: &[FeatureKind] =
    &[FeatureKind::Incomplete, FeatureKind::Categorical { level_count: 80 }];

/// The owner of the arrays of [`Trees`].
#[derive(Default)]
struct ConcatenatedTrees {
    roots: Vec<u32>,
    arrays: Tree,
}

impl ConcatenatedTrees {
    fn new(trees: &[Tree]) -> Self {
        let mut result = Self::default();
        for tree in trees {
            result.roots.push(result.arrays.nodes.len() as u32);
            result.arrays.nodes.extend(&tree.nodes);
            result.arrays.class_weights.extend(&tree.class_weights);
            result.arrays.split_levels.extend(&tree.split_levels);
        }
        result
    }

    fn as_trees(&self) -> Trees<'_> {
        Trees { roots: &self.roots, ..self.arrays.as_trees() }
    }

    /// Packs trees of two features, with equal class frequencies.
    fn pack_trees(
        &self,
        class_count: usize,
        smoothing: f64,
        is_calibrated: bool,
    ) -> Result<Forest> {
        let frequencies = vec![1.0 / class_count as f64; class_count];
        Forest::new(&make_job(1), self.as_trees(), 2, frequencies, smoothing, is_calibrated)
    }
}

fn make_model(forest: Forest) -> ForestModel {
    ForestModel::new(Arc::new(forest), None).unwrap()
}

fn predict_probabilities(model: &ForestModel, x: &Matrix, block_size: usize) -> Vec<f64> {
    let mut probabilities = vec![0.0; x.row_count() * model.output_count()];
    let mut scratch = Scratch::default();
    let blocks = crate::runtime::split_range(0..x.row_count(), block_size);
    for (rows, values) in blocks.zip(probabilities.chunks_mut(block_size * model.output_count())) {
        let output = Output::Values { link: Link::Probabilities, values };
        model.predict(&make_job(1), &Block { features: x, rows }, &mut scratch, output).unwrap();
    }
    probabilities
}

/// Averages the leaves of `row` by a naive traversal. `get_factor` multiplies each leaf.
fn average_leaves(
    trees: &[&Tree],
    row: &[f64],
    class_count: usize,
    smoothing: f64,
    get_factor: fn(&Node) -> f64,
) -> Vec<f64> {
    let mut means = vec![0.0; class_count];
    for tree in trees {
        let (index, _, class_weights) = find_leaf(tree, row);
        let leaf = &tree.nodes[index];
        let scale = get_factor(leaf) / (leaf.weight + smoothing) / trees.len() as f64;
        means.iter_mut().for_each(|mean| *mean += smoothing / class_count as f64 * scale);
        for class in class_weights {
            means[class.class_index as usize] += class.weight * scale;
        }
    }
    means
}

fn normalize_values(values: &[f64]) -> Vec<f64> {
    values.iter().map(|value| value / values.iter().sum::<f64>()).collect()
}

fn assert_matches_naive_traversal(
    class_count: usize,
    smoothing: f64,
    is_expected_storage: fn(&LeafStorage) -> bool,
) {
    for kinds in [NUMERIC, INCOMPLETE, MIXED] {
        let options = TreeOptions { min_leaf_rows: 2, ..UNLIMITED };
        let trees = Dataset::draw_rows(0, 120, kinds, class_count as u32).fit_forest(
            &make_job(1),
            options,
            5,
        );
        let forest =
            ConcatenatedTrees::new(&trees).pack_trees(class_count, smoothing, false).unwrap();
        assert!(is_expected_storage(&forest.leaf_storage));

        let model = make_model(forest);
        let queries = Dataset::draw_rows(1, 75, kinds, 2);
        let trees = Vec::from_iter(&trees);
        let average_row = |row| average_leaves(&trees, row, class_count, smoothing, |_| 1.0);
        let expected = Vec::from_iter(queries.iterate_rows().flat_map(average_row));
        let actual = predict_probabilities(&model, &queries.as_matrix(), 75);
        assert_close(&actual, &expected);
        for block_size in [1, 7, 64] {
            assert_eq!(predict_probabilities(&model, &queries.as_matrix(), block_size), actual);
        }
    }
}

#[test]
fn binary_leaves_match_naive_traversal() {
    assert_matches_naive_traversal(2, 0.0, |storage| matches!(storage, LeafStorage::Binary));
}

#[test]
fn dense_leaves_match_naive_traversal() {
    let is_dense = |storage: &LeafStorage| matches!(storage, LeafStorage::Dense { .. });
    assert_matches_naive_traversal(3, 0.0, is_dense);
    assert_matches_naive_traversal(2, 1.5, is_dense);
}

#[test]
fn sparse_leaves_match_naive_traversal() {
    let is_sparse = |storage: &LeafStorage| matches!(storage, LeafStorage::Sparse { .. });
    assert_matches_naive_traversal(40, 0.0, is_sparse);
    assert_matches_naive_traversal(40, 1.5, is_sparse);
}

#[test]
fn vote_weights_enter_the_mean_or_the_calibration() {
    let dataset = Dataset::draw_rows(0, 60, NUMERIC, 2).with_random_weights();
    let trees = dataset.fit_forest(&make_job(1), UNLIMITED, 4);
    let arrays = ConcatenatedTrees::new(&trees);
    let calibration = Calibration { slopes: [2.0, 0.5], biases: vec![0.0, -1.0] };
    let mut expected_means = Vec::new();
    let mut expected_calibrated = Vec::new();
    for row in dataset.iterate_rows() {
        let q = average_leaves(&Vec::from_iter(&trees), row, 2, 0.0, |_| 1.0);
        let v = average_leaves(&Vec::from_iter(&trees), row, 2, 0.0, |leaf| leaf.vote_weight);
        expected_means.extend(normalize_values(&v));
        expected_calibrated.extend(normalize_values(&[0, 1].map(|k| {
            (q[k] + 0.01).powf(1.5) * (v[k] + 0.01).sqrt() * calibration.biases[k].exp()
        })));
    }
    let model = make_model(arrays.pack_trees(2, 0.0, false).unwrap());
    assert_close(&predict_probabilities(&model, &dataset.as_matrix(), 64), &expected_means);
    let forest = Arc::new(arrays.pack_trees(2, 0.0, true).unwrap());
    let model = ForestModel::new(forest, Some(calibration)).unwrap();
    assert_close(&predict_probabilities(&model, &dataset.as_matrix(), 64), &expected_calibrated);
}

#[test]
fn out_of_bag_model_skips_trees_that_drew_the_row() {
    let job = make_job(1);
    let dataset = Dataset::draw_rows(0, 80, NUMERIC, 2);
    let trees = dataset.fit_forest(&job, UNLIMITED, 3);
    let draw_masks =
        || InBagMasks::new(&job, 0, 3, 80, &dataset.read_weights(&job), false).unwrap();
    let forest = ConcatenatedTrees::new(&trees).pack_trees(2, 0.0, false).unwrap();
    let model = make_model(forest).into_out_of_bag(draw_masks());
    let probabilities = predict_probabilities(&model, &dataset.as_matrix(), 64);
    let masks = draw_masks();
    for (index, (row, actual)) in dataset.iterate_rows().zip(probabilities.chunks(2)).enumerate() {
        let tree_indices = (0..3).filter(|&tree| !masks.is_in_bag(tree, index));
        let scoring_trees = Vec::from_iter(tree_indices.map(|tree| &trees[tree]));
        if scoring_trees.is_empty() {
            assert!(actual.iter().all(|p| p.is_nan()));
        } else {
            assert_close(actual, &average_leaves(&scoring_trees, row, 2, 0.0, |_| 1.0));
        }
    }
}

#[test]
fn imported_model_breaks_ties_by_source_probabilities() {
    let make_leaf = |weights: [f64; 2]| Tree {
        nodes: vec![Node::new_leaf(1.0, 0.0, 2)],
        class_weights: Vec::from_iter(
            (0..).zip(weights).map(|(class_index, weight)| ClassWeight { class_index, weight }),
        ),
        split_levels: Vec::new(),
    };
    let predict_class = |model: &ForestModel| {
        let mut indices = [-1];
        let block =
            Block { features: &Matrix::F64 { values: &[0.0; 2], column_count: 2 }, rows: 0..1 };
        let output = Output::ClassIndices { tie_break: TieBreak::First, indices: &mut indices };
        model.predict(&make_job(1), &block, &mut Scratch::default(), output).unwrap();
        indices[0]
    };
    let mut corrected_count = 0;
    // Each forest is tied in exact arithmetic. With 72 trees, it needs two batches.
    for (a, b) in (1..7).flat_map(|a| (1..7).map(move |b| (a, b))) {
        let leaves = [a, b, 7 - a, 7 - b].map(|n| [f64::from(n) / 7.0, f64::from(7 - n) / 7.0]);
        let leaves = leaves.repeat(18);
        let [first, second] = [0, 1].map(|k| leaves.iter().map(|leaf| leaf[k]).sum::<f64>() / 72.0);
        let arrays = ConcatenatedTrees::new(&Vec::from_iter(leaves.into_iter().map(make_leaf)));
        let forest = Arc::new(arrays.pack_trees(2, 0.0, false).unwrap());
        let imported = ForestModel::from_imported(&make_job(1), forest.clone(), arrays.as_trees());
        let expected = i64::from(second > first);
        assert_eq!(predict_class(&imported.unwrap()), expected);
        corrected_count +=
            usize::from(predict_class(&ForestModel::new(forest, None).unwrap()) != expected);
    }
    assert!(corrected_count > 0, "no case depends on the tie resolver");
}

#[test]
fn infinite_query_is_rejected() {
    let trees = Dataset::draw_rows(0, 10, NUMERIC, 2).fit_forest(&make_job(1), UNLIMITED, 1);
    let forest = ConcatenatedTrees::new(&trees).pack_trees(2, 0.0, false).unwrap();
    let x = Matrix::F64 { values: &[f64::NAN, f64::INFINITY], column_count: 2 };
    let block = Block { features: &x, rows: 0..1 };
    let error = forest.sum_leaves(&make_job(1), &block, None, &mut Scratch::default()).err();
    assert_eq!(error, Some(Error::InvalidValue));
}

#[test]
fn damaged_trees_are_rejected() {
    type Damage = fn(&mut ConcatenatedTrees);
    let damages: [(&str, Damage); 16] = [
        ("no root", |trees| trees.roots.clear()),
        ("root out of range", |trees| trees.roots[0] = 1000),
        ("repeated root", |trees| trees.roots.push(0)),
        ("unreachable node", |trees| trees.arrays.nodes.push(Node::new_leaf(1.0, 0.0, 0))),
        ("child out of range", |trees| trees.arrays.nodes[0].right_offset = u32::MAX),
        ("cycle", |trees| trees.arrays.nodes[0].left_offset = 0),
        ("equal children", |trees| trees.arrays.nodes[0].right_offset = 1),
        ("feature out of range", |trees| trees.arrays.nodes[0].feature = 2),
        ("negative feature", |trees| trees.arrays.nodes[0].feature = -2),
        ("NaN threshold", |trees| trees.arrays.nodes[0].threshold = f64::NAN),
        ("descending levels", |trees| trees.arrays.split_levels.reverse()),
        ("too few levels", |trees| trees.arrays.split_levels.clear()),
        ("too few class weights", |trees| trees.arrays.class_weights.truncate(1)),
        ("class out of range", |trees| trees.arrays.class_weights[0].class_index = 2),
        ("negative weight", |trees| trees.arrays.class_weights[0].weight = -1.0),
        ("infinite weight", |trees| trees.arrays.class_weights[0].weight = f64::INFINITY),
    ];
    let options = TreeOptions { max_depth: 1, ..UNLIMITED };
    let trees = [Dataset::draw_rows(0, 60, MIXED, 2).fit_tree(&make_job(1), options)];
    assert!(ConcatenatedTrees::new(&trees).pack_trees(2, 0.0, false).is_ok());
    for (name, apply_damage) in damages {
        let mut damaged = ConcatenatedTrees::new(&trees);
        apply_damage(&mut damaged);
        assert!(
            matches!(damaged.pack_trees(2, 0.0, false), Err(Error::InvalidArgument(_))),
            "{name}"
        );
    }
}
