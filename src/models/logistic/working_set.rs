//! The working-set method for an l1 penalty, under which most coefficients are 0.
//!
//! Each round fits only the terms with a nonzero coefficient and the worst violators of the KKT
//! condition |gradient| <= l1. The method ends when no term outside the working set violates it.

use super::newton::{COARSE_TOLERANCE, FINAL_TOLERANCE, compute_warm_start, minimize_newton};
use super::objective::{HessianKind, Penalty, Problem};
use crate::error::{Error, Result};

/// The size of the first working set. A problem with no more terms is solved directly.
const INITIAL_TERM_COUNT: usize = 100;
/// The last round that may remove terms. Afterward the set only grows, which ensures termination.
const LAST_PRUNING_ROUND: usize = 20;
const MAX_ROUND_COUNT: usize = 1000;

/// A term outside the working set that violates its KKT condition.
struct Violation {
    term: usize,
    /// The maximum over the outputs.
    gradient_magnitude: f64,
}

/// Returns the optimal coefficients. `penalty` is the one that was passed to `Problem::new`.
pub fn minimize_with_working_sets(problem: &Problem, penalty: Penalty) -> Result<Vec<f64>> {
    let term_count = problem.design.term_count();
    if term_count <= INITIAL_TERM_COUNT {
        let start = compute_warm_start(problem)?;
        let (optimum, _) = minimize_newton(problem, start, None, FINAL_TOLERANCE)?;
        return Ok(optimum.coefficients);
    }
    let mut coefficients = problem.fit_null_model();
    // The terms to fit, ascending.
    let mut working_set = Vec::new();
    let mut is_final_fit = false;
    for round in 0..MAX_ROUND_COUNT {
        let mut violations = find_violations(problem, &coefficients, &working_set)?;
        if violations.is_empty() {
            if is_final_fit {
                return Ok(coefficients);
            }
            is_final_fit = true;
        } else if round <= LAST_PRUNING_ROUND {
            working_set.retain(|&term: &usize| {
                coefficients[term..].iter().step_by(term_count).any(|&value| value != 0.0)
            });
        }
        violations.truncate(working_set.len().max(INITIAL_TERM_COUNT));
        working_set.extend(violations.iter().map(|violation| violation.term));
        working_set.extend(problem.design.has_intercept.then_some(0));
        working_set.sort_unstable();
        working_set.dedup();

        let design = problem.design.select_terms(&working_set)?;
        let subproblem = Problem::new(problem.job, &design, penalty);
        let indices = (0..problem.output_count)
            .flat_map(|output| working_set.iter().map(move |term| output * term_count + term));
        let start = indices.clone().map(|index| coefficients[index]).collect();
        let tolerance = if is_final_fit { FINAL_TOLERANCE } else { COARSE_TOLERANCE };
        let (optimum, _) = minimize_newton(&subproblem, start, None, tolerance)?;
        for (index, value) in indices.zip(optimum.coefficients) {
            coefficients[index] = value;
        }
    }
    Err(Error::NoConvergence)
}

/// Returns the violations at `coefficients`, in descending order of `gradient_magnitude`.
fn find_violations(
    problem: &Problem,
    coefficients: &[f64],
    working_set: &[usize],
) -> Result<Vec<Violation>> {
    let term_count = problem.design.term_count();
    let gradient = problem.evaluate_point(coefficients.to_vec(), HessianKind::None)?.gradient;
    let threshold = problem.penalty.l1 * (1.0 + FINAL_TOLERANCE);
    let mut violations = Vec::new();
    for term in 0..term_count {
        let magnitudes = gradient[term..].iter().step_by(term_count).map(|entry| entry.abs());
        let gradient_magnitude = magnitudes.fold(0.0, f64::max);
        if gradient_magnitude > threshold && working_set.binary_search(&term).is_err() {
            violations.push(Violation { term, gradient_magnitude });
        }
    }
    violations.sort_by(|a, b| b.gradient_magnitude.total_cmp(&a.gradient_magnitude));
    Ok(violations)
}

#[cfg(test)]
mod tests {
    use super::super::test_data::{Dataset, create_job};
    use super::*;

    /// Asserts the KKT conditions, and that some coefficients are exactly 0 and some are not.
    fn assert_kkt_conditions(dataset: &Dataset, penalty: Penalty) {
        let job = &create_job(1);
        let estimate = dataset.fit_estimate(job, penalty);
        let (coefficients, gradient) = dataset.compute_reference_gradient(job, &estimate);
        assert!(gradient.row(0).norm_max() < 1e-7, "the intercept is not stationary");
        let mut zero_count = 0;
        let mut nonzero_count = 0;
        for output in 0..coefficients.ncols() {
            for term in 1..coefficients.nrows() {
                let coefficient = coefficients[(term, output)];
                let derivative = gradient[(term, output)] + penalty.l2 * coefficient;
                let violation = if coefficient == 0.0 {
                    zero_count += 1;
                    derivative.abs() - penalty.l1
                } else {
                    nonzero_count += 1;
                    (derivative + penalty.l1 * coefficient.signum()).abs()
                };
                assert!(violation < 1e-7, "term {term}, output {output}: violation {violation}");
            }
        }
        assert!(zero_count > 0 && nonzero_count > 0, "{zero_count} zero, {nonzero_count} nonzero");
    }

    #[test]
    fn lasso_satisfies_kkt_conditions() {
        let penalty = Penalty { l1: 4.0, ..Penalty::default() };
        assert_kkt_conditions(&Dataset::generate(60, &[0; 6], 2), penalty);
    }

    #[test]
    fn multinomial_elastic_net_satisfies_kkt_conditions() {
        let penalty = Penalty { l1: 3.0, l2: 1.0, firth: 0.0 };
        assert_kkt_conditions(&Dataset::generate(60, &[0; 4], 3), penalty);
    }

    #[test]
    fn terms_outside_working_set_satisfy_kkt_conditions() {
        let penalty = Penalty { l1: 3.0, ..Penalty::default() };
        assert_kkt_conditions(&Dataset::generate(40, &[0; INITIAL_TERM_COUNT + 10], 2), penalty);
    }
}
