//! Fitting and applying calibrators, and rank scores.

use std::sync::Arc;

use numpy::{PyArray1, PyReadonlyArray1, PyUntypedArrayMethods};
use pyo3::prelude::*;

use super::arrays::{Array, FloatVector, OutputArray, Table, view_column};
use super::curve::{Curve, map_scores};
use super::runtime::run;
use crate::calibration::rank_scores::{self, RankCalibrator};
use crate::calibration::{self, Knots, LogOddsCalibrator};

/// Reads the attributes of a Python `LogisticLine`.
#[derive(FromPyObject)]
struct LogisticLine {
    center: f64,
    scale: f64,
    slope: f64,
    intercept: f64,
}

#[pyclass(frozen, module = "oddsmith._oddsmith")]
pub struct ScoreMap(pub Arc<calibration::ScoreMap>);

#[pymethods]
impl ScoreMap {
    #[new]
    #[pyo3(signature = (*, knots=None, knot_values=None, line=None))]
    fn new(
        knots: Option<PyReadonlyArray1<f64>>,
        knot_values: Option<PyReadonlyArray1<f64>>,
        line: Option<LogisticLine>,
    ) -> PyResult<Self> {
        let knots = knots.zip(knot_values).map(|(scores, values)| {
            Knots::new(scores.as_array().to_vec(), values.as_array().to_vec())
        });
        let line = line.map(|LogisticLine { center, scale, slope, intercept }| {
            calibration::LogisticLine { center, scale, slope, intercept }
        });
        Ok(Self(Arc::new(calibration::ScoreMap { knots: knots.transpose()?, line })))
    }

    fn apply<'py>(&self, scores: Array<'py>) -> PyResult<FloatVector<'py>> {
        map_scores(&scores, |job, scores, output| self.0.apply(job, scores, output))
    }
}

type StoredVector = Py<PyArray1<f64>>;

#[pyclass(frozen, get_all, module = "oddsmith._oddsmith")]
pub struct PlattSolution {
    /// The center, scale, slope and intercept, as a model file stores them.
    line: Option<[f64; 4]>,
    knots: Option<StoredVector>,
    knot_values: Option<StoredVector>,
}

#[pyfunction]
#[pyo3(signature = (curve, *, sample_sizes))]
pub fn fit_platt(py: Python, curve: &Curve, sample_sizes: [f64; 2]) -> PyResult<PlattSolution> {
    let map = curve.run(py, |job, thresholds, counts| {
        calibration::fit_platt(job, thresholds, counts, sample_sizes)
    })?;
    let convert = |values: &[f64]| PyArray1::from_slice(py, values).unbind();
    Ok(PlattSolution {
        line: map.line.map(|line| [line.center, line.scale, line.slope, line.intercept]),
        knots: map.knots.as_ref().map(|knots| convert(knots.scores())),
        knot_values: map.knots.as_ref().map(|knots| convert(knots.values())),
    })
}

#[pyclass(frozen, get_all, module = "oddsmith._oddsmith")]
pub struct LikelihoodRatioSolution {
    knots: StoredVector,
    log_ratios: StoredVector,
    pooled_densities: StoredVector,
}

#[pyfunction]
#[pyo3(signature = (curve, *, sample_sizes))]
pub fn fit_likelihood_ratio(
    py: Python,
    curve: &Curve,
    sample_sizes: [f64; 2],
) -> PyResult<LikelihoodRatioSolution> {
    let fit = curve.run(py, |job, thresholds, counts| {
        calibration::fit_likelihood_ratio(job, thresholds, counts, sample_sizes)
    })?;
    let convert = |values| PyArray1::from_vec(py, values).unbind();
    Ok(LikelihoodRatioSolution {
        knots: convert(fit.knots),
        log_ratios: convert(fit.log_ratios),
        pooled_densities: convert(fit.pooled_densities),
    })
}

#[pyfunction]
pub fn bound_class_counts(class_totals: [f64; 2]) -> [f64; 2] {
    calibration::bound_class_counts(class_totals)
}

#[pyfunction]
#[pyo3(signature = (weights, *, is_positive, class_totals))]
pub fn compute_effective_sizes(
    weights: Array,
    is_positive: Array,
    class_totals: [f64; 2],
) -> PyResult<[f64; 2]> {
    let (py, row_count) = (weights.py(), weights.len());
    let (weights, is_positive) =
        (view_column(&weights, row_count)?, view_column(&is_positive, row_count)?);
    run(py, row_count, |_| {
        Ok(calibration::compute_effective_sizes(&weights, &is_positive, class_totals))
    })
}

/// The calibration stage of a plan.
#[pyclass(frozen, module = "oddsmith._oddsmith")]
pub struct Calibrator(pub Arc<dyn calibration::Calibrator>);

#[pymethods]
impl Calibrator {
    #[staticmethod]
    #[pyo3(signature = (score_map, *, min_log_odds, max_log_odds, positive_class))]
    fn from_log_odds_map(
        score_map: &ScoreMap,
        min_log_odds: f64,
        max_log_odds: f64,
        positive_class: usize,
    ) -> PyResult<Self> {
        let map = Arc::clone(&score_map.0);
        Ok(Self(Arc::new(LogOddsCalibrator::new(
            map,
            min_log_odds..=max_log_odds,
            positive_class,
        )?)))
    }

    #[staticmethod]
    #[pyo3(signature = (*, positive_class))]
    fn from_rank_scores(positive_class: usize) -> PyResult<Self> {
        Ok(Self(Arc::new(RankCalibrator::new(positive_class)?)))
    }
}

#[pyfunction]
#[pyo3(signature = (probabilities, log_probabilities, *, class_index))]
pub fn compute_rank_scores<'py>(
    py: Python<'py>,
    probabilities: Table,
    log_probabilities: Table,
    class_index: usize,
) -> PyResult<FloatVector<'py>> {
    let (probabilities, logs) = (probabilities.view()?, log_probabilities.view()?);
    let mut array = OutputArray::new(py, probabilities.row_count())?;
    let scores = array.as_mut_slice();
    run(py, scores.len(), |job| {
        rank_scores::compute_rank_scores(job, &probabilities, &logs, class_index, scores)
    })?;
    Ok(array.into_array())
}

#[pyfunction]
pub fn is_saturated(rank_score: f64) -> bool {
    rank_scores::is_saturated(rank_score)
}

#[pyfunction]
pub fn convert_rank_score_to_probability(rank_score: f64) -> f64 {
    rank_scores::convert_to_probability(rank_score)
}
