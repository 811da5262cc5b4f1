//! The pass over the rows that accumulates the moments.
//!
//! The rows of each class are buffered in a batch. A full batch is centered at its mean while it is
//! in cache, and then merged. Uncentered sums of squares, which suffer from catastrophic
//! cancellation, are never computed.

use std::ops::Range;

use fearless_simd::{dispatch, f64x8, prelude::*};
use fearless_simd_macros::simd;

use super::Moments;
use crate::data::{Labels, Matrix, ROWS_PER_BLOCK, Weights};
use crate::error::{Result, check_values};
use crate::math::affine::{OUTPUTS_PER_PANEL, accumulate_products};
use crate::runtime::memory::check_available_memory;
use crate::runtime::{Job, split_range};
use crate::simd::{Lanes, MAX_LANE_COUNT, load_padded, map_vectors, prefetch};

/// The minimum number of input elements per task, which amortizes the cost of a task.
const MIN_ELEMENTS_PER_TASK: usize = 32_768;
/// The maximum number of tasks, whose results are merged on one thread.
const MAX_TASK_COUNT: usize = 32;
/// Each task allocates a `Moments`. Together they have at most this many entries (32 MiB), and at
/// most one entry per `MIN_ELEMENTS_PER_ENTRY` input elements, but two tasks are always allowed.
const MAX_TOTAL_MOMENT_ENTRIES: usize = 4 << 20;
const MIN_ELEMENTS_PER_ENTRY: usize = 8;

/// The rows per batch for full scatter matrices: enough for an efficient matrix product.
const DENSE_BATCH_ROWS: usize = 112;
/// The elements per batch for diagonal scatter: 16 KiB, which fits in L1 cache. The resulting row
/// count is clamped to the two limits below.
const DIAGONAL_BATCH_ELEMENTS: usize = 2048;
const MIN_DIAGONAL_BATCH_ROWS: usize = 32;
const MAX_DIAGONAL_BATCH_ROWS: usize = 256;
/// The batches of all classes have at most this many elements (2 MiB), unless that would leave
/// each with fewer than `MIN_BATCH_ROWS`.
const MAX_TOTAL_BATCH_ELEMENTS: usize = 1 << 18;
const MIN_BATCH_ROWS: usize = 8;

/// How far ahead of the current row the input is prefetched, in elements: 4 KiB.
const PREFETCH_DISTANCE: usize = 512;

/// Computes the moments of consecutive row ranges in parallel, with the scatter type, the classes
/// and the scales of `template`. The ranges do not depend on the thread count.
pub fn compute_partial_moments(
    job: &Job,
    template: &Moments,
    x: &Matrix,
    labels: Labels,
    weights: &Weights,
) -> Result<Vec<Moments>> {
    let task_count = choose_task_count(x.row_count() * x.column_count(), template.count_entries());
    let row_ranges = split_range(0..x.row_count(), x.row_count().div_ceil(task_count).max(1));
    job.map_with_scratch(row_ranges, |batches: &mut Vec<Batch>, rows| {
        batches.resize(template.class_count(), Batch::default());
        dispatch!(job.simd_level, simd => {
            let accumulator = Accumulator::new(simd, template)?;
            accumulator.accumulate_rows(job, x, labels, weights, rows, batches)
        })
    })
}

/// Chooses a power of two from the number of input elements and the size of one `Moments`.
fn choose_task_count(element_count: usize, moment_entry_count: usize) -> usize {
    let max_total_entries = MAX_TOTAL_MOMENT_ENTRIES.min(element_count / MIN_ELEMENTS_PER_ENTRY);
    let max_count_by_memory = (max_total_entries / moment_entry_count).max(2);
    let max_count_by_size = element_count / MIN_ELEMENTS_PER_TASK;
    1 << max_count_by_size.min(max_count_by_memory).clamp(1, MAX_TASK_COUNT).ilog2()
}

