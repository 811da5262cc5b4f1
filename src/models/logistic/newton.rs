//! The main solver: a line-search Newton method with an approximate Hessian.
//!
//! `HessianSchedule` recomputes the Hessian whenever the passes without it have cost as much, so
//! this is Newton's method for few terms and L-BFGS for many.
//!
//! Without a penalty, the solver also detects separation. A Newton step that changes no score
//! proves that the optimum exists. A step that decreases no margin is a separating direction. A
//! direction in which the likelihood is too flat to locate an optimum in float64 counts as one too:
//! the Hessian is numerically singular, or so nearly singular that the iteration fails on a
//! well-scaled design. The magnitude of the coefficients is not a criterion.

use super::arrowhead::{Arrowhead, ArrowheadCholesky};
use super::hessian_approximation::{HessianApproximation, InitialHessian};
use super::hessian_schedule::HessianSchedule;
use super::l1_subproblem::{compute_subgradient, solve_l1_subproblem};
use super::line_search::{compute_relative_step_size, run_line_search};
use super::margins::is_separating_direction;
use super::objective::{HessianKind, Penalty, Point, Problem};
use super::vector::{add_scaled, negate_vector, scale_vector, subtract_vectors};
use crate::error::{Error, Result};
use crate::math::linalg::dot;
use crate::runtime::memory::check_available_memory;

// A step size is a value of `compute_relative_step_size`. A decrease is `Step::predicted_decrease`.

/// The size of the last step of a final fit.
pub const FINAL_TOLERANCE: f64 = 1e-9;
/// The size of the last step of a coarse fit, which only initializes another fit.
pub const COARSE_TOLERANCE: f64 = 1e-2;
/// The size of the last step of a final Firth fit. Convergence is then linear, not quadratic, so
/// the remaining error is nearly as large as the last step.
const FINAL_FIRTH_TOLERANCE: f64 = 1e-3 * FINAL_TOLERANCE;
/// The bound on the subgradient per unit weight at convergence, relative to the step tolerance.
const GRADIENT_TOLERANCE_RATIO: f64 = 1e-2;
/// The size below which a Newton step that does not shrink is a stall, caused by rounding error.
const MAX_STALL_STEP_SIZE: f64 = 1e-6;
/// With more stalls than this, the step size criterion counts as met.
const MAX_STALL_COUNT: usize = 6;

/// The iteration limits: for all steps, and for the Newton steps of a final and of a coarse fit.
const MAX_STEP_COUNT: usize = 20_000;
const MAX_NEWTON_STEP_COUNT: usize = 1000;
const MAX_COARSE_NEWTON_STEP_COUNT: usize = 40;

/// The maximum step size under Firth's penalty. For large scores that objective has a slope but no
/// curvature, so the Newton step is unbounded.
const MAX_FIRTH_STEP_SIZE: f64 = 2.0;
/// The secant pairs that are kept with a new Hessian under Firth's penalty, which is approximate.
const FIRTH_PAIR_COUNT: usize = 8;

/// The tolerance of the l1 subproblem, relative to the subgradient (the forcing term of an inexact
/// Newton method): with the full Hessian, and with an approximation.
const NEWTON_FORCING_TERM: f64 = 1e-4;
const QUASI_NEWTON_FORCING_TERM: f64 = 0.1;
/// The rounding error of a subgradient: per unit weight, and relative to `l1`.
const GRADIENT_ERROR_PER_WEIGHT: f64 = 1e-15;
const L1_RELATIVE_ERROR: f64 = 1e-12;

