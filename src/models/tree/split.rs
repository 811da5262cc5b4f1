//! Finds the best split of a node, one feature at a time.
//!
//! A row's key is its rank. The exact search assigns keys to histogram bins in one of three ways:
//! directly if their range is small, by counting smaller keys if the node is small, and otherwise
//! by sorting. The binned search of a forest avoids the sort. It compares features on equal-width
//! bins of the node's key range, and then searches the best feature exactly within the two bins
//! that meet at its best edge.

use std::hint::select_unpredictable;
use std::ops::RangeInclusive;

use fearless_simd::{prelude::*, u32x16};
use fearless_simd_macros::simd;

use super::categorical::SubsetSearch;
use super::histogram::{Histogram, MAX_BINS, SplitCriteria};
use super::ranks::{MISSING_RANK, RankedFeature, Row};
use crate::math::sort::BucketSorter;

/// Up to this many rows, comparing every pair of keys is faster than sorting them.
const MAX_SMALL_NODE_ROWS: usize = 64;
/// Keys whose range is below this are used as bins even in a node with fewer rows.
const MIN_DIRECT_BINS: usize = 12;
/// Scoring a bin takes about as long as adding one row for this many histogram channels. The binned
/// search limits its bins so that scoring takes no longer than adding the rows.
const CHANNELS_PER_ROW_COST: usize = 4;
/// That limit is at least this many bins, which keeps the comparison of features accurate.
const MIN_COARSE_BINS: usize = 32;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum SearchMode {
    /// Scores a cut between every two adjacent distinct values.
    Exact,
    /// In a large node, scores only bin edges. [`Splitter::refine_split`] must follow.
    Binned,
}

/// A split of a node's rows. A row goes right if its key exceeds `max_left_key`.
#[derive(Default)]
pub struct Split {
    /// As in [`Histogram::find_best_cut`].
    pub score: f64,
    pub feature_index: usize,
    /// The key of each row of the node.
    pub keys: Vec<u32>,
    pub max_left_key: u32,
    /// The key that replaces NaN, if any row has NaN.
    pub missing_key: Option<u32>,
    /// For a categorical feature, the ranks that go right.
    pub right_ranks: Vec<u32>,
    /// The number of keys in a bin, if the cut is at a bin edge and has not been refined.
    coarse_bin_width: Option<u32>,
    /// For such a cut, the channel sums of all bins before the bin on its left.
    prefix_sums: Vec<f64>,
}

impl Split {
    /// Returns the highest rank on the left and the lowest on the right. Either is `MISSING_RANK`
    /// if that side contains only NaN.
    #[inline(always)]
    pub fn find_boundary_ranks(&self) -> [u32; 2] {
        // As offsets from `min_right_key`, the left keys wrap around to the highest values.
        let min_right_key = self.max_left_key + 1;
        let offsets = self.keys.iter().map(|key| key.wrapping_sub(min_right_key));
        let (right_offset, left_offset) = find_min_max(offsets);
        [left_offset, right_offset].map(|offset| {
            let key = offset.wrapping_add(min_right_key);
            if Some(key) == self.missing_key { MISSING_RANK } else { key }
        })
    }
}

/// The best split so far, and the buffers of the search.
#[derive(Default)]
pub struct Splitter {
    pub best_split: Split,
    /// The keys of the feature that is being searched.
    keys: Vec<u32>,
    /// The keys and rows in the two bins that `refine_split` searches.
    window_keys: Vec<u32>,
    window_rows: Vec<Row>,
    exact_search: ExactSearch,
    subset_search: SubsetSearch,
}

impl Splitter {
    /// Discards the best split.
    pub fn reset(&mut self) {
        self.best_split.score = f64::NEG_INFINITY;
    }

    pub fn has_split(&self) -> bool {
        self.best_split.score > f64::NEG_INFINITY
    }

