//! Decision trees and random forests. Their nodes cross the boundary as NumPy structured arrays.

use std::mem::offset_of;
use std::sync::Arc;

use bytemuck::Pod;
use numpy::{Element, PyArray1, PyArray3, PyArrayDescr, PyArrayMethods, PyUntypedArrayMethods};
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::PyDict;

use super::arrays::{
    Array, FloatVector, OutputArray, Table, TrainingData, view_column, view_items, view_labels,
};
use super::enums::python_enum;
use super::plan::Model;
use super::runtime::run;
use crate::error::Result;
use crate::models::tree::{
    self, Calibration, ClassWeight, ForestModel, ForestOptions, InBagMasks, Node, RankedData, Tree,
    TreeOptions, Trees,
};
use crate::runtime::Job;

/// The approximate number of times that growing trees, or traversing them all, reads each value.
const FOREST_PASSES: usize = 1000;
/// The same for hashing and sorting the rows.
const COUNT_TABLE_PASSES: usize = 10;
/// The same for the Newton iterations of a calibration.
const CALIBRATION_PASSES: usize = 100;

python_enum!(Criterion for tree::Criterion { Gini, Entropy });

/// Makes a `Pod` struct a NumPy element, with a structured dtype of the same names and offsets.
macro_rules! numpy_record {
    ($record:ident { $($field:ident),+ $(,)? }) => {
        // SAFETY: the record is `Pod`, and the dtype has its size and the types of its fields.
        unsafe impl Element for $record {
            const IS_COPY: bool = true;

            fn get_dtype(py: Python<'_>) -> Bound<'_, PyArrayDescr> {
                static DTYPE: PyOnceLock<Py<PyArrayDescr>> = PyOnceLock::new();
                let make_dtype = || -> PyResult<_> {
                    // The pattern fails to compile if a field is not listed.
                    let $record { $($field),+ } = bytemuck::Zeroable::zeroed();
                    let layout = PyDict::new(py);
                    layout.set_item("names", [$(stringify!($field)),+])?;
                    layout.set_item("formats", [$(get_value_dtype(py, $field)),+])?;
                    layout.set_item("offsets", [$(offset_of!($record, $field)),+])?;
                    layout.set_item("itemsize", size_of::<$record>())?;
                    PyArrayDescr::new(py, layout).map(Bound::unbind)
                };
                let dtype = DTYPE.get_or_try_init(py, make_dtype);
                dtype.expect("a repr(C) struct of numbers has a dtype").bind(py).clone()
            }

            fn clone_ref(&self, _: Python<'_>) -> Self {
                *self
            }
        }
    };
}

numpy_record!(Node {
    threshold,
    vote_weight,
    weight,
    impurity,
    feature,
    left_offset,
    right_offset,
    class_count,
    level_count,
    is_missing_right,
    has_missing,
});
numpy_record!(ClassWeight { class_index, weight });

fn get_value_dtype<T: Element>(py: Python<'_>, _: T) -> Bound<'_, PyArrayDescr> {
    T::get_dtype(py)
}

#[pyfunction]
pub fn get_node_dtype(py: Python<'_>) -> Bound<'_, PyArrayDescr> {
    Node::get_dtype(py)
}

#[pyfunction]
pub fn get_class_weight_dtype(py: Python<'_>) -> Bound<'_, PyArrayDescr> {
    ClassWeight::get_dtype(py)
}

/// The attributes of Python's `TreeArrays`, which are those of [`Trees`].
#[derive(FromPyObject)]
pub struct TreeArrays<'py> {
    roots: Bound<'py, PyArray1<u32>>,
    nodes: Bound<'py, PyArray1<Node>>,
    class_weights: Bound<'py, PyArray1<ClassWeight>>,
    split_levels: Bound<'py, PyArray1<u64>>,
}

impl TreeArrays<'_> {
    pub fn as_trees(&self) -> PyResult<Trees<'_>> {
        Ok(Trees {
            roots: view_items(self.roots.as_untyped())?,
            nodes: view_items(self.nodes.as_untyped())?,
            class_weights: view_items(self.class_weights.as_untyped())?,
            split_levels: view_items(self.split_levels.as_untyped())?,
        })
    }
}

/// The arrays of [`Trees`], as a fit returns them.
#[pyclass(frozen, get_all, module = "oddsmith._oddsmith")]
pub struct GrownTrees {
    roots: Py<PyArray1<u32>>,
    nodes: Py<PyArray1<Node>>,
    class_weights: Py<PyArray1<ClassWeight>>,
    split_levels: Py<PyArray1<u64>>,
}

impl GrownTrees {
    fn new(py: Python, mut trees: Vec<Tree>) -> PyResult<Self> {
        let node_counts = trees.iter().map(|tree| tree.nodes.len() as u32);
        let roots = node_counts.scan(0, |end, count| Some(std::mem::replace(end, *end + count)));
        Ok(Self {
            roots: PyArray1::from_iter(py, roots).unbind(),
            nodes: concatenate_field(py, &mut trees, |tree| &mut tree.nodes)?,
            class_weights: concatenate_field(py, &mut trees, |tree| &mut tree.class_weights)?,
            split_levels: concatenate_field(py, &mut trees, |tree| &mut tree.split_levels)?,
        })
    }
}

/// Moves one field of all `trees` to an array. Each part is freed as soon as it has been copied.
fn concatenate_field<T: Element + Pod>(
    py: Python,
    trees: &mut [Tree],
    get_field: impl Fn(&mut Tree) -> &mut Vec<T>,
) -> PyResult<Py<PyArray1<T>>> {
    let length: usize = trees.iter_mut().map(|tree| get_field(tree).len()).sum();
    let mut array = OutputArray::new(py, length)?;
    let mut start = 0;
    for tree in trees {
        let part = std::mem::take(get_field(tree));
        array.as_mut_slice()[start..][..part.len()].copy_from_slice(&part);
        start += part.len();
    }
    Ok(array.into_array().unbind())
}

/// The attributes of Python's `GrowthOptions`.
#[derive(FromPyObject)]
pub struct GrowthOptions {
    class_count: usize,
    is_categorical: Vec<bool>,
    criterion: Criterion,
    max_depth: usize,
    min_leaf_rows: usize,
}

impl GrowthOptions {
    /// Ranks `training_data`, and calls `grow` with the result.
    fn run_on_ranks<T: Send>(
        &self,
        training_data: &TrainingData,
        grow: impl FnOnce(&Job, &RankedData, TreeOptions) -> Result<T> + Send,
    ) -> PyResult<T> {
        let Self { class_count, ref is_categorical, criterion, max_depth, min_leaf_rows } = *self;
        let options = TreeOptions { criterion: criterion.into(), max_depth, min_leaf_rows };
        training_data.run(FOREST_PASSES, |job, x, labels, weights| {
            let data = RankedData::new(job, x, labels, &weights, class_count, is_categorical)?;
            grow(job, &data, options)
        })
    }
}

/// A pruned tree, and the pruning path of the unpruned tree.
#[pyclass(frozen, get_all, module = "oddsmith._oddsmith")]
pub struct PrunedTree {
    trees: Py<GrownTrees>,
    ccp_alphas: Vec<f64>,
    leaf_counts: Vec<usize>,
}

#[pyfunction]
#[pyo3(signature = (training_data, options, *, ccp_alpha))]
pub fn grow_tree(
    py: Python,
    training_data: TrainingData,
    options: GrowthOptions,
    ccp_alpha: f64,
) -> PyResult<PrunedTree> {
    let (tree, path) = options.run_on_ranks(&training_data, |job, data, options| {
        tree::prune_tree(job, tree::grow_tree(job, data, options)?, ccp_alpha)
    })?;
    let trees = Py::new(py, GrownTrees::new(py, vec![tree])?)?;
    Ok(PrunedTree { trees, ccp_alphas: path.alphas, leaf_counts: path.leaf_counts })
}

#[pyfunction]
#[pyo3(signature = (training_data, options, *, tree_count, max_features, seed, is_count_table))]
pub fn grow_forest(
    py: Python,
    training_data: TrainingData,
    options: GrowthOptions,
    tree_count: usize,
    max_features: usize,
    seed: u64,
    is_count_table: bool,
) -> PyResult<GrownTrees> {
    let forest_options = ForestOptions { tree_count, max_features, seed, is_count_table };
    let trees = options.run_on_ranks(&training_data, |job, data, options| {
        tree::grow_forest(job, data, options, forest_options)
    })?;
    GrownTrees::new(py, trees)
}

#[pyfunction]
#[pyo3(signature = (trees, *, feature_count))]
pub fn compute_feature_importances<'py>(
    py: Python<'py>,
    trees: TreeArrays,
    feature_count: usize,
) -> PyResult<FloatVector<'py>> {
    let trees = trees.as_trees()?;
    let mut array = OutputArray::new(py, feature_count)?;
    let importances = array.as_mut_slice();
    run(py, trees.nodes.len(), |job| tree::compute_feature_importances(job, trees, importances))?;
    Ok(array.into_array())
}

