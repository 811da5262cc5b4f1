//! Binary and multinomial logistic regression.
//!
//! ```text
//! minimize  Σ weight * log_loss + l2/2 |b|₂² + l1 |b|₁ - firth/2 ln det(Fisher information)
//! ```
//!
//! b is the coefficients of the standardized terms; `l1` and `l2` do not apply to the intercept.
//! There is one column of coefficients (one output) for two classes, and otherwise one for each
//! class.
//!
//! | Stage | Modules |
//! |---|---|
//! | Copy, center and scale the rows | `design` |
//! | Evaluate the objective | `objective`, `data_pass`, `batched_grams` |
//! | Store and factor Hessians | `arrowhead` |
//! | Minimize | `newton`, `line_search`, `hessian_approximation`, `hessian_schedule` |
//! | Minimize under an l1 penalty | `working_set`, `l1_subproblem` |
//! | Minimize with outliers or extreme weights | `qr_newton`, `givens` |
//! | Remove collinearity (no penalty) | `basis`, `whitening`, `partial_covariance`, `null_space` |
//! | Find the maximum likelihood estimate, or separation | `maximum_likelihood`, `margins` |
//! | Under separation, find its cause and another estimate | `separation`, `firth` |
//! | Compute standard errors | `standard_errors` |

mod arrowhead;
mod basis;
mod batched_grams;
mod data_pass;
mod design;
mod firth;
mod givens;
mod hessian_approximation;
mod hessian_schedule;
mod l1_subproblem;
mod line_search;
mod margins;
mod maximum_likelihood;
mod newton;
mod null_space;
mod objective;
mod partial_covariance;
mod qr_newton;
mod separation;
mod standard_errors;
#[cfg(test)]
mod test_data;
mod vector;
mod whitening;
mod working_set;

pub use design::{Design, TrainingData};
pub use objective::Penalty;
pub use separation::SeparatingSet;

use crate::data::Weights;
use crate::error::{Error, Result};
use crate::math::linalg::Mat;
use crate::runtime::Job;
use crate::runtime::memory::check_available_memory;
use basis::Basis;
use margins::are_margins_accurate;
use maximum_likelihood::{EstimateWithCovariance, LikelihoodOutcome, maximize_likelihood};
use newton::{FINAL_TOLERANCE, compute_warm_start};
use objective::Problem;
use qr_newton::minimize_with_fallback;
use separation::find_separating_sets;
use standard_errors::compute_standard_errors;
use working_set::minimize_with_working_sets;

/// The memory per entry of a coefficient or Gram matrix: a fit keeps about eight `f64` copies.
const BYTES_PER_MATRIX_ENTRY: usize = 64;

/// The result of a fit. Each matrix has a row for each term, and refers to the term's stored
/// values.
pub struct Estimate {
    /// A column for each output. The intercept is the score at the centers of the terms.
    pub coefficients: Mat,
    /// Column k is for the contrast of class k + 1 with class 0. Here the intercept is the score at
    /// x = 0. `None` under an l1 or l2 penalty.
    pub standard_errors: Option<Mat>,
    /// Empty unless the classes are separated. If Firth's estimate was requested, there is no
    /// search, and the only set contains every column.
    pub separating_sets: Vec<SeparatingSet>,
}

