//! Boosted trees.

use numpy::{PyArray1, PyArrayMethods};
use pyo3::prelude::*;

use super::arrays::view_items;
use super::plan::Model;
use super::runtime::run;
use super::tree::TreeArrays;
use crate::models::tree::{BoostedModel, LinearLeafArrays};
use crate::predict::ScoreLink;

/// The attributes of Python's `LinearLeaves`.
#[derive(FromPyObject)]
pub struct LinearLeaves<'py> {
    intercepts: Bound<'py, PyArray1<f64>>,
    term_counts: Bound<'py, PyArray1<u32>>,
    features: Bound<'py, PyArray1<u32>>,
    coefficients: Bound<'py, PyArray1<f64>>,
}

impl LinearLeaves<'_> {
    fn as_arrays(&self) -> PyResult<LinearLeafArrays<'_>> {
        Ok(LinearLeafArrays {
            intercepts: view_items(self.intercepts.as_untyped())?,
            term_counts: view_items(self.term_counts.as_untyped())?,
            features: view_items(self.features.as_untyped())?,
            coefficients: view_items(self.coefficients.as_untyped())?,
        })
    }
}

#[pyfunction]
#[pyo3(signature = (
    trees, *, feature_count, base_scores, is_one_vs_rest, score_scale, is_float32,
    decision_threshold, linear_leaves
))]
#[expect(clippy::too_many_arguments)]
pub fn make_boosted_model(
    py: Python,
    trees: TreeArrays,
    feature_count: usize,
    base_scores: Vec<f64>,
    is_one_vs_rest: bool,
    score_scale: f64,
    is_float32: bool,
    decision_threshold: f64,
    linear_leaves: Option<LinearLeaves>,
) -> PyResult<Model> {
    let trees = trees.as_trees()?;
    let linear_leaves = linear_leaves.as_ref().map(LinearLeaves::as_arrays).transpose()?;
    let link = ScoreLink::new(base_scores.len(), is_one_vs_rest, score_scale, decision_threshold)?;
    run(py, trees.nodes.len(), |job| {
        if is_float32 {
            BoostedModel::<f32>::new(job, trees, feature_count, &base_scores, link, linear_leaves)
                .map(Model::new)
        } else {
            BoostedModel::<f64>::new(job, trees, feature_count, &base_scores, link, linear_leaves)
                .map(Model::new)
        }
    })
}
