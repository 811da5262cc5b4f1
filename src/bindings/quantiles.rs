//! Quantiles of the distributions that intervals and guarantees need.

use pyo3::prelude::*;

use super::runtime::run;
use crate::math::random;

#[pyfunction]
#[pyo3(signature = (probability, *, degrees_of_freedom))]
pub fn compute_t_quantile(py: Python, probability: f64, degrees_of_freedom: f64) -> PyResult<f64> {
    run(py, 0, |_| random::compute_t_quantile(probability, degrees_of_freedom))
}

#[pyfunction]
#[pyo3(signature = (tail_probability, *, trial_count, success_probability))]
pub fn compute_binomial_quantile(
    py: Python,
    tail_probability: f64,
    trial_count: u64,
    success_probability: f64,
) -> PyResult<u64> {
    run(py, 0, |_| {
        random::count_binomial_tail_outcomes(trial_count, success_probability, tail_probability)
    })
}
