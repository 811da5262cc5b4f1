//! Bucket sort for floating-point scores.
//!
//! One counting pass distributes n items into about n equal-width buckets over their range, which
//! leaves them almost sorted. Large buckets are distributed again, and an insertion sort finishes.

use std::hint::select_unpredictable;
use std::ops::Range;

use bytemuck::Pod;
use fearless_simd::{prelude::*, u32x4};
use fearless_simd_macros::simd;

use crate::error::Result;
use crate::simd::MANTISSA_BITS;
use crate::simd::groups::for_each_bucket_grouped;

/// Buckets with up to this many items are left to the insertion sort.
const MAX_INSERTION_SORT_LEN: usize = 24;
/// The maximum number of buckets per pass, which limits their counters to 256 KiB of cache.
const MAX_BUCKET_COUNT: usize = 1 << 16;
/// A sort checks for an interrupt whenever its number of pending buckets is a multiple of this.
const BUCKETS_PER_INTERRUPT_CHECK: usize = 1024;

/// Converts `value`, which must not be NaN, to an integer with the same order. -0 and +0 have the
/// same key.
#[inline(always)]
pub fn to_sort_key(value: f64) -> i64 {
    invert_negative_magnitude((value + 0.0).to_bits().cast_signed())
}

/// The inverse of `to_sort_key`.
#[inline(always)]
pub fn from_sort_key(key: i64) -> f64 {
    f64::from_bits(invert_negative_magnitude(key).cast_unsigned())
}

/// Inverts the magnitude bits of a negative value, which reverses the order of such values.
#[inline(always)]
fn invert_negative_magnitude(bits: i64) -> i64 {
    if bits < 0 { bits ^ i64::MAX } else { bits }
}

/// An item that `BucketSorter` can sort.
pub trait Sortable: Pod + Send + Sync {
    /// Returns the item's key, as created by `to_sort_key`.
    fn sort_key(self) -> i64;
}

impl Sortable for i64 {
    #[inline(always)]
    fn sort_key(self) -> i64 {
        self
    }
}

/// The scratch space of the sort. Reuse it across sorts to avoid allocations.
pub struct BucketSorter<T> {
    /// A copy of the items that are being distributed.
    unsorted: Vec<T>,
    /// The bucket index of each item.
    item_buckets: Vec<u32>,
    /// For each bucket, first its item count and then the output index of its next item.
    bucket_offsets: Vec<u32>,
    /// The index ranges of the buckets that need another pass.
    pending_buckets: Vec<Range<usize>>,
}

impl<T> Default for BucketSorter<T> {
    fn default() -> Self {
        Self {
            unsorted: Vec::new(),
            item_buckets: Vec::new(),
            bucket_offsets: Vec::new(),
            pending_buckets: Vec::new(),
        }
    }
}

impl<T: Sortable> BucketSorter<T> {
    /// Sorts `items` by ascending key.
    #[inline(always)]
    pub fn sort<S: Simd>(&mut self, simd: S, items: &mut [T]) {
        self.sort_interruptibly(simd, items, || Ok(())).ok();
    }

    /// Like `sort`, but calls `check_interrupt` periodically and stops at its first error.
    #[simd]
    pub fn sort_interruptibly<S: Simd>(
        &mut self,
        simd: S,
        items: &mut [T],
        check_interrupt: impl Fn() -> Result<()>,
    ) -> Result<()> {
        if is_sorted_by_keys(items, |a, b| a >= b) {
            items.reverse();
        } else if u32::try_from(items.len()).is_err() {
            items.sort_by_key(|item| item.sort_key());
        } else if !is_sorted_by_keys(items, |a, b| a <= b) {
            self.pending_buckets.clear();
            if items.len() > MAX_INSERTION_SORT_LEN {
                self.distribute_items(simd, items, 0, true);
            }
            while let Some(Range { start, end }) = self.pending_buckets.pop() {
                if self.pending_buckets.len().is_multiple_of(BUCKETS_PER_INTERRUPT_CHECK) {
                    check_interrupt()?;
                }
                self.distribute_items(simd, &mut items[start..end], start, false);
            }
            sort_by_insertion(items);
        }
        Ok(())
    }

