//! Depth-first search of the kd-tree, nearest box first.
//!
//! The search uses approximate norms, which differ from the exact ones only by rounding. It keeps
//! every point within that rounding error of the k-th, and computes exact distances only for those.

use fearless_simd::{dispatch, f64x8, prelude::*, u64x8};
use fearless_simd_macros::simd;

use super::kth_smallest::KthSmallest;
use super::{FANOUT, KdTree};
use crate::models::neighbors::index::IndexedRows;
use crate::models::neighbors::nearest::{NeighborCollector, SearchRequest};
use crate::models::neighbors::points::{LEAF_SIZE, PointValues};
use crate::models::neighbors::retain_branchless;
use crate::models::neighbors::space::{L1, L2, with_norm};
use crate::runtime::Job;
use crate::simd::prefetch;

/// Enough levels for 2^32 points.
const MAX_LEVEL_COUNT: usize = 10;

pub struct TreeSearch<'a> {
    tree: &'a KdTree,
    data: &'a IndexedRows,
    request: SearchRequest,
    /// A candidate's approximate norm is at most `kth * slack.0 + slack.1`.
    slack: (f64, f64),
    kth: KthSmallest,
    /// Approximate norms and point indices.
    candidates: Vec<(f64, usize)>,
    nearest: NeighborCollector,
    row: Vec<f64>,
    /// The points and boxes that all queries so far have examined.
    pub visited: usize,
}

impl<'a> TreeSearch<'a> {
    pub fn new(tree: &'a KdTree, data: &'a IndexedRows, request: SearchRequest) -> Self {
        let power = |value: f64| if data.space.norm() == L2 { value * value } else { value };
        let factor = power((1.0 + request.tolerance) * data.space.rounding_margin().powi(3));
        // The constant covers terms whose squares underflow, and subnormal distances.
        let slack = (factor, 1e-290 + power(tree.unit * 1e-15 * 1e-300));
        let kth = KthSmallest::new(request.k);
        let nearest = NeighborCollector::default();
        let candidates = Vec::with_capacity(64);
        Self {
            tree,
            data,
            request,
            slack,
            kth,
            candidates,
            nearest,
            row: vec![0.0; data.space.feature_count()],
            visited: 0,
        }
    }

    /// `query` must be embedded.
    pub fn search(&mut self, job: &Job, query: &[f64]) -> &mut NeighborCollector {
        dispatch!(job.simd_level, simd => {
            let limit = with_norm!(self.data.space, NORM => self.collect_candidates::<_, NORM>(simd, query));
            self.refine_candidates(simd, query, limit);
        });
        &mut self.nearest
    }

    /// Returns a leaf near an embedded query. Sorting queries by it improves cache locality.
    pub fn find_nearby_leaf(&mut self, job: &Job, query: &[f64]) -> usize {
        dispatch!(job.simd_level, simd => {
            let mut group = 0;
            for level in (0..self.tree.levels.len()).rev() {
                let nearest = self.compute_box_keys::<_, L1>(simd, level, group, query).reduce_min();
                group = group * FANOUT + nearest.to_bits() as usize % FANOUT;
            }
            group
        })
    }

    /// Collects candidates, and returns the approximate norm beyond which none is a neighbor.
    #[simd]
    fn collect_candidates<S: Simd, const NORM: u8>(&mut self, simd: S, query: &[f64]) -> f64 {
        self.kth.reset();
        self.candidates.clear();
        let top_level = self.tree.levels.len() - 1;
        let visited = f64x8::splat(simd, f64::INFINITY);
        // The keys of the boxes on the current path.
        let mut keys = [visited; MAX_LEVEL_COUNT];
        let mut level = top_level;
        let mut group = 0;
        let mut limit = f64::INFINITY;
        keys[top_level] = self.compute_box_keys::<S, NORM>(simd, top_level, 0, query);
        loop {
            let nearest = keys[level].reduce_min();
            if nearest > limit || nearest == f64::INFINITY {
                if level == top_level {
                    return limit;
                }
                (level, group) = (level + 1, group / FANOUT);
                continue;
            }
            keys[level] = keys[level].simd_eq(nearest).select(visited, keys[level]);
            let child = group * FANOUT + nearest.to_bits() as usize % FANOUT;
            if level == 0 {
                limit = if self.tree.is_scaled {
                    self.scan_leaf::<S, NORM, true>(simd, child, query, limit)
                } else {
                    self.scan_leaf::<S, NORM, false>(simd, child, query, limit)
                };
            } else {
                (level, group) = (level - 1, child);
                keys[level] = self.compute_box_keys::<S, NORM>(simd, level, group, query);
                if limit < f64::INFINITY {
                    self.prefetch_boxes(level, group, keys[level].simd_le(limit).to_bitmask());
                }
            }
        }
    }

    /// Prefetches the contents of the boxes in `box_mask`, which are likely to be visited.
    #[inline(always)]
    fn prefetch_boxes(&self, level: usize, group: usize, mut box_mask: u64) {
        let feature_count = self.row.len();
        let points = self.tree.embedded.as_ref().unwrap_or(&self.data.points);
        while box_mask != 0 {
            let child = group * FANOUT + box_mask.trailing_zeros() as usize;
            box_mask &= box_mask - 1;
            let columns = child * feature_count..child * feature_count + feature_count.min(8);
            match (level, &points.values) {
                (0, PointValues::F64(values)) => {
                    prefetch(values.as_chunks::<LEAF_SIZE>().0[columns].as_flattened())
                }
                (0, PointValues::F32(values)) => {
                    prefetch(values.as_chunks::<LEAF_SIZE>().0[columns].as_flattened())
                }
                _ => {
                    self.tree.levels[level - 1].box_bounds[columns].iter().for_each(|box_bounds| {
                        prefetch(&box_bounds.low);
                        prefetch(&box_bounds.high);
                    })
                }
            }
        }
    }