/// The buffered rows of one class.
#[derive(Clone, Default)]
struct Batch {
    /// Row-major, and padded so that a `Lanes` can be loaded at any column of the last row.
    values: Vec<f64>,
    /// One positive weight per buffered row.
    weights: Vec<f64>,
}

/// The state of one task. Here each SIMD lane is a column, and lanes past the last column contain
/// unused values.
struct Accumulator<S: Simd> {
    simd: S,
    moments: Moments,
    column_scales: Vec<f64>,
    /// One value per column; see `center_batch` and `Moments::update_mean`.
    offsets: Vec<f64>,
    /// The square roots of the current batch's weights.
    sqrt_weights: Vec<f64>,
    /// The centered, weighted rows of the current batch. Panel p has one `Lanes` per row, with the
    /// columns from `p * Lanes::LEN`, and one extra row for the between-batch scatter.
    panels: Vec<Lanes<S>>,
}

impl<S: Simd> Accumulator<S> {
    fn new(simd: S, template: &Moments) -> Result<Self> {
        let mut moments =
            Moments::empty(template.scatter_type, template.column_count(), template.class_count())?;
        // Write the new pages now: reading one before its first write causes two page faults.
        std::hint::black_box(&mut moments.scatter).fill(0.0);
        Ok(Self {
            simd,
            moments,
            column_scales: template.compute_column_scales(),
            offsets: vec![0.0; template.column_count()],
            sqrt_weights: Vec::new(),
            panels: Vec::new(),
        })
    }

    fn choose_rows_per_batch(&self) -> usize {
        let column_count = self.column_scales.len();
        let preferred_row_count = if self.moments.has_diagonal_layout() {
            (DIAGONAL_BATCH_ELEMENTS / column_count)
                .clamp(MIN_DIAGONAL_BATCH_ROWS, MAX_DIAGONAL_BATCH_ROWS)
        } else {
            DENSE_BATCH_ROWS
        };
        let max_row_count = MAX_TOTAL_BATCH_ELEMENTS / (column_count * self.moments.class_count());
        preferred_row_count.min(max_row_count).max(MIN_BATCH_ROWS)
    }

    /// Returns the moments of `rows`. `batches` has one empty batch per class.
    #[inline(always)]
    fn accumulate_rows(
        mut self,
        job: &Job,
        x: &Matrix,
        labels: Labels,
        weights: &Weights,
        rows: Range<usize>,
        batches: &mut [Batch],
    ) -> Result<Moments> {
        let column_count = x.column_count();
        let rows_per_batch = self.choose_rows_per_batch();
        let batch_len = rows_per_batch * column_count + MAX_LANE_COUNT;
        // The equivalent of three more batches is reserved for `panels` and `value_buffer`.
        check_available_memory(size_of::<f64>() * (batches.len() + 3) * batch_len)?;
        let mut value_buffer = Vec::new();
        let mut class_buffer = [0; ROWS_PER_BLOCK];
        let mut weight_buffer = [0.0; ROWS_PER_BLOCK];
        for block in split_range(rows, x.choose_rows_per_block()) {
            job.check_interrupt()?;
            let values = x.read(block.clone(), &mut value_buffer);
            let classes = labels.read(block.clone(), &mut class_buffer);
            let weights = weights.read(block, &mut weight_buffer);
            for (row, (&class, &weight)) in classes.iter().zip(weights).enumerate() {
                let source = &values[row * column_count..];
                if weight == 0.0 {
                    check_values(source[..column_count].iter().all(|value| value.is_finite()))?;
                    continue;
                }
                let batch = &mut batches[class as usize];
                if batch.values.is_empty() {
                    batch.values = vec![0.0; batch_len];
                }
                let destination = &mut batch.values[batch.weights.len() * column_count..];
                // One vector store is faster than `memcpy`. The next row overwrites the excess.
                match (source.first_chunk::<8>(), column_count) {
                    (Some(chunk), ..=8) => {
                        f64x8::from_slice(self.simd, chunk).store_slice(&mut destination[..8])
                    }
                    _ => destination[..column_count].copy_from_slice(&source[..column_count]),
                }
                let prefetched = source.get(PREFETCH_DISTANCE..PREFETCH_DISTANCE + column_count);
                prefetch(prefetched.unwrap_or_default());
                batch.weights.push(weight);
                if batch.weights.len() == rows_per_batch {
                    self.flush_batch(self.simd, class as usize, batch);
                }
            }
        }
        for (class, batch) in batches.iter_mut().enumerate() {
            if !batch.weights.is_empty() {
                job.check_interrupt()?;
                self.flush_batch(self.simd, class, batch);
            }
        }
        Ok(self.moments)
    }