/// Classes that overlap by less than this fraction of a term's `robust_scale` count as separated.
const OVERLAP_TOLERANCE: f64 = 1e-10;
/// A Newton step that is larger than this, and whose decrease is smaller, may be a separating
/// direction.
const SEPARATION_TEST_THRESHOLD: f64 = 1e-4;
/// The step size above which the iteration has diverged.
const DIVERGENCE_STEP_SIZE: f64 = 1e9;
/// After this many Newton steps, a decrease below `STAGNATION_DECREASE` means stagnation.
const STAGNATION_STEP_COUNT: usize = 100;
const STAGNATION_DECREASE: f64 = 1e-15;
/// The pivot ratio below which the Hessian is singular, once the iteration has failed.
const SINGULAR_PIVOT_RATIO_AFTER_FAILURE: f64 = 1e-8;
/// The pivot ratio below which the Hessian is singular, once the decrease is below
/// `NEGLIGIBLE_DECREASE`.
const SINGULAR_PIVOT_RATIO: f64 = 1e-13;
const NEGLIGIBLE_DECREASE: f64 = 1e-9;
/// A singular Hessian indicates separation, not collinearity, if its pivot ratio is below this
/// fraction of the Gram matrix's.
const MAX_HESSIAN_TO_GRAM_PIVOT_RATIO: f64 = 1e-5;

/// The solver's memory, mostly the L-BFGS history.
const BYTES_PER_COEFFICIENT: usize = 400;
/// A warm start is fitted to one block of rows in this many.
const SUBSAMPLE_STRIDE: usize = 16;
/// The subsample size that makes a warm start accurate enough: in total, and per coefficient.
const MIN_SUBSAMPLE_ROW_COUNT: usize = 3000;
const MIN_SUBSAMPLE_ROWS_PER_COEFFICIENT: usize = 50;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SolverStatus {
    Converged,
    Separated,
    NotConverged,
}

/// Minimizes the objective of `problem`, including its l1 penalty, from `start`.
///
/// With the gradient g and the Hessian approximation B at b, each iteration computes
///
/// ```text
/// step = argmin over d of  g' d + d' B d / 2 + l1 |b + d|₁       (-B⁻¹ g if l1 = 0)
/// b   <- b + t step                                              (t from the line search)
/// ```
///
/// `gram` is the Gram matrix of the terms, if available. `tolerance` is `FINAL_TOLERANCE` or
/// `COARSE_TOLERANCE`. At the iteration limit, a final fit returns `Error::NoConvergence`, and a
/// coarse fit `SolverStatus::NotConverged`. Without a penalty, a converged point has its full
/// Hessian.
pub fn minimize_newton(
    problem: &Problem,
    start: Vec<f64>,
    gram: Option<&Arrowhead>,
    tolerance: f64,
) -> Result<(Point, SolverStatus)> {
    let is_unpenalized = problem.is_unpenalized();
    let mut solver = NewtonSolver::new(problem, start, gram, tolerance)?;
    loop {
        if is_unpenalized && solver.point.min_margin > 0.0 {
            return Ok((solver.point, SolverStatus::Separated));
        }
        solver.update_gradient_hessian()?;
        let step = solver.compute_step()?;
        solver.update_counters(&step);
        if is_unpenalized && solver.check_separation(&step)? {
            return Ok((solver.point, SolverStatus::Separated));
        }
        let has_converged = solver.check_convergence(&step);
        // Without a penalty, only a Newton step proves that the optimum exists.
        if has_converged && (step.is_newton || !is_unpenalized) {
            add_scaled(&mut solver.point.coefficients, 1.0, &step.direction);
            return Ok((solver.point, SolverStatus::Converged));
        }
        if solver.must_terminate(&step) {
            return if solver.is_final_fit() {
                Err(Error::NoConvergence)
            } else {
                Ok((solver.point, SolverStatus::NotConverged))
            };
        }
        let hessian_kind =
            if has_converged { HessianKind::Full } else { solver.schedule.select_next_kind() };
        solver.run_line_search(step, hessian_kind)?;
    }
}