    /// The norm from the query to each of eight boxes, with the box's lane in its last three bits.
    #[inline(always)]
    fn compute_box_keys<S: Simd, const NORM: u8>(
        &mut self,
        simd: S,
        level: usize,
        group: usize,
        query: &[f64],
    ) -> f64x8<S> {
        let level = &self.tree.levels[level];
        let mut total = f64x8::splat(simd, 0.0);
        for ((box_bounds, &coordinate), &scale) in
            level.box_bounds[group * query.len()..].iter().zip(query).zip(&self.tree.scales)
        {
            let low = f64x8::from_slice(simd, &box_bounds.low);
            let high = f64x8::from_slice(simd, &box_bounds.high);
            total =
                add_term::<S, NORM>(total, (low.max(high.min(coordinate)) - coordinate) * scale);
        }
        self.visited += 2 * FANOUT;
        let lanes = u64x8::from_slice(simd, &[0, 1, 2, 3, 4, 5, 6, 7]);
        let keys = f64x8::from_bits((total.min(f64::MAX).to_bits() & !7) | lanes);
        let exists = lanes.simd_lt((level.box_count - group * FANOUT) as u64);
        exists.select(keys, f64x8::splat(simd, f64::INFINITY))
    }

    /// Keeps the leaf's points whose norm is within `limit`, and returns the new limit.
    #[inline(always)]
    fn scan_leaf<S: Simd, const NORM: u8, const SCALED: bool>(
        &mut self,
        simd: S,
        leaf: usize,
        query: &[f64],
        limit: f64,
    ) -> f64 {
        let IndexedRows { points, members, .. } = self.data;
        let first = leaf * LEAF_SIZE;
        let start = leaf * LEAF_SIZE * query.len();
        let totals = match &self.tree.embedded.as_ref().unwrap_or(points).values {
            PointValues::F64(values) => compute_leaf_norms::<S, _, NORM, SCALED>(
                simd,
                &values[start..],
                query,
                &self.tree.scales,
            ),
            PointValues::F32(values) => compute_leaf_norms::<S, _, NORM, SCALED>(
                simd,
                &values[start..],
                query,
                &self.tree.scales,
            ),
        };
        self.visited += LEAF_SIZE;
        let mut min_total = totals[0];
        for &total in &totals[1..] {
            min_total = min_total.min(total);
        }
        if !min_total.simd_le(limit).any_true() {
            return limit;
        }
        let (mut norms, mut near_mask) = ([0.0; LEAF_SIZE], 0u64);
        for (index, total) in totals.into_iter().enumerate() {
            total.store_slice(&mut norms[8 * index..][..8]);
            near_mask |= total.simd_le(limit).to_bitmask() << (8 * index);
        }
        near_mask &= (1 << (points.point_count - first).min(LEAF_SIZE)) - 1;
        while near_mask != 0 {
            let lane = near_mask.trailing_zeros() as usize;
            near_mask &= near_mask - 1;
            self.candidates.push((norms[lane], first + lane));
            self.kth.add(simd, norms[lane], members.count_rows(first + lane));
        }
        self.kth.get() * self.slack.0 + self.slack.1
    }

    #[simd]
    fn refine_candidates<S: Simd>(&mut self, simd: S, query: &[f64], limit: f64) {
        let IndexedRows { space, points, members } = self.data;
        retain_branchless(&mut self.candidates, |candidate| candidate.0 <= limit);
        self.nearest.reset(self.request);
        for &(_, point) in &self.candidates {
            members.prefetch(point);
            let length = points.compute_length(simd, space, point, query, &mut self.row);
            self.nearest.insert(space.convert_to_distance(length), point);
        }
        self.nearest.sort_and_prune(members);
    }
}

#[inline(always)]
fn add_term<S: Simd, const NORM: u8>(total: f64x8<S>, term: f64x8<S>) -> f64x8<S> {
    match NORM {
        L2 => term.mul_add(term, total),
        L1 => total + term.abs(),
        _ => total.max(term.abs()),
    }
}

#[inline(always)]
fn compute_leaf_norms<S: Simd, T: Copy + Into<f64>, const NORM: u8, const SCALED: bool>(
    simd: S,
    values: &[T],
    query: &[f64],
    scales: &[f64],
) -> [f64x8<S>; LEAF_SIZE / 8] {
    let mut totals = [f64x8::splat(simd, 0.0); LEAF_SIZE / 8];
    for ((column, &coordinate), &scale) in
        values.as_chunks::<LEAF_SIZE>().0.iter().zip(query).zip(scales)
    {
        for (total, values) in totals.iter_mut().zip(column.as_chunks::<8>().0) {
            let term = f64x8::from_slice(simd, &values.map(Into::into)) - coordinate;
            *total = add_term::<S, NORM>(*total, if SCALED { term * scale } else { term });
        }
    }
    totals
}
