//! Minimizes Firth's (1993) objective, which is not convex, from several initial points.
//!
//! The penalty favors a large Fisher information, to which a high-leverage row contributes most
//! when its score is near 0. So each such row can create two local optima: one where its score is
//! large, and one where shrunken coefficients keep it near the decision boundary. A descent from
//! zero always converges to the second, even if that fits all other rows badly.

use super::newton::{COARSE_TOLERANCE, FINAL_TOLERANCE, compute_warm_start};
use super::objective::{HessianKind, Penalty, Point, Problem};
use super::qr_newton::{MAX_CHOLESKY_OUTLIER_RATIO, minimize_with_fallback};
use crate::error::{Error, Result};

// Values of the objective and of `l2` in these constants are multiples of `Penalty::firth`.

/// The `l2` of the first initial point under separation.
const INITIAL_RIDGE_L2: f64 = 0.1;
/// The `l2` of the second. A separating column's optimal coefficient may be huge in its robust
/// unit.
const WEAK_RIDGE_L2: f64 = 1e-9;
/// The ratio of successive points in `shrink_initial_point`.
const SHRINKAGE_FACTOR: f64 = 0.7;
/// The decrease in the objective that distinguishes a better point from the same one.
const MIN_IMPROVEMENT: f64 = 1e-6;
/// The maximum number of restarts from one optimum. Each moves one row to the decision boundary.
const MAX_LEVERAGE_RESTARTS: usize = 4;
/// The |score| up to which a row is already near the decision boundary.
const MAX_BOUNDARY_SCORE: f64 = 3.0;
/// The estimated gain above which a restart is tried. It is negative because the estimate is
/// coarse.
const MIN_ESTIMATED_GAIN: f64 = -2.0;
/// The search makes one improvement per term, but at most this many for a diagonal factor: each
/// costs a fit to all rows and moves only one level.
const MAX_LEVEL_IMPROVEMENTS: usize = 16;

/// A row that a restart may move to the decision boundary.
struct RestartCandidate {
    row: usize,
    estimated_gain: f64,
    /// score / (x' I⁻¹ x). Subtracting this multiple of I⁻¹ x from the coefficients zeroes the
    /// score.
    step_length: f64,
}

/// Returns the coefficients of the best optimum found. `mle` is `None` if the classes are
/// separated.
pub fn minimize_with_restarts(problem: &Problem, mle: Option<Vec<f64>>) -> Result<Vec<f64>> {
    let design = problem.design;
    let is_separated = mle.is_none();
    let start = mle.map_or_else(|| fit_ridge(problem, INITIAL_RIDGE_L2), Ok);
    let first_result =
        start.and_then(|start| minimize_with_fallback(problem, start, FINAL_TOLERANCE));
    let mut best = match first_result {
        Err(Error::NoConvergence)
            if design.compute_outlier_ratio() <= MAX_CHOLESKY_OUTLIER_RATIO =>
        {
            minimize_with_fallback(problem, problem.fit_null_model(), FINAL_TOLERANCE)?
        }
        result => result?,
    };
    if is_separated {
        let start = fit_ridge(problem, WEAK_RIDGE_L2)
            .and_then(|ridge| shrink_initial_point(problem, ridge));
        try_restart(problem, &mut best, start)?;
    }
    let max_improvement_count =
        design.count_corner_terms() + design.diagonal_term_count.min(MAX_LEVEL_IMPROVEMENTS);
    'search: for _ in 0..max_improvement_count {
        for start in generate_leverage_restarts(problem, &best)? {
            if try_restart(problem, &mut best, Ok(start))? {
                continue 'search;
            }
        }
        break;
    }
    if is_separated {
        try_restart(problem, &mut best, Ok(problem.fit_null_model()))?;
    }
    Ok(best.coefficients)
}

