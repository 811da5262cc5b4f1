//! Seeded random sampling, and distribution quantiles for confidence intervals and guarantees.

use rand::SeedableRng;
use rand::distr::Distribution;
use statrs::distribution::{Binomial, ContinuousCDF, Discrete, StudentsT};

use crate::error::{Error, Result};

pub type RandomGenerator = rand::rngs::Xoshiro256PlusPlus;

const INVALID_BINOMIAL_ERROR: Error =
    Error::InvalidArgument("The probability of a binomial distribution must be in [0, 1].");
const INVALID_T_ERROR: Error =
    Error::InvalidArgument("The degrees of freedom of a t distribution must be positive.");

/// Larger degrees of freedom are clamped to this, which widens a confidence interval by 0.01%.
const MAX_DEGREES_OF_FREEDOM: f64 = 1e4;

/// A binomial CDF that exceeds a tail probability by this relative rounding error is equal to it.
const CDF_RELATIVE_TOLERANCE: f64 = 1e-12;

/// Creates the generator of work item `item_index`. With one generator per item, the samples do
/// not depend on which thread processes the item.
pub fn create_generator(seed: u64, item_index: usize) -> RandomGenerator {
    RandomGenerator::seed_from_u64(seed.wrapping_add(item_index as u64))
}

pub fn sample_binomial(
    generator: &mut RandomGenerator,
    trial_count: u64,
    probability: f64,
) -> Result<u64> {
    let distribution =
        rand_distr::Binomial::new(trial_count, probability).map_err(|_| INVALID_BINOMIAL_ERROR)?;
    Ok(distribution.sample(generator))
}

/// Computes a quantile of Student's t distribution, with at most `MAX_DEGREES_OF_FREEDOM`.
pub fn compute_t_quantile(probability: f64, degrees_of_freedom: f64) -> Result<f64> {
    let distribution = StudentsT::new(0.0, 1.0, degrees_of_freedom.min(MAX_DEGREES_OF_FREEDOM))
        .map_err(|_| INVALID_T_ERROR)?;
    Ok(distribution.inverse_cdf(probability))
}

/// Counts the k in `0..trial_count` with P(X <= k) <= `tail_probability`, where X has the
/// distribution Binomial(`trial_count`, `probability`).
pub fn count_binomial_tail_outcomes(
    trial_count: u64,
    probability: f64,
    tail_probability: f64,
) -> Result<u64> {
    let distribution =
        Binomial::new(probability, trial_count).map_err(|_| INVALID_BINOMIAL_ERROR)?;
    // Summing the PMF is accurate for any `trial_count`. The terms below `start`, which is more
    // than 15 standard deviations below the mean, are negligible.
    let mean = trial_count as f64 * probability;
    let start = (mean - 15.0 * mean.sqrt() - 50.0).max(0.0) as u64;
    let mut cdf = 0.0;
    for k in start..trial_count {
        cdf += distribution.pmf(k);
        if cdf > tail_probability * (1.0 + CDF_RELATIVE_TOLERANCE) {
            return Ok(k);
        }
    }
    Ok(trial_count)
}
