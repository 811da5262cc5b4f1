//! Newton's method with QR steps, for outliers and extreme weights that make the Hessian too
//! ill-conditioned for a Cholesky factorization.
//!
//! A step size here is a value of `compute_max_margin_change`, because an outlier's margin can keep
//! growing while the coefficients barely change.

use super::arrowhead::Layout;
use super::givens::compute_newton_step;
use super::line_search::run_line_search;
use super::margins::{are_margins_accurate, compute_max_margin_change};
use super::newton::{SolverStatus, minimize_newton};
use super::objective::{HessianKind, Point, Problem};
use super::vector::{add_scaled, scale_vector};
use crate::error::{Error, Result};

/// The maximum outlier ratio at which the convergence of `minimize_newton` is reliable.
pub const MAX_CHOLESKY_OUTLIER_RATIO: f64 = 1e5;
/// The maximum size of a step without a line search. The quadratic model is accurate within it.
const MAX_UNCHECKED_STEP_SIZE: f64 = 1e-3;
/// The size to which longer steps are scaled down before the line search.
const MAX_STEP_SIZE: f64 = 30.0;
/// With more consecutive small steps that do not shrink, the steps are rounding error.
const MAX_STALL_COUNT: usize = 8;
/// The maximum `Layout::corner_size` for QR steps under an l2 penalty. A row costs its square.
const MAX_PENALIZED_QR_COEFFICIENTS: usize = 500;
const MAX_STEP_COUNT: usize = 1000;

/// Minimizes under Firth's or an l2 penalty, by QR steps if `minimize_newton` is unreliable or
/// fails.
pub fn minimize_with_fallback(problem: &Problem, start: Vec<f64>, tolerance: f64) -> Result<Point> {
    let design = problem.design;
    // A sufficiently large `l2` bounds the condition number despite the outliers.
    let is_l2_negligible = || {
        let max_square = design.terms.iter().map(|term| term.max_abs.powi(2)).fold(0.0, f64::max);
        problem.penalty.l2 * MAX_CHOLESKY_OUTLIER_RATIO.powi(2)
            < max_square * design.compute_effective_row_weight()
    };
    let can_use_qr = problem.has_firth_penalty()
        || Layout::new(design, problem.output_count).corner_size() <= MAX_PENALIZED_QR_COEFFICIENTS;
    if can_use_qr
        && design.compute_outlier_ratio() > MAX_CHOLESKY_OUTLIER_RATIO
        && is_l2_negligible()
    {
        return minimize_qr_newton(problem, start, tolerance);
    }
    match minimize_newton(problem, start.clone(), None, tolerance) {
        Err(Error::NoConvergence) if can_use_qr => minimize_qr_newton(problem, start, tolerance),
        result => result.map(|(point, _)| point),
    }
}

/// Returns the point of `run_qr_newton` if it has converged, and otherwise `Error::NoConvergence`.
pub fn minimize_qr_newton(problem: &Problem, start: Vec<f64>, tolerance: f64) -> Result<Point> {
    let (point, status) = run_qr_newton(problem, start, tolerance)?;
    if status == SolverStatus::Converged { Ok(point) } else { Err(Error::NoConvergence) }
}

/// Takes Newton steps from `start` until their size is at most `tolerance`. `l1` must be 0.
pub fn run_qr_newton(
    problem: &Problem,
    start: Vec<f64>,
    tolerance: f64,
) -> Result<(Point, SolverStatus)> {
    let Problem { job, design, .. } = *problem;
    let l1_strengths = vec![0.0; problem.count_coefficients()];
    let mut point = problem.evaluate_point(start, HessianKind::Full)?;
    let mut min_step_size = MAX_UNCHECKED_STEP_SIZE;
    let mut stall_count = 0;
    for step_count in 0..MAX_STEP_COUNT {
        let mut step =
            compute_newton_step(problem, &point, point.get_level_multipliers(step_count))?;
        let coefficients = problem.as_matrix(&point.coefficients);
        let step_size =
            compute_max_margin_change(job, design, coefficients, problem.as_matrix(&step))?;
        if !step_size.is_finite() || !are_margins_accurate(job, design, coefficients)? {
            break;
        }
        if problem.is_unpenalized() && point.min_margin > 0.0 {
            return Ok((point, SolverStatus::Separated));
        }
        if step_size > MAX_UNCHECKED_STEP_SIZE {
            scale_vector(&mut step, (MAX_STEP_SIZE / step_size).min(1.0));
            let next = run_line_search(problem, &point, &step, &l1_strengths, HessianKind::Full)?;
            if next.coefficients == point.coefficients {
                break;
            }
            point = next;
            min_step_size = MAX_UNCHECKED_STEP_SIZE;
            stall_count = 0;
            continue;
        }
        add_scaled(&mut point.coefficients, 1.0, &step);
        stall_count = if step_size < min_step_size { 0 } else { stall_count + 1 };
        min_step_size = min_step_size.min(step_size);
        if step_size <= tolerance || stall_count > MAX_STALL_COUNT {
            return Ok((point, SolverStatus::Converged));
        }
        point = problem.evaluate_point(point.coefficients, HessianKind::Full)?;
    }
    Ok((point, SolverStatus::NotConverged))
}

#[cfg(test)]
mod tests {
    use super::super::Penalty;
    use super::super::newton::FINAL_TOLERANCE;
    use super::super::test_data::{Dataset, assert_all_close, create_job};
    use super::*;

    #[test]
    fn optimum_matches_newton_solver() {
        let job = &create_job(1);
        let design = Dataset::generate(60, &[0, 0], 3).build_design(job);
        let problem = &Problem::new(job, &design, Penalty::default());
        let (expected, status) =
            minimize_newton(problem, problem.fit_null_model(), None, FINAL_TOLERANCE).unwrap();
        assert_eq!(status, SolverStatus::Converged);
        let actual =
            minimize_qr_newton(problem, problem.fit_null_model(), FINAL_TOLERANCE).unwrap();
        assert_all_close(&actual.coefficients, &expected.coefficients, 1e-10);
    }

    #[test]
    fn correctly_classified_outlier_does_not_change_slopes() {
        let job = &create_job(1);
        let mut dataset = Dataset::generate(60, &[0, 0], 2);
        dataset.weights[1] = 0.0;
        let expected = dataset.fit_estimate(job, Penalty::default());
        // Row 1 has label 1, and the slope of column 0 is positive, so the row's loss is 0.
        dataset.weights[1] = 1.0;
        dataset.columns[0][1] = 1e12;
        let actual = dataset.fit_estimate(job, Penalty::default());
        assert!(actual.separating_sets.is_empty());
        let expected_slopes = &expected.coefficients.col_as_slice(0)[1..];
        assert_all_close(&actual.coefficients.col_as_slice(0)[1..], expected_slopes, 1e-8);
    }
}