    /// Orders `items` by bucket with a counting sort, and adds the large buckets to
    /// `pending_buckets`. `base_index` is the index of `items[0]` in the complete array.
    #[inline(always)]
    fn distribute_items<S: Simd>(
        &mut self,
        simd: S,
        items: &mut [T],
        base_index: usize,
        is_first_pass: bool,
    ) {
        let mut min_key = i64::MAX;
        let mut max_key = i64::MIN;
        for item in items.iter() {
            min_key = min_key.min(item.sort_key());
            max_key = max_key.max(item.sort_key());
        }
        if min_key == max_key {
            return;
        }
        let bucket_count = items.len().min(MAX_BUCKET_COUNT);
        self.assign_buckets(items, min_key, max_key, bucket_count, is_first_pass);
        self.compute_bucket_offsets(simd, bucket_count, base_index);

        self.unsorted.clear();
        self.unsorted.extend_from_slice(items);
        let offsets = &mut self.bucket_offsets[..];
        for_each_bucket_grouped(
            &self.item_buckets,
            |bucket| {
                offsets[bucket as usize] += 1;
                offsets[bucket as usize] - 1
            },
            |input_index, output_index| items[output_index as usize] = self.unsorted[input_index],
        );
    }

    /// Fills `item_buckets`, with buckets of equal width in either keys or values.
    ///
    /// Keys are spaced logarithmically in the values. Bucketing by key always splits the items.
    /// Bucketing by value does not, so only the first pass uses it, if the values are more uniform.
    #[inline(always)]
    fn assign_buckets(
        &mut self,
        items: &[T],
        min_key: i64,
        max_key: i64,
        bucket_count: usize,
        is_first_pass: bool,
    ) {
        self.item_buckets.resize(items.len(), 0);
        let assignments = self.item_buckets.iter_mut().zip(items);
        let min_value = from_sort_key(min_key);
        let scale = (bucket_count - 1) as f64 / (from_sort_key(max_key) - min_value);
        if is_first_pass && scale.is_normal() && is_more_uniform_by_value(items, min_key, max_key) {
            for (bucket, item) in assignments {
                let position = (from_sort_key(item.sort_key()) - min_value) * scale;
                // Adding 2^52 rounds to an integer, which is stored in the low mantissa bits.
                *bucket = (position + (1u64 << MANTISSA_BITS) as f64).to_bits() as u32;
            }
        } else {
            let keys_per_bucket = max_key.abs_diff(min_key) / bucket_count as u64;
            let shift = keys_per_bucket.checked_ilog2().map_or(0, |log2| log2 + 1);
            for (bucket, item) in assignments {
                *bucket = (item.sort_key().wrapping_sub(min_key).cast_unsigned() >> shift) as u32;
            }
        }
    }

    /// Sets `bucket_offsets` to the exclusive prefix sum of the bucket sizes, and adds the large
    /// buckets to `pending_buckets`.
    #[inline(always)]
    fn compute_bucket_offsets<S: Simd>(&mut self, simd: S, bucket_count: usize, base_index: usize) {
        self.bucket_offsets.clear();
        self.bucket_offsets.resize(bucket_count.next_multiple_of(4), 0);
        let counts = &mut self.bucket_offsets[..];
        for_each_bucket_grouped(
            &self.item_buckets,
            |bucket| bucket,
            |_, bucket| counts[bucket as usize] += 1,
        );

        // The prefix sum processes four buckets per `u32x4`.
        let mut running_total = u32x4::splat(simd, 0);
        for offsets in self.bucket_offsets.as_chunks_mut::<4>().0 {
            let sizes = u32x4::from_slice(simd, offsets);
            let pair_sums = sizes + sizes.shift_elements_right::<1>(0);
            let inclusive_sums = pair_sums + pair_sums.shift_elements_right::<2>(0);
            (running_total + inclusive_sums - sizes).store_slice(offsets);
            if sizes.simd_gt(MAX_INSERTION_SORT_LEN as u32).any_true() {
                for (&offset, size) in offsets.iter().zip(sizes.to_array()) {
                    if size as usize > MAX_INSERTION_SORT_LEN {
                        let start = base_index + offset as usize;
                        self.pending_buckets.push(start..start + size as usize);
                    }
                }
            }
            running_total += inclusive_sums[3];
        }
    }
}

/// Like `slice::is_sorted_by`, but branches only once per block, so that it vectorizes.
#[inline(always)]
fn is_sorted_by_keys<T: Sortable>(items: &[T], is_in_order: impl Fn(i64, i64) -> bool) -> bool {
    /// The first block is short, because unsorted input usually fails within a few items.
    const FIRST_BLOCK_LEN: usize = 8;
    const BLOCK_LEN: usize = 256;

    let mut start = 1;
    let mut block_len = FIRST_BLOCK_LEN;
    while start < items.len() {
        let end = items.len().min(start + block_len);
        let pairs = items[start - 1..].iter().zip(&items[start..end]);
        if !pairs
            .fold(true, |is_sorted, (a, b)| is_sorted & is_in_order(a.sort_key(), b.sort_key()))
        {
            return false;
        }
        start += block_len;
        block_len = BLOCK_LEN;
    }
    true
}

