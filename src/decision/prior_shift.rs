//! Moves probabilities to other class priors: `p'[k] ∝ p[k] * new_prior[k] / old_prior[k]`.

use std::ops::{Add, Mul, Range};

use fearless_simd::prelude::*;

use crate::data::{Column, map_column};
use crate::error::{Error, Result, check_argument, check_values};
use crate::metrics::distribution::{PROBABILITY_RANGE, clamp_distributions};
use crate::predict::Scorer;
use crate::runtime::Job;
use crate::simd::Lanes;

/// The factors are scaled to about `2^FACTOR_EXPONENT`, which is exact and cancels in the
/// normalization, so that their products with tiny probabilities do not underflow.
const FACTOR_EXPONENT: i32 = 1000;
/// A ratio of factors outside this range could restore a probability that has underflowed.
const SAFE_FACTOR_RATIOS: Range<f64> = 1e-290..1e290;
/// Below this, the negative class's probability is more accurate than `1 - p`.
const MIN_ACCURATE_COMPLEMENT: f64 = 1e-3;
/// Operations to validate, multiply and normalize one probability.
const CLASS_COST: usize = 8;

/// Multiplies each probability by its factor, for one row or a tile of rows, and returns the sum
/// that normalizes them. Adding to a `zero` of -0.0 compiles to nothing.
#[inline(always)]
fn apply_factors<T>(probabilities: &mut [T], factors: &[f64], zero: T) -> T
where
    T: Copy + Mul<f64, Output = T> + Add<Output = T>,
{
    let mut total = zero;
    for (probability, &factor) in probabilities.iter_mut().zip(factors) {
        *probability = *probability * factor;
        total = total + *probability;
    }
    total
}

/// Returns the posterior probability of the first of two classes.
#[inline(always)]
pub(super) fn compute_binary_posterior(mut probabilities: [f64; 2], factors: [f64; 2]) -> f64 {
    let total = apply_factors(&mut probabilities, &factors, -0.0);
    probabilities[0] / total
}

/// Returns the factors of the positive and the negative class. Cross-multiplying avoids a division.
fn compute_binary_factors(old_prevalence: f64, new_prevalence: f64) -> [f64; 2] {
    let scale = libm::ldexp(1.0, FACTOR_EXPONENT);
    [
        new_prevalence * scale * (1.0 - old_prevalence),
        old_prevalence * scale * (1.0 - new_prevalence),
    ]
}

/// Shifts a column of probabilities of the positive class.
pub fn shift_prevalence(
    job: &Job,
    probabilities: &Column,
    old_prevalence: f64,
    new_prevalence: f64,
    output: &mut [f64],
) -> Result<()> {
    let factors = compute_binary_factors(old_prevalence, new_prevalence);
    let shift = move |p: f64| compute_binary_posterior([p, 1.0 - p], factors);
    // Clamping adds 10% to the time and few inputs need it, so the first attempt omits it.
    match map_column(job, probabilities, 0.0..=1.0, output, shift) {
        Err(Error::InvalidValue) => {
            map_column(job, probabilities, PROBABILITY_RANGE, output, |p| shift(p.clamp(0.0, 1.0)))
        }
        result => result,
    }
}

/// A stage of an inference plan, and also a [`Scorer`] whose input is rows of probabilities.
#[derive(Clone)]
pub struct PriorShift {
    /// Proportional to `new_prior / old_prior`, for each class.
    factors: Vec<f64>,
    /// Set if the shift is that of the prevalence of one of two classes.
    positive_class: Option<usize>,
}

impl PriorShift {
    pub fn from_priors(old_priors: &[f64], new_priors: &[f64]) -> Result<Self> {
        let is_valid = old_priors.len() == new_priors.len() && !old_priors.is_empty();
        check_argument(
            is_valid,
            "old_priors and new_priors must each have one value for each class",
        )?;
        // Mantissas and exponents are divided separately, so that no ratio overflows.
        let ratios = old_priors.iter().zip(new_priors).map(|(&old, &new)| {
            let (old_mantissa, old_exponent) = libm::frexp(old);
            let (new_mantissa, new_exponent) = libm::frexp(new);
            (new_mantissa / old_mantissa, new_exponent - old_exponent)
        });
        let max_exponent = ratios.clone().map(|(_, exponent)| exponent).max().unwrap_or(0);
        let factors = ratios.map(|(mantissa, exponent)| {
            libm::ldexp(mantissa, (exponent - max_exponent + FACTOR_EXPONENT).max(-FACTOR_EXPONENT))
        });
        Ok(Self { factors: factors.collect(), positive_class: None })
    }

