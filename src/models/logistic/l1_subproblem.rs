//! The subproblem of a proximal Newton step: minimizes a quadratic model plus the l1 penalty.
//!
//! ```text
//! g' (z - b) + (z - b)' B (z - b) / 2 + Σ l1_j |z_j|
//! ```
//!
//! Within an orthant this is a quadratic, which preconditioned conjugate gradients minimize even if
//! the terms are strongly correlated. Penalized coefficients at 0 are fixed, and are released when
//! they account for most of the subgradient (proportioning; Dostál, 1997). A step that would change
//! signs is projected onto the orthant.

use super::hessian_approximation::HessianApproximation;
use super::objective::Point;
use super::vector::add_scaled;
use crate::error::Result;
use crate::math::linalg::dot;
use crate::runtime::Job;

/// The iteration limit is the base plus an allowance per coefficient, up to the maximum.
const BASE_ITERATION_COUNT: usize = 200;
const ITERATIONS_PER_COEFFICIENT: usize = 20;
const MAX_ITERATION_COUNT: usize = 10_200;
/// The longest projected step, relative to the first breakpoint. It is finite without curvature
/// too.
const MAX_PROJECTED_LENGTH_RATIO: f64 = 1e6;
/// The projected search divides the step length by this after each rejected trial.
const BACKTRACKING_DIVISOR: f64 = 3.0;
/// The fraction of the unconstrained step length below which the search takes the first breakpoint.
const MIN_PROJECTED_LENGTH_FRACTION: f64 = 1e-2;

/// Returns the minimum-norm subgradient of f + `l1` |`coefficient`|, where f has the derivative
/// `gradient`. It is 0 exactly if the coefficient satisfies its KKT condition.
pub fn compute_subgradient(coefficient: f64, gradient: f64, l1: f64) -> f64 {
    if coefficient == 0.0 {
        gradient - gradient.clamp(-l1, l1)
    } else {
        gradient + l1.copysign(coefficient)
    }
}

/// Returns z at which no subgradient exceeds `tolerance`, or else the last iterate. `point` has b
/// and g, `hessian` is B, and `l1_strengths` has the penalty of each coefficient.
pub fn solve_l1_subproblem(
    job: &Job,
    hessian: &HessianApproximation,
    point: &Point,
    l1_strengths: &[f64],
    tolerance: f64,
) -> Result<Vec<f64>> {
    let multiply_hessian = hessian.build_linear_operator();
    let preconditioner = hessian.compute_initial_diagonal();
    let mut z = point.coefficients.clone();
    let mut gradient = point.gradient.clone();
    let size = z.len();
    let mut direction = vec![0.0; size];
    // Infinity restarts the conjugate gradients.
    let mut previous_squared_norm = f64::INFINITY;
    let iteration_limit =
        (BASE_ITERATION_COUNT + ITERATIONS_PER_COEFFICIENT * size).min(MAX_ITERATION_COUNT);
    for _ in 0..iteration_limit {
        job.check_interrupt()?;
        let subgradient = Vec::from_iter(
            (0..size).map(|j| compute_subgradient(z[j], gradient[j], l1_strengths[j])),
        );
        if subgradient.iter().all(|entry| entry.abs() <= tolerance) {
            break;
        }

        // Proportioning: compare the preconditioned norms on the fixed and the free coefficients.
        let is_fixed = |j: usize| z[j] == 0.0 && l1_strengths[j] > 0.0;
        let compute_square = |j: usize| subgradient[j].powi(2) / preconditioner[j];
        let free_part: f64 = (0..size).filter(|&j| !is_fixed(j)).map(compute_square).sum();
        let fixed_part: f64 = (0..size).filter(|&j| is_fixed(j)).map(compute_square).sum();
        let is_releasing = fixed_part > free_part;
        let squared_norm = if is_releasing { free_part + fixed_part } else { free_part };
        let beta = if is_releasing { 0.0 } else { squared_norm / previous_squared_norm };
        for j in 0..size {
            direction[j] = if is_releasing || !is_fixed(j) {
                beta * direction[j] - subgradient[j] / preconditioner[j]
            } else {
                0.0
            };
        }

        let hessian_direction = multiply_hessian(&direction);
        let descent_rate = -dot(&subgradient, &direction);
        let curvature = dot(&direction, &hessian_direction);
        let unconstrained_length = descent_rate / curvature.max(0.0);
        // A breakpoint is the step length at which a penalized coefficient becomes 0.
        let compute_breakpoint = |j: usize| {
            let is_shrinking = l1_strengths[j] > 0.0 && z[j] * direction[j] < 0.0;
            if is_shrinking { -z[j] / direction[j] } else { f64::INFINITY }
        };
        let first_breakpoint = (0..size).map(compute_breakpoint).fold(f64::INFINITY, f64::min);
        if descent_rate <= 0.0 || unconstrained_length.min(first_breakpoint).is_infinite() {
            break;
        }
        if unconstrained_length < first_breakpoint {
            add_scaled(&mut z, unconstrained_length, &direction);
            add_scaled(&mut gradient, unconstrained_length, &hessian_direction);
            previous_squared_norm = squared_norm;
            continue;
        }

        // Projected search. The step to the first breakpoint always decreases the model, but a
        // longer one can set many coefficients to 0 at once.
        let breakpoint_decrease =
            first_breakpoint * (descent_rate - 0.5 * first_breakpoint * curvature);
        let mut length = unconstrained_length.min(MAX_PROJECTED_LENGTH_RATIO * first_breakpoint);
        loop {
            let project_step = |j: usize| {
                if compute_breakpoint(j) <= length { -z[j] } else { length * direction[j] }
            };
            let step = Vec::from_iter((0..size).map(project_step));
            let gradient_change = multiply_hessian(&step);
            let compute_decrease =
                || -dot(&subgradient, &step) - 0.5 * dot(&step, &gradient_change);
            if length == first_breakpoint || compute_decrease() > breakpoint_decrease {
                add_scaled(&mut z, 1.0, &step);
                add_scaled(&mut gradient, 1.0, &gradient_change);
                break;
            }
            length = if length > MIN_PROJECTED_LENGTH_FRACTION * unconstrained_length {
                first_breakpoint.max(length / BACKTRACKING_DIVISOR)
            } else {
                first_breakpoint
            };
        }
        previous_squared_norm = f64::INFINITY;
    }
    Ok(z)
}
