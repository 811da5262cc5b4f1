//! Link functions for a tile of log scores, with one row in each lane.

use fearless_simd::prelude::*;
use fearless_simd_macros::simd;

use super::{Link, TieBreak};
use crate::simd::softmax::{log_softmax, softmax};
use crate::simd::{Lanes, MAX_LANE_COUNT, map_vectors};

/// Log scores that differ by more than this cannot round to equal probabilities.
const MIN_DISTINCT_SCORE_GAP: f64 = 1e-12;

/// The error is the first lane whose scores overflowed.
type LaneResult<T> = Result<T, usize>;

/// Applies `link` to `scores` in place, and returns the columns of the result.
#[simd]
pub fn apply_link<S: Simd>(
    simd: S,
    link: Link,
    scores: &mut [Lanes<S>],
) -> LaneResult<&[Lanes<S>]> {
    let (max_score, nan_or_zero) = summarize_scores(simd, scores);
    // A vector on the stack makes the compiler align the frame. Otherwise the spills of `exp` can
    // straddle a page, which costs up to 20% on a thread whose stack happens to end there.
    std::hint::black_box(max_score.0[0]);
    check_finite(match link {
        Link::LogDensity | Link::Density => nan_or_zero,
        // Zero times a score is NaN unless the score is finite.
        Link::Identity => scores.iter().fold(nan_or_zero, |sum, &score| sum + score * 0.0),
        _ => nan_or_zero + max_score,
    })?;
    match link {
        Link::Identity | Link::LogDensity => {}
        Link::Probabilities | Link::ClassProbability(_) => softmax(scores, max_score),
        Link::LogProbabilities => log_softmax(scores, max_score),
        Link::Density => scores[0] = scores[0].exp(),
        Link::Distance => {
            let score = scores[0];
            scores[0] = map_vectors!(|s = score| (s * 2.0).abs().sqrt());
        }
    }
    Ok(if let Link::ClassProbability(class) = link { &scores[class..=class] } else { scores })
}

/// Writes each row's most probable class to the start of `indices`, and may overwrite `scores`.
#[simd]
pub fn find_class_indices<S: Simd>(
    simd: S,
    tie_break: TieBreak,
    scores: &mut [Lanes<S>],
    indices: &mut [i64],
) -> LaneResult<()> {
    let (max_score, nan_or_zero) = summarize_scores(simd, scores);
    check_finite(nan_or_zero + max_score)?;
    // The softmax is needed only where the prediction must agree with rounded probabilities.
    if tie_break == TieBreak::SecondOfTwo && has_near_tie(scores, max_score) {
        softmax(scores, max_score);
        if let [first, _] = scores {
            // The first class wins only if the second's probability is below 0.5.
            *first = first.splat_like(0.5f64.next_down());
        }
    }
    if indices.len() >= Lanes::<S>::LEN {
        write_argmax(simd, scores, indices);
    } else {
        let mut padded = [0; MAX_LANE_COUNT];
        write_argmax(simd, scores, &mut padded);
        indices.copy_from_slice(&padded[..indices.len()]);
    }
    Ok(())
}

/// Returns each row's maximum score, and NaN if it has a NaN score or otherwise 0.
#[inline(always)]
fn summarize_scores<S: Simd>(simd: S, scores: &[Lanes<S>]) -> (Lanes<S>, Lanes<S>) {
    let mut max_score = scores[0];
    let mut nan_or_zero = Lanes::splat(simd, 0.0);
    for &score in scores {
        max_score = max_score.max(score);
        nan_or_zero = score.select_eq(score, nan_or_zero, score);
    }
    (max_score, nan_or_zero)
}

#[inline(always)]
fn check_finite<S: Simd>(values: Lanes<S>) -> LaneResult<()> {
    if values.is_all_in_range(f64::MIN, f64::MAX) {
        return Ok(());
    }
    Err(values.to_array().iter().take_while(|value| value.is_finite()).count())
}

/// Returns whether any row has a second score within `MIN_DISTINCT_SCORE_GAP` of its maximum.
#[inline(always)]
fn has_near_tie<S: Simd>(scores: &[Lanes<S>], max_score: Lanes<S>) -> bool {
    let lower_bound = max_score - MIN_DISTINCT_SCORE_GAP;
    let mut tie_count = max_score.splat_like(0.0);
    for &score in scores {
        tie_count = score.select_lt(lower_bound, tie_count, tie_count + 1.0);
    }
    !tie_count.is_all_in_range(1.0, 1.0)
}

/// Writes the index of each row's first maximum score.
#[inline(always)]
fn write_argmax<S: Simd>(simd: S, scores: &[Lanes<S>], indices: &mut [i64]) {
    let mut max_scores = scores[0].0;
    let mut argmax = [S::i64s::splat(simd, 0); 3];
    for (class, score) in (1..).zip(&scores[1..]) {
        let class = S::i64s::splat(simd, class);
        for part in 0..argmax.len() {
            argmax[part] = max_scores[part].simd_lt(score.0[part]).select(class, argmax[part]);
            max_scores[part] = max_scores[part].max(score.0[part]);
        }
    }
    let parts = indices[..Lanes::<S>::LEN].chunks_exact_mut(S::i64s::LEN);
    for (vector, part) in argmax.iter().zip(parts) {
        vector.store_slice(part);
    }
}
