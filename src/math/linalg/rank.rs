//! The numerical rank of a covariance matrix, by pivoted Cholesky factorization. Every rank
//! decision in the crate is made here.

use std::cmp::Ordering;
use std::collections::BTreeSet;

use super::cholesky::{Pivoting, factor_in_place, invert_lower_in_strips};
use super::{Mat, build_matrix, multiply_matrices};
use crate::error::Result;
use crate::runtime::Job;

/// A column is collinear if its residual variance, conditional on the other columns, is less than
/// this fraction of its variance. A smaller residual has only a few significant digits in float64.
pub const RANK_TOLERANCE: f64 = 2e-12;

/// The tolerance for the span of all rows. It exceeds the per-class `RANK_TOLERANCE`, so that a
/// dependence common to all classes is never detected in one class but missed in the pooled matrix.
pub const SPAN_TOLERANCE: f64 = 16.0 * RANK_TOLERANCE;

/// A column is part of a linear dependence if its standardized coefficient exceeds this in
/// magnitude.
const MIN_STANDARDIZED_COEFFICIENT: f64 = 1e-6;

/// A partition of the columns of a covariance matrix into a linearly independent set and the
/// columns that are linear combinations of that set.
pub struct PivotedCholesky {
    pub independent_columns: Vec<usize>,
    /// The lower triangular matrix that transforms `independent_columns` to identity covariance.
    pub whitening: Mat,
    /// The log-determinant of the covariance matrix of `independent_columns`.
    pub log_determinant: f64,
    pub dependent_columns: Vec<usize>,
    /// Row i expresses `dependent_columns[i]` as a linear combination of `independent_columns`.
    pub coefficients: Mat,
    /// The lower limit of each column's scale. Empty if there are no limits.
    min_scales: Vec<f64>,
}

impl PivotedCholesky {
    /// Factors the submatrix of `covariance` with the indices `columns`. The columns are
    /// standardized first, so the rank does not depend on their units of measurement.
    pub fn new(job: &Job, covariance: &Mat, columns: &[usize], tolerance: f64) -> Result<Self> {
        Self::with_preferred_columns(job, covariance, columns, tolerance, usize::MAX)
    }

    /// Like `new`, but selects the columns with an index of at least `preferred_start` first, so
    /// that they are the last to be classified as dependent. `columns` must be ascending.
    pub fn with_preferred_columns(
        job: &Job,
        covariance: &Mat,
        columns: &[usize],
        tolerance: f64,
        preferred_start: usize,
    ) -> Result<Self> {
        Self::factor_scaled(job, covariance, columns, tolerance, preferred_start, Vec::new())
    }

    /// Like `new`, but column j is also dependent if its residual standard deviation is at most
    /// `noise_sds[j]`.
    pub fn with_noise(
        job: &Job,
        covariance: &Mat,
        columns: &[usize],
        tolerance: f64,
        noise_sds: &[f64],
    ) -> Result<Self> {
        let min_scales = compute_min_scales(noise_sds, tolerance);
        Self::factor_scaled(job, covariance, columns, tolerance, usize::MAX, min_scales)
    }

    fn factor_scaled(
        job: &Job,
        covariance: &Mat,
        columns: &[usize],
        tolerance: f64,
        preferred_start: usize,
        min_scales: Vec<f64>,
    ) -> Result<Self> {
        let (varying_columns, constant_columns): (Vec<usize>, Vec<usize>) =
            columns.iter().partition(|&&column| covariance[(column, column)] > 0.0);
        let (mut lower, scales) =
            standardize_columns(job, covariance, &varying_columns, &min_scales)?;
        let mut permutation = Vec::from_iter(0..varying_columns.len());
        let pivoting = Pivoting {
            permutation: &mut permutation,
            preferred_start: varying_columns.partition_point(|&column| column < preferred_start),
        };
        let rank = factor_in_place(job, &mut lower, Some(pivoting), tolerance)?;

        let mut whitening = invert_lower_in_strips(job, lower.get(..rank, ..rank))?;
        for (column, &index) in whitening.col_iter_mut().zip(&permutation) {
            column.iter_mut().for_each(|entry| *entry /= scales[index]);
        }
        // The unscaled rows of L for the dependent columns. Those of constant columns are zero.
        let dependent_rows = build_matrix(job, (columns.len() - rank, rank), |i, j| {
            permutation.get(rank + i).map_or(0.0, |&index| lower[(rank + i, j)] * scales[index])
        })?;
        let to_columns =
            |indices: &[usize]| Vec::from_iter(indices.iter().map(|&i| varying_columns[i]));
        Ok(Self {
            independent_columns: to_columns(&permutation[..rank]),
            log_determinant: (0..rank)
                .map(|i| 2.0 * (lower[(i, i)] * scales[permutation[i]]).ln())
                .sum(),
            dependent_columns: [to_columns(&permutation[rank..]), constant_columns].concat(),
            coefficients: multiply_matrices(job, dependent_rows.as_ref(), whitening.as_ref())?,
            whitening,
            min_scales,
        })
    }

