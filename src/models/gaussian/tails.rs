//! Accurate score differences for rows that are far from every class.
//!
//! There, two classes with the same variance have large negative scores, whose difference suffers
//! catastrophic cancellation. It is recomputed as `a² - b² = (a - b)(a + b)`, where `a - b` comes
//! from the differences of the class parameters and has no large terms.

use fearless_simd::prelude::*;

use crate::simd::Lanes;

/// The largest accepted ratio of a score to a score difference. The difference then has a relative
/// error of about 1e-12.
const MAX_CANCELLATION_RATIO: f64 = 1e4;

#[inline(always)]
pub fn get_lane<S: Simd>(lanes: &Lanes<S>, row: usize) -> f64 {
    lanes.0[row / S::f64s::LEN][row % S::f64s::LEN]
}

/// Subtracts the maximum score from the `scores` of each row where it is finite and below
/// `-MAX_CANCELLATION_RATIO`, and recomputes the differences that cancel.
///
/// `compute_difference(row, class, best_class)` returns the score of `class` minus that of
/// `best_class`, or `None` if it has no more accurate formula than the subtraction.
#[inline(always)]
pub fn recompute_score_differences<S: Simd>(
    scores: &mut [Lanes<S>],
    compute_difference: impl Fn(usize, usize, usize) -> Option<f64>,
) {
    let mut max_scores = scores[0];
    for &score in scores.iter() {
        max_scores = max_scores.max(score);
    }
    if scores.len() == 1 || max_scores.is_all_in_range(-MAX_CANCELLATION_RATIO, f64::INFINITY) {
        return;
    }
    for row in 0..Lanes::<S>::LEN {
        let max_score = get_lane(&max_scores, row);
        let is_in_tail = (f64::MIN..-MAX_CANCELLATION_RATIO).contains(&max_score);
        let best_class = scores.iter().position(|score| get_lane(score, row) == max_score);
        let Some(best_class) = best_class.filter(|_| is_in_tail) else { continue };
        for (class, score) in scores.iter_mut().enumerate() {
            let difference = get_lane(score, row) - max_score;
            let has_cancellation =
                class != best_class && difference * MAX_CANCELLATION_RATIO > max_score;
            let recomputed =
                if has_cancellation { compute_difference(row, class, best_class) } else { None };
            score.0[row / S::f64s::LEN][row % S::f64s::LEN] = recomputed.unwrap_or(difference);
        }
    }
}
