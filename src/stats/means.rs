//! Sums and means of columns.

use crate::data::{Column, ROWS_PER_BLOCK};
use crate::error::{Error, Result};
use crate::math::summation::sum_pairwise;
use crate::runtime::memory::check_available_memory;
use crate::runtime::split_range;

/// Copies `column` to a vector of `f64`.
pub fn collect_column(column: &Column) -> Result<Vec<f64>> {
    check_available_memory(size_of::<f64>() * column.row_count())?;
    let mut values = vec![0.0; column.row_count()];
    column.copy_rows(0..column.row_count(), &mut values, 1);
    Ok(values)
}

/// Returns `Σ w x / Σ w`, with weights of 1 by default.
pub fn compute_mean(values: &Column, weights: Option<&Column>) -> Result<f64> {
    let mut terms = collect_column(values)?;
    let Some(weights) = weights else { return Ok(sum_pairwise(&terms) / terms.len() as f64) };
    let weights = collect_column(weights)?;
    terms.iter_mut().zip(&weights).for_each(|(term, weight)| *term *= weight);
    Ok(sum_pairwise(&terms) / sum_pairwise(&weights))
}

/// The mean of a sample, and its standard error.
pub struct MeanEstimate {
    pub mean: f64,
    /// NaN for a single value.
    pub standard_error: f64,
}

/// Estimates the mean of `values`. Scaling by a power of two keeps the sums and squares in range.
pub fn estimate_mean(values: &Column) -> Result<MeanEstimate> {
    let mut values = collect_column(values)?;
    let finite_magnitudes =
        values.iter().filter(|value| value.is_finite()).map(|value| value.abs());
    let scale = libm::ldexp(0.5, libm::frexp(finite_magnitudes.fold(0.0, f64::max)).1);
    values.iter_mut().for_each(|value| *value /= scale);
    let count = values.len() as f64;
    let mean = sum_pairwise(&values) / count;
    values.iter_mut().for_each(|value| *value = (*value - mean).powi(2));
    let deviation = (sum_pairwise(&values) / (count - 1.0)).sqrt();
    Ok(MeanEstimate { mean: mean * scale, standard_error: deviation / count.sqrt() * scale })
}

/// Adds each of `values` to the entry of `sums` at its index, in order.
pub fn sum_by_index(values: &Column, indices: &[usize], sums: &mut [f64]) -> Result<()> {
    let mut buffer = [0.0; ROWS_PER_BLOCK];
    for rows in split_range(0..indices.len(), ROWS_PER_BLOCK) {
        for (&index, value) in indices[rows.clone()].iter().zip(values.read(rows, &mut buffer)) {
            *sums.get_mut(index).ok_or(Error::InvalidArgument("an index is out of range"))? +=
                value;
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn standard_error_does_not_overflow() {
        let estimate = estimate_mean(&Column::from(&[1e300, 3e300][..])).unwrap();
        assert!((estimate.mean / 2e300 - 1.0).abs() < 1e-15);
        assert!((estimate.standard_error / 1e300 - 1.0).abs() < 1e-15);
    }

    #[test]
    fn sum_by_index_rejects_an_index_out_of_range() {
        let (values, mut sums) = (Column::from(&[1.0, 2.0, 4.0][..]), [0.0; 2]);
        sum_by_index(&values, &[1, 0, 1], &mut sums).unwrap();
        assert_eq!(sums, [2.0, 5.0]);
        assert!(sum_by_index(&values, &[0, 1, 2], &mut sums).is_err());
    }
}