/// Fits the model to `design`, which must be built from `data` and `weights`.
///
/// Every class must have a positive weight. Firth's penalty requires two classes and no other
/// penalty. If there is no penalty and the classes are separated, the result is Firth's estimate
/// for two classes, and the estimate under `l2` = 1 for more.
pub fn fit_model(
    job: &Job,
    data: &TrainingData,
    weights: &Weights,
    design: &Design,
    penalty: Penalty,
) -> Result<Estimate> {
    check_available_memory(BYTES_PER_MATRIX_ENTRY * design.term_count() * design.class_count)?;
    if penalty.l1 > 0.0 || penalty.l2 > 0.0 {
        return fit_elastic_net(job, design, penalty);
    }
    check_available_memory(
        BYTES_PER_MATRIX_ENTRY * design.term_count() * design.count_gram_columns(),
    )?;
    let is_firth_requested = penalty.firth > 0.0;
    let mut basis = Basis::new(job, design)?;
    let (mle, separating_sets) = match maximize_likelihood(job, data, design, &basis)? {
        LikelihoodOutcome::Maximized(mle) => (Some(mle), Vec::new()),
        LikelihoodOutcome::Separated(_) if is_firth_requested => {
            let all_columns = (0..data.level_counts.len()).map(|column| (column, None)).collect();
            (None, vec![all_columns])
        }
        LikelihoodOutcome::Separated(diverging) => {
            let diverging = diverging
                .map(|coefficients| basis.expand_coefficients(job, design, &coefficients))
                .transpose()?;
            (None, find_separating_sets(job, data, weights, design, diverging)?)
        }
    };

    // Maximum likelihood is invariant to the scale of the weights, so its fallback must be too,
    // unless the weights are frequencies.
    let is_fallback = mle.is_none() && !is_firth_requested;
    let observation_weight = if is_fallback && !design.has_integer_weights {
        design.compute_effective_row_weight() / design.weight_scale
    } else {
        1.0
    };
    if mle.is_none() && design.class_count > 2 {
        let ridge_penalty = Penalty { l2: observation_weight, ..Penalty::default() };
        return Ok(Estimate { separating_sets, ..fit_elastic_net(job, design, ridge_penalty)? });
    }
    let EstimateWithCovariance { coefficients, covariance_root } = match mle {
        Some(mle) if !is_firth_requested => mle,
        mle => {
            let mle_coefficients = mle.map(|mle| mle.coefficients);
            fit_firth(job, design, &mut basis, mle_coefficients, observation_weight)?
        }
    };

    let variance_scale = design.weight_scale * observation_weight;
    let standard_errors =
        compute_standard_errors(job, design, &basis, &covariance_root, variance_scale)?;
    let coefficients = basis.expand_coefficients(job, design, &coefficients)?;
    // After the change of basis, the contributions of outliers to a score may cancel.
    if basis.transformed_design.is_some()
        && design.has_outliers()
        && !are_margins_accurate(job, design, coefficients.as_ref())?
    {
        return Err(Error::NoConvergence);
    }
    Ok(Estimate {
        coefficients: design.apply_term_scales(coefficients),
        standard_errors: Some(standard_errors),
        separating_sets,
    })
}

/// Fits under an l1 penalty, an l2 penalty, or both.
fn fit_elastic_net(job: &Job, design: &Design, penalty: Penalty) -> Result<Estimate> {
    let problem = Problem::new(job, design, penalty);
    let coefficients = if penalty.l1 > 0.0 {
        minimize_with_working_sets(&problem, penalty)?
    } else {
        minimize_with_fallback(&problem, compute_warm_start(&problem)?, FINAL_TOLERANCE)?
            .coefficients
    };
    let coefficients = design.apply_term_scales(problem.as_matrix(&coefficients).to_owned());
    Ok(Estimate { coefficients, standard_errors: None, separating_sets: Vec::new() })
}

/// Fits under Firth's penalty times `strength`, in `basis`, whose whitening is removed if there are
/// outliers. `mle` is `None` if the classes are separated.
fn fit_firth(
    job: &Job,
    design: &Design,
    basis: &mut Basis,
    mut mle: Option<Vec<f64>>,
    strength: f64,
) -> Result<EstimateWithCovariance> {
    if design.has_outliers() {
        basis.remove_whitening(job, design, mle.as_deref_mut())?;
    }
    let unpenalized = basis.build_problem(job, design);
    let penalty = Penalty { firth: strength, ..Penalty::default() };
    let penalized = Problem::new(job, unpenalized.design, penalty);
    EstimateWithCovariance::new(&unpenalized, firth::minimize_with_restarts(&penalized, mle)?)
}