#[pyfunction]
#[pyo3(signature = (training_data, *, class_count))]
pub fn is_count_table(training_data: TrainingData, class_count: usize) -> PyResult<bool> {
    training_data.run(COUNT_TABLE_PASSES, |job, x, labels, weights| {
        tree::is_count_table(job, x, labels, &weights, class_count)
    })
}

#[pyfunction]
pub fn has_unequal_weights(py: Python, weights: Array) -> PyResult<bool> {
    let weights = view_column(&weights, weights.len())?;
    run(py, weights.row_count(), |job| tree::has_unequal_weights(job, &weights))
}

/// The relative weight of each row, and the fields of each class's `ClassWeightSummary`.
#[pyclass(frozen, get_all, module = "oddsmith._oddsmith")]
pub struct FactoredWeights {
    relative_weights: Py<PyArray1<f64>>,
    row_counts: Py<PyArray1<i64>>,
    log_means: Py<PyArray1<f64>>,
    squared_deviation_sums: Py<PyArray1<f64>>,
}

#[pyfunction]
#[pyo3(signature = (weights, *, class_indices, class_count))]
pub fn factor_weights(
    py: Python,
    weights: Array,
    class_indices: Array,
    class_count: usize,
) -> PyResult<FactoredWeights> {
    let weights = view_column(&weights, weights.len())?;
    let class_indices = view_labels(&class_indices)?;
    let mut array = OutputArray::new(py, weights.row_count())?;
    let relative_weights = array.as_mut_slice();
    let classes = run(py, weights.row_count(), |job| {
        tree::factor_weights(job, &weights, class_indices, class_count, relative_weights)
    })?;
    let row_counts = classes.iter().map(|class| class.row_count as i64);
    let log_means = classes.iter().map(|class| class.log_mean);
    let squared_deviation_sums = classes.iter().map(|class| class.squared_deviation_sum);
    Ok(FactoredWeights {
        relative_weights: array.into_array().unbind(),
        row_counts: PyArray1::from_iter(py, row_counts).unbind(),
        log_means: PyArray1::from_iter(py, log_means).unbind(),
        squared_deviation_sums: PyArray1::from_iter(py, squared_deviation_sums).unbind(),
    })
}

