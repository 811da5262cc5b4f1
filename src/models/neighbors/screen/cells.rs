//! Partitions the points into cells, within which the codes distinguish near points from far ones.
//!
//! Most data is one cell. Tight clusters are separated, and outliers that would coarsen the codes
//! are split off as shells. All of this affects only speed.

use std::ops::Range;

use fearless_simd::{dispatch, prelude::*};
use fearless_simd_macros::simd;

use super::bounds::Quantizer;
use super::codes::{Format, INT16};
use crate::data::Matrix;
use crate::error::Result;
use crate::models::neighbors::sample;
use crate::models::neighbors::space::{L2, Space};
use crate::runtime::Job;

const PROBE_COUNT: usize = 16;
const MIN_CELL_SIZE: usize = 512;
const MAX_DEPTH: usize = 40;

/// The feature counts at which 8-bit codes are faster, and their sums cannot overflow.
const INT8_FEATURE_COUNTS: Range<usize> = 24..16_384;

pub struct Cell {
    pub points: Range<usize>,
    pub center: Vec<f64>,
    /// The minimum and maximum length from the center to a point.
    inner_radius: f64,
    pub outer_radius: f64,
    /// The maximum scaled difference from the center in any one column; not computed for `L2`.
    pub max_difference: f64,
    pub format: Format,
}

impl Cell {
    /// Returns a lower bound on the length from an embedded query to any point of the cell.
    #[inline(always)]
    pub fn compute_min_length<S: Simd>(&self, simd: S, space: &Space, query: &[f64]) -> f64 {
        let length = space.compute_length(simd, query, &self.center);
        let margin = space.rounding_margin();
        let outside = length.min(f64::MAX) / margin - self.outer_radius * margin;
        let inside = self.inner_radius.min(f64::MAX) / margin - length * margin;
        (outside.max(inside) - f64::MIN_POSITIVE).max(0.0)
    }
}

/// Reorders `order`, which lists rows of the row-major `x`, so that each cell is a range of it. `k`
/// is the expected neighbor count.
pub fn partition_cells(
    job: &Job,
    x: &Matrix,
    order: &mut [u32],
    space: &Space,
    k: usize,
) -> Result<Vec<Cell>> {
    let mut cells = Vec::new();
    let mut pending = vec![(0..order.len(), 0)];
    while let Some((points, depth)) = pending.pop() {
        let rows = &mut order[points.clone()];
        let row_sample = Sample::draw(job, x, rows, space);
        let center = row_sample.compute_center();
        let (column, midpoint) = row_sample.find_widest_column(space);
        let task_size = job.choose_rows_per_task(rows.len(), 6 * space.feature_count() + 30);
        let parts = job.map(rows.chunks(task_size), |rows| {
            Ok(dispatch!(job.simd_level, simd => measure_rows(simd, (x, space), rows, &center, column)))
        })?;
        let measurements = || parts.iter().flat_map(|part| &part.0);
        let mut cell = Cell {
            points: points.clone(),
            center,
            inner_radius: measurements().map(|&(length, _)| length).fold(f64::INFINITY, f64::min),
            outer_radius: measurements().map(|&(length, _)| length).fold(0.0, f64::max),
            max_difference: parts.iter().map(|part| part.1).fold(0.0, f64::max),
            format: Format(INT16),
        };

        let is_final = rows.len() <= MIN_CELL_SIZE || depth == MAX_DEPTH;
        if !is_final
            && !dispatch!(job.simd_level, simd => row_sample.choose_format(simd, space, &mut cell, k))
        {
            let median_length =
                compute_median(measurements().step_by(rows.len() / 256).map(|&(length, _)| length));
            let is_first = |&(length, value): &(f64, f64)| {
                if cell.outer_radius > 8.0 * median_length {
                    length <= 4.0 * median_length
                } else {
                    value <= midpoint
                }
            };
            let (first, rest): (Vec<_>, Vec<_>) =
                rows.iter().copied().zip(measurements().map(is_first)).partition(|row| row.1);
            if !first.is_empty() && !rest.is_empty() {
                rows.iter_mut()
                    .zip(first.iter().chain(&rest))
                    .for_each(|(target, row)| *target = row.0);
                let split = points.start + first.len();
                pending.extend([(split..points.end, depth + 1), (points.start..split, depth + 1)]);
                continue;
            }
        }
        // A scan assumes that any prefix of a cell is a random sample, which sorted data violates.
        rows.copy_from_slice(&sample(rows, rows.len()));
        cells.push(cell);
    }
    Ok(cells)
}

