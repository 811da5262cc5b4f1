//! Counts concordant pairs of unweighted rows (the Mann-Whitney U statistic).
//!
//! A pair is concordant if the positive row has the lower key, and a tie counts half. Counts are
//! doubled, so that they are integers. The loops run over one class and search the other.

use fearless_simd::{i64x8, prelude::*};
use fearless_simd_macros::simd;

/// If a class has at most this many rows, comparing all pairs is faster than sorting.
pub const MAX_UNSORTED_ROWS: usize = 24;
/// The number of keys in an `i64x8`.
const LANE_COUNT: usize = 8;

/// The sort keys of each class in one bucket.
#[derive(Clone, Copy)]
pub struct ClassKeys<'a> {
    pub negatives: &'a [i64],
    pub positives: &'a [i64],
}

/// The number of sorted keys below a key (`lower`), and at or below it (`upper`).
#[derive(Clone, Copy)]
struct Bounds {
    lower: usize,
    upper: usize,
}

/// Returns twice the number of concordant pairs.
#[simd]
pub fn count_doubled_pairs<S: Simd>(simd: S, keys: ClassKeys, is_sorted: bool) -> usize {
    count_from_minority(
        keys,
        #[inline(always)]
        |minority, majority| {
            if is_sorted {
                return sum_bounds(simd, minority, majority, |_, _| ());
            }
            let mut bound_sum = 0;
            for &key in minority {
                for &other in majority {
                    bound_sum += usize::from(other < key) + usize::from(other < key + 1);
                }
            }
            bound_sum
        },
    )
}

/// Returns twice the number of concordant pairs, and the number of distinct keys. `keys` must be
/// sorted.
#[simd]
pub fn count_doubled_pairs_and_keys<S: Simd>(simd: S, keys: ClassKeys) -> (usize, usize) {
    let mut distinct_count = 0;
    let doubled_pair_count = count_from_minority(
        keys,
        #[inline(always)]
        |minority, majority| {
            let change_count =
                majority.iter().zip(majority.iter().skip(1)).filter(|(a, b)| a != b).count();
            distinct_count = change_count + usize::from(!majority.is_empty());
            sum_bounds(simd, minority, majority, |index, is_in_majority| {
                let is_last_of_tie = minority.get(index + 1) != Some(&minority[index]);
                distinct_count += usize::from(!is_in_majority & is_last_of_tie);
            })
        },
    );
    (doubled_pair_count, distinct_count)
}

/// Calls `count_preceding(minority, majority)`, which returns twice the pairs in which the majority
/// row has the lower key, and converts the result to twice the concordant pairs.
#[inline(always)]
fn count_from_minority(
    ClassKeys { negatives, positives }: ClassKeys,
    count_preceding: impl FnOnce(&[i64], &[i64]) -> usize,
) -> usize {
    let is_swapped = positives.len() < negatives.len();
    let (minority, majority) =
        if is_swapped { (positives, negatives) } else { (negatives, positives) };
    let count = count_preceding(minority, majority);
    if is_swapped { 2 * minority.len() * majority.len() - count } else { count }
}

/// Sums both `Bounds` in `majority` of each key in `minority`. `visit` receives each index of
/// `minority`, and whether `majority` contains its key. Each search depends on the previous one, so
/// the two halves of `minority` are interleaved.
#[inline(always)]
fn sum_bounds<S: Simd>(
    simd: S,
    minority: &[i64],
    majority: &[i64],
    mut visit: impl FnMut(usize, bool),
) -> usize {
    let (first_half, second_half) = minority.split_at(minority.len() / 2);
    let middle =
        second_half.first().map_or(0, |&key| majority.partition_point(|&other| other < key));
    let mut first_bounds = Bounds { lower: 0, upper: 0 };
    let mut second_bounds = Bounds { lower: middle, upper: middle };
    let mut bound_sum = 0;
    let mut add_bounds = |index: usize, Bounds { lower, upper }| {
        bound_sum += lower + upper;
        visit(index, lower != upper);
    };
    for (index, (&first_key, &second_key)) in first_half.iter().zip(second_half).enumerate() {
        first_bounds = advance_bounds(simd, majority, first_bounds, first_key);
        second_bounds = advance_bounds(simd, majority, second_bounds, second_key);
        add_bounds(index, first_bounds);
        add_bounds(first_half.len() + index, second_bounds);
    }
    if let Some(&last_key) = second_half.get(first_half.len()) {
        add_bounds(minority.len() - 1, advance_bounds(simd, majority, second_bounds, last_key));
    }
    bound_sum
}

/// Returns the bounds of `key` in the ascending `keys`, from those of a smaller or equal key.
#[inline(always)]
fn advance_bounds<S: Simd>(simd: S, keys: &[i64], previous: Bounds, key: i64) -> Bounds {
    Bounds {
        lower: count_keys_below(simd, keys, previous.lower, key),
        upper: count_keys_below(simd, keys, previous.upper, key + 1),
    }
}

/// Calls `visit(negative_count, positive_count)` at each distinct key of the positives, with the
/// number of rows at or below that key. The keys must be sorted.
#[inline(always)]
pub fn visit_positive_keys<S: Simd>(
    simd: S,
    ClassKeys { negatives, positives }: ClassKeys,
    mut visit: impl FnMut(usize, usize),
) {
    let mut negative_count = 0;
    for (index, &key) in positives.iter().enumerate() {
        if positives.get(index + 1) != Some(&key) {
            negative_count = count_keys_below(simd, negatives, negative_count, key + 1);
            visit(negative_count, index + 1);
        }
    }
}

/// Returns the number of ascending `keys` below `limit`, which is known to be at least `count`.
#[inline(always)]
fn count_keys_below<S: Simd>(simd: S, keys: &[i64], mut count: usize, limit: i64) -> usize {
    while let Some(next_keys) = keys.get(count..count + LANE_COUNT) {
        let is_below = i64x8::from_slice(simd, next_keys).simd_lt(limit);
        let below_count = is_below.to_bitmask().count_ones() as usize;
        count += below_count;
        if below_count < LANE_COUNT {
            return count;
        }
    }
    count + keys[count..].iter().take_while(|&&key| key < limit).count()
}