    /// Replaces the best split if `feature` has a better one. Returns false if `feature` is
    /// constant in `rows`.
    #[simd]
    pub fn search_feature<S: Simd>(
        &mut self,
        simd: S,
        criteria: SplitCriteria,
        rows: &[Row],
        feature_index: usize,
        feature: &RankedFeature,
        mode: SearchMode,
    ) -> bool {
        feature.gather_ranks(rows, &mut self.keys);
        let (min_key, max_key) = find_min_max(self.keys.iter().copied());
        if min_key == max_key {
            return false;
        }
        let previous_score = self.best_split.score;
        if feature.is_categorical {
            let Self { best_split, keys, exact_search, subset_search, .. } = self;
            let histogram = &mut exact_search.histogram;
            subset_search.sum_levels(criteria.totals, rows, keys, feature.max_rank());
            if subset_search.find_best_subset(simd, criteria, histogram, &mut best_split.score) {
                subset_search.write_best_subset(keys, &mut best_split.right_ranks);
                best_split.max_left_key = 0;
                best_split.missing_key = None;
                best_split.coarse_bin_width = None;
            }
        } else if min_key == MISSING_RANK {
            // NaN is tried just below the numbers, and then just above them. Subtracting 1 wraps
            // `MISSING_RANK` around, which excludes it from the minimum.
            let (key_below, _) = find_min_max(self.keys.iter().map(|key| key.wrapping_sub(1)));
            let min_number_key = key_below + 1;
            for (old_key, new_key) in [(MISSING_RANK, key_below), (key_below, max_key + 1)] {
                self.keys.iter_mut().for_each(|key| {
                    *key = if *key == old_key { new_key } else { *key };
                });
                let key_range = min_number_key.min(new_key)..=max_key.max(new_key);
                if self.search_keys(simd, criteria, rows, key_range, mode) {
                    self.best_split.missing_key = Some(new_key);
                }
            }
            if self.best_split.score > previous_score
                && self.best_split.missing_key == Some(key_below)
            {
                self.keys.iter_mut().for_each(|key| {
                    *key = if *key > max_key { key_below } else { *key };
                });
            }
        } else if self.search_keys(simd, criteria, rows, min_key..=max_key, mode) {
            self.best_split.missing_key = None;
        }
        if self.best_split.score > previous_score {
            self.best_split.feature_index = feature_index;
            std::mem::swap(&mut self.keys, &mut self.best_split.keys);
        }
        true
    }

    /// Searches the cuts of `self.keys`, which span `key_range`. Returns whether one improved the
    /// best split.
    #[simd]
    fn search_keys<S: Simd>(
        &mut self,
        simd: S,
        criteria: SplitCriteria,
        rows: &[Row],
        key_range: RangeInclusive<u32>,
        mode: SearchMode,
    ) -> bool {
        let Self { best_split, keys, exact_search, .. } = self;
        let histogram = &mut exact_search.histogram;
        let (min_key, max_key) = key_range.into_inner();
        let key_span = max_key - min_key;
        histogram.reset(criteria.totals);
        let direct_bin_limit = rows.len().clamp(MIN_DIRECT_BINS, MAX_BINS) as u32;
        let is_coarse = mode == SearchMode::Binned && rows.len() > MAX_SMALL_NODE_ROWS;
        if key_span < direct_bin_limit || is_coarse {
            let coarse_bin_limit = (CHANNELS_PER_ROW_COST * rows.len()
                / criteria.totals.channel_count())
            .max(MIN_COARSE_BINS) as u32;
            let bin_limit =
                if is_coarse { direct_bin_limit.min(coarse_bin_limit) } else { direct_bin_limit };
            let shift = u32::BITS - (key_span / bin_limit).leading_zeros();
            histogram.clear_bins((key_span >> shift) as usize + 1);
            let keys = &keys[..rows.len()];
            histogram.add_rows(criteria.totals, rows.len(), |index| {
                (((keys[index] - min_key) >> shift) as u8, rows[index])
            });
            if let Some(bin) = histogram.find_best_cut(simd, criteria, &mut best_split.score) {
                best_split.max_left_key = min_key + ((bin as u32 + 1) << shift) - 1;
                best_split.coarse_bin_width = (shift > 0).then_some(1 << shift);
                histogram.copy_sums_before(bin, &mut best_split.prefix_sums);
                return true;
            }
            // If there is no split yet, every cut that satisfies `min_leaf_rows` may be inside a
            // bin.
            if shift == 0 || best_split.score > f64::NEG_INFINITY {
                return false;
            }
        }
        let max_left_key =
            exact_search.find_best_cut(simd, criteria, keys, rows, &mut best_split.score);
        if let Some(max_left_key) = max_left_key {
            best_split.max_left_key = max_left_key;
            best_split.coarse_bin_width = None;
        }
        max_left_key.is_some()
    }

