//! Scores candidate splits. Every search reduces to a histogram of class weights over ordered bins,
//! and a cut after one of the bins.
//!
//! Sums are kept in channels. Channel 0 counts rows, and each class that occurs in the node has a
//! channel for its weight.

use fearless_simd::{f64x4, prelude::*};
use fearless_simd_macros::simd;

use super::ranks::Row;
use crate::simd::groups::{ClassWeightAccumulator, for_each_index_grouped};
use crate::simd::{Lanes, MAX_LANE_COUNT};

const BIN_BITS: u32 = u8::BITS;
/// A bin index fits in a `u8`.
pub const MAX_BINS: usize = 1 << BIN_BITS;
/// The bins of a channel, padded for full vector loads.
const PADDED_BIN_COUNT: usize = MAX_BINS.next_multiple_of(MAX_LANE_COUNT);
/// With up to this many bins, consecutive additions often update the same bin and stall. Rows then
/// alternate between `REPLICA_COUNT` copies of the bins.
const MAX_REPLICATED_BINS: usize = 8;
const REPLICA_COUNT: usize = 4;
/// With fewer rows for each channel, clearing and merging the copies costs more than it saves.
const MIN_REPLICATED_ROWS_PER_CHANNEL: usize = 32;

/// 0, -1, -2, ...
const NEGATED_LANE_INDICES: [f64; MAX_LANE_COUNT] = {
    let mut values = [0.0; MAX_LANE_COUNT];
    let mut lane = 0;
    while lane < MAX_LANE_COUNT {
        values[lane] = -(lane as f64);
        lane += 1;
    }
    values
};

/// The impurity measure that splits minimize.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Criterion {
    Gini,
    Entropy,
}

/// The channel sums over all rows of a node.
#[derive(Default)]
pub struct NodeTotals {
    /// One for each channel.
    pub sums: Vec<f64>,
    /// The class of each channel after the first.
    pub classes: Vec<u32>,
    /// The channel of each class. It is valid only for those in `classes`.
    pub class_channels: Vec<u32>,
    class_sums: ClassWeightAccumulator,
}

impl NodeTotals {
    /// Replaces the totals by those of `rows`.
    pub fn sum_rows(&mut self, rows: &[Row], class_count: usize) {
        self.class_channels.resize(class_count, 0);
        self.classes.clear();
        self.sums.clear();
        self.sums.push(rows.len() as f64);
        let read_row = |index: usize| (rows[index].class, rows[index].weight);
        for (class, weight) in
            self.class_sums.sum_by_class(class_count, rows.len(), read_row).enumerate()
        {
            if weight > 0.0 {
                self.class_channels[class] = self.sums.len() as u32;
                self.sums.push(weight);
                self.classes.push(class as u32);
            }
        }
    }

    #[inline(always)]
    pub fn channel_count(&self) -> usize {
        self.sums.len()
    }

    /// The weight of each of `classes`.
    pub fn class_weights(&self) -> &[f64] {
        &self.sums[1..]
    }

    /// Returns the Gini impurity, or the entropy in bits.
    pub fn compute_impurity(&self, criterion: Criterion) -> f64 {
        let total: f64 = self.class_weights().iter().sum();
        let compute_term = |p: f64| match criterion {
            Criterion::Gini => p * (1.0 - p),
            Criterion::Entropy => 0.0 - p * p.max(f64::MIN_POSITIVE).log2(),
        };
        self.class_weights().iter().map(|weight| compute_term(weight / total)).sum()
    }
}

/// What determines the score of a cut in one node.
#[derive(Clone, Copy)]
pub struct SplitCriteria<'a> {
    pub totals: &'a NodeTotals,
    pub criterion: Criterion,
    pub min_leaf_rows: usize,
}

/// A batch of up to `MAX_BINS` consecutive bins.
#[derive(Default)]
pub struct Histogram {
    /// The sums by channel, then bin. `find_best_cut` makes them cumulative.
    channels: Vec<[f64; PADDED_BIN_COUNT]>,
    bin_count: usize,
    /// For each channel, the sum of the rows before the first bin.
    pub prefix_sums: Vec<f64>,
}