/// Returns initial points near `point` that each move one more row to the decision boundary, in
/// descending order of the estimated gain.
fn generate_leverage_restarts(problem: &Problem, point: &Point) -> Result<Vec<Vec<f64>>> {
    let Problem { job, design, penalty, .. } = *problem;
    let Some(root) = &point.leverage_root else { return Ok(Vec::new()) };
    let scores = design.multiply_matrix(job, problem.as_matrix(&point.coefficients))?;
    let whitened_rows = design.multiply_matrix(job, root.as_ref())?;
    let weights = design.iter_blocks().flat_map(|block| block.weights);
    let mut candidates = Vec::new();
    for (row, (&score, &weight)) in scores.col_as_slice(0).iter().zip(weights).enumerate() {
        let score_variance = whitened_rows.row(row).squared_norm_l2();
        // The increase in ln det I from this row at p = 1/2, minus the other rows' added deviance.
        let information_gain = (weight * score_variance / (4.0 * penalty.firth)).ln_1p();
        let estimated_gain = information_gain - score * score / score_variance;
        if weight > 0.0 && score.abs() > MAX_BOUNDARY_SCORE && estimated_gain > MIN_ESTIMATED_GAIN {
            candidates.push(RestartCandidate {
                row,
                estimated_gain,
                step_length: score / score_variance,
            });
        }
    }
    candidates.sort_by(|a, b| b.estimated_gain.total_cmp(&a.estimated_gain));
    candidates.dedup_by_key(|candidate| candidate.estimated_gain);

    let corner_term_count = design.count_corner_terms();
    let compute_initial_point = |&RestartCandidate { row, step_length, .. }: &RestartCandidate| {
        let whitened = whitened_rows.row(row);
        let mut direction =
            root.get(.., ..corner_term_count) * whitened.get(..corner_term_count).transpose();
        // Of the last column of `root`, only the entry of this row's level applies.
        let block = design.get_block(row / design.block_row_count);
        if let Some(term) = block.get_diagonal_term(row % design.block_row_count) {
            direction[term] += root[(term, corner_term_count)] * whitened[corner_term_count];
        }
        point.coefficients.iter().zip(direction.iter()).map(|(b, d)| b - step_length * d).collect()
    };
    Ok(candidates.iter().take(MAX_LEVERAGE_RESTARTS).map(compute_initial_point).collect())
}

/// Returns the optimum under an `l2` penalty in robust units, which is convex and does not favor
/// high-leverage rows.
fn fit_ridge(problem: &Problem, l2: f64) -> Result<Vec<f64>> {
    let design = &problem.design.to_robust_units()?;
    let penalty = Penalty { l2: l2 * problem.penalty.firth, ..Penalty::default() };
    let ridge = Problem { design, penalty, ..*problem };
    let optimum = minimize_with_fallback(&ridge, compute_warm_start(&ridge)?, FINAL_TOLERANCE)?;
    let entries = optimum.coefficients.iter().zip(&problem.design.terms);
    Ok(entries.map(|(coefficient, term)| coefficient / term.select_robust_unit()).collect())
}

/// Scales `start` down while the objective decreases. If every score is large, rounding error
/// dominates the gradient.
fn shrink_initial_point(problem: &Problem, start: Vec<f64>) -> Result<Vec<f64>> {
    let mut point = problem.evaluate_point(start, HessianKind::Full)?;
    loop {
        let shrunken = point.coefficients.iter().map(|value| SHRINKAGE_FACTOR * value).collect();
        let next = problem.evaluate_point(shrunken, HessianKind::Full)?;
        if !is_improvement(problem, &next, &point) {
            return Ok(point.coefficients);
        }
        point = next;
    }
}

/// Replaces `best` if the optimum from `start` is better, and returns whether it did. A restart
/// that does not converge is skipped.
fn try_restart(problem: &Problem, best: &mut Point, start: Result<Vec<f64>>) -> Result<bool> {
    let result = start.and_then(|start| {
        let coarse = minimize_with_fallback(problem, start, COARSE_TOLERANCE)?;
        let is_better = is_improvement(problem, &coarse, best);
        if is_better {
            *best = minimize_with_fallback(problem, coarse.coefficients, FINAL_TOLERANCE)?;
        }
        Ok(is_better)
    });
    match result {
        Err(Error::NoConvergence) => Ok(false),
        result => result,
    }
}

fn is_improvement(problem: &Problem, candidate: &Point, best: &Point) -> bool {
    candidate.value < best.value - MIN_IMPROVEMENT * problem.penalty.firth
}

#[cfg(test)]
mod tests {
    use super::super::test_data::{Dataset, assert_all_close, create_job};
    use super::*;

    /// In a saturated model, Firth's estimate is the MLE after adding 1/2 to each cell.
    #[track_caller]
    fn assert_half_added_to_cells(counts: [[f64; 2]; 2], penalty: Penalty) {
        let estimate = Dataset::from_table(&counts).fit_estimate(&create_job(1), penalty);
        let log_odds =
            counts.map(|[negatives, positives]| ((positives + 0.5) / (negatives + 0.5)).ln());
        let expected = [log_odds[0], log_odds[1] - log_odds[0]];
        assert_all_close(estimate.coefficients.col_as_slice(0), &expected, 1e-9);
    }

    #[test]
    fn requested_firth_estimate_adds_half_to_each_cell() {
        let penalty = Penalty { firth: 1.0, ..Penalty::default() };
        assert_half_added_to_cells([[9.0, 3.0], [2.0, 5.0]], penalty);
    }

    #[test]
    fn empty_cell_falls_back_to_firth_estimate() {
        assert_half_added_to_cells([[9.0, 3.0], [0.0, 5.0]], Penalty::default());
    }
}
