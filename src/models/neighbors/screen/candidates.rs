//! The candidates of one query while it scans a cell.
//!
//! Exact distances are expensive, so they are deferred until few candidates remain. Meanwhile the
//! limit is tightened speculatively: the points are in scrambled order, so the best scores so far
//! predict the k-th best of the cell. The limit is verified against the exact k-th distance at the
//! end, and in the rare case that it was too low, the query is repeated without speculation.

use fearless_simd::{f32x16, i32x16, prelude::*};
use fearless_simd_macros::simd;

use super::bounds::Bounds;
use super::kernel::Pass;
use crate::models::neighbors::index::IndexedRows;
use crate::models::neighbors::nearest::NeighborCollector;
use crate::models::neighbors::retain_branchless;
use crate::simd::iter_set_bits;
use crate::simd::prefetch;

/// The candidates or ties that a query in a batch may keep, beyond a small multiple of k.
const MAX_EXTRA_CANDIDATES: usize = 2048;

#[derive(Clone, Copy)]
struct Candidate {
    score: f32,
    /// Slightly above the score without quantization error.
    estimate: f32,
    point: u32,
}

#[derive(Default)]
pub struct Candidates {
    pub nearest: NeighborCollector,
    bounds: Bounds,
    /// A point passes if its score is at most this.
    pub limit: f32,
    is_speculative: bool,
    pending: Vec<Candidate>,
    next_review_size: usize,
}

impl Candidates {
    pub fn enter_cell(&mut self, data: &IndexedRows, bounds: Bounds, is_speculative: bool) {
        (self.bounds, self.is_speculative) = (bounds, is_speculative);
        self.limit = self.compute_proven_limit(data);
        self.next_review_size = if is_speculative { 16 } else { 2 * self.nearest.request.k };
        self.pending.clear();
        self.pending.reserve(64);
    }

    /// Adds the points of a panel that passed, given its first point and its points' steps. Returns
    /// whether `tighten_limit` is due.
    #[inline(always)]
    pub fn add<S: Simd>(
        &mut self,
        simd: S,
        pass: &Pass,
        (first, steps): (usize, &[f32]),
        scanned_fraction: f64,
    ) -> bool {
        let mut passed = pass.passed & u64::MAX >> (64 - steps.len());
        let score_offset = self.bounds.score_offset;
        let estimate = |lane: usize| pass.scores[lane] + score_offset * steps[lane];
        // The first panel has no limit yet, so most of its points are pruned here.
        if self.is_speculative
            && passed.count_ones() > 24
            && self.bound_rank(scanned_fraction) <= steps.len()
        {
            let speculative_limit = find_nth_smallest(
                simd,
                (0..steps.len()).map(estimate),
                self.bound_rank(scanned_fraction),
            );
            self.limit = self.limit.min(speculative_limit);
            let scores = pass.scores.as_chunks::<16>().0.iter().zip((0..).step_by(16));
            passed &= scores.fold(0, |bits, (scores, lane)| {
                bits | f32x16::from_slice(simd, scores).simd_le(self.limit).to_bitmask() << lane
            });
        }
        for lane in iter_set_bits(passed) {
            let score = pass.scores[lane];
            let point = (first + lane) as u32;
            self.pending.push(Candidate { score, estimate: estimate(lane), point });
        }
        self.pending.len() >= self.next_review_size
    }

    /// The probability that more than this many of the k nearest have been scanned is about 1e-5.
    #[inline(always)]
    fn bound_rank(&self, scanned_fraction: f64) -> usize {
        let expected = self.nearest.request.k as f64 * scanned_fraction;
        ((expected + 4.0 * expected.sqrt() + 4.0) as usize).min(self.nearest.request.k)
    }

    #[inline(always)]
    fn find_nth_estimate<S: Simd>(&self, simd: S, rank: usize) -> f32 {
        find_nth_smallest(simd, self.pending.iter().map(|candidate| candidate.estimate), rank)
    }

