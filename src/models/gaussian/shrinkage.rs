//! The shrinkage intensity of each class: a fixed value with a lower bound, or the estimate of
//! Ledoit and Wolf (2004).
//!
//! The estimate uses standardized residuals: a row minus its class mean, divided by the pooled
//! standard deviations for LDA, or by those of its class for QDA.

use fearless_simd::{dispatch, prelude::*};
use fearless_simd_macros::simd;

use super::covariance::Covariances;
use super::sample_size::SampleSize;
use crate::data::{Labels, Matrix, ROWS_PER_BLOCK, Weights};
use crate::error::Result;
use crate::math::linalg::{build_matrix, compute_lower_gram};
use crate::runtime::{Job, split_range};
use crate::stats::moments::{Moments, ScatterType};

/// With at least this many rows per column, the sample covariance of a class underestimates the
/// variance of new rows by a factor of at most 2.
const MIN_ROWS_PER_COLUMN: f64 = 2.0;

/// The blocks of rows in one task. It is fixed, so that sums do not depend on the thread count.
const BLOCKS_PER_TASK: usize = 64;

/// The independent partial sums in a squared norm, which let the compiler vectorize it.
const ACCUMULATOR_COUNT: usize = 4;

/// Up to this fraction of the correlation matrix's squared norm, the estimated sampling variance is
/// treated as rounding error.
const SAMPLING_VARIANCE_TOLERANCE: f64 = 1e-9;

/// Returns `shrinkage` for each class. For QDA, it is at least
/// `1 - row_count / (MIN_ROWS_PER_COLUMN * column_count)`. Otherwise the Mahalanobis distances
/// would be inflated relative to the log determinants, and the class with the largest variances
/// would be predicted for every row.
pub fn bound_shrinkage(moments: &Moments, shrinkage: f64) -> Vec<f64> {
    if moments.get_dense_scatter_type() != ScatterType::PerClass {
        return vec![shrinkage; moments.class_count()];
    }
    let column_count = Covariances::new(moments, false, &[]).varying_columns.len().max(1);
    let min_row_count = MIN_ROWS_PER_COLUMN * column_count as f64;
    let compute_bound =
        |class| 1.0 - SampleSize::from_class(moments, class).row_count / min_row_count;
    (0..moments.class_count()).map(|class| shrinkage.max(compute_bound(class))).collect()
}

/// Computes `1 / variance` of each column, for each scatter matrix. A column of variance 0 has
/// precision 0, which excludes it.
fn compute_precisions(moments: &Moments) -> Vec<Vec<f64>> {
    let compute_precision = |weight: f64, sum: f64| if sum > 0.0 { weight / sum } else { 0.0 };
    if moments.get_dense_scatter_type() == ScatterType::Pooled {
        let weight = SampleSize::from_all_classes(moments).weight;
        let sums = Covariances::new(moments, false, &[]).within_sums_of_squares;
        return vec![sums.into_iter().map(|sum| compute_precision(weight, sum)).collect()];
    }
    let compute_class_precisions = |k| {
        moments
            .get_sums_of_squares(k)
            .map(|sum| compute_precision(moments.weight_sums[k], sum))
            .collect()
    };
    (0..moments.class_count()).map(compute_class_precisions).collect()
}

/// Computes the sum of `weight * |standardized residual|⁴` for each class. `x` can be any subset of
/// the rows from which `moments` were accumulated.
pub fn sum_fourth_powers(
    job: &Job,
    moments: &Moments,
    x: &Matrix,
    labels: Labels,
    mut weights: Weights,
) -> Result<Vec<f64>> {
    weights.scale = moments.compute_weight_scale();
    let feature_count = moments.column_count();
    let class_count = moments.class_count();
    let units = moments.compute_column_scales();
    let precisions = compute_precisions(moments);
    let task_sums = job.map(
        split_range(0..x.row_count(), BLOCKS_PER_TASK * x.choose_rows_per_block()),
        |rows| {
            let mut sums = vec![0.0; class_count];
            let mut value_buffer = Vec::new();
            let mut label_buffer = [0; ROWS_PER_BLOCK];
            let mut weight_buffer = [0.0; ROWS_PER_BLOCK];
            for block in split_range(rows, x.choose_rows_per_block()) {
                let block_rows =
                    x.read(block.clone(), &mut value_buffer).chunks_exact(feature_count);
                let block_labels = labels.read(block.clone(), &mut label_buffer);
                let block_weights = weights.read(block, &mut weight_buffer);
                let samples = block_rows.zip(block_labels).zip(block_weights);
                for ((row, &label), &weight) in samples.filter(|&(_, &weight)| weight > 0.0) {
                    let class = label as usize;
                    let mean_range = class * feature_count..(class + 1) * feature_count;
                    let mean_high = &moments.mean_high[mean_range.clone()];
                    let mean_low = &moments.mean_low[mean_range];
                    // Pooled moments have one set of precisions.
                    let precisions = precisions.get(class).unwrap_or(&precisions[0]);
                    let squared_norm = dispatch!(job.simd_level, simd => {
                        compute_squared_norm(simd, row, &units, mean_high, mean_low, precisions)
                    });
                    sums[class] += weight * squared_norm * squared_norm;
                }
            }
            Ok(sums)
        },
    )?;
    Ok((0..class_count).map(|class| task_sums.iter().map(|sums| sums[class]).sum()).collect())
}