/// Returns initial coefficients: a coarse fit to a subsample if there are many rows, which saves
/// the first passes over all of them, and otherwise the null model.
pub fn compute_warm_start(problem: &Problem) -> Result<Vec<f64>> {
    let design = problem.design;
    let subsample_row_count = design.count_blocks() * design.block_row_count / SUBSAMPLE_STRIDE;
    let min_row_count = (MIN_SUBSAMPLE_ROWS_PER_COEFFICIENT * problem.count_coefficients())
        .max(MIN_SUBSAMPLE_ROW_COUNT);
    if subsample_row_count < min_row_count {
        return Ok(problem.fit_null_model());
    }
    let subsample = design.subsample_blocks(SUBSAMPLE_STRIDE)?;
    if subsample.class_weights.contains(&0.0) {
        return Ok(problem.fit_null_model());
    }
    let weight_fraction = subsample.sum_weights() / design.sum_weights();
    let penalty = Penalty {
        l1: problem.penalty.l1 * weight_fraction,
        l2: problem.penalty.l2 * weight_fraction,
        firth: 0.0,
    };
    let subproblem = Problem { design: &subsample, penalty, ..*problem };
    match minimize_newton(&subproblem, problem.fit_null_model(), None, COARSE_TOLERANCE) {
        Ok((point, SolverStatus::Converged)) => Ok(point.coefficients),
        Err(Error::Interrupted) => Err(Error::Interrupted),
        _ => Ok(problem.fit_null_model()),
    }
}

/// A step before the line search.
struct Step {
    direction: Vec<f64>,
    /// See `compute_relative_step_size`.
    size: f64,
    /// -g' `direction` per unit weight. For a Newton step, this is the squared Newton decrement.
    predicted_decrease: f64,
    /// Whether the step uses the full Hessian of the current point.
    is_newton: bool,
}

/// The state of `minimize_newton`.
struct NewtonSolver<'a> {
    problem: &'a Problem<'a>,
    gram: Option<&'a Arrowhead>,
    tolerance: f64,
    total_weight: f64,
    /// The l1 penalty of each coefficient.
    l1_strengths: Vec<f64>,
    schedule: HessianSchedule,
    hessian: HessianApproximation,
    point: Point,
    /// The maximum norm of the minimum-norm subgradient at `point`; of the gradient if `l1` is 0.
    subgradient_norm: f64,
    step_count: usize,
    newton_step_count: usize,
    stall_count: usize,
    /// The minimum size of the Newton steps that were small enough to be stalls.
    min_step_size: f64,
}

impl<'a> NewtonSolver<'a> {
    fn new(
        problem: &'a Problem,
        start: Vec<f64>,
        gram: Option<&'a Arrowhead>,
        tolerance: f64,
    ) -> Result<Self> {
        let coefficient_count = problem.count_coefficients();
        check_available_memory(BYTES_PER_COEFFICIENT * coefficient_count)?;
        let get_l1_strength =
            |index| if problem.is_penalized_coefficient(index) { problem.penalty.l1 } else { 0.0 };
        let mut schedule = HessianSchedule::new(problem, gram.is_some());
        Ok(Self {
            problem,
            gram,
            tolerance,
            total_weight: problem.design.sum_weights(),
            l1_strengths: (0..coefficient_count).map(get_l1_strength).collect(),
            hessian: HessianApproximation::new(approximate_null_hessian(problem, gram)),
            point: problem.evaluate_point(start, schedule.select_next_kind())?,
            schedule,
            subgradient_norm: f64::INFINITY,
            step_count: 0,
            newton_step_count: 0,
            stall_count: 0,
            min_step_size: f64::INFINITY,
        })
    }

    /// Updates `subgradient_norm` and `hessian` from the derivatives in `point`.
    fn update_gradient_hessian(&mut self) -> Result<()> {
        let Self { problem, ref point, .. } = *self;
        let entries = point.coefficients.iter().zip(&point.gradient).zip(&self.l1_strengths);
        self.subgradient_norm = entries
            .map(|((&coefficient, &gradient), &l1)| {
                compute_subgradient(coefficient, gradient, l1).abs()
            })
            .fold(0.0, f64::max);
        match point.hessian_kind {
            HessianKind::None => {}
            HessianKind::Sketch => {
                let initial = InitialHessian::from_sketches(
                    problem.job,
                    &point.sketches,
                    problem.penalty.l2,
                )?;
                self.hessian.replace_initial(initial, 0);
            }
            HessianKind::BlockDiagonal | HessianKind::Full => {
                let initial = InitialHessian::BlockDiagonal(point.hessian_blocks.clone());
                let kept_pair_count =
                    if problem.has_firth_penalty() { FIRTH_PAIR_COUNT } else { 0 };
                self.hessian.replace_initial(initial, kept_pair_count);
            }
        }
        self.hessian.level_multipliers =
            point.get_level_multipliers(self.newton_step_count).to_vec();
        Ok(())
    }

