//! Logistic regression, and the linear model that scores with its coefficients.

use numpy::{PyArray2, PyReadonlyArray2};
use pyo3::prelude::*;

use super::arrays::{TrainingData, to_numpy};
use super::plan::{LevelEffectArrays, Model, convert_level_effects};
use crate::error::{check_argument, check_values};
use crate::math::affine::{AffineMap, ColumnScaler};
use crate::math::linalg::Mat;
use crate::models::logistic::{self, Design, Penalty, SeparatingSet};
use crate::predict::{Linear, WithLevelEffects};

/// A rough count of the solver's passes over the features.
const FIT_PASS_COUNT: usize = 100;

#[pyclass(frozen, get_all, module = "oddsmith._oddsmith")]
pub struct LogisticSolution {
    origins: Py<PyArray2<f64>>,
    coefficients: Py<PyArray2<f64>>,
    standard_errors: Option<Py<PyArray2<f64>>>,
    separating_sets: Vec<SeparatingSet>,
}

#[pyfunction]
#[pyo3(signature = (training_data, *, class_count, level_counts, has_intercept, l1=0.0, l2=0.0, firth=false))]
pub fn fit_logistic(
    training_data: TrainingData,
    class_count: usize,
    level_counts: Vec<usize>,
    has_intercept: bool,
    l1: f64,
    l2: f64,
    firth: bool,
) -> PyResult<LogisticSolution> {
    let penalty = Penalty { l1, l2, firth: firth.into() };
    let (origins, estimate) = training_data.run(FIT_PASS_COUNT, |job, x, labels, weights| {
        check_values(weights.max_weight > 0.0)?;
        let rows = logistic::TrainingData {
            x,
            labels,
            class_count,
            level_counts: &level_counts,
            has_intercept,
        };
        let design = Design::new(job, &rows, &weights)?;
        let origins = Mat::from_fn(design.term_count(), 2, |term, index| {
            let origin = design.terms[term].origin;
            [origin.scale, origin.center][index]
        });
        Ok((origins, logistic::fit_model(job, &rows, &weights, &design, penalty)?))
    })?;
    let convert = |matrix: &Mat| to_numpy(training_data.py(), matrix).map(Bound::unbind);
    Ok(LogisticSolution {
        origins: convert(&origins)?,
        coefficients: convert(&estimate.coefficients)?,
        standard_errors: estimate.standard_errors.as_ref().map(convert).transpose()?,
        separating_sets: estimate.separating_sets,
    })
}

/// The scores are `weights * (x * unit - center) + offsets`. `origins` has a unit and a center for
/// each column.
#[pyfunction]
#[pyo3(signature = (*, origins, weights, offsets, level_effects))]
pub fn make_linear_model(
    origins: PyReadonlyArray2<f64>,
    weights: PyReadonlyArray2<f64>,
    offsets: Vec<f64>,
    level_effects: LevelEffectArrays,
) -> PyResult<Model> {
    let (origins, weights) = (origins.as_array(), weights.as_array());
    let (class_count, feature_count) = weights.dim();
    check_argument(
        !weights.is_empty() && origins.dim() == (feature_count, 2) && offsets.len() == class_count,
        "origins and offsets must match the shape of weights",
    )?;
    let origins =
        origins.rows().into_iter().map(|row| ColumnScaler { scale: row[0], center: row[1] });
    let map = AffineMap::new(feature_count, |class, feature| weights[(class, feature)], offsets);
    Ok(Model::new(WithLevelEffects {
        numeric: Linear { origins: origins.collect(), map },
        categorical: convert_level_effects(level_effects, feature_count, class_count)?,
    }))
}
