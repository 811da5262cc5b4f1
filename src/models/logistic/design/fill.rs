//! Copies the caller's columns into a design, and computes the statistics of each term.

use fearless_simd::{dispatch, prelude::*};
use fearless_simd_macros::simd;

use super::training_data::FactorTerms;
use super::{Design, Term};
use crate::data::tiles::TileReader;
use crate::data::{Matrix, ROWS_PER_BLOCK};
use crate::error::{Result, check_values};
use crate::math::affine::ColumnScaler;
use crate::math::scaling::compute_scale_factor;
use crate::runtime::{Job, split_range};
use crate::simd::{Lanes, load_padded};

/// The maximum number of rows from which a median is estimated. A coarse estimate suffices.
const MAX_SAMPLE_SIZE: usize = 63;
/// The variance, relative to the mean square, up to which a term is constant within rounding error.
const MIN_RELATIVE_VARIANCE: f64 = 1e-13;
/// The assumed relative error of an input value, which may result from several `f64` operations.
const INPUT_RELATIVE_ERROR: f64 = 32.0 * f64::EPSILON;

const INTERCEPT_TERM: Term = Term {
    origin: ColumnScaler::IDENTITY,
    scale: 1.0,
    mean: 1.0,
    max_abs: 1.0,
    robust_scale: 1.0,
    rounding_error: 0.0,
};

/// Statistics of one term over the rows with a positive weight. `T` is `f64` or a SIMD vector.
#[derive(Clone, Copy, Default)]
struct ColumnStatistics<T = f64> {
    /// Σ weight * stored value.
    sum: T,
    /// Σ weight * stored value².
    sum_of_squares: T,
    max_abs_stored: T,
    max_abs_raw: T,
}

impl ColumnStatistics {
    fn merge_with(self, other: Self) -> Self {
        Self {
            sum: self.sum + other.sum,
            sum_of_squares: self.sum_of_squares + other.sum_of_squares,
            max_abs_stored: self.max_abs_stored.max(other.max_abs_stored),
            max_abs_raw: self.max_abs_raw.max(other.max_abs_raw),
        }
    }
}

impl Design {
    /// Fills `values`, and appends the terms of any intercept and of the numeric `columns` of `x`.
    pub(super) fn add_dense_terms(
        &mut self,
        job: &Job,
        x: &Matrix,
        columns: &[usize],
    ) -> Result<()> {
        let sample = self.sample_rows(x);
        let iter_sample =
            |column: usize| sample[column..].iter().step_by(x.column_count()).copied();
        let (centers, deviations): (Vec<f64>, Vec<f64>) = columns
            .iter()
            .map(|&column| self.estimate_center_and_deviation(iter_sample(column).collect()))
            .unzip();

        // Only a column whose maximum magnitude is outside [1e-30, 1e30] requires a second pass.
        let mut units = vec![1.0; columns.len()];
        let (origins, statistics) = loop {
            let build_origin =
                |(&unit, center)| ColumnScaler { scale: unit, center: center * unit };
            let origins = Vec::from_iter(units.iter().zip(&centers).map(build_origin));
            let statistics = self.fill_values(job, x, columns, &origins)?;
            let required_units = Vec::from_iter(
                statistics.iter().map(|column| compute_scale_factor(column.max_abs_raw)),
            );
            if required_units == units {
                break (origins, statistics);
            }
            units = required_units;
        };

        self.terms.extend(self.has_intercept.then_some(INTERCEPT_TERM));
        for (index, &column) in columns.iter().enumerate() {
            let origin = origins[index];
            let ColumnStatistics { sum_of_squares, max_abs_stored, .. } = statistics[index];
            let robust_scale = match deviations[index] * origin.scale {
                f64::INFINITY if max_abs_stored > 0.0 => {
                    self.estimate_sparse_scale(self.term_count())
                }
                deviation => deviation.min(max_abs_stored),
            };
            let magnitude = origin.center.abs() + (sum_of_squares / self.sum_weights()).sqrt();
            let float32_error = if is_rounded_to_float32(iter_sample(column)) {
                f64::from(f32::EPSILON) * (origin.center.abs() + robust_scale)
            } else {
                0.0
            };
            let rounding_error = float32_error + INPUT_RELATIVE_ERROR * magnitude;
            self.push_term(origin, statistics[index], robust_scale, rounding_error);
        }
        Ok(())
    }