    /// Lowers the limit, now that `scanned_fraction` of the cell has been scanned.
    #[inline(always)]
    pub fn tighten_limit<S: Simd>(
        &mut self,
        simd: S,
        data: &IndexedRows,
        query: &[f64],
        scanned_fraction: f64,
        row: &mut [f64],
    ) {
        let k = self.nearest.request.k;
        if self.is_speculative && self.bound_rank(scanned_fraction) <= self.pending.len() {
            self.limit =
                self.limit.min(self.find_nth_estimate(simd, self.bound_rank(scanned_fraction)));
            self.prune_candidates();
        }
        if !self.is_speculative || self.pending.len() > 2 * k + MAX_EXTRA_CANDIDATES / 2 {
            self.refine(simd, data, query, row);
        }
        // Doubling the size between reviews amortizes the sorting.
        self.next_review_size = 2 * self.pending.len() + self.nearest.neighbors.len() + 8;
    }

    /// Computes the candidates' exact distances, starting with the k best estimates.
    #[simd]
    pub fn refine<S: Simd>(&mut self, simd: S, data: &IndexedRows, query: &[f64], row: &mut [f64]) {
        let IndexedRows { space, points, members } = data;
        let k = self.nearest.request.k;
        if self.pending.len() > k {
            let kth = self.find_nth_estimate(simd, k);
            let mut best_count = 0;
            for index in 0..self.pending.len() {
                self.pending.swap(index, best_count);
                best_count += usize::from(self.pending[best_count].estimate <= kth);
            }
        }
        let matrix = points.as_matrix();
        let prefetch_point = |candidate: &Candidate| {
            let bytes = matrix.get_row_bytes(candidate.point as usize);
            prefetch(&bytes[..bytes.len().min(2048)]);
        };
        let prefetch_distance = (256 / row.len()).max(2);
        for max_count in [k, usize::MAX] {
            let count = max_count.min(self.pending.len());
            self.pending[..count.min(prefetch_distance)].iter().for_each(prefetch_point);
            for (index, candidate) in self.pending[..count].iter().enumerate() {
                self.pending.get(index + prefetch_distance).into_iter().for_each(prefetch_point);
                let point = candidate.point as usize;
                let length = points.compute_length(simd, space, point, query, row);
                self.nearest.insert(space.convert_to_distance(length), point);
            }
            self.pending.drain(..count);
            self.nearest.sort_and_prune(members);
            self.limit = self.limit.min(self.compute_proven_limit(data));
            self.prune_candidates();
        }
    }

    /// Returns whether the limit passed every point that can be within the current radius.
    pub fn is_limit_proven(&self, data: &IndexedRows) -> bool {
        self.limit >= self.compute_proven_limit(data)
    }

    pub fn has_too_many_ties(&self) -> bool {
        self.nearest.neighbors.len() > 4 * self.nearest.request.k + MAX_EXTRA_CANDIDATES
    }

    #[inline(always)]
    fn compute_proven_limit(&self, data: &IndexedRows) -> f32 {
        self.bounds.compute_max_score(data.space.bound_length(self.nearest.radius))
    }

    #[inline(always)]
    fn prune_candidates(&mut self) {
        retain_branchless(&mut self.pending, |candidate| candidate.score <= self.limit);
    }
}

/// The minimum has `rank` 1. For few values, comparing all pairs is faster than a branching
/// selection.
#[inline(always)]
fn find_nth_smallest<S: Simd>(
    simd: S,
    values: impl ExactSizeIterator<Item = f32>,
    rank: usize,
) -> f32 {
    let (count, mut small_buffer) = (values.len(), [f32::INFINITY; 96]);
    if count > small_buffer.len() {
        return *Vec::from_iter(values).select_nth_unstable_by(rank - 1, f32::total_cmp).1;
    }
    small_buffer.iter_mut().zip(values).for_each(|(target, value)| *target = value);
    let mut minimum = f32x16::splat(simd, f32::INFINITY);
    for current in &small_buffer.as_chunks::<16>().0[..count.div_ceil(16)] {
        let current = f32x16::from_slice(simd, current);
        let mut ranks = i32x16::splat(simd, 0);
        for &other in &small_buffer[..count] {
            ranks = current.simd_ge(other).select(ranks + 1, ranks);
        }
        minimum = ranks.simd_ge(rank as i32).select(minimum.min(current), minimum);
    }
    minimum.reduce_min()
}