#[cfg(test)]
mod tests {
    use super::test_data::{Dataset, assert_all_close, create_job};
    use super::*;

    /// Asserts the closed form for a saturated model of `counts[level][class]`: log odds in level
    /// 0, then log odds ratios with Woolf's standard errors.
    #[track_caller]
    fn assert_saturated_mle<const CLASS_COUNT: usize>(counts: &[[f64; CLASS_COUNT]]) {
        let estimate = Dataset::from_table(counts).fit_estimate(&create_job(1), Penalty::default());
        assert!(estimate.separating_sets.is_empty());
        let standard_errors = estimate.standard_errors.unwrap();
        for class in 1..CLASS_COUNT {
            let compute_log_odds = |level: usize| (counts[level][class] / counts[level][0]).ln();
            let compute_variance =
                |level: usize| 1.0 / counts[level][class] + 1.0 / counts[level][0];
            let mut expected_contrasts = vec![compute_log_odds(0)];
            let mut expected_errors = vec![compute_variance(0).sqrt()];
            for level in 1..counts.len() {
                expected_contrasts.push(compute_log_odds(level) - compute_log_odds(0));
                expected_errors.push((compute_variance(level) + compute_variance(0)).sqrt());
            }
            let contrasts = estimate.coefficients.row_iter().map(|row| match CLASS_COUNT {
                2 => row[0],
                _ => row[class] - row[0],
            });
            assert_all_close(&Vec::from_iter(contrasts), &expected_contrasts, 1e-10);
            assert_all_close(standard_errors.col_as_slice(class - 1), &expected_errors, 1e-8);
        }
    }

    #[test]
    fn mle_of_2x2_table_is_log_odds_ratio() {
        assert_saturated_mle(&[[30.0, 10.0], [7.0, 21.0]]);
    }

    #[test]
    fn multinomial_mle_of_table_is_log_odds_ratios() {
        assert_saturated_mle(&[[30.0, 10.0, 5.0], [7.0, 21.0, 12.0]]);
    }

    #[test]
    fn mle_with_diagonal_factor_is_log_odds_ratios() {
        let counts = Vec::from_iter((0..70).map(|i| [f64::from(2 + i % 7), f64::from(1 + i % 5)]));
        assert_eq!(
            Dataset::from_table(&counts).build_design(&create_job(1)).diagonal_term_count,
            69
        );
        assert_saturated_mle(&counts);
    }

    #[test]
    fn l2_estimate_is_stationary() {
        let job = &create_job(1);
        let l2 = 3.0;
        for class_count in [2, 3] {
            let dataset = Dataset::generate(60, &[0; 3], class_count);
            let estimate = dataset.fit_estimate(job, Penalty { l2, ..Penalty::default() });
            assert!(estimate.standard_errors.is_none());
            let (coefficients, gradient) = dataset.compute_reference_gradient(job, &estimate);
            let mut expected = -l2 * coefficients;
            expected.row_mut(0).fill(0.0);
            assert!((gradient - expected).norm_max() < 1e-8, "class_count = {class_count}");
        }
    }

    #[test]
    fn fit_is_bit_identical_at_one_and_two_threads() {
        let dataset = Dataset::generate(12_000, &[0, 0], 2);
        let design = dataset.build_design(&create_job(1));
        assert!(
            design.compute_blocks_per_task(0) < design.count_blocks(),
            "expected several tasks"
        );
        let [serial_bits, parallel_bits] = [1, 2].map(|thread_count| {
            let estimate = dataset.fit_estimate(&create_job(thread_count), Penalty::default());
            [estimate.coefficients, estimate.standard_errors.unwrap()]
                .map(|matrix| Vec::from_iter(matrix.col(0).iter().map(|value| value.to_bits())))
        });
        assert_eq!(serial_bits, parallel_bits);
    }
}
