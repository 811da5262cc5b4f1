//! Statistics of columns.

use pyo3::prelude::*;

use super::arrays::{
    Array, FloatVector, OutputArray, Table, view_column, view_items, view_labels,
    view_optional_column,
};
use super::runtime::run;
use crate::stats::{means, row_losses};

#[pyfunction]
#[pyo3(signature = (values, *, weights=None))]
pub fn compute_mean(py: Python, values: Array, weights: Option<Array>) -> PyResult<f64> {
    let row_count = values.len()?;
    let (values, weights) =
        (view_column(&values, row_count)?, view_optional_column(&weights, row_count)?);
    run(py, row_count, |_| means::compute_mean(&values, weights.as_ref()))
}

#[pyclass(frozen, get_all, module = "oddsmith._oddsmith")]
pub struct MeanEstimate {
    mean: f64,
    standard_error: f64,
}

#[pyfunction]
pub fn estimate_mean(py: Python, values: Array) -> PyResult<MeanEstimate> {
    let values = view_column(&values, values.len()?)?;
    let estimate = run(py, values.row_count(), |_| means::estimate_mean(&values))?;
    Ok(MeanEstimate { mean: estimate.mean, standard_error: estimate.standard_error })
}

#[pyfunction]
#[pyo3(signature = (values, *, indices, size))]
pub fn sum_by_index<'py>(
    values: Array<'py>,
    indices: Array,
    size: usize,
) -> PyResult<FloatVector<'py>> {
    let (py, indices) = (values.py(), view_items(&indices)?);
    let values = view_column(&values, indices.len())?;
    let mut array = OutputArray::new(py, size)?;
    let sums = array.as_mut_slice();
    sums.fill(0.0);
    run(py, indices.len(), |_| means::sum_by_index(&values, indices, sums))?;
    Ok(array.into_array())
}

#[pyfunction]
#[pyo3(signature = (probabilities, codes, *, class_index))]
pub fn compute_squared_errors<'py>(
    probabilities: Table,
    codes: Array<'py>,
    class_index: Option<usize>,
) -> PyResult<FloatVector<'py>> {
    let (probabilities, labels) = (probabilities.view()?, view_labels(&codes)?);
    let classes = class_index.map_or(0..probabilities.column_count(), |class| class..class + 1);
    let mut array = OutputArray::new(codes.py(), labels.row_count())?;
    let errors = array.as_mut_slice();
    run(codes.py(), errors.len() * classes.len(), |_| {
        row_losses::compute_squared_errors(&probabilities, labels, classes, errors)
    })?;
    Ok(array.into_array())
}
