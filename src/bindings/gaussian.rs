//! LDA, QDA, naive Bayes and normal densities.

use numpy::ndarray::{CowArray, IxDyn};
use numpy::{PyArray1, PyArray2, PyReadonlyArray2, PyReadonlyArrayDyn};
use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;

use super::arrays::{FloatMatrix, TrainingData, to_numpy};
use super::moments::Moments;
use super::plan::{LevelEffectArrays, Model, convert_level_effects};
use super::runtime::run;
use crate::math::linalg::build_matrix;
use crate::models::gaussian::{
    self, Classifier, CovarianceOptions, LinearDiscriminant, ResidualColumns, RowMajorArray,
};

/// The number of matrix entries that count as one value in a work estimate.
const ENTRIES_PER_WORK_UNIT: usize = 32;

/// The attributes of Python's `ResidualColumns`.
#[derive(FromPyObject)]
struct ResidualArrays<'py> {
    /// A scale and a center for each feature.
    origins: PyReadonlyArray2<'py, f64>,
    coefficients: PyReadonlyArray2<'py, f64>,
    moments: Bound<'py, Moments>,
}

/// The log odds of the second class against the first, as x'Ax + b'x + c.
#[pyclass(frozen, get_all, module = "oddsmith._oddsmith")]
pub struct LogOdds {
    quadratic: Py<PyArray2<f64>>,
    linear: Py<PyArray1<f64>>,
    constant: f64,
}

#[pyclass(frozen, module = "oddsmith._oddsmith")]
pub struct GaussianClassifier {
    classifier: Classifier,
    feature_count: usize,
    class_count: usize,
    /// An estimate of the values that scoring one row reads.
    work_per_row: usize,
}

impl GaussianClassifier {
    fn get_discriminant(&self) -> PyResult<&LinearDiscriminant> {
        match &self.classifier {
            Classifier::Linear(discriminant) => Ok(discriminant),
            _ => Err(PyTypeError::new_err("this method requires a pooled covariance")),
        }
    }
}

#[pymethods]
impl GaussianClassifier {
    #[new]
    #[pyo3(signature = (moments, *, priors, is_unbiased, shrinkage, has_pooled_target, residuals))]
    fn new(
        moments: &Bound<Moments>,
        priors: Vec<f64>,
        is_unbiased: bool,
        shrinkage: Vec<f64>,
        has_pooled_target: bool,
        residuals: Option<ResidualArrays>,
    ) -> PyResult<Self> {
        let py = moments.py();
        let moments = moments.get();
        let options = CovarianceOptions { is_unbiased, shrinkage: &shrinkage, has_pooled_target };
        let residual_views = residuals.as_ref().map(|arrays| {
            (arrays.moments.get(), arrays.origins.as_array(), arrays.coefficients.as_array())
        });
        let classifier = run(py, moments.estimate_work(), |job| {
            let residuals = match residual_views {
                None => None,
                Some((extended_moments, origins, coefficients)) => Some(ResidualColumns {
                    moments: &extended_moments.0,
                    units: origins.column(0).to_vec(),
                    weights: build_matrix(job, coefficients.dim(), |i, j| coefficients[(i, j)])?,
                }),
            };
            Classifier::from_moments(job, &moments.0, &options, &priors, residuals.as_ref())
        })?;
        let entry_count = moments.0.scatter.len() + moments.0.count_factor_entries();
        Ok(Self {
            classifier,
            feature_count: moments.column_count(),
            class_count: moments.class_count(),
            work_per_row: moments.column_count() + entry_count / ENTRIES_PER_WORK_UNIT,
        })
    }

    #[getter]
    fn rank(&self) -> usize {
        self.classifier.get_rank()
    }

    #[pyo3(signature = (*, level_effects))]
    fn make_model(&self, level_effects: LevelEffectArrays) -> PyResult<Model> {
        let effects = convert_level_effects(level_effects, self.feature_count, self.class_count)?;
        Ok(Model(self.classifier.to_model(effects)))
    }

    fn make_projection_model(&self, py: Python) -> PyResult<Model> {
        let discriminant = self.get_discriminant()?;
        run(py, self.work_per_row, |_| discriminant.compute_projection().map(Model::new))
    }

    fn compute_log_odds(&self, py: Python) -> PyResult<LogOdds> {
        let log_odds =
            run(py, self.feature_count.pow(2), |job| self.classifier.compute_log_odds(job))?;
        Ok(LogOdds {
            quadratic: to_numpy(py, &log_odds.quadratic)?.unbind(),
            linear: PyArray1::from_vec(py, log_odds.linear).unbind(),
            constant: log_odds.constant,
        })
    }

    fn compute_coefficients<'py>(&self, py: Python<'py>) -> PyResult<FloatMatrix<'py>> {
        let (coefficients, _) = self.get_discriminant()?.linear.on_raw_columns();
        to_numpy(py, &coefficients)
    }

    fn compute_intercepts<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyArray1<f64>>> {
        let (_, intercepts) = self.get_discriminant()?.linear.on_raw_columns();
        Ok(PyArray1::from_iter(py, intercepts.col(0).iter().copied()))
    }
}

/// `training_data` has one feature column, which holds the level codes.
#[pyfunction]
#[pyo3(signature = (training_data, *, level_count, class_count))]
pub fn sum_level_weights<'py>(
    training_data: TrainingData<'py>,
    level_count: usize,
    class_count: usize,
) -> PyResult<FloatMatrix<'py>> {
    let sums = training_data.run(1, |job, x, labels, weights| {
        gaussian::sum_level_weights(
            job,
            &x.get_column(0),
            labels,
            weights,
            level_count,
            class_count,
        )
    })?;
    to_numpy(training_data.py(), &sums)
}

/// Views the result of `as_standard_layout`, which is always contiguous.
fn view_row_major<'a>(array: &'a CowArray<f64, IxDyn>) -> RowMajorArray<'a> {
    RowMajorArray { shape: array.shape(), values: array.as_slice().unwrap_or_default() }
}

/// The models of one normal distribution.
#[pyclass(frozen, get_all, module = "oddsmith._oddsmith")]
pub struct NormalModels {
    /// Scores the log density.
    density: Py<Model>,
    /// Scores minus half the squared Mahalanobis distance.
    distance: Py<Model>,
}

#[pyfunction]
pub fn make_normal_models(
    py: Python,
    mean: Vec<f64>,
    covariance: PyReadonlyArrayDyn<f64>,
) -> PyResult<NormalModels> {
    let covariance = covariance.as_array();
    let density = run(py, covariance.len(), |job| {
        gaussian::make_normal_density(job, &mean, &view_row_major(&covariance.as_standard_layout()))
    })?;
    Ok(NormalModels {
        distance: Py::new(py, Model::new(density.to_unnormalized()))?,
        density: Py::new(py, Model::new(density))?,
    })
}

#[pyfunction]
#[pyo3(signature = (*, peaks, centers, scales, offsets))]
pub fn make_density_model(
    peaks: Vec<f64>,
    centers: PyReadonlyArrayDyn<f64>,
    scales: PyReadonlyArrayDyn<f64>,
    offsets: PyReadonlyArrayDyn<f64>,
) -> PyResult<Model> {
    Ok(Model(gaussian::make_density_model(
        &peaks,
        &view_row_major(&centers.as_array().as_standard_layout()),
        &view_row_major(&scales.as_array().as_standard_layout()),
        &view_row_major(&offsets.as_array().as_standard_layout()),
    )?))
}
