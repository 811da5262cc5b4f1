//! Class moments, and the statistics that Gaussian models derive from them.

use numpy::{PyArray1, PyArray2, PyArrayMethods, PyUntypedArrayMethods};
use pyo3::prelude::*;

use super::arrays::{FloatMatrix, FloatVector, TrainingData, to_numpy};
use super::enums::python_enum;
use super::runtime::run;
use crate::error::check_argument;
use crate::math::linalg::{Mat, SPAN_TOLERANCE};
use crate::models::gaussian::{self, CovarianceOptions, SampleSize};
use crate::runtime::memory::check_available_memory;
use crate::stats::moments::{self, MomentsState};

python_enum!(ScatterType for moments::ScatterType { Diagonal, Pooled, PerClass });

impl From<moments::ScatterType> for ScatterType {
    fn from(scatter_type: moments::ScatterType) -> Self {
        match scatter_type {
            moments::ScatterType::Diagonal => Self::Diagonal,
            moments::ScatterType::Pooled => Self::Pooled,
            moments::ScatterType::PerClass => Self::PerClass,
        }
    }
}

#[pymethods]
impl ScatterType {
    #[getter]
    fn name(&self) -> &'static str {
        match self {
            Self::Diagonal => "DIAGONAL",
            Self::Pooled => "POOLED",
            Self::PerClass => "PER_CLASS",
        }
    }

    fn __reduce__<'py>(&self, py: Python<'py>) -> PyResult<impl IntoPyObject<'py> + use<'py>> {
        Ok((py.import("builtins")?.getattr("getattr")?, (py.get_type::<Self>(), self.name())))
    }
}

/// `MomentsState` as a Python dictionary.
#[derive(FromPyObject, IntoPyObject)]
#[pyo3(from_item_all)]
struct StateDict<'py> {
    scatter_type: ScatterType,
    column_count: usize,
    class_count: usize,
    max_weight: f64,
    has_integer_weights: bool,
    max_abs: FloatVector<'py>,
    weight_sums: FloatVector<'py>,
    pair_weight_sums: FloatVector<'py>,
    mean_high: FloatVector<'py>,
    mean_low: FloatVector<'py>,
    scatter: FloatVector<'py>,
    factor: Option<Vec<FloatVector<'py>>>,
}

fn copy_vector(vector: &FloatVector) -> PyResult<Vec<f64>> {
    check_available_memory(vector.len().saturating_mul(size_of::<f64>()))?;
    Ok(vector.try_readonly()?.as_array().to_vec())
}

/// `gaussian::Relations` as arrays. `origins` has a scale and a center for each column.
#[pyclass(frozen, get_all, module = "oddsmith._oddsmith")]
pub struct LinearRelations {
    origins: Py<PyArray2<f64>>,
    coefficients: Py<PyArray2<f64>>,
    expected_residuals: Py<PyArray2<f64>>,
    separation: f64,
}

#[pyclass(frozen, module = "oddsmith._oddsmith")]
pub struct Moments(pub moments::Moments);

impl Moments {
    /// Estimates the values that an operation reads. Factored moments may have to become dense.
    pub fn estimate_work(&self) -> usize {
        if self.is_factored() { self.0.column_count().pow(2) } else { self.0.scatter.len() }
    }

    /// Estimates the reads per feature value in a pass over rows, which also updates the scatter.
    fn estimate_pass_count(&self) -> usize {
        1 + self.estimate_work() / self.0.column_count()
    }
}

#[pymethods]
impl Moments {
    #[new]
    #[pyo3(signature = (scatter_type, *, column_count, class_count, is_factored=false))]
    fn new(
        scatter_type: ScatterType,
        column_count: usize,
        class_count: usize,
        is_factored: bool,
    ) -> PyResult<Self> {
        let scatter_type = scatter_type.into();
        Ok(Self(moments::Moments::new(scatter_type, column_count, class_count, is_factored)?))
    }

    #[staticmethod]
    fn from_state(state: StateDict) -> PyResult<Self> {
        let factor = state.factor.map(|factor| factor.iter().map(copy_vector).collect());
        Ok(Self(moments::Moments::from_state(MomentsState {
            scatter_type: state.scatter_type.into(),
            column_count: state.column_count,
            class_count: state.class_count,
            max_weight: state.max_weight,
            has_integer_weights: state.has_integer_weights,
            max_abs: copy_vector(&state.max_abs)?,
            weight_sums: copy_vector(&state.weight_sums)?,
            pair_weight_sums: copy_vector(&state.pair_weight_sums)?,
            mean_high: copy_vector(&state.mean_high)?,
            mean_low: copy_vector(&state.mean_low)?,
            scatter: copy_vector(&state.scatter)?,
            factor: factor.transpose()?,
        })?))
    }