    /// Merges `batch` into the moments of `class`, and empties it.
    #[simd]
    fn flush_batch(&mut self, simd: S, class: usize, batch: &mut Batch) {
        let column_count = self.column_scales.len();
        let row_count = batch.weights.len();
        let means = &mut self.moments.mean_high[class * column_count..][..column_count];
        if self.moments.weight_sums[class] == 0.0 {
            // With an actual row as the initial mean, a constant column has a scatter of exactly 0.
            // Use the first row of maximum weight: one of negligible weight could be an outlier.
            let reference_row = (0..row_count)
                .rev()
                .max_by(|&a, &b| batch.weights[a].total_cmp(&batch.weights[b]))
                .unwrap_or(0);
            let reference = &batch.values[reference_row * column_count..];
            for ((mean, value), scale) in means.iter_mut().zip(reference).zip(&self.column_scales) {
                *mean = value * scale;
            }
        }
        self.offsets.copy_from_slice(means);

        let mut weight_sum = row_count as f64;
        let mut pair_weight_sum = (row_count * (row_count - 1)) as f64;
        self.sqrt_weights.clone_from(&batch.weights);
        let is_unweighted =
            batch.weights.iter().fold(true, |is_all_ones, &weight| is_all_ones & (weight == 1.0));
        if !is_unweighted {
            weight_sum = 0.0;
            pair_weight_sum = 0.0;
            for weight in &batch.weights {
                pair_weight_sum += 2.0 * weight * weight_sum;
                weight_sum += weight;
            }
            self.sqrt_weights.iter_mut().for_each(|weight| *weight = weight.sqrt());
        }

        self.center_batch(class, batch, weight_sum);
        self.moments.update_mean(class, weight_sum, pair_weight_sum, &mut self.offsets);
        if !self.moments.has_diagonal_layout() {
            // The extra row adds the scatter between this batch and the earlier ones.
            let panel_len = row_count + 1;
            let offset_chunks = self.offsets.chunks(Lanes::<S>::LEN);
            for (panel, offsets) in self.panels.chunks_mut(panel_len).zip(offset_chunks) {
                panel[row_count] = load_padded(simd, offsets, 0.0);
            }
            self.add_outer_products(simd, class, panel_len);
        }
        batch.weights.clear();
    }