/// The coefficients of a [`Calibration`].
#[pyclass(frozen, get_all, module = "oddsmith._oddsmith")]
pub struct ForestCalibration {
    slope: f64,
    vote_slope: f64,
    biases: Vec<f64>,
}

#[pymethods]
impl ForestCalibration {
    #[new]
    #[pyo3(signature = (*, slope, vote_slope, biases))]
    fn new(slope: f64, vote_slope: f64, biases: Vec<f64>) -> Self {
        Self { slope, vote_slope, biases }
    }
}

impl From<&ForestCalibration> for Calibration {
    fn from(value: &ForestCalibration) -> Self {
        Self { slopes: [value.slope, value.vote_slope], biases: value.biases.clone() }
    }
}

#[pyfunction]
#[pyo3(signature = (terms, *, class_indices, weights))]
pub fn fit_forest_calibration(
    py: Python,
    terms: Bound<PyArray3<f64>>,
    class_indices: Bound<PyArray1<u32>>,
    weights: FloatVector,
) -> PyResult<ForestCalibration> {
    let terms = view_items::<f64>(terms.as_untyped())?.as_chunks().0;
    let class_indices = view_items(class_indices.as_untyped())?;
    let weights = view_items(weights.as_untyped())?;
    let Calibration { slopes: [slope, vote_slope], biases } =
        run(py, CALIBRATION_PASSES * terms.len(), |job| {
            tree::fit_calibration(job, terms, class_indices, weights)
        })?;
    Ok(ForestCalibration { slope, vote_slope, biases })
}