    /// Minimizes the quadratic model plus the l1 penalty.
    fn compute_step(&mut self) -> Result<Step> {
        let Self { problem, ref point, .. } = *self;
        let l1 = problem.penalty.l1;
        let is_newton = point.hessian_kind == HessianKind::Full;
        let mut direction = if l1 > 0.0 {
            let forcing_term =
                if is_newton { NEWTON_FORCING_TERM } else { QUASI_NEWTON_FORCING_TERM };
            let rounding_error =
                GRADIENT_ERROR_PER_WEIGHT * self.total_weight + L1_RELATIVE_ERROR * l1;
            let tolerance = (self.subgradient_norm * forcing_term).max(rounding_error);
            let minimizer = solve_l1_subproblem(
                problem.job,
                &self.hessian,
                point,
                &self.l1_strengths,
                tolerance,
            )?;
            subtract_vectors(&minimizer, &point.coefficients)
        } else {
            let mut direction = negate_vector(&point.gradient);
            if !direction.is_empty() {
                self.hessian.solve_in_place(problem.job, &mut direction)?;
            }
            direction
        };
        problem.center_across_classes(&mut direction);
        Ok(Step {
            size: compute_relative_step_size(problem, &direction, &point.coefficients),
            predicted_decrease: -dot(&point.gradient, &direction) / self.total_weight,
            direction,
            is_newton,
        })
    }

    fn update_counters(&mut self, step: &Step) {
        self.step_count += 1;
        self.newton_step_count += usize::from(step.is_newton);
        let max_stall_size =
            if self.problem.has_firth_penalty() { FINAL_TOLERANCE } else { MAX_STALL_STEP_SIZE };
        if step.is_newton && step.size < max_stall_size {
            self.stall_count += usize::from(step.size >= self.min_step_size);
            self.min_step_size = self.min_step_size.min(step.size);
        }
    }

    /// Returns whether `step` is within the tolerance, or the Newton steps have stalled. Any step
    /// but a Newton step without l1 can be small because the model is inaccurate, so it also
    /// requires a small subgradient.
    fn check_convergence(&self, step: &Step) -> bool {
        let is_final_firth_fit = self.problem.has_firth_penalty() && self.is_final_fit();
        let step_tolerance =
            if is_final_firth_fit { FINAL_FIRTH_TOLERANCE } else { self.tolerance };
        let is_step_small = step.size <= step_tolerance || self.stall_count > MAX_STALL_COUNT;
        let is_step_exact = step.is_newton && self.problem.penalty.l1 == 0.0;
        let gradient_tolerance = GRADIENT_TOLERANCE_RATIO * self.tolerance * self.total_weight;
        is_step_small && (is_step_exact || self.subgradient_norm <= gradient_tolerance)
    }