/// Returns whether the interquartile range of a sample of nine items covers a larger fraction of
/// the value range than of the key range.
fn is_more_uniform_by_value<T: Sortable>(items: &[T], min_key: i64, max_key: i64) -> bool {
    let mut sample: [i64; 9] = std::array::from_fn(|i| items[i * (items.len() - 1) / 8].sort_key());
    sample.sort_unstable();
    let [_, _, lower_quartile, .., upper_quartile, _, _] = sample;
    let key_fraction =
        upper_quartile.abs_diff(lower_quartile) as f64 / max_key.abs_diff(min_key) as f64;
    let value_fraction = (from_sort_key(upper_quartile) - from_sort_key(lower_quartile))
        / (from_sort_key(max_key) - from_sort_key(min_key));
    // A range that contains 0 includes the keys of all tiny magnitudes, which few items have.
    value_fraction > key_fraction || (min_key < 0 && max_key > 0)
}

/// Insertion sort for almost sorted `items`. The largest items so far stay in registers, so most
/// insertions need no unpredictable branch.
#[inline(always)]
fn sort_by_insertion<T: Sortable>(items: &mut [T]) {
    /// The number of items in registers.
    const WINDOW_LEN: usize = 3;

    for end in 0..items.len().min(WINDOW_LEN) {
        insert_sorted(items, end, items[end]);
    }
    let Some(&(mut window)) = items.first_chunk::<WINDOW_LEN>() else { return };
    for index in WINDOW_LEN..items.len() {
        // After the compare-exchange steps, `item` is the minimum of itself and the window.
        let mut item = items[index];
        for window_item in window.iter_mut().rev() {
            let is_smaller = item.sort_key() < window_item.sort_key();
            (item, *window_item) = (
                select_unpredictable(is_smaller, item, *window_item),
                select_unpredictable(is_smaller, *window_item, item),
            );
        }
        insert_sorted(items, index - WINDOW_LEN, item);
    }
    let window_start = items.len() - WINDOW_LEN;
    items[window_start..].copy_from_slice(&window);
}

/// Inserts `item` into the sorted `items[..end]`, overwriting `items[end]`.
#[inline(always)]
fn insert_sorted<T: Sortable>(items: &mut [T], mut end: usize, item: T) {
    while end > 0 && item.sort_key() < items[end - 1].sort_key() {
        items[end] = items[end - 1];
        end -= 1;
    }
    items[end] = item;
}

#[cfg(test)]
mod tests {
    use fearless_simd::dispatch;
    use rand::prelude::*;

    use super::*;
    use crate::runtime::create_test_jobs;

    #[test]
    fn sort_keys_preserve_order_and_round_trip() {
        let values = [f64::NEG_INFINITY, -1.0, -5e-324, 0.0, 5e-324, 2.0, f64::INFINITY];
        assert!(values.map(to_sort_key).is_sorted_by(|a, b| a < b));
        assert_eq!(values.map(to_sort_key).map(from_sort_key), values);
        assert_eq!(to_sort_key(-0.0), to_sort_key(0.0));
    }

    #[test]
    fn sort_matches_std_for_varied_distributions() {
        let uniform_transforms: [fn(f64) -> f64; 6] = [
            |u| u - 0.5,
            |u| (1400.0 * (u - 0.5)).exp(),
            |u| (u * 9.0).floor(),
            |u| 1.0 - u.powi(40),
            |u| (u - 0.5) * 1e-320,
            |u| if u < 0.01 { f64::INFINITY } else { 1.0 / (u - 0.5) },
        ];
        let mut generator = StdRng::seed_from_u64(0);
        let mut sorter = BucketSorter::default();
        for job in create_test_jobs() {
            for transform in uniform_transforms {
                for item_count in [0, 1, 25, 999, 70_000] {
                    let mut keys: Vec<i64> = (0..item_count)
                        .map(|_| to_sort_key(transform(generator.random())))
                        .collect();
                    let mut expected = keys.clone();
                    expected.sort_unstable();
                    dispatch!(job.simd_level, simd => sorter.sort(simd, &mut keys));
                    assert_eq!(keys, expected);
                }
            }
        }
    }
}
