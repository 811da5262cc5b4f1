//! What counts as a probability, and as a row of class probabilities.

use std::ops::RangeInclusive;

use fearless_simd::prelude::*;
use fearless_simd_macros::simd;

use crate::error::{Result, check_values};
use crate::simd::Lanes;

/// How far outside [0, 1] a probability may lie: a few float32 roundings. It is then clamped.
pub const ROUNDING_TOLERANCE: f64 = 1e-6;
pub const PROBABILITY_RANGE: RangeInclusive<f64> = -ROUNDING_TOLERANCE..=1.0 + ROUNDING_TOLERANCE;

/// The error of one probability that was rounded to two decimals, and then to float32.
const SUM_TOLERANCE_PER_CLASS: f64 = 0.005 + 5e-5;
/// Keeps a row of zeros, or of unnormalized scores, invalid with any number of classes.
const MAX_SUM_TOLERANCE: f64 = 0.51;

/// How far from 1 the sum of `class_count` probabilities may be.
#[inline(always)]
pub fn get_sum_tolerance(class_count: usize) -> f64 {
    (SUM_TOLERANCE_PER_CLASS * class_count as f64).min(MAX_SUM_TOLERANCE)
}

/// Clamps `p` to [0, 1], and returns whether it was within `PROBABILITY_RANGE`.
#[inline(always)]
pub fn clamp_probabilities<S: Simd>(p: &mut Lanes<S>) -> bool {
    if p.is_all_in_range(0.0, 1.0) {
        return true;
    }
    let is_valid = p.is_all_in_range(*PROBABILITY_RANGE.start(), *PROBABILITY_RANGE.end());
    *p = p.max(p.splat_like(0.0)).min(p.splat_like(1.0));
    is_valid
}

/// Clamps the probabilities in `tile`. Fails unless each row is a distribution, within tolerance.
#[inline(always)]
pub fn clamp_distributions<S: Simd>(simd: S, tile: &mut [Lanes<S>]) -> Result<()> {
    let (mut sum, mut is_exact) = (tile[0].splat_like(0.0), true);
    for &probability in tile.iter() {
        is_exact &= probability.is_all_in_range(0.0, 1.0);
        sum = sum + probability;
    }
    let tolerance = get_sum_tolerance(tile.len());
    check_values(sum.is_all_in_range(1.0 - tolerance, 1.0 + tolerance))?;
    if is_exact { Ok(()) } else { clamp_tile(simd, tile) }
}

/// Out of line, because few tiles need it.
#[cold]
#[simd]
fn clamp_tile<S: Simd>(_: S, tile: &mut [Lanes<S>]) -> Result<()> {
    for probability in tile {
        check_values(clamp_probabilities(probability))?;
    }
    Ok(())
}