    /// Returns whether the Hessian is singular or `step` is a separating direction.
    fn check_separation(&self, step: &Step) -> Result<bool> {
        let Problem { job, design, .. } = *self.problem;
        // A nearly singular Hessian amplifies rounding error, so that the steps diverge or
        // stagnate. Outliers and extreme weights have the same effect without separation.
        let has_stagnated = self.newton_step_count > STAGNATION_STEP_COUNT
            && step.predicted_decrease < STAGNATION_DECREASE;
        let has_failed =
            self.must_terminate(step) || step.size > DIVERGENCE_STEP_SIZE || has_stagnated;
        let singular_pivot_ratio = if has_failed && design.is_well_scaled() {
            SINGULAR_PIVOT_RATIO_AFTER_FAILURE
        } else if step.is_newton && step.predicted_decrease < NEGLIGIBLE_DECREASE {
            SINGULAR_PIVOT_RATIO
        } else {
            0.0
        };
        if self.is_hessian_singular(singular_pivot_ratio)? {
            return Ok(true);
        }
        let is_candidate = step.is_newton
            && step.predicted_decrease < SEPARATION_TEST_THRESHOLD
            && step.size > SEPARATION_TEST_THRESHOLD;
        let direction = self.problem.as_matrix(&step.direction);
        Ok(is_candidate && is_separating_direction(job, design, direction, OVERLAP_TOLERANCE)?)
    }

    /// Returns whether the Hessian's minimum pivot ratio is below `threshold`, and not merely
    /// because the terms are nearly collinear.
    fn is_hessian_singular(&self, threshold: f64) -> Result<bool> {
        let pivot_ratio = self.hessian.compute_min_pivot_ratio();
        let compute_gram_pivot_ratio = || match self.gram {
            Some(gram) => ArrowheadCholesky::new(self.problem.job, gram)
                .map(|cholesky| cholesky.compute_min_pivot_ratio(gram)),
            None => Ok(1.0),
        };
        Ok(pivot_ratio < threshold
            && pivot_ratio < MAX_HESSIAN_TO_GRAM_PIVOT_RATIO * compute_gram_pivot_ratio()?)
    }

    /// Returns whether an iteration limit is exceeded or `step` is NaN.
    fn must_terminate(&self, step: &Step) -> bool {
        let max_newton_step_count =
            if self.is_final_fit() { MAX_NEWTON_STEP_COUNT } else { MAX_COARSE_NEWTON_STEP_COUNT };
        self.step_count > MAX_STEP_COUNT
            || self.newton_step_count > max_newton_step_count
            || step.size.is_nan()
    }

    fn is_final_fit(&self) -> bool {
        self.tolerance == FINAL_TOLERANCE
    }

    /// Moves `point` along `step`, evaluates `hessian_kind` there, and records the secant pair.
    fn run_line_search(&mut self, step: Step, hessian_kind: HessianKind) -> Result<()> {
        let Step { mut direction, size, .. } = step;
        if self.problem.has_firth_penalty() && size > MAX_FIRTH_STEP_SIZE {
            scale_vector(&mut direction, MAX_FIRTH_STEP_SIZE / size);
        }
        let next = run_line_search(
            self.problem,
            &self.point,
            &direction,
            &self.l1_strengths,
            hessian_kind,
        )?;
        self.hessian.add_secant_pair(
            subtract_vectors(&next.coefficients, &self.point.coefficients),
            subtract_vectors(&next.gradient, &self.point.gradient),
        );
        self.point = next;
        Ok(())
    }
}

/// Approximates the Hessian of the null model without a pass: by multiples of `gram` if it is
/// available, and otherwise by the diagonal.
fn approximate_null_hessian(problem: &Problem, gram: Option<&Arrowhead>) -> InitialHessian {
    let design = problem.design;
    let curvatures = problem.compute_null_curvatures();
    if let Some(gram) = gram {
        let scale_gram = |curvature| gram.scale_entries(curvature / design.sum_weights());
        return InitialHessian::BlockDiagonal(curvatures.into_iter().map(scale_gram).collect());
    }
    let mut diagonal = Vec::with_capacity(problem.count_coefficients());
    for curvature in curvatures {
        for term in &design.terms {
            let mean_square = 1.0 + term.mean * term.mean;
            let is_penalized = problem.is_penalized_coefficient(diagonal.len());
            let l2 = if is_penalized { problem.penalty.l2 } else { 0.0 };
            diagonal.push(curvature * mean_square + l2);
        }
    }
    InitialHessian::Diagonal(diagonal)
}
