//! Softmax and log-softmax, with one `Lanes` per class and one row per lane.
//!
//! `max_score` must be the maximum of each row's scores, and must be finite.

use fearless_simd::prelude::*;

use super::Lanes;

/// Converts log scores to probabilities in place.
#[inline(always)]
pub fn softmax<S: Simd>(scores: &mut [Lanes<S>], max_score: Lanes<S>) {
    let one = max_score.splat_like(1.0);
    let mut sum = max_score.splat_like(0.0);
    if let [first, second] = scores {
        // One of the two terms is exp(0) = 1, so a single `exp` suffices.
        let min_term = (first.min(*second) - max_score).exp();
        *first = first.select_eq(max_score, one, min_term);
        *second = second.select_eq(max_score, one, min_term);
        sum = min_term + one;
    } else {
        for score in scores.iter_mut() {
            *score = (*score - max_score).exp();
            sum = sum + *score;
        }
    }
    let inverse_sum = one / sum;
    for score in scores {
        *score = *score * inverse_sum;
    }
}

/// Converts log scores to log probabilities in place.
#[inline(always)]
pub fn log_softmax<S: Simd>(scores: &mut [Lanes<S>], max_score: Lanes<S>) {
    let zero = max_score.splat_like(0.0);
    // One maximal term, exp(0) = 1, is left to `ln_1p`: adding it would round off a small sum.
    // `tie_count` counts the other maximal terms.
    let mut tie_count = max_score.splat_like(-1.0);
    let mut non_max_sum = zero;
    for score in scores.iter_mut() {
        *score = *score - max_score;
        tie_count = score.select_eq(zero, tie_count + 1.0, tie_count);
        non_max_sum = score.select_eq(zero, non_max_sum, non_max_sum + score.exp());
    }
    let log_sum = (tie_count + non_max_sum).ln_1p();
    for score in scores {
        *score = *score - log_sum;
    }
}