    /// Fills `codes`, and appends a term for each level of `factors` except the reference levels.
    pub(super) fn add_factor_terms(&mut self, x: &Matrix, factors: &[FactorTerms]) -> Result<()> {
        // `u32::MAX` is a placeholder for the null code, which is the final term count.
        self.codes = vec![u32::MAX; self.weights.len() * self.factor_count];
        for (factor_index, factor) in factors.iter().enumerate() {
            let first_level = factor.first_level;
            let level_count = first_level + factor.terms.len();
            let column = x.get_column(factor.column);
            let mut buffer = [0.0; ROWS_PER_BLOCK];
            let mut level_weights = vec![0.0; level_count];
            for (block_index, rows) in
                split_range(0..x.row_count(), self.block_row_count).enumerate()
            {
                let start = (block_index * self.factor_count + factor_index) * self.block_row_count;
                let levels = column.read(rows.clone(), &mut buffer).iter().zip(&self.weights[rows]);
                for (code, (&level, &weight)) in self.codes[start..].iter_mut().zip(levels) {
                    check_values(level >= 0.0 && (weight == 0.0 || level < level_count as f64))?;
                    if weight > 0.0 && level as usize >= first_level {
                        level_weights[level as usize] += weight;
                        *code = (self.terms.len() + level as usize - first_level) as u32;
                    }
                }
            }
            for &weight in &level_weights[first_level..] {
                let statistics = ColumnStatistics {
                    sum: weight,
                    sum_of_squares: weight,
                    max_abs_stored: 1.0,
                    max_abs_raw: 1.0,
                };
                self.push_term(ColumnScaler::IDENTITY, statistics, 1.0, 0.0);
            }
        }
        let null_code = self.term_count() as u32;
        for code in &mut self.codes {
            *code = null_code.min(*code);
        }
        Ok(())
    }

    /// Returns up to `MAX_SAMPLE_SIZE` evenly spaced rows of positive weight, in row-major order.
    fn sample_rows(&self, x: &Matrix) -> Vec<f64> {
        let stride = self.count_weighted_rows().div_ceil(MAX_SAMPLE_SIZE);
        let weighted_rows = (0..x.row_count()).filter(|&row| self.weights[row] > 0.0);
        let rows = Vec::from_iter(weighted_rows.step_by(stride));
        let mut sample = vec![0.0; rows.len() * x.column_count()];
        for (&row, output) in rows.iter().zip(sample.chunks_mut(x.column_count())) {
            x.copy_row(row, output);
        }
        sample
    }

    /// Returns the median of `values` (0 without an intercept), and the median nonzero absolute
    /// deviation from it (infinity if all deviations are 0).
    fn estimate_center_and_deviation(&self, mut values: Vec<f64>) -> (f64, f64) {
        let center = if self.has_intercept { select_median(&mut values) } else { 0.0 };
        for value in &mut values {
            *value = (*value - center).abs();
        }
        values.retain(|&deviation| deviation > 0.0);
        (center, if values.is_empty() { f64::INFINITY } else { select_median(&mut values) })
    }

    /// Returns the median of the first nonzero stored magnitudes of `term`, which must have one.
    fn estimate_sparse_scale(&self, term: usize) -> f64 {
        let columns = self.values.chunks(self.block_row_count);
        let values = columns.skip(term).step_by(self.dense_term_count).flatten();
        let magnitudes = values.map(|value| value.abs()).filter(|&magnitude| magnitude > 0.0);
        select_median(&mut Vec::from_iter(magnitudes.take(MAX_SAMPLE_SIZE)))
    }

    /// Appends a term. `robust_scale` and `rounding_error` are in the unit of the stored values.
    fn push_term(
        &mut self,
        origin: ColumnScaler,
        statistics: ColumnStatistics,
        robust_scale: f64,
        rounding_error: f64,
    ) {
        let mean = statistics.sum / self.sum_weights();
        let mean_square = statistics.sum_of_squares / self.sum_weights();
        let variance = mean_square - mean * mean;
        let scale = if variance > MIN_RELATIVE_VARIANCE * mean_square {
            variance.sqrt().recip()
        } else if !self.has_intercept && mean_square > 0.0 {
            // A constant column acts as the intercept, and is scaled to a magnitude of 1.
            mean_square.sqrt().recip()
        } else {
            0.0
        };
        self.terms.push(Term {
            origin,
            scale,
            mean: mean * scale,
            max_abs: statistics.max_abs_stored * scale,
            robust_scale: robust_scale * scale,
            rounding_error: rounding_error * scale,
        });
    }