/// Computes the squared norm of the standardized residual of `row`.
#[simd]
fn compute_squared_norm<S: Simd>(
    _: S,
    row: &[f64],
    units: &[f64],
    mean_high: &[f64],
    mean_low: &[f64],
    precisions: &[f64],
) -> f64 {
    // Equal lengths let the compiler remove the bounds checks.
    let [units, mean_high, mean_low, precisions] =
        [units, mean_high, mean_low, precisions].map(|values| &values[..row.len()]);
    let compute_term =
        |j: usize| (row[j] * units[j] - mean_high[j] - mean_low[j]).powi(2) * precisions[j];
    let mut sums = [0.0; ACCUMULATOR_COUNT];
    let remainder_start = row.len() / ACCUMULATOR_COUNT * ACCUMULATOR_COUNT;
    for start in (0..remainder_start).step_by(ACCUMULATOR_COUNT) {
        sums.iter_mut().zip(start..).for_each(|(sum, j)| *sum += compute_term(j));
    }
    sums.into_iter().chain((remainder_start..row.len()).map(compute_term)).sum()
}

/// Computes the sum of the squared off-diagonal correlations in the scatter matrix of `class`.
/// `scales` is `1 / sqrt` of its diagonal, or 0 to exclude a column.
fn sum_squared_correlations(
    job: &Job,
    moments: &Moments,
    class: usize,
    scales: &[f64],
) -> Result<f64> {
    let feature_count = moments.column_count();
    if moments.factor.is_none() {
        let rows = moments.scatter[moments.get_scatter_range(class)].chunks_exact(feature_count);
        let sum_row = |(i, row): (usize, &[f64])| -> f64 {
            row[..i].iter().zip(scales).map(|(sum, scale)| (sum * scale * scales[i]).powi(2)).sum()
        };
        return Ok(2.0 * rows.enumerate().map(sum_row).sum::<f64>());
    }
    // The correlation matrix `F'F` has the same Frobenius norm as the smaller `FF'`.
    let factor_rows = moments.get_factor_rows(class);
    let transposed_factor = build_matrix(job, (feature_count, factor_rows.len()), |j, i| {
        factor_rows[i][j] * scales[j]
    })?;
    let gram = compute_lower_gram(job, transposed_factor.as_ref())?;
    let sum_column = |i| gram[(i, i)].powi(2) + 2.0 * gram.get(i + 1.., i).squared_norm_l2();
    let squared_norm: f64 = (0..factor_rows.len()).map(sum_column).sum();
    Ok((squared_norm - count_nonzero(scales)).max(0.0))
}

fn count_nonzero(values: &[f64]) -> f64 {
    values.iter().filter(|&&value| value != 0.0).count() as f64
}

/// Computes the Ledoit-Wolf shrinkage of each class. `fourth_power_sums` is the result of
/// `sum_fourth_powers` over all rows.
///
/// With `n` standardized residuals `z` and their correlation matrix `R`, the shrinkage is
/// `min(1, (mean(|z|⁴) - |R|²) / n / |R - I|²)`, in the Frobenius norm.
pub fn estimate_ledoit_wolf_shrinkage(
    job: &Job,
    moments: &Moments,
    fourth_power_sums: &[f64],
) -> Result<Vec<f64>> {
    let precisions = compute_precisions(moments);
    let estimate_shrinkage = |class: usize, size: SampleSize, fourth_power_sum: f64| {
        let scales = Vec::from_iter(precisions[class].iter().map(|&precision| {
            if precision > 0.0 { precision.sqrt() / size.weight.sqrt() } else { 0.0 }
        }));
        let squared_distance = sum_squared_correlations(job, moments, class, &scales)?;
        let squared_norm = squared_distance + count_nonzero(&scales);
        let sampling_variance = fourth_power_sum / size.weight - squared_norm;
        // Two rows have opposite residuals, so `sampling_variance` is 0 although their correlations
        // carry no information.
        let is_estimable = sampling_variance > SAMPLING_VARIANCE_TOLERANCE * squared_norm
            && squared_distance > 0.0;
        if !is_estimable {
            return Ok(1.0);
        }
        Ok((sampling_variance / size.row_count / squared_distance).min(1.0))
    };
    if moments.get_dense_scatter_type() == ScatterType::Pooled {
        let shrinkage = estimate_shrinkage(
            0,
            SampleSize::from_all_classes(moments),
            fourth_power_sums.iter().sum(),
        )?;
        return Ok(vec![shrinkage; moments.class_count()]);
    }
    (0..moments.class_count())
        .map(|k| estimate_shrinkage(k, SampleSize::from_class(moments, k), fourth_power_sums[k]))
        .collect()
}