impl Histogram {
    /// Adopts the channels of `totals`, with no rows before the first bin.
    #[inline(always)]
    pub fn reset(&mut self, totals: &NodeTotals) {
        self.prefix_sums.clear();
        self.prefix_sums.resize(totals.channel_count(), 0.0);
        if self.channels.len() < self.prefix_sums.len() {
            self.channels.resize(self.prefix_sums.len(), [0.0; PADDED_BIN_COUNT]);
        }
    }

    /// Starts a batch of `bin_count` empty bins.
    #[inline(always)]
    pub fn clear_bins(&mut self, bin_count: usize) {
        self.bin_count = bin_count;
        let padded_count = bin_count.next_multiple_of(MAX_LANE_COUNT);
        for channel in &mut self.channels[..self.prefix_sums.len()] {
            channel[..padded_count].fill(0.0);
        }
    }

    /// Adds `row_count` rows. `get_binned_row` is called with 0, 1, 2, ... in order, and returns a
    /// bin and a row.
    #[inline(always)]
    pub fn add_rows(
        &mut self,
        totals: &NodeTotals,
        row_count: usize,
        mut get_binned_row: impl FnMut(usize) -> (u8, Row),
    ) {
        let channel_count = self.prefix_sums.len();
        if self.bin_count > MAX_REPLICATED_BINS
            || row_count < MIN_REPLICATED_ROWS_PER_CHANNEL * channel_count
        {
            return self.scatter_rows(totals, row_count, get_binned_row);
        }
        const REPLICAS_END: usize = REPLICA_COUNT * MAX_REPLICATED_BINS;
        for channel in &mut self.channels[..channel_count] {
            channel[MAX_REPLICATED_BINS..REPLICAS_END].fill(0.0);
        }
        self.scatter_rows(totals, row_count, |index| {
            let (bin, row) = get_binned_row(index);
            (bin + (index % REPLICA_COUNT * MAX_REPLICATED_BINS) as u8, row)
        });
        for channel in &mut self.channels[..channel_count] {
            let (bins, replicas) = channel[..REPLICAS_END].split_at_mut(MAX_REPLICATED_BINS);
            for replica in replicas.chunks_exact_mut(MAX_REPLICATED_BINS) {
                bins.iter_mut().zip(replica).for_each(|(sum, part)| *sum += std::mem::take(part));
            }
        }
    }

    #[inline(always)]
    fn scatter_rows(
        &mut self,
        totals: &NodeTotals,
        row_count: usize,
        mut get_binned_row: impl FnMut(usize) -> (u8, Row),
    ) {
        let channels = &mut self.channels[..];
        let class_channels = &totals.class_channels[..];
        // An address packs a channel and a bin into one register.
        let load_row = |index| {
            let (bin, row) = get_binned_row(index);
            (class_channels[row.class as usize] << BIN_BITS | u32::from(bin), row.weight)
        };
        for_each_index_grouped(row_count, load_row, |_, (address, weight)| {
            let bin = address as usize % MAX_BINS;
            channels[address as usize >> BIN_BITS][bin] += weight;
            channels[0][bin] += 1.0;
        });
    }

    /// Sets each channel of `bin` to `sign` times its value in `sums`.
    #[inline(always)]
    pub fn set_bin(&mut self, bin: usize, sums: &[f64], sign: f64) {
        self.channels.iter_mut().zip(sums).for_each(|(channel, sum)| channel[bin] = sign * sum);
    }

    /// Replaces `sums` by each channel's sum of the rows before `bin`. Call it after
    /// `find_best_cut`.
    #[inline(always)]
    pub fn copy_sums_before(&self, bin: usize, sums: &mut Vec<f64>) {
        sums.clear();
        let channels = self.channels.iter().zip(&self.prefix_sums);
        sums.extend(
            channels.map(|(channel, &prefix)| if bin == 0 { prefix } else { channel[bin - 1] }),
        );
    }

    /// Adds this batch to `prefix_sums`, for the next batch. Call it after `find_best_cut`.
    #[inline(always)]
    pub fn advance_batch(&mut self) {
        for (prefix_sum, channel) in self.prefix_sums.iter_mut().zip(&self.channels) {
            *prefix_sum = channel[self.bin_count - 1];
        }
    }

