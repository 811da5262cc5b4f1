//! Finds the best split of a categorical feature: a subset of its levels that goes to one side.
//!
//! With two classes, the best subset is a cut of the levels sorted by one class's proportion
//! (Breiman et al., 1984). With more classes, the search is exhaustive for a few levels. For many
//! levels it sorts them by the proportion of each large class in turn.

use fearless_simd::prelude::*;
use fearless_simd_macros::simd;

use super::histogram::{Histogram, MAX_BINS, NodeTotals, SplitCriteria};
use super::ranks::Row;

/// The `2^(9 - 1) - 1 = 255` splits of this many levels fit in one histogram.
const MAX_EXHAUSTIVE_LEVELS: usize = 9;
/// The number of classes by whose proportion the levels are sorted, which bounds the time.
const MAX_ORDERINGS: usize = 8;

/// The buffers of the search. A level index counts only the levels that occur in the node.
#[derive(Default)]
pub struct SubsetSearch {
    /// The rank of each level, in ascending order.
    ranks: Vec<u32>,
    /// For each rank, its level index plus 1. All are 0 between calls.
    level_numbers: Vec<u32>,
    /// For each level, the channels of [`NodeTotals`].
    level_sums: Vec<f64>,
    channel_count: usize,
    /// For each level, its side in the best subset.
    is_left: Vec<bool>,
}

impl SubsetSearch {
    /// Sums `rows` by level, and replaces each rank in `keys` by its level index.
    #[inline(always)]
    pub fn sum_levels(
        &mut self,
        totals: &NodeTotals,
        rows: &[Row],
        keys: &mut [u32],
        max_rank: usize,
    ) {
        self.level_numbers.resize(self.level_numbers.len().max(max_rank + 1), 0);
        self.ranks.clear();
        for &rank in keys.iter() {
            if self.level_numbers[rank as usize] == 0 {
                self.level_numbers[rank as usize] = 1;
                self.ranks.push(rank);
            }
        }
        self.ranks.sort_unstable();
        for (&rank, level_number) in self.ranks.iter().zip(1..) {
            self.level_numbers[rank as usize] = level_number;
        }
        self.channel_count = totals.channel_count();
        self.level_sums.clear();
        self.level_sums.resize(self.ranks.len() * self.channel_count, 0.0);
        for (key, row) in keys.iter_mut().zip(rows) {
            *key = self.level_numbers[*key as usize] - 1;
            let sums = &mut self.level_sums[*key as usize * self.channel_count..];
            sums[totals.class_channels[row.class as usize] as usize] += row.weight;
            sums[0] += 1.0;
        }
        self.ranks.iter().for_each(|&rank| self.level_numbers[rank as usize] = 0);
    }

    fn get_level_sums(&self, level: usize) -> &[f64] {
        &self.level_sums[level * self.channel_count..][..self.channel_count]
    }

    fn compute_level_weight(&self, level: usize) -> f64 {
        self.get_level_sums(level)[1..].iter().sum()
    }

    /// Returns whether a subset scores above `best_score`, and if so updates that.
    #[simd]
    pub fn find_best_subset<S: Simd>(
        &mut self,
        simd: S,
        criteria: SplitCriteria,
        histogram: &mut Histogram,
        best_score: &mut f64,
    ) -> bool {
        let previous_score = *best_score;
        self.is_left.resize(self.ranks.len(), false);
        if criteria.totals.classes.len() > 2 && self.ranks.len() <= MAX_EXHAUSTIVE_LEVELS {
            self.search_all_subsets(simd, criteria, histogram, best_score);
        } else {
            self.search_sorted_levels(simd, criteria, histogram, best_score);
        }
        *best_score > previous_score
    }

    /// In Gray code order, consecutive subsets differ by one level. Each bin adds or removes that
    /// level, so the cumulative sums of the bins are the sums of the subsets.
    #[inline(always)]
    fn search_all_subsets<S: Simd>(
        &mut self,
        simd: S,
        criteria: SplitCriteria,
        histogram: &mut Histogram,
        best_score: &mut f64,
    ) {
        let contains_level =
            |subset: usize, level: usize| (subset ^ (subset >> 1)) >> level & 1 == 1;
        let subset_count = (1 << (self.ranks.len() - 1)) - 1;
        histogram.reset(criteria.totals);
        histogram.clear_bins(subset_count);
        for subset in 1..=subset_count {
            let toggled_level = subset.trailing_zeros() as usize;
            let sign = if contains_level(subset, toggled_level) { 1.0 } else { -1.0 };
            histogram.set_bin(subset - 1, self.get_level_sums(toggled_level), sign);
        }
        if let Some(bin) = histogram.find_best_cut(simd, criteria, best_score) {
            for (level, is_left) in self.is_left.iter_mut().enumerate() {
                *is_left = contains_level(bin + 1, level);
            }
        }
    }

    #[inline(always)]
    fn search_sorted_levels<S: Simd>(
        &mut self,
        simd: S,
        criteria: SplitCriteria,
        histogram: &mut Histogram,
        best_score: &mut f64,
    ) {
        let totals = criteria.totals;
        let mut channels_by_weight = Vec::from_iter(1..totals.channel_count());
        channels_by_weight.sort_by(|&a, &b| totals.sums[b].total_cmp(&totals.sums[a]));
        let ordering_count = if totals.classes.len() == 2 { 1 } else { MAX_ORDERINGS };
        for &channel in channels_by_weight.iter().take(ordering_count) {
            let pair_with_proportion = |level| {
                (self.get_level_sums(level)[channel] / self.compute_level_weight(level), level)
            };
            let mut ordering = Vec::from_iter((0..self.ranks.len()).map(pair_with_proportion));
            ordering.sort_by(|(a, _), (b, _)| a.total_cmp(b));
            let mut last_left_position = None;
            histogram.reset(totals);
            for (batch_index, batch) in ordering.chunks(MAX_BINS).enumerate() {
                histogram.clear_bins(batch.len());
                for (bin, &(_, level)) in batch.iter().enumerate() {
                    histogram.set_bin(bin, self.get_level_sums(level), 1.0);
                }
                if let Some(bin) = histogram.find_best_cut(simd, criteria, best_score) {
                    last_left_position = Some(batch_index * MAX_BINS + bin);
                }
                histogram.advance_batch();
            }
            if let Some(last_left_position) = last_left_position {
                for (position, &(_, level)) in ordering.iter().enumerate() {
                    self.is_left[level] = position <= last_left_position;
                }
            }
        }
    }

    /// Writes the ranks of the lighter side to `right_ranks`, and sets `keys` to 1 for its rows and
    /// to 0 for the others. So a level that does not occur in the node goes to the heavier child.
    pub fn write_best_subset(&self, keys: &mut [u32], right_ranks: &mut Vec<u32>) {
        let select_levels =
            |side| (0..self.ranks.len()).filter(move |&level| self.is_left[level] == side);
        let sum_weights =
            |side| select_levels(side).map(|level| self.compute_level_weight(level)).sum::<f64>();
        let lighter_side = sum_weights(true) < sum_weights(false);
        right_ranks.clear();
        right_ranks.extend(select_levels(lighter_side).map(|level| self.ranks[level]));
        for key in keys {
            *key = u32::from(self.is_left[*key as usize] == lighter_side);
        }
    }
}
