//! Predicts whether the kd-tree is faster than the screen. The feature count does not determine
//! that: what matters is the fraction of the tree that a query visits, which is measured in trees
//! of two samples and extrapolated.

use fearless_simd::{dispatch, prelude::*};

use super::duplicates::DuplicateGroups;
use super::index::{IndexedRows, build_tree};
use super::kd_tree::TreeSearch;
use super::nearest::SearchRequest;
use super::points::{Layout, Points};
use super::sample;
use super::space::{L2, Space};
use crate::data::Matrix;
use crate::error::Result;
use crate::runtime::Job;

const PROBE_COUNT: usize = 32;

/// `order` lists the distinct rows of the row-major `x`.
pub fn is_tree_faster(
    job: &Job,
    x: &Matrix,
    order: &[u32],
    space: &Space,
    k: usize,
) -> Result<bool> {
    let point_count = order.len();
    let feature_count = space.feature_count() as f64;
    // In these cases the answer is known, or measuring would cost more than a wrong answer.
    if space.feature_count() <= 5
        || point_count < 512
        || (point_count < 4096 && space.feature_count() > 32)
    {
        return Ok(space.feature_count() <= 5);
    }
    // Processor cycles for a query, fitted to measurements (benches/auto.py).
    let lane_count = dispatch!(job.simd_level, simd => count_lanes(simd)) as f64;
    let cycles_per_column = match space.norm() {
        L2 if lane_count >= 8.0 && feature_count >= 32.0 => 0.26,
        L2 => 0.42,
        _ => 0.8,
    };
    let scanned_count = point_count as f64 * estimate_cluster_fraction(job, x, order, space)?;
    let screen_cycles = scanned_count * (cycles_per_column * feature_count + 3.0) / lane_count
        + 4500.0 * (k as f64).powf(0.47);
    let cache_factor = if point_count * space.feature_count() < 1 << 19 { 0.75 } else { 1.0 };
    let estimate_tree_cycles = |visited: f64| {
        visited * (0.55 * feature_count + 1.8) * cache_factor
            + (150.0 + 35.0 * feature_count.min(10.0)) * k as f64
    };

    let mut size = (point_count / 32).clamp(128, 512);
    let mut visited = count_visits(job, x, order, space, size, k)?;
    // With many features measuring is slow, and a tree that prunes nothing at this size will not
    // prune enough.
    if space.feature_count() > 64 && size == 512 && visited >= size as f64 {
        return Ok(false);
    }
    loop {
        let larger_size = (4 * size).min(point_count - PROBE_COUNT);
        let larger_visits = count_visits(job, x, order, space, larger_size, k)?;
        let growth = ((larger_visits / visited).ln() / (larger_size as f64 / size as f64).ln())
            .clamp(0.0, 1.0);
        // The growth exponent decreases with the tree's size, and faster if it is already small.
        let expected_cycles = estimate_tree_cycles(
            larger_visits * (point_count as f64 / larger_size as f64).powf(growth.powf(1.4)),
        );
        let is_worth_refining =
            16 * larger_size <= point_count && estimate_tree_cycles(larger_visits) < screen_cycles;
        if expected_cycles < screen_cycles || !is_worth_refining {
            return Ok(expected_cycles < screen_cycles);
        }
        (size, visited) = (larger_size, larger_visits);
    }
}

/// Returns the fraction of the rows in a typical query's cluster, if clusters are so tight that the
/// screen gives each a cell; otherwise about 1.
fn estimate_cluster_fraction(job: &Job, x: &Matrix, order: &[u32], space: &Space) -> Result<f64> {
    let sampled = Points::gather(job, x, &sample(order, 128), Layout::RowMajor)?;
    let (mut query, mut row, mut near_count) =
        (vec![0.0; space.feature_count()], vec![0.0; space.feature_count()], 0);
    dispatch!(job.simd_level, simd => for probe in 0..8 {
      sampled.read(probe, &mut query);
      space.embed(simd, &mut query);
      let lengths = Vec::from_iter((8..128).map(|other| sampled.compute_length(simd, space, other, &query, &mut row)));
      let nearest = lengths.iter().copied().fold(f64::INFINITY, f64::min);
      near_count += lengths.iter().filter(|&&length| length <= 100.0 * nearest).count();
    });
    Ok(near_count as f64 / (8.0 * 120.0))
}

fn count_lanes<S: Simd>(_: S) -> usize {
    S::i32s::LEN
}

/// Returns the mean number of points that a query visits in a tree of `size` sampled rows.
fn count_visits(
    job: &Job,
    x: &Matrix,
    order: &[u32],
    space: &Space,
    size: usize,
    k: usize,
) -> Result<f64> {
    let sampled = Points::gather(job, x, &sample(order, size + PROBE_COUNT), Layout::RowMajor)?;
    let mut order = Vec::from_iter(0..size as u32);
    let (points, tree) = build_tree(job, &sampled.as_matrix(), &mut order, space)?;
    let rows = IndexedRows {
        space: space.clone(),
        points,
        members: DuplicateGroups::default().into_members(order),
    };
    let request = SearchRequest { k: k.min(size), tolerance: 0.0 };
    let (mut tree_search, mut query) =
        (TreeSearch::new(&tree, &rows, request), vec![0.0; space.feature_count()]);
    for probe in size..size + PROBE_COUNT {
        sampled.read(probe, &mut query);
        dispatch!(job.simd_level, simd => space.embed(simd, &mut query));
        tree_search.search(job, &query);
    }
    Ok(tree_search.visited as f64 / PROBE_COUNT as f64)
}