    /// If a cut scores above `best_score`, updates that and returns the last bin on the left of the
    /// first best cut. A score is the negated weighted impurity of the children, up to a constant.
    #[simd]
    pub fn find_best_cut<S: Simd>(
        &mut self,
        simd: S,
        criteria: SplitCriteria,
        best_score: &mut f64,
    ) -> Option<usize> {
        let padded_count = self.bin_count.next_multiple_of(Lanes::<S>::LEN);
        let totals = &criteria.totals.sums;
        let channels = &mut self.channels[..totals.len()];
        // The scan has four lanes at every SIMD level, so that its rounding is the same.
        for (channel, &prefix_sum) in channels.iter_mut().zip(&self.prefix_sums) {
            let mut carry = f64x4::splat(simd, prefix_sum);
            for bins in channel[..padded_count.next_multiple_of(4)].as_chunks_mut::<4>().0 {
                let values = f64x4::from_slice(simd, bins);
                let pair_sums = values + values.shift_elements_right::<1>(0.0);
                let cumulative_sums = pair_sums + pair_sums.shift_elements_right::<2>(0.0);
                (carry + cumulative_sums).store_slice(bins);
                carry += cumulative_sums[3];
            }
        }

        let zero = Lanes::splat(simd, 0.0);
        let invalid_score = Lanes::splat(simd, f64::NEG_INFINITY);
        // For each lane, its best score and the first bin of the vector in which that occurred.
        let mut lane_scores = invalid_score;
        let mut lane_starts = zero;
        for start in (0..padded_count).step_by(Lanes::<S>::LEN) {
            let [mut left_weight, mut right_weight, mut left_terms, mut right_terms] = [zero; 4];
            for (channel, &total) in channels[1..].iter().zip(&totals[1..]) {
                let left = Lanes::load(simd, &channel[start..]);
                let right = (zero.splat_like(total) - left).max(zero);
                left_weight = left_weight + left;
                right_weight = right_weight + right;
                // Without fused multiply-add, Gini ties are broken alike at every SIMD level.
                (left_terms, right_terms) = match criteria.criterion {
                    Criterion::Gini => (left_terms + left * left, right_terms + right * right),
                    Criterion::Entropy => {
                        (left_terms + compute_xlogx(left), right_terms + compute_xlogx(right))
                    }
                };
            }
            let scores = match criteria.criterion {
                Criterion::Gini => {
                    (left_terms * right_weight + right_terms * left_weight)
                        / clamp_to_positive(left_weight * right_weight)
                }
                Criterion::Entropy => {
                    (left_terms - compute_xlogx(left_weight))
                        + (right_terms - compute_xlogx(right_weight))
                }
            };
            let left_rows = Lanes::load(simd, &channels[0][start..]);
            let smaller_side_rows = left_rows.min(zero.splat_like(totals[0]) - left_rows);
            let min_leaf_rows = zero.splat_like(criteria.min_leaf_rows as f64);
            let scores = smaller_side_rows.select_lt(min_leaf_rows, invalid_score, scores);
            lane_starts = lane_scores.select_lt(scores, zero.splat_like(start as f64), lane_starts);
            lane_scores = lane_scores.max(scores);
        }
        let max_score = lane_scores.reduce_max();
        if max_score <= *best_score {
            return None;
        }
        *best_score = max_score;
        let negated_bins = Lanes::load(simd, &NEGATED_LANE_INDICES) - lane_starts;
        let first_bin = -lane_scores
            .select_eq(zero.splat_like(max_score), negated_bins, invalid_score)
            .reduce_max();
        // Rounding may favor one of the empty padding bins.
        Some((first_bin as usize).min(self.bin_count - 1))
    }
}

#[inline(always)]
fn clamp_to_positive<S: Simd>(x: Lanes<S>) -> Lanes<S> {
    x.max(x.splat_like(f64::MIN_POSITIVE))
}

/// Returns `x * ln(x)`, which is 0 at `x = 0`.
#[inline(always)]
fn compute_xlogx<S: Simd>(x: Lanes<S>) -> Lanes<S> {
    x * clamp_to_positive(x).ln()
}