    /// Returns, in ascending order, the columns that are part of the linear dependences of
    /// `dependent_columns[i]` for each i in `dependence_indices`.
    pub fn find_collinear_columns(
        &self,
        covariance: &Mat,
        dependence_indices: impl Iterator<Item = usize>,
    ) -> Vec<usize> {
        let get_scale = |column: usize| compute_scale(covariance, column, &self.min_scales);
        let mut collinear_columns = BTreeSet::new();
        for index in dependence_indices {
            let dependent_column = self.dependent_columns[index];
            collinear_columns.insert(dependent_column);
            let threshold = MIN_STANDARDIZED_COEFFICIENT * get_scale(dependent_column);
            let coefficients = self.coefficients.row(index);
            for (&column, coefficient) in self.independent_columns.iter().zip(coefficients.iter()) {
                if coefficient.abs() * get_scale(column) > threshold {
                    collinear_columns.insert(column);
                }
            }
        }
        collinear_columns.into_iter().collect()
    }
}

/// Computes the number of independent columns of `PivotedCholesky::with_noise`, at a fraction of
/// its cost.
pub fn compute_rank(
    job: &Job,
    covariance: &Mat,
    columns: &[usize],
    tolerance: f64,
    noise_sds: &[f64],
) -> Result<usize> {
    let varying_columns =
        Vec::from_iter(columns.iter().copied().filter(|&j| covariance[(j, j)] > 0.0));
    let min_scales = compute_min_scales(noise_sds, tolerance);
    let (mut lower, _) = standardize_columns(job, covariance, &varying_columns, &min_scales)?;
    let mut permutation = Vec::from_iter(0..varying_columns.len());
    let pivoting = Pivoting { permutation: &mut permutation, preferred_start: usize::MAX };
    factor_in_place(job, &mut lower, Some(pivoting), tolerance)
}

/// Returns for each column the scale that satisfies `(noise_sd / scale)² = tolerance`.
fn compute_min_scales(noise_sds: &[f64], tolerance: f64) -> Vec<f64> {
    noise_sds.iter().map(|noise_sd| noise_sd / tolerance.sqrt()).collect()
}

/// Returns the standard deviation of `column`, or its entry in `min_scales` if that is larger.
fn compute_scale(covariance: &Mat, column: usize, min_scales: &[f64]) -> f64 {
    covariance[(column, column)].sqrt().max(min_scales.get(column).copied().unwrap_or(0.0))
}

/// Divides `columns` by their scales. Returns the lower triangle of the resulting covariance
/// matrix, and the scales.
fn standardize_columns(
    job: &Job,
    covariance: &Mat,
    columns: &[usize],
    min_scales: &[f64],
) -> Result<(Mat, Vec<f64>)> {
    let scales = Vec::from_iter(columns.iter().map(|&j| compute_scale(covariance, j, min_scales)));
    let lower = build_matrix(job, (columns.len(), columns.len()), |i, j| match i.cmp(&j) {
        Ordering::Less => 0.0,
        Ordering::Equal => (covariance[(columns[i], columns[i])].sqrt() / scales[i]).powi(2),
        Ordering::Greater => covariance[(columns[i], columns[j])] / scales[i] / scales[j],
    })?;
    Ok((lower, scales))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::math::linalg::construct::create_random_matrix;
    use crate::runtime::create_test_jobs;

    fn select_columns(data: &Mat, columns: &[usize]) -> Mat {
        Mat::from_fn(data.nrows(), columns.len(), |i, j| data[(i, columns[j])])
    }

    #[test]
    fn finds_rank_across_panels() {
        let job = &create_test_jobs()[0];
        let data = create_random_matrix(150, 230);
        let covariance = data.transpose() * &data;
        let columns = Vec::from_iter(0..230);
        let factor = PivotedCholesky::new(job, &covariance, &columns, RANK_TOLERANCE).unwrap();
        assert_eq!(factor.independent_columns.len(), 150);
        let actual =
            select_columns(&data, &factor.independent_columns) * factor.coefficients.transpose();
        let expected = select_columns(&data, &factor.dependent_columns);
        assert!((actual - expected).norm_max() < 1e-11);
    }

    #[test]
    fn finds_dependence_regardless_of_column_scales() {
        let job = &create_test_jobs()[0];
        let data = Mat::from_fn(9, 4, |i, j| {
            let [a, b, c] = [i, i * i % 7, i % 2].map(|value| value as f64);
            [a * 1e-9, c, b * 1e9, a + b][j]
        });
        let covariance = data.transpose() * &data;
        let factor = PivotedCholesky::new(job, &covariance, &[0, 1, 2, 3], RANK_TOLERANCE).unwrap();
        assert_eq!(factor.independent_columns.len(), 3);
        assert_eq!(factor.find_collinear_columns(&covariance, 0..1), [0, 2, 3]);
        let whitened =
            select_columns(&data, &factor.independent_columns) * factor.whitening.transpose();
        assert!((whitened.transpose() * &whitened - Mat::identity(3, 3)).norm_max() < 1e-13);
    }
}
