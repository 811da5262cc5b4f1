//! Finds the maximum likelihood estimate (MLE), or determines that the classes are separated.
//!
//! Outliers and extreme weights can make the Hessian as singular as separation does. They can also
//! dominate the curvature in one direction, so that the solver appears to have converged. Neither
//! effect is evidence about separation: if the classes overlap in the inliers at equal weights,
//! they overlap in all rows, and the MLE exists. Then `qr_newton` finds it, or the fit returns
//! `Error::NoConvergence`.

use std::cell::LazyCell;
use std::ops::Range;

use super::arrowhead::{ArrowheadCholesky, InverseRoot};
use super::basis::Basis;
use super::design::{Design, OUTLIER_RATIO_THRESHOLD, TrainingData};
use super::givens::compute_covariance_root;
use super::margins::is_margin_decrease_bounded;
use super::newton::{FINAL_TOLERANCE, SolverStatus, compute_warm_start, minimize_newton};
use super::objective::{HessianKind, Point, Problem};
use super::qr_newton::{MAX_CHOLESKY_OUTLIER_RATIO, minimize_qr_newton, run_qr_newton};
use super::separation::find_separating_levels;
use crate::data::Weights;
use crate::error::{Error, Result};
use crate::math::linalg::RowRef;
use crate::runtime::Job;

/// The inlier limit of a second overlap test, in units of `robust_scale`. With heavy tails,
/// `OUTLIER_RATIO_THRESHOLD` may keep too few rows. Overlap in more rows is weaker evidence.
const RELAXED_INLIER_RATIO: f64 = 1e4 * OUTLIER_RATIO_THRESHOLD;
/// The inlier limit of `has_unbounded_direction`, in units of `robust_scale`.
const STRICT_INLIER_RATIO: f64 = 10.0;
/// In log odds: a direction is unbounded if one standard error along it increases some margin by
/// more than the first, and decreases none by more than the second.
const MIN_UNBOUNDED_MARGIN_INCREASE: f64 = 1e5;
const MAX_UNBOUNDED_MARGIN_DECREASE: f64 = 1e2;

pub enum LikelihoodOutcome {
    Maximized(EstimateWithCovariance),
    /// With the diverging coefficients, unless the separation was detected without a fit.
    Separated(Option<Vec<f64>>),
}

/// Coefficients, with the inverse of the Fisher information there as their covariance.
pub struct EstimateWithCovariance {
    pub coefficients: Vec<f64>,
    /// R, where R'R is the covariance, up to a shift that is common to all classes.
    pub covariance_root: InverseRoot,
}

impl EstimateWithCovariance {
    /// Computes the covariance at `coefficients`. `problem` must be unpenalized.
    pub fn new(problem: &Problem, coefficients: Vec<f64>) -> Result<Self> {
        if problem.design.is_well_scaled() {
            let point = problem.evaluate_point(coefficients, HessianKind::Full)?;
            return Self::from_point(problem.job, point);
        }
        Ok(Self { covariance_root: compute_covariance_root(problem, &coefficients)?, coefficients })
    }

    /// `point` must have its full Hessian.
    fn from_point(job: &Job, point: Point) -> Result<Self> {
        let cholesky = ArrowheadCholesky::new(job, &point.hessian_blocks[0])?;
        Ok(Self {
            coefficients: point.coefficients,
            covariance_root: cholesky.compute_inverse_root(job)?,
        })
    }

    /// Returns whether one standard error in some direction greatly increases an inlier's margin,
    /// and decreases none by much. The apparent maximum is then an artifact of rounding error.
    ///
    /// The inliers are those of `original_design`, the design before the change of basis.
    fn has_unbounded_direction(&self, problem: &Problem, original_design: &Design) -> Result<bool> {
        let Problem { job, design, .. } = *problem;
        let term_count = design.term_count();
        let inlier_mask = original_design.compute_inlier_mask(STRICT_INLIER_RATIO);
        let inlier_max_abs = design.compute_masked_max_abs(&inlier_mask);
        // Makes a standard error independent of the scale of the weights.
        let error_scale = design.compute_effective_row_weight().sqrt();

        // The direction is `row` of R, restricted to `terms`, with either sign.
        let is_unbounded = |row: RowRef, terms: Range<usize>| -> Result<bool> {
            let indices = terms.clone().flat_map(|term| (term..row.ncols()).step_by(term_count));
            let score_bound: f64 =
                indices.map(|j| row[j].abs() * inlier_max_abs[j % term_count]).sum();
            let is_decrease_bounded = |sign: f64, max_decrease: f64| {
                let direction = Vec::from_iter((0..row.ncols()).map(|j| {
                    if terms.contains(&(j % term_count)) {
                        sign * error_scale * row[j]
                    } else {
                        0.0
                    }
                }));
                let direction = problem.as_matrix(&direction);
                is_margin_decrease_bounded(job, design, direction, &inlier_mask, max_decrease)
            };
            if error_scale * score_bound > MIN_UNBOUNDED_MARGIN_INCREASE {
                for sign in [1.0, -1.0] {
                    if !is_decrease_bounded(-sign, MIN_UNBOUNDED_MARGIN_INCREASE)?
                        && is_decrease_bounded(sign, MAX_UNBOUNDED_MARGIN_DECREASE)?
                    {
                        return Ok(true);
                    }
                }
            }
            Ok(false)
        };
        for row in self.covariance_root.dense_rows.row_iter() {
            if is_unbounded(row, 0..term_count)? {
                return Ok(true);
            }
        }
        for row in self.covariance_root.level_rows.row_iter() {
            for term in design.count_corner_terms()..term_count {
                if is_unbounded(row, term..term + 1)? {
                    return Ok(true);
                }
            }
        }
        Ok(false)
    }
}