    fn to_state<'py>(&self, py: Python<'py>) -> PyResult<StateDict<'py>> {
        let state = self.0.to_state()?;
        let to_vector = |values: Vec<f64>| PyArray1::from_vec(py, values);
        Ok(StateDict {
            scatter_type: state.scatter_type.into(),
            column_count: state.column_count,
            class_count: state.class_count,
            max_weight: state.max_weight,
            has_integer_weights: state.has_integer_weights,
            max_abs: to_vector(state.max_abs),
            weight_sums: to_vector(state.weight_sums),
            pair_weight_sums: to_vector(state.pair_weight_sums),
            mean_high: to_vector(state.mean_high),
            mean_low: to_vector(state.mean_low),
            scatter: to_vector(state.scatter),
            factor: state.factor.map(|factor| factor.into_iter().map(to_vector).collect()),
        })
    }

    fn __reduce__<'py>(&self, py: Python<'py>) -> PyResult<(Bound<'py, PyAny>, (StateDict<'py>,))> {
        Ok((py.get_type::<Self>().getattr("from_state")?, (self.to_state(py)?,)))
    }

    #[getter]
    fn scatter_type(&self) -> ScatterType {
        self.0.get_dense_scatter_type().into()
    }

    #[getter]
    pub fn column_count(&self) -> usize {
        self.0.column_count()
    }

    #[getter]
    pub fn class_count(&self) -> usize {
        self.0.class_count()
    }

    #[getter]
    fn is_factored(&self) -> bool {
        self.0.factor.is_some()
    }

    #[getter]
    fn max_abs<'py>(&self, py: Python<'py>) -> FloatVector<'py> {
        PyArray1::from_slice(py, &self.0.max_abs)
    }

    #[getter]
    fn weight_sums<'py>(&self, py: Python<'py>) -> FloatVector<'py> {
        PyArray1::from_slice(py, &self.0.weight_sums)
    }

    fn with_rows(&self, training_data: TrainingData) -> PyResult<Self> {
        training_data.run(self.estimate_pass_count(), |job, x, labels, weights| {
            self.0.with_rows(job, x, labels, weights).map(Self)
        })
    }

    fn merge(&self, py: Python, other: &Self) -> PyResult<Self> {
        run(py, self.estimate_work(), |job| self.0.merge(job, &other.0).map(Self))
    }

    #[pyo3(signature = (new_indices, *, class_count))]
    fn reindex_classes(
        &self,
        py: Python,
        new_indices: Vec<usize>,
        class_count: usize,
    ) -> PyResult<Self> {
        run(py, self.0.scatter.len(), |_| {
            self.0.reindex_classes(class_count, &new_indices).map(Self)
        })
    }

    fn to_dense(&self, py: Python) -> PyResult<Self> {
        check_argument(self.is_factored(), "to_dense requires factored moments")?;
        run(py, self.estimate_work(), |job| self.0.to_dense(job).map(Self))
    }

    fn compute_sample_size(&self) -> f64 {
        SampleSize::from_all_classes(&self.0).row_count
    }

    fn compute_means<'py>(&self, py: Python<'py>) -> PyResult<FloatMatrix<'py>> {
        to_numpy(py, &self.0.compute_means())
    }

    fn compute_sds<'py>(&self, py: Python<'py>) -> PyResult<FloatMatrix<'py>> {
        to_numpy(py, &self.0.compute_sds())
    }

    #[pyo3(signature = (class_index, *, is_unbiased, shrinkage=Vec::new(), has_pooled_target=false))]
    fn compute_covariance<'py>(
        &self,
        py: Python<'py>,
        class_index: usize,
        is_unbiased: bool,
        shrinkage: Vec<f64>,
        has_pooled_target: bool,
    ) -> PyResult<FloatMatrix<'py>> {
        let options = CovarianceOptions { is_unbiased, shrinkage: &shrinkage, has_pooled_target };
        let covariance = run(py, self.estimate_work(), |job| {
            options.to_covariances(&self.0).compute_raw_matrix(job, class_index)
        })?;
        to_numpy(py, &covariance)
    }

    #[pyo3(signature = (columns, *, feature_count, tolerance=None))]
    fn compute_rank(
        &self,
        py: Python,
        columns: Vec<usize>,
        feature_count: usize,
        tolerance: Option<f64>,
    ) -> PyResult<usize> {
        let tolerance = tolerance.unwrap_or(SPAN_TOLERANCE);
        run(py, self.estimate_work(), |job| {
            gaussian::compute_pooled_rank(job, &self.0, &columns, feature_count, tolerance)
        })
    }

    #[pyo3(signature = (*, by_class))]
    fn find_relations(&self, py: Python, by_class: bool) -> PyResult<Option<LinearRelations>> {
        gaussian::check_dense_matrices(&self.0)?;
        let relations =
            run(py, self.estimate_work(), |job| gaussian::find_relations(job, &self.0, by_class))?;
        let Some(relations) = relations else { return Ok(None) };
        let origins = Mat::from_fn(self.0.column_count(), 2, |column, index| {
            let origin = relations.origins[column];
            [origin.scale, origin.center][index]
        });
        let convert_matrix = |matrix: &Mat| to_numpy(py, matrix).map(Bound::unbind);
        Ok(Some(LinearRelations {
            origins: convert_matrix(&origins)?,
            coefficients: convert_matrix(&relations.weights)?,
            expected_residuals: convert_matrix(&relations.expected_residuals)?,
            separation: relations.separation,
        }))
    }

    fn sum_fourth_powers(&self, training_data: TrainingData) -> PyResult<Vec<f64>> {
        training_data.run(self.estimate_pass_count(), |job, x, labels, weights| {
            gaussian::sum_fourth_powers(job, &self.0, x, labels, weights)
        })
    }

    fn estimate_ledoit_wolf(&self, py: Python, fourth_power_sums: Vec<f64>) -> PyResult<Vec<f64>> {
        run(py, self.estimate_work(), |job| {
            gaussian::estimate_ledoit_wolf_shrinkage(job, &self.0, &fourth_power_sums)
        })
    }

    fn bound_shrinkage(&self, shrinkage: f64) -> Vec<f64> {
        gaussian::bound_shrinkage(&self.0, shrinkage)
    }
}