    /// Centers `batch` at its mean, and updates `max_abs`. Fills `panels`, or adds the sums of
    /// squares to a diagonal scatter.
    ///
    /// On entry, `offsets` is a reference point. On return, it is the batch mean minus that point.
    #[inline(always)]
    fn center_batch(&mut self, class: usize, batch: &Batch, weight_sum: f64) {
        let simd = self.simd;
        let zero = Lanes::splat(simd, 0.0);
        let column_count = self.column_scales.len();
        let is_diagonal = self.moments.has_diagonal_layout();
        let panel_len = batch.weights.len() + 1;
        // A diagonal scatter needs no cross products, so all columns reuse one panel.
        let panel_count = if is_diagonal { 1 } else { column_count.div_ceil(Lanes::<S>::LEN) };
        if self.panels.len() < panel_count * panel_len {
            self.panels.resize(panel_count * panel_len, zero);
        }
        for (panel_index, columns) in split_range(0..column_count, Lanes::<S>::LEN).enumerate() {
            let panel = &mut self.panels[panel_index % panel_count * panel_len..][..panel_len];
            let scales = load_padded(simd, &self.column_scales[columns.clone()], 0.0);
            let negated_reference = zero - load_padded(simd, &self.offsets[columns.clone()], 0.0);

            let mut weighted_sums = zero;
            let mut max_abs = zero;
            for (row, (deviations, &weight)) in panel.iter_mut().zip(&batch.weights).enumerate() {
                let values = Lanes::load(simd, &batch.values[row * column_count + columns.start..]);
                max_abs =
                    map_vectors!(|value = values, maximum = max_abs| value.abs().max(maximum));
                *deviations = values.mul_add(scales, negated_reference);
                weighted_sums = deviations.mul_add(zero.splat_like(weight), weighted_sums);
            }

            let mean_offsets = weighted_sums / weight_sum;
            let mut sums_of_squares = zero;
            for (deviations, &sqrt_weight) in panel.iter_mut().zip(&self.sqrt_weights) {
                *deviations = (*deviations - mean_offsets) * sqrt_weight;
                sums_of_squares = deviations.mul_add(*deviations, sums_of_squares);
            }

            self.offsets[columns.clone()]
                .copy_from_slice(&mean_offsets.to_array()[..columns.len()]);
            let maxima = &mut self.moments.max_abs[columns.clone()];
            for (maximum, &value) in maxima.iter_mut().zip(&max_abs.to_array()) {
                *maximum = if value > *maximum { value } else { *maximum };
            }
            if is_diagonal {
                let scatter = &mut self.moments.scatter[class * column_count..][columns];
                add_lanes(simd, scatter, &sums_of_squares);
            }
        }
    }

    /// Adds the outer product of each row in `panels` to the lower triangle of the scatter matrix
    /// of `class`, in blocks of `OUTPUTS_PER_PANEL` rows and `Lanes::LEN` columns.
    #[simd]
    fn add_outer_products(&mut self, simd: S, class: usize, panel_len: usize) {
        let column_count = self.column_scales.len();
        let lane_count = Lanes::<S>::LEN;
        let vector_len = S::f64s::LEN;
        let scatter_range = self.moments.get_scatter_range(class);
        let scatter = &mut self.moments.scatter[scatter_range];
        for columns in split_range(0..column_count, lane_count) {
            let right = &self.panels[columns.start / lane_count * panel_len..][..panel_len];
            for rows in split_range(columns.start..column_count, OUTPUTS_PER_PANEL) {
                let left = &self.panels[rows.start / lane_count * panel_len..][..panel_len];
                // For each of `rows`, its vector within a `Lanes` and its lane within that vector.
                let positions: [_; OUTPUTS_PER_PANEL] = std::array::from_fn(|i| {
                    ((rows.start + i) % lane_count / vector_len, (rows.start + i) % vector_len)
                });
                let get_factor = |lanes: &Lanes<S>, i: usize| {
                    let (vector_index, lane) = positions[i];
                    lanes.0[vector_index][lane]
                };
                let zeros = [Lanes::splat(simd, 0.0); OUTPUTS_PER_PANEL];
                let products = accumulate_products(zeros, right.iter().copied(), left, get_factor);
                for (i, product) in products.iter().enumerate() {
                    if i < rows.len() {
                        let scatter_row = &mut scatter[(rows.start + i) * column_count..];
                        add_lanes(simd, &mut scatter_row[columns.clone()], product);
                    }
                }
            }
        }
    }
}

/// Adds `addends` to `sums`, which may have fewer than `Lanes::LEN` elements.
#[inline(always)]
fn add_lanes<S: Simd>(simd: S, sums: &mut [f64], addends: &Lanes<S>) {
    for (vector_index, vector) in addends.0.iter().enumerate() {
        let sums = sums.get_mut(vector_index * S::f64s::LEN..).unwrap_or_default();
        match sums.get_mut(..S::f64s::LEN) {
            Some(chunk) => (S::f64s::from_slice(simd, chunk) + *vector).store_slice(chunk),
            None => sums.iter_mut().zip(vector.as_slice()).for_each(|(sum, addend)| *sum += addend),
        }
    }
}