/// Maximizes the unpenalized likelihood. `design` must be built from `data`, and `basis` from
/// `design`. The resulting coefficients are in `basis`.
pub fn maximize_likelihood(
    job: &Job,
    data: &TrainingData,
    design: &Design,
    basis: &Basis,
) -> Result<LikelihoodOutcome> {
    let problem = &basis.build_problem(job, design);
    let outlier_ratio = design.compute_outlier_ratio();
    let has_outliers = design.has_outliers();
    let inliers =
        LazyCell::new(|| InlierSubset::try_new(job, data, design, OUTLIER_RATIO_THRESHOLD));
    let get_inliers = || inliers.as_ref().map(Option::as_ref).map_err(Error::clone);
    let has_overlap = |subset: Option<&InlierSubset>| {
        subset.map_or(Ok(false), |subset| subset.has_class_overlap(job, basis.rank()))
    };
    let has_relaxed_overlap =
        || has_overlap(InlierSubset::try_new(job, data, design, RELAXED_INLIER_RATIO)?.as_ref());
    let fit_by_qr = |start| {
        let (point, status) = run_qr_newton(problem, start, FINAL_TOLERANCE)?;
        Ok((EstimateWithCovariance::new(problem, point.coefficients)?, status))
    };

    // Outliers can make independent terms numerically collinear.
    let may_underestimate_rank =
        basis.rank() < design.term_count() && outlier_ratio > MAX_CHOLESKY_OUTLIER_RATIO;
    if may_underestimate_rank
        && get_inliers()?.is_some_and(|subset| subset.basis.rank() > basis.rank())
    {
        return Err(Error::NoConvergence);
    }
    if !find_separating_levels(job, data, design)?.is_empty() {
        return Ok(LikelihoodOutcome::Separated(None));
    }

    let (estimate, status) = match try_minimize_newton(problem, basis)? {
        Some((point, SolverStatus::Converged)) if !has_outliers => {
            return EstimateWithCovariance::from_point(job, point)
                .map(LikelihoodOutcome::Maximized);
        }
        Some((point, SolverStatus::Converged)) if outlier_ratio <= MAX_CHOLESKY_OUTLIER_RATIO => {
            (EstimateWithCovariance::from_point(job, point)?, SolverStatus::Converged)
        }
        Some((point, SolverStatus::Converged)) => fit_by_qr(point.coefficients)?,
        // From here on, the Newton solver has failed or has reported separation.
        _ if !design.is_well_scaled() && has_overlap(get_inliers()?)? => {
            let optimum = minimize_qr_newton(problem, problem.fit_null_model(), FINAL_TOLERANCE)?;
            let estimate = EstimateWithCovariance::new(problem, optimum.coefficients)?;
            return Ok(LikelihoodOutcome::Maximized(estimate));
        }
        Some((point, _)) if !has_outliers || !has_relaxed_overlap()? => {
            return Ok(LikelihoodOutcome::Separated(Some(point.coefficients)));
        }
        _ => fit_by_qr(problem.fit_null_model())?,
    };
    let is_spurious =
        estimate.has_unbounded_direction(problem, design)? && !has_overlap(get_inliers()?)?;
    if is_spurious || status == SolverStatus::Separated {
        Ok(LikelihoodOutcome::Separated(Some(estimate.coefficients)))
    } else if status == SolverStatus::Converged {
        Ok(LikelihoodOutcome::Maximized(estimate))
    } else {
        Err(Error::NoConvergence)
    }
}

/// Runs `minimize_newton`, and returns `None` instead of `Error::NoConvergence`.
fn try_minimize_newton(problem: &Problem, basis: &Basis) -> Result<Option<(Point, SolverStatus)>> {
    match minimize_newton(problem, compute_warm_start(problem)?, Some(&basis.gram), FINAL_TOLERANCE)
    {
        Err(Error::NoConvergence) => Ok(None),
        result => result.map(Some),
    }
}

/// The rows without an outlier, at equal weights.
struct InlierSubset {
    design: Design,
    basis: Basis,
}

impl InlierSubset {
    /// Selects the rows of `Design::compute_inlier_mask`. Returns `None` if some class has none.
    fn try_new(
        job: &Job,
        data: &TrainingData,
        full_design: &Design,
        max_ratio: f64,
    ) -> Result<Option<Self>> {
        let mask = full_design.compute_inlier_mask(max_ratio);
        let weights = Weights::new(job, Some(mask[..data.x.row_count()].into()))?;
        let design = match Design::new(job, data, &weights) {
            // The values are already validated, so a class has no weight.
            Err(Error::InvalidValue) => return Ok(None),
            result => result?,
        };
        Ok(Some(Self { basis: Basis::new(job, &design)?, design }))
    }

    /// Returns whether the subset has an MLE, and has `full_rank`, the rank of all rows.
    fn has_class_overlap(&self, job: &Job, full_rank: usize) -> Result<bool> {
        if self.basis.rank() != full_rank {
            return Ok(false);
        }
        let problem = self.basis.build_problem(job, &self.design);
        Ok(matches!(
            try_minimize_newton(&problem, &self.basis)?,
            Some((_, SolverStatus::Converged))
        ))
    }
}