    pub fn from_prevalence(
        old_prevalence: f64,
        new_prevalence: f64,
        positive_class: usize,
    ) -> Result<Self> {
        check_argument(positive_class < 2, "positive_class must be 0 or 1")?;
        let mut factors = compute_binary_factors(old_prevalence, new_prevalence).to_vec();
        factors.swap(0, positive_class);
        Ok(Self { factors, positive_class: Some(positive_class) })
    }

    pub fn class_count(&self) -> usize {
        self.factors.len()
    }

    /// Returns whether the shift is so large that only [`Self::shift_log_rows`] is accurate.
    pub fn needs_log_scale(&self) -> bool {
        let reference = self.get_reference_factor();
        self.factors.iter().any(|factor| !SAFE_FACTOR_RATIOS.contains(&(factor / reference)))
    }

    /// Shifts row-major probabilities.
    pub fn shift_rows(&self, probabilities: &mut [f64]) {
        let Some(positive) = self.positive_class else {
            for row in probabilities.chunks_exact_mut(self.class_count()) {
                let total = apply_factors(row, &self.factors, -0.0);
                row.iter_mut().for_each(|probability| *probability /= total);
            }
            return;
        };
        let factors = [self.factors[positive], self.factors[1 - positive]];
        for row in probabilities.as_chunks_mut::<2>().0 {
            let (p, q) = (row[positive], row[1 - positive]);
            // Thresholds come from `shift_prevalence`, so `p` must round in the same way.
            let complement = if q < MIN_ACCURATE_COMPLEMENT { q } else { 1.0 - p };
            row[positive] = compute_binary_posterior([p, complement], factors);
            row[1 - positive] = compute_binary_posterior([q, p], [factors[1], factors[0]]);
        }
    }

    /// Shifts row-major log probabilities. A row with no possible class is an invalid value.
    pub fn shift_log_rows(&self, log_probabilities: &mut [f64]) -> Result<()> {
        let reference = self.get_reference_factor();
        let log_factors = Vec::from_iter(self.factors.iter().map(|factor| {
            let ratio = factor / reference;
            if ratio.is_normal() { ratio.ln() } else { factor.ln() - reference.ln() }
        }));
        for row in log_probabilities.chunks_exact_mut(self.class_count()) {
            let old_leader = subtract_max(row);
            for (log, log_factor) in row.iter_mut().zip(&log_factors) {
                *log += log_factor - log_factors[old_leader];
            }
            // The leader's term, 1, stays out of the sum, where it would absorb tiny terms.
            let leader = subtract_max(row);
            let others = row[..leader].iter().chain(&row[leader + 1..]);
            let log_total = others.map(|log| log.exp()).sum::<f64>().ln_1p();
            check_values(!log_total.is_nan())?;
            row.iter_mut().for_each(|log| *log -= log_total);
        }
        Ok(())
    }

    /// Returns the factor of the negative class, or else of the first.
    fn get_reference_factor(&self) -> f64 {
        self.factors[self.positive_class.map_or(0, |positive| 1 - positive)]
    }
}

/// Subtracts the maximum from `row`, and returns its index. That entry becomes 0 even if infinite.
fn subtract_max(row: &mut [f64]) -> usize {
    let index =
        (1..row.len()).fold(0, |best, index| if row[index] > row[best] { index } else { best });
    let max = row[index];
    row.iter_mut().for_each(|value| *value -= max);
    row[index] = 0.0;
    index
}

impl Scorer for PriorShift {
    fn input_count(&self) -> usize {
        self.class_count()
    }

    fn score_count(&self) -> usize {
        self.class_count()
    }

    fn estimate_cost(&self) -> usize {
        CLASS_COST * self.class_count()
    }

    #[inline(always)]
    fn score<S: Simd>(
        &self,
        simd: S,
        tile: &mut [Lanes<S>],
        _: &mut Vec<Lanes<S>>,
        scores: &mut [Lanes<S>],
    ) -> Result<()> {
        clamp_distributions(simd, tile)?;
        let total = apply_factors(tile, &self.factors, Lanes::splat(simd, -0.0));
        for (score, &probability) in scores.iter_mut().zip(tile.iter()) {
            *score = probability / total;
        }
        Ok(())
    }
}
