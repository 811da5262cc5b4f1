//! Link functions for models that compute one row's class probabilities at a time.

use fearless_simd::prelude::*;
use fearless_simd_macros::simd;

use super::{Link, Output, TieBreak};
use crate::simd::map_in_place;

/// From this probability up, `ln(p)` is more accurate as `ln_1p(-sum of the other classes)`.
const NEAR_ONE: f64 = 0.99;
/// Values whose logarithms are taken together: 8 KB, which stay in the L1 cache.
const LOG_CHUNK_SIZE: usize = 1024;

impl Output<'_> {
    /// Writes the output of the block's row `row`. [`Self::finish_rows`] must follow the last row.
    #[inline(always)]
    pub fn write_row(&mut self, row: usize, probabilities: &[f64]) {
        match self {
            Self::ClassIndices { tie_break, indices } => {
                indices[row] = find_most_probable(probabilities, *tie_break) as i64;
            }
            Self::Values { link: Link::ClassProbability(class), values } => {
                values[row] = probabilities[*class];
            }
            Self::Values { values, .. } => {
                let class_count = probabilities.len();
                values[row * class_count..][..class_count].copy_from_slice(probabilities);
            }
        }
    }

    /// Takes the logarithms of the written rows if the link requires it, which vectorizes better
    /// for a whole block.
    #[inline(always)]
    pub fn finish_rows<S: Simd>(self, simd: S, class_count: usize) {
        if let Self::Values { link: Link::LogProbabilities, values } = self {
            take_logarithms(simd, class_count, values);
        }
    }
}

#[simd]
fn take_logarithms<S: Simd>(simd: S, class_count: usize, probabilities: &mut [f64]) {
    let chunk_row_count = (LOG_CHUNK_SIZE / class_count).max(1);
    let mut corrections = Vec::new();
    for chunk in probabilities.chunks_mut(chunk_row_count * class_count) {
        for (row_index, row) in chunk.chunks(class_count).enumerate() {
            if find_max(row) >= NEAR_ONE {
                let class = find_most_probable(row, TieBreak::First);
                let index = row_index * class_count + class;
                corrections.push((index, compute_log_probability(row, class)));
            }
        }
        map_in_place(
            simd,
            chunk,
            #[inline(always)]
            |values| values.ln(),
        );
        corrections.drain(..).for_each(|(index, log)| chunk[index] = log);
    }
}

#[inline(always)]
pub fn find_most_probable(probabilities: &[f64], tie_break: TieBreak) -> usize {
    if let [first, second] = *probabilities {
        return usize::from(match tie_break {
            TieBreak::First => second > first,
            TieBreak::SecondOfTwo => second >= 0.5,
        });
    }
    let max = find_max(probabilities);
    // Without an early exit, the search vectorizes and has no branch to mispredict.
    let index_if_max = |(class, &p)| if p == max { class } else { usize::MAX };
    let first_index = probabilities.iter().enumerate().map(index_if_max).min();
    first_index.filter(|&index| index != usize::MAX).unwrap_or(0)
}

/// Returns `ln(probabilities[class])`, accurate even where that probability rounds to 1.
#[inline(always)]
pub fn compute_log_probability(probabilities: &[f64], class: usize) -> f64 {
    if probabilities[class] < NEAR_ONE {
        return probabilities[class].ln();
    }
    let complement = sum_row(&probabilities[..class]) + sum_row(&probabilities[class + 1..]);
    (0.0 - complement).ln_1p()
}

#[inline(always)]
pub fn sum_row(values: &[f64]) -> f64 {
    reduce_row(values, |a, b| a + b)
}

/// Returns the maximum of 0 and `values`.
#[inline(always)]
fn find_max(values: &[f64]) -> f64 {
    reduce_row(values, |a, b| if a > b { a } else { b })
}

/// Folds `values` from 0, with eight independent accumulators to hide the latency of `combine`.
#[inline(always)]
fn reduce_row(values: &[f64], combine: impl Fn(f64, f64) -> f64) -> f64 {
    let (chunks, remainder) = values.as_chunks::<8>();
    let mut accumulators = [0.0; 8];
    for chunk in chunks {
        for (accumulator, &value) in accumulators.iter_mut().zip(chunk) {
            *accumulator = combine(*accumulator, value);
        }
    }
    let fold = |values: &[f64]| values.iter().fold(0.0, |total, &value| combine(total, value));
    combine(if chunks.is_empty() { 0.0 } else { fold(&accumulators) }, fold(remainder))
}
