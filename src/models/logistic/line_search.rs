//! Backtracking line search with quadratic interpolation (Nocedal and Wright, 2006, chapter 3).
//!
//! For a displacement d from b, and the l1 penalty P, it accepts the first step length with
//!
//! ```text
//! f(b + d) - f(b) + ΔP <= ARMIJO_CONSTANT * (gradient' d + ΔP),    ΔP = P(b + d) - P(b)
//! ```

use super::newton::FINAL_TOLERANCE;
use super::objective::{HessianKind, Point, Problem};
use super::vector::subtract_vectors;
use crate::error::{Error, Result};
use crate::math::linalg::dot;

/// The fraction of the first-order decrease that a step must achieve.
const ARMIJO_CONSTANT: f64 = 1e-4;
/// Enough trials to shrink a step across the exponent range of `f64`.
const MAX_TRIAL_COUNT: usize = 500;
/// The safeguards on the interpolated ratio of two successive step lengths.
const MIN_BACKTRACKING_RATIO: f64 = 0.1;
const MAX_BACKTRACKING_RATIO: f64 = 0.5;
/// The cap on `compute_relative_step_size` after a rejected trial. Along a direction without
/// curvature, a step can be hundreds of orders of magnitude too long.
const MAX_RETRY_STEP_SIZE: f64 = 1e3;
/// The rounding error of f, relative to |f| plus the total weight.
const OBJECTIVE_RELATIVE_ERROR: f64 = 1e-12;

/// Returns the accepted point along `step` from `start`, with at least `hessian_kind` of its
/// Hessian. `l1_strengths` has the l1 penalty of each coefficient.
pub fn run_line_search(
    problem: &Problem,
    start: &Point,
    step: &[f64],
    l1_strengths: &[f64],
    hessian_kind: HessianKind,
) -> Result<Point> {
    let current = &start.coefficients;
    let objective_error = estimate_objective_error(problem, start);
    let mut step_length = 1.0;
    for trial_index in 0..MAX_TRIAL_COUNT {
        let candidate = Vec::from_iter(current.iter().zip(step).map(|(b, s)| b + step_length * s));
        let displacement = subtract_vectors(&candidate, current);
        let l1_change: f64 = (0..l1_strengths.len())
            .map(|j| l1_strengths[j] * (candidate[j].abs() - current[j].abs()))
            .sum();
        // The first trial is usually accepted, so only that pass also computes the Hessian.
        let trial_kind = if trial_index == 0 { hessian_kind } else { HessianKind::None };
        let trial = problem.evaluate_point(candidate, trial_kind)?;

        let linear_change = dot(&start.gradient, &displacement);
        let mut actual_change = trial.value - start.value;
        if actual_change.abs() <= objective_error {
            // The difference is rounding error, so integrate the gradient by the trapezoidal rule.
            actual_change = (linear_change + dot(&trial.gradient, &displacement)) / 2.0;
        }
        let step_size = compute_relative_step_size(problem, &displacement, current);
        let has_sufficient_decrease =
            actual_change + l1_change <= ARMIJO_CONSTANT * (linear_change + l1_change);
        if has_sufficient_decrease || step_size <= FINAL_TOLERANCE {
            // Backtracking indicates an inaccurate Hessian, so a due update is not skipped.
            return if trial.hessian_kind < hessian_kind {
                problem.evaluate_point(trial.coefficients, hessian_kind)
            } else {
                Ok(trial)
            };
        }

        let interpolated_ratio =
            -0.5 * (linear_change + l1_change) / (actual_change - linear_change);
        // Unlike `clamp`, this maps NaN to the minimum.
        let ratio = if interpolated_ratio > MIN_BACKTRACKING_RATIO {
            interpolated_ratio.min(MAX_BACKTRACKING_RATIO)
        } else {
            MIN_BACKTRACKING_RATIO
        };
        step_length *= ratio.min(MAX_RETRY_STEP_SIZE / step_size);
    }
    Err(Error::NoConvergence)
}

/// Returns the maximum of |step| m / (1 + |coefficient| m), where m is the term's `max_abs`. It is
/// the largest change in a term's contribution to a score: absolute if that is small, otherwise
/// relative.
pub fn compute_relative_step_size(problem: &Problem, step: &[f64], coefficients: &[f64]) -> f64 {
    let entries = step.iter().zip(coefficients).zip(problem.design.terms.iter().cycle());
    let sizes = entries.map(|((change, coefficient), term)| {
        change.abs() * term.max_abs / (1.0 + coefficient.abs() * term.max_abs)
    });
    sizes.max_by(f64::total_cmp).unwrap_or(0.0)
}

/// Returns a bound on the rounding error of `point.value`. The error in an outlier's score is
/// proportional to the largest contribution to that score.
fn estimate_objective_error(problem: &Problem, point: &Point) -> f64 {
    let entries = point.coefficients.iter().zip(problem.design.terms.iter().cycle());
    let max_contribution = entries.map(|(b, term)| b.abs() * term.max_abs).fold(0.0, f64::max);
    let row_error = OBJECTIVE_RELATIVE_ERROR + f64::EPSILON * max_contribution;
    OBJECTIVE_RELATIVE_ERROR * point.value.abs() + row_error * problem.design.sum_weights()
}