/// Returns each row's length from the center and value in `column`, and the maximum difference.
#[simd]
fn measure_rows<S: Simd>(
    simd: S,
    (x, space): (&Matrix, &Space),
    rows: &[u32],
    center: &[f64],
    column: usize,
) -> (Vec<(f64, f64)>, f64) {
    let mut measurements = Vec::with_capacity(rows.len());
    let mut max_difference = 0.0f64;
    let mut embedded = vec![0.0; space.feature_count()];
    for &row in rows {
        x.copy_row(row as usize, &mut embedded);
        space.embed(simd, &mut embedded);
        measurements.push((space.compute_length(simd, &embedded, center), embedded[column]));
        if space.norm() != L2 {
            max_difference =
                max_difference.max(space.compute_max_difference(simd, &embedded, center));
        }
    }
    (measurements, max_difference)
}

/// A sample of a cell's embedded rows.
struct Sample {
    values: Vec<f64>,
    feature_count: usize,
}

impl Sample {
    fn draw(job: &Job, x: &Matrix, rows: &[u32], space: &Space) -> Self {
        let sampled_rows = sample(rows, (rows.len() / 48).clamp(3 * PROBE_COUNT, 1024));
        let mut values = vec![0.0; sampled_rows.len() * x.column_count()];
        for (&row, values) in sampled_rows.iter().zip(values.chunks_exact_mut(x.column_count())) {
            x.copy_row(row as usize, values);
            dispatch!(job.simd_level, simd => space.embed(simd, values));
        }
        Self { values, feature_count: x.column_count() }
    }

    fn rows(&self) -> std::slice::ChunksExact<'_, f64> {
        self.values.chunks_exact(self.feature_count)
    }

    /// Uses medians, which are robust to outliers.
    fn compute_center(&self) -> Vec<f64> {
        let count = (self.rows().len() / 4).clamp(1, 63);
        (0..self.feature_count)
            .map(|j| compute_median(self.rows().take(count).map(|row| row[j])))
            .collect()
    }

    /// Returns the column with the widest range, and the midpoint of that range.
    fn find_widest_column(&self, space: &Space) -> (usize, f64) {
        let (mut low, mut high) =
            (vec![f64::MAX; self.feature_count], vec![f64::MIN; self.feature_count]);
        for row in self.rows() {
            for ((low, high), &value) in low.iter_mut().zip(&mut high).zip(row) {
                (*low, *high) = (low.min(value), high.max(value));
            }
        }
        let range = |j: usize| (high[j] - low[j]) * space.scales[j];
        let column =
            (0..self.feature_count).max_by(|&a, &b| range(a).total_cmp(&range(b))).unwrap_or(0);
        (column, low[column].midpoint(high[column]))
    }

    /// Selects the narrowest format that passes few points, or returns false if even 16 bits pass
    /// many.
    #[simd]
    fn choose_format<S: Simd>(&self, simd: S, space: &Space, cell: &mut Cell, k: usize) -> bool {
        let other_count = self.rows().len() - PROBE_COUNT;
        let mut lengths = Vec::with_capacity(PROBE_COUNT * other_count);
        for probe in self.rows().take(PROBE_COUNT) {
            for other in self.rows().skip(PROBE_COUNT) {
                lengths.push(space.compute_length(simd, probe, other));
            }
        }
        // The fraction of the cell that would pass for a query, besides its true neighbors.
        let estimate_false_pass_rate = |cell: &Cell| {
            let quantizer = Quantizer::for_cell(cell, space);
            let mut count = 0;
            for (probe, lengths) in self.rows().zip(lengths.chunks_exact(other_count)) {
                let nearest = lengths.iter().copied().fold(f64::INFINITY, f64::min);
                // Exact ties do not count, since no codes could separate them.
                let ambiguous_range = nearest * (1.0 + 1e-9)
                    ..nearest + quantizer.estimate_quantization_error(simd, space, probe, nearest);
                count += lengths.iter().filter(|length| ambiguous_range.contains(length)).count();
            }
            count as f64 / PROBE_COUNT as f64
                * (other_count as f64).recip().max(k as f64 / cell.points.len() as f64)
        };
        if let Some(narrow) = Format::narrow(simd.level())
            && space.norm() == L2
            && INT8_FEATURE_COUNTS.contains(&self.feature_count)
        {
            cell.format = narrow;
            if estimate_false_pass_rate(cell) < 0.015 {
                return true;
            }
        }
        cell.format = Format(INT16);
        estimate_false_pass_rate(cell) < 0.004 + 64.0 / cell.points.len() as f64
    }
}

fn compute_median(values: impl Iterator<Item = f64>) -> f64 {
    let mut values = Vec::from_iter(values);
    let midpoint = values.len() / 2;
    *values.select_nth_unstable_by(midpoint, f64::total_cmp).1
}
