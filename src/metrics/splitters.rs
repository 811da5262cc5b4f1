//! The splitters of the sample sort, with a lookup table that finds a key's bucket.

use std::hint::select_unpredictable;

use crate::data::Column;
use crate::math::sort::to_sort_key;

const MAX_BUCKET_COUNT: usize = 512;
/// A search can probe up to twice the bucket count.
const PADDED_LENGTH: usize = 2 * MAX_BUCKET_COUNT;
/// The oversampling ratio, which balances the sizes of the buckets.
const SAMPLES_PER_BUCKET: usize = 16;
/// Enough that most cells of the lookup table contain at most one splitter.
const CELLS_PER_BUCKET: usize = 16;
/// Its multiples modulo 1 are a low-discrepancy sequence, which aliases with no periodic row order.
const INVERSE_GOLDEN_RATIO: f64 = 0.618_033_988_749_895;

pub struct Splitters {
    /// The first key of each bucket from 1 on, padded with `i64::MAX`, which no score has.
    first_keys: Box<[i64; PADDED_LENGTH]>,
    bucket_count: usize,
    /// For equal-width cells of keys from `first_keys[1]` on, the bucket at which a search starts.
    start_buckets: Vec<u16>,
    /// The base-2 logarithm of a cell's width.
    cell_shift: u32,
    /// The binary search steps that the cell with the most splitters needs. Usually 1.
    step_count: u32,
}

impl Splitters {
    /// Selects splitters for about `bucket_count` buckets of the keys of the negated `scores`.
    pub fn from_sample(scores: &Column, bucket_count: usize) -> Self {
        let bucket_count = bucket_count.clamp(2, MAX_BUCKET_COUNT);
        let mut sample = Vec::from_iter((0..bucket_count * SAMPLES_PER_BUCKET).map(|index| {
            let row = ((index as f64 * INVERSE_GOLDEN_RATIO).fract() * scores.row_count() as f64)
                as usize;
            to_sort_key(-scores.get_value(row)).min(to_sort_key(f64::INFINITY))
        }));
        sample.sort_unstable();
        // A key that equals two quantiles gets an equality bucket, which needs no sort.
        let get_quantile = |bucket: usize| sample[bucket * SAMPLES_PER_BUCKET];
        let mut splitters = Vec::from_iter((1..bucket_count).map(|bucket| {
            get_quantile(bucket) + i64::from(get_quantile(bucket) == get_quantile(bucket - 1))
        }));
        splitters.dedup();

        let key_range = splitters[splitters.len() - 1].abs_diff(splitters[0]);
        let cell_width = key_range / (bucket_count * CELLS_PER_BUCKET) as u64;
        let cell_shift = cell_width.checked_ilog2().map_or(0, |bits| bits + 1);
        // Count the splitters in each cell, then take the exclusive prefix sum.
        let mut start_buckets = vec![0u16; (key_range >> cell_shift) as usize + 1];
        for splitter in &splitters {
            start_buckets[(splitter.abs_diff(splitters[0]) >> cell_shift) as usize] += 1;
        }
        let step_count = start_buckets.iter().max().map_or(0, |max_count| max_count.ilog2() + 1);
        let mut prefix_sum = 0;
        for cell in &mut start_buckets {
            prefix_sum += std::mem::replace(cell, prefix_sum);
        }

        let mut first_keys = Box::new([i64::MAX; PADDED_LENGTH]);
        first_keys[1..=splitters.len()].copy_from_slice(&splitters);
        Self {
            first_keys,
            bucket_count: splitters.len() + 1,
            start_buckets,
            cell_shift,
            step_count,
        }
    }

    pub fn bucket_count(&self) -> usize {
        self.bucket_count
    }

    /// Writes the bucket of each key. The searches advance in lockstep, so their loads overlap.
    #[inline(always)]
    pub fn find_buckets(&self, keys: &[i64], buckets: &mut [u32]) {
        let min_key = self.first_keys[1];
        let max_key = self.first_keys[self.bucket_count - 1];
        for (cell, &key) in buckets.iter_mut().zip(keys) {
            let offset = key.max(min_key).min(max_key).wrapping_sub(min_key).cast_unsigned();
            *cell = (offset >> self.cell_shift) as u32;
        }
        let advance_search = |bucket: u32, key: i64, step: u32| {
            let probe = bucket + (1 << step);
            // The remainder only removes the bounds check.
            select_unpredictable(
                key >= self.first_keys[probe as usize % PADDED_LENGTH],
                probe,
                bucket,
            )
        };
        for (bucket, &key) in buckets.iter_mut().zip(keys) {
            let start_bucket = self.start_buckets[*bucket as usize].into();
            *bucket = advance_search(start_bucket, key, self.step_count - 1);
        }
        for step in (0..self.step_count - 1).rev() {
            for (bucket, &key) in buckets.iter_mut().zip(keys) {
                *bucket = advance_search(*bucket, key, step);
            }
        }
    }
}