/// Packed trees. The models that it creates refer to them without a copy.
#[pyclass(frozen, module = "oddsmith._oddsmith")]
pub struct Forest(Arc<tree::Forest>);

#[pymethods]
impl Forest {
    #[new]
    #[pyo3(signature = (trees, *, feature_count, class_frequencies, smoothing, is_calibrated))]
    fn new(
        py: Python,
        trees: TreeArrays,
        feature_count: usize,
        class_frequencies: Vec<f64>,
        smoothing: f64,
        is_calibrated: bool,
    ) -> PyResult<Self> {
        let trees = trees.as_trees()?;
        let forest = run(py, trees.nodes.len(), |job| {
            tree::Forest::new(
                job,
                trees,
                feature_count,
                class_frequencies,
                smoothing,
                is_calibrated,
            )
        })?;
        Ok(Self(Arc::new(forest)))
    }

    #[pyo3(signature = (*, calibration))]
    fn make_model(&self, calibration: Option<&ForestCalibration>) -> PyResult<Model> {
        Ok(Model::new(ForestModel::new(Arc::clone(&self.0), calibration.map(Calibration::from))?))
    }

    fn make_imported_model(&self, py: Python, trees: TreeArrays) -> PyResult<Model> {
        let trees = trees.as_trees()?;
        run(py, trees.nodes.len(), |job| {
            ForestModel::from_imported(job, Arc::clone(&self.0), trees).map(Model::new)
        })
    }

    #[pyo3(signature = (training_data, *, seed, is_count_table, calibration))]
    fn make_out_of_bag_model(
        &self,
        training_data: TrainingData,
        seed: u64,
        is_count_table: bool,
        calibration: Option<&ForestCalibration>,
    ) -> PyResult<Model> {
        let model = ForestModel::new(Arc::clone(&self.0), calibration.map(Calibration::from))?;
        let in_bag = training_data.run(FOREST_PASSES, |job, x, _, weights| {
            InBagMasks::new(job, seed, self.0.tree_count(), x.row_count(), &weights, is_count_table)
        })?;
        Ok(Model::new(model.into_out_of_bag(in_bag)))
    }

    #[pyo3(signature = (training_data, *, seed, row_indices, features))]
    fn compute_calibration_terms<'py>(
        &self,
        py: Python<'py>,
        training_data: TrainingData,
        seed: u64,
        row_indices: Array,
        features: Table,
    ) -> PyResult<Bound<'py, PyArray3<f64>>> {
        let features = features.view()?;
        let row_indices = view_items(&row_indices)?;
        let mut array = OutputArray::new(py, [features.row_count(), self.0.class_count(), 2])?;
        let terms = array.as_mut_slice().as_chunks_mut().0;
        training_data.run(FOREST_PASSES, |job, x, _, weights| {
            let in_bag =
                InBagMasks::new(job, seed, self.0.tree_count(), x.row_count(), &weights, false)?
                    .select_rows(job, row_indices)?;
            self.0.compute_calibration_terms(job, &features, &in_bag, terms)
        })?;
        Ok(array.into_array())
    }
}