    /// Overwrites `values`, and returns the statistics of each of `columns`.
    fn fill_values(
        &mut self,
        job: &Job,
        x: &Matrix,
        columns: &[usize],
        origins: &[ColumnScaler],
    ) -> Result<Vec<ColumnStatistics>> {
        let Self { block_row_count, dense_term_count, .. } = *self;
        let task_row_count = self.compute_blocks_per_task(0) * block_row_count;
        let weights = &self.weights;
        let reader =
            DenseReader { x, columns, origins, weights, block_row_count, dense_term_count };
        let tasks = self.values.chunks_mut(task_row_count * dense_term_count.max(1)).enumerate();
        let task_statistics = job.map(tasks, |(task_index, output)| {
            let first_row = task_index * task_row_count;
            dispatch!(job.simd_level, simd => reader.fill_blocks(simd, first_row, output))
        })?;
        let merge_tasks = |index: usize| {
            let statistics = task_statistics.iter().map(|task| task[index]);
            statistics.fold(ColumnStatistics::default(), ColumnStatistics::merge_with)
        };
        Ok((0..columns.len()).map(merge_tasks).collect())
    }
}

/// Converts the numeric `columns` of `x` to blocks of stored values.
struct DenseReader<'a> {
    x: &'a Matrix<'a>,
    columns: &'a [usize],
    /// One for each of `columns`.
    origins: &'a [ColumnScaler],
    weights: &'a [f64],
    block_row_count: usize,
    dense_term_count: usize,
}

impl DenseReader<'_> {
    /// Writes consecutive blocks from `first_row` on to `output`, and returns their statistics.
    #[simd]
    fn fill_blocks<S: Simd>(
        &self,
        simd: S,
        first_row: usize,
        output: &mut [f64],
    ) -> Result<Vec<ColumnStatistics>> {
        let Self { x, columns, origins, block_row_count, dense_term_count, .. } = *self;
        let weights = &self.weights[first_row..];
        let row_count = (output.len() / dense_term_count).min(x.row_count() - first_row);
        let block_size = block_row_count * dense_term_count;
        let intercept_size = block_row_count * (dense_term_count - columns.len());
        let zero = Lanes::splat(simd, 0.0);
        let zero_vector = S::f64s::splat(simd, 0.0);
        let initial_statistics = ColumnStatistics {
            sum: zero_vector,
            sum_of_squares: zero_vector,
            max_abs_stored: zero_vector,
            max_abs_raw: zero_vector,
        };
        let mut accumulators = vec![initial_statistics; columns.len()];
        let mut tiles = TileReader::new(simd, x);
        for row in (0..row_count).step_by(Lanes::<S>::LEN) {
            let tile = tiles.load(first_row + row)?;
            let weight = load_padded(simd, &weights[row..], 0.0);
            let block = &mut output[row / block_row_count * block_size..][..block_size];
            let row_in_block = row % block_row_count;
            let (intercept, numeric_values) = block.split_at_mut(intercept_size);
            if !intercept.is_empty() {
                zero.splat_like(1.0).store(&mut intercept[row_in_block..]);
            }
            let sources = columns.iter().zip(origins).zip(&mut accumulators);
            let destinations = numeric_values.chunks_mut(block_row_count);
            for (((&column, origin), totals), destination) in sources.zip(destinations) {
                let raw = weight.select_eq(zero, zero, tile[column]);
                let stored = weight.select_eq(zero, zero, origin.transform(raw));
                stored.store(&mut destination[row_in_block..]);
                let weighted = stored * weight;
                // `Lanes` consists of three native vectors.
                for i in 0..3 {
                    totals.sum += weighted.0[i];
                    totals.sum_of_squares =
                        weighted.0[i].mul_add(stored.0[i], totals.sum_of_squares);
                    totals.max_abs_stored = totals.max_abs_stored.max(stored.0[i].abs());
                    totals.max_abs_raw = totals.max_abs_raw.max(raw.0[i].abs());
                }
            }
        }
        let mut statistics = Vec::new();
        for totals in accumulators {
            statistics.push(ColumnStatistics {
                sum: totals.sum.reduce_sum(),
                sum_of_squares: totals.sum_of_squares.reduce_sum(),
                max_abs_stored: totals.max_abs_stored.reduce_max(),
                max_abs_raw: totals.max_abs_raw.reduce_max(),
            });
        }
        Ok(statistics)
    }
}

/// Returns whether all `values` are representable as `f32` and some use its last mantissa bit, as
/// half of all values that were rounded to `f32` do.
fn is_rounded_to_float32(mut values: impl Iterator<Item = f64> + Clone) -> bool {
    values.clone().all(|value| f64::from(value as f32) == value)
        && values.any(|value| (value as f32).to_bits() & 1 == 1)
}

/// Returns the upper median, and reorders `values`.
fn select_median(values: &mut [f64]) -> f64 {
    *values.select_nth_unstable_by(values.len() / 2, f64::total_cmp).1
}