    /// Moves a cut at a bin edge to the best cut within the two adjacent bins.
    #[simd]
    pub fn refine_split<S: Simd>(&mut self, simd: S, criteria: SplitCriteria, rows: &[Row]) {
        let Self { best_split, window_keys, window_rows, exact_search, .. } = self;
        let Some(bin_width) = best_split.coarse_bin_width.take() else { return };
        let window_start = best_split.max_left_key + 1 - bin_width;
        window_keys.clear();
        window_rows.clear();
        for (&key, &row) in best_split.keys.iter().zip(rows) {
            if key.wrapping_sub(window_start) < 2 * bin_width {
                window_keys.push(key);
                window_rows.push(row);
            }
        }
        exact_search.histogram.reset(criteria.totals);
        exact_search.histogram.prefix_sums.copy_from_slice(&best_split.prefix_sums);
        best_split.max_left_key = exact_search
            .find_best_cut(simd, criteria, window_keys, window_rows, &mut best_split.score)
            .unwrap_or(best_split.max_left_key);
    }
}

#[inline(always)]
fn find_min_max(keys: impl Iterator<Item = u32>) -> (u32, u32) {
    keys.fold((u32::MAX, 0), |(min, max), key| (min.min(key), max.max(key)))
}

/// Scores a cut after every distinct key.
#[derive(Default)]
struct ExactSearch {
    histogram: Histogram,
    /// Each item has a key in its high 32 bits, and the index of its row in the low 32 bits.
    sorted_items: Vec<i64>,
    sorter: BucketSorter<i64>,
}

impl ExactSearch {
    /// If a cut scores above `best_score`, updates that and returns the highest key on the cut's
    /// left. The histogram must have been reset.
    #[simd]
    fn find_best_cut<S: Simd>(
        &mut self,
        simd: S,
        criteria: SplitCriteria,
        keys: &[u32],
        rows: &[Row],
        best_score: &mut f64,
    ) -> Option<u32> {
        let histogram = &mut self.histogram;
        if keys.len() <= MAX_SMALL_NODE_ROWS {
            let bins = count_smaller_keys(simd, keys);
            histogram.clear_bins(keys.len().max(1));
            histogram.add_rows(criteria.totals, rows.len(), |i| (bins[i] as u8, rows[i]));
            let last_left_bin = histogram.find_best_cut(simd, criteria, best_score)? as u32;
            let left_keys =
                keys.iter().zip(&bins).map(|(&key, &bin)| key * u32::from(bin <= last_left_bin));
            let (_, max_left_key) = find_min_max(left_keys);
            return Some(max_left_key);
        }

        self.sorted_items.clear();
        let items = keys.iter().zip(0..).map(|(&key, row_index)| i64::from(key) << 32 | row_index);
        self.sorted_items.extend(items);
        self.sorter.sort(simd, &mut self.sorted_items);
        let get_key = |item: i64| (item >> 32) as u32;
        let mut remaining = &self.sorted_items[..];
        let mut max_left_key = None;
        while !remaining.is_empty() {
            // Equal keys use the bin of the first of them, and are always in the same batch.
            let bin_count = remaining.len().min(MAX_BINS);
            let last_key = get_key(remaining[bin_count - 1]);
            let tie_count = remaining[bin_count..]
                .iter()
                .take_while(|&&item| get_key(item) == last_key)
                .count();
            let batch = remaining.split_off(..bin_count + tie_count)?;
            let mut bin = 0;
            histogram.clear_bins(bin_count);
            histogram.add_rows(criteria.totals, batch.len(), |index| {
                let is_tie = get_key(batch[index]) == get_key(batch[index.saturating_sub(1)]);
                bin = select_unpredictable(is_tie, bin, index);
                (bin as u8, rows[batch[index] as u32 as usize])
            });
            let best_bin = histogram.find_best_cut(simd, criteria, best_score);
            max_left_key = best_bin.map(|bin| get_key(batch[bin])).or(max_left_key);
            histogram.advance_batch();
        }
        max_left_key
    }
}

/// Returns, for each key, the number of smaller keys.
#[inline(always)]
fn count_smaller_keys<S: Simd>(simd: S, keys: &[u32]) -> [u32; MAX_SMALL_NODE_ROWS] {
    let mut counts = [0; MAX_SMALL_NODE_ROWS];
    counts[..keys.len()].copy_from_slice(keys);
    for chunk in &mut counts.as_chunks_mut::<16>().0[..keys.len().div_ceil(16)] {
        let chunk_keys = u32x16::from_slice(simd, chunk);
        let mut smaller_counts = u32x16::splat(simd, 0);
        for &key in keys {
            // Keys are below 2^31, so the top bit of the difference is set if `key` is smaller.
            smaller_counts += (u32x16::splat(simd, key) - chunk_keys) >> 31;
        }
        smaller_counts.store_slice(chunk);
    }
    counts
}
