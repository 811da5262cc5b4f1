//! The scores of a tile of queries against a panel of points, held in registers.
//!
//! Each 32-bit lane is one point. One kernel serves every norm, format and vector level.

use fearless_simd::prelude::*;
use fearless_simd_macros::simd;

use super::codes::{Format, INT8_PAIRS, add_products};
use crate::models::neighbors::space::{L1, L2};
use crate::simd::iter_set_bits;

/// The words of a point that come before its codes.
pub const HEADER_WORD_COUNT: usize = 2;

/// The maximum number of points in a panel.
pub const MAX_PANEL_SIZE: usize = 64;

/// Queries in a tile.
const TILE_SIZE: usize = 5;

/// Returns whether the instruction set has 32 vector registers, rather than 16.
const fn has_32_registers<S: Simd>() -> bool {
    S::i32s::LEN == 16 || cfg!(target_arch = "aarch64")
}

#[inline(always)]
pub fn get_panel_size<S: Simd>(_: S) -> usize {
    S::i32s::LEN * if has_32_registers::<S>() { 4 } else { 2 }
}

#[derive(Clone, Copy, Default)]
pub struct QueryTerms {
    pub step: f32,
    pub error_bound: i32,
    /// A point passes if its score is at most this.
    pub limit: f32,
}

/// The queries that scan a cell.
#[derive(Default)]
pub struct QueryTiles {
    /// For each whole tile, its queries' first words, then their second, and so on; then the words
    /// of each query that is left over.
    words: Vec<i32>,
    /// The words of a point, and of a query.
    depths: (usize, usize),
    pub terms: Vec<QueryTerms>,
}

impl QueryTiles {
    pub fn reset(&mut self, queries: usize, format: Format, depth: usize) {
        self.depths = (depth, format.count_query_words(depth));
        self.words.resize(queries * self.depths.1, 0);
        self.terms.resize(queries, QueryTerms::default());
    }

    pub fn set_words(&mut self, query: usize, words: impl Iterator<Item = i32>) {
        let tile = query / TILE_SIZE * TILE_SIZE;
        let depth = self.depths.1;
        let is_full_tile = tile + TILE_SIZE <= self.terms.len();
        let (first, step) = if is_full_tile {
            (tile * depth + query % TILE_SIZE, TILE_SIZE)
        } else {
            (query * depth, 1)
        };
        words.enumerate().for_each(|(index, word)| self.words[first + index * step] = word);
    }
}

/// A query for which some points of the panel passed.
#[derive(Clone, Copy)]
#[repr(align(64))]
pub struct Pass {
    /// Of all the panel's points.
    pub scores: [f32; MAX_PANEL_SIZE],
    /// A bit for each point.
    pub passed: u64,
    pub query: usize,
}

/// Scores `panels` in turn until one has points that pass, and returns its index.
#[simd]
pub fn find_next_passes<S: Simd, const NORM: u8, const FORMAT: u8>(
    simd: S,
    panels: &[i32],
    tiles: &QueryTiles,
    passes: &mut Vec<Pass>,
) -> Option<usize> {
    let full_tile_end = tiles.terms.len() / TILE_SIZE * TILE_SIZE;
    for (index, panel) in
        panels.chunks_exact(get_panel_size(simd) * (HEADER_WORD_COUNT + tiles.depths.0)).enumerate()
    {
        if has_32_registers::<S>() {
            score_tiles::<S, NORM, FORMAT, 4, TILE_SIZE>(
                simd,
                panel,
                tiles,
                0..full_tile_end,
                passes,
            );
            score_tiles::<S, NORM, FORMAT, 4, 1>(
                simd,
                panel,
                tiles,
                full_tile_end..tiles.terms.len(),
                passes,
            );
        } else {
            score_tiles::<S, NORM, FORMAT, 2, TILE_SIZE>(
                simd,
                panel,
                tiles,
                0..full_tile_end,
                passes,
            );
            score_tiles::<S, NORM, FORMAT, 2, 1>(
                simd,
                panel,
                tiles,
                full_tile_end..tiles.terms.len(),
                passes,
            );
        }
        if !passes.is_empty() {
            return Some(index);
        }
    }
    None
}

#[inline(always)]
fn score_tiles<
    S: Simd,
    const NORM: u8,
    const FORMAT: u8,
    const VECTORS: usize,
    const QUERIES: usize,
>(
    simd: S,
    panel: &[i32],
    tiles: &QueryTiles,
    queries: std::ops::Range<usize>,
    passes: &mut Vec<Pass>,
) {
    let (lanes, depth) = (S::i32s::LEN, tiles.depths.1);
    let (header, points) = panel.split_at(HEADER_WORD_COUNT * VECTORS * lanes);
    let header = bytemuck::cast_slice::<i32, f32>(header);
    let words = tiles.words[queries.start * depth..].as_chunks::<QUERIES>().0;
    for (tile, terms) in tiles.terms[queries.clone()].as_chunks::<QUERIES>().0.iter().enumerate() {
        let tile_words = &words[tile * depth..][..depth];
        let sums = sum_runs::<S, NORM, FORMAT, VECTORS, QUERIES>(simd, points, tile_words, terms);
        let mut scores = [[S::f32s::splat(simd, 0.0); VECTORS]; QUERIES];
        let mut any_passed = S::mask32s::splat(simd, false);
        for ((scores, sums), terms) in scores.iter_mut().zip(sums).zip(terms) {
            for (index, (score, sum)) in scores.iter_mut().zip(sums).enumerate() {
                *score = match NORM {
                    L2 => {
                        let half_square =
                            S::f32s::from_slice(simd, &header[index * lanes..][..lanes]);
                        let step = S::f32s::from_slice(
                            simd,
                            &header[(VECTORS + index) * lanes..][..lanes],
                        );
                        (sum.to_float::<S::f32s>() * step).mul_add(-terms.step, half_square)
                    }
                    L1 => sum.to_float(),
                    _ => (sum & 0xffff).max(sum >> 16).to_float(),
                };
            }
            let mut min_score = scores[0];
            for &score in &scores[1..] {
                min_score = min_score.min(score);
            }
            any_passed |= min_score.simd_le(terms.limit);
        }
        if any_passed.any_true() {
            let mut passed = [0; QUERIES];
            for (query, scores) in scores.iter().enumerate() {
                for (index, score) in scores.iter().enumerate() {
                    passed[query] |=
                        score.simd_le(terms[query].limit).to_bitmask() << (index * lanes);
                }
            }
            record_passes::<S, VECTORS, QUERIES>(
                queries.start + tile * QUERIES,
                scores,
                passed,
                passes,
            );
        }
    }
}

/// Iterates over a mask of the queries that have passes, since a test of each would be
/// mispredicted.
#[inline(always)]
fn record_passes<S: Simd, const VECTORS: usize, const QUERIES: usize>(
    first: usize,
    scores: [[S::f32s; VECTORS]; QUERIES],
    passed: [u64; QUERIES],
    passes: &mut Vec<Pass>,
) {
    let query_mask = (0..QUERIES)
        .fold(0, |query_mask, query| query_mask | u64::from(passed[query] != 0) << query);
    for query in iter_set_bits(query_mask) {
        let mut pass =
            Pass { scores: [0.0; MAX_PANEL_SIZE], passed: passed[query], query: first + query };
        for (vector, targets) in
            scores[query].iter().zip(pass.scores.chunks_exact_mut(S::f32s::LEN))
        {
            vector.store_slice(targets);
        }
        passes.push(pass);
    }
}

#[inline(always)]
fn sum_runs<
    S: Simd,
    const NORM: u8,
    const FORMAT: u8,
    const VECTORS: usize,
    const QUERIES: usize,
>(
    simd: S,
    points: &[i32],
    words: &[[i32; QUERIES]],
    terms: &[QueryTerms; QUERIES],
) -> [[S::i32s; VECTORS]; QUERIES] {
    let step = VECTORS * S::i32s::LEN;
    let run = Format(FORMAT).run(words.len());
    let length = run.min(words.len() - 1);
    let mut totals = sum_run::<S, NORM, FORMAT, VECTORS, QUERIES>(simd, points, &words[..=length]);
    let (mut first, mut done) = (length + 1, length);
    while FORMAT == INT8_PAIRS && first < words.len() {
        let tile_words = &words[first..words.len().min(first + run + 1)];
        let sums =
            sum_run::<S, NORM, FORMAT, VECTORS, QUERIES>(simd, &points[done * step..], tile_words);
        for (total, &sum) in totals.as_flattened_mut().iter_mut().zip(sums.as_flattened()) {
            *total += sum;
        }
        (first, done) = (first + run + 1, done + run);
    }
    for (totals, terms) in totals.iter_mut().zip(terms).filter(|_| NORM == L2) {
        totals.iter_mut().for_each(|total| *total += terms.error_bound);
    }
    totals
}

/// `words` has the value to start from, and then one for each word of the points.
#[inline(always)]
fn sum_run<
    S: Simd,
    const NORM: u8,
    const FORMAT: u8,
    const VECTORS: usize,
    const QUERIES: usize,
>(
    simd: S,
    points: &[i32],
    words: &[[i32; QUERIES]],
) -> [[S::i32s; VECTORS]; QUERIES] {
    let (lanes, mut sums) = (S::i32s::LEN, [[S::i32s::splat(simd, 0); VECTORS]; QUERIES]);
    for (sums, start) in sums.iter_mut().zip(words[0]) {
        *sums = [S::i32s::splat(simd, start); VECTORS];
    }
    let points = &points[..(words.len() - 1) * VECTORS * lanes];
    for (index, queries) in words[1..].iter().enumerate() {
        // SAFETY: `points` was just truncated to one such range for each of these words.
        let points =
            unsafe { points.get_unchecked(index * VECTORS * lanes..(index + 1) * VECTORS * lanes) };
        for (sums, &query) in sums.iter_mut().zip(queries) {
            let query = S::i32s::splat(simd, query);
            for (sum, points) in sums.iter_mut().zip(points.chunks_exact(lanes)) {
                let points = S::i32s::from_slice(simd, points);
                let differences = (points.bitcast::<S::i16s>() - query.bitcast::<S::i16s>()).abs();
                *sum = match NORM {
                    L2 => add_products::<S, FORMAT>(*sum, points, query),
                    L1 => *sum + differences.pairwise_widening_add(),
                    _ => differences.max(sum.bitcast::<S::i16s>()).bitcast(),
                };
            }
        }
    }
    for sum in sums.as_flattened_mut().iter_mut().filter(|_| FORMAT == INT8_PAIRS) {
        *sum = sum.bitcast::<S::i16s>().pairwise_widening_add();
    }
    sums
}
