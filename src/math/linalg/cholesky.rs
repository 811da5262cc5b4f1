//! Blocked Cholesky factorization, with optional diagonal pivoting.

use faer::linalg::triangular_inverse::invert_lower_triangular;
use faer::linalg::triangular_solve::{
    solve_lower_triangular_in_place, solve_upper_triangular_in_place,
};
use faer::{MatMut, Par};

use super::multiply::subtract_product;
use super::strips::for_each_strip;
use super::{Mat, MatRef, allocate_zeros, build_matrix};
use crate::error::{Error, Result};
use crate::runtime::{Job, split_range};

/// The number of columns that are factored between two updates of the trailing submatrix.
const COLUMNS_PER_PANEL: usize = 64;

/// The minimum denominator of a pivot ratio. A diagonal entry that has underflowed has a ratio
/// near 0, even after `Cholesky::MIN_SQUARED_PIVOT` is added to it.
const MIN_PIVOT_RATIO_DENOMINATOR: f64 = 1e-280;

/// The factorization A = L L' of a matrix that is positive definite up to rounding errors.
pub struct Cholesky {
    /// L, in the lower triangle. The other entries are unspecified.
    lower: Mat,
}

impl Cholesky {
    /// Relative increases of the diagonal, tried in order if rounding made the matrix indefinite.
    pub const DIAGONAL_JITTERS: [f64; 4] = [0.0, 1e-14, 1e-11, 1e-8];
    /// Added to a diagonal entry that may have underflowed to 0.
    pub const MIN_SQUARED_PIVOT: f64 = 1e-300;

    /// Factors `matrix` with the smallest of `DIAGONAL_JITTERS` for which that succeeds.
    pub fn new(job: &Job, matrix: &Mat) -> Result<Self> {
        for jitter in Self::DIAGONAL_JITTERS {
            let absolute_jitter = if jitter > 0.0 { Self::MIN_SQUARED_PIVOT } else { 0.0 };
            let mut lower = build_matrix(job, matrix.shape(), |i, j| {
                matrix[(i, j)]
                    + if i == j { jitter * matrix[(i, i)] + absolute_jitter } else { 0.0 }
            })?;
            if factor_in_place(job, &mut lower, None, 0.0)? == matrix.nrows() {
                return Ok(Self { lower });
            }
        }
        Err(Error::NoConvergence)
    }

    pub fn from_lower(lower: Mat) -> Self {
        Self { lower }
    }

    /// Replaces L by L + I.
    pub fn add_identity(mut self) -> Self {
        for i in 0..self.lower.nrows() {
            self.lower[(i, i)] += 1.0;
        }
        self
    }

    /// Solves L' x = `vector` in place.
    pub fn solve_upper(&self, vector: &mut [f64]) {
        let column = faer::ColMut::from_slice_mut(vector).as_mat_mut();
        solve_upper_triangular_in_place(self.lower.transpose(), column, Par::Seq);
    }

    /// Solves A x = `vector` in place.
    pub fn solve(&self, vector: &mut [f64]) {
        let row_count = vector.len();
        self.solve_strip(MatMut::from_column_major_slice_mut(vector, row_count, 1));
    }

    /// Solves A X = `columns` in parallel, and returns X.
    pub fn solve_columns(&self, job: &Job, mut columns: Mat) -> Result<Mat> {
        let column_cost = columns.nrows().pow(2);
        for_each_strip(job, columns.as_mut(), column_cost, |_, strip| self.solve_strip(strip))?;
        Ok(columns)
    }

    fn solve_strip(&self, mut strip: MatMut<f64>) {
        solve_lower_triangular_in_place(self.lower.as_ref(), strip.as_mut(), Par::Seq);
        solve_upper_triangular_in_place(self.lower.transpose(), strip, Par::Seq);
    }

    /// Returns the minimum over i of `L[i, i]² / A[i, i]`, where `matrix` is A. This ratio is the
    /// fraction of the variance of column i that the earlier columns do not account for.
    pub fn compute_min_pivot_ratio(&self, matrix: &Mat) -> f64 {
        (0..matrix.nrows())
            .map(|i| self.lower[(i, i)].powi(2) / matrix[(i, i)].max(MIN_PIVOT_RATIO_DENOMINATOR))
            .fold(1.0, f64::min)
    }

    /// Computes ln(det(A)).
    pub fn compute_log_determinant(&self) -> f64 {
        self.lower.diagonal().column_vector().iter().map(|pivot| 2.0 * pivot.ln()).sum()
    }

    /// Computes the inverse of L.
    pub fn invert_lower(&self, job: &Job) -> Result<Mat> {
        invert_lower_in_strips(job, self.lower.as_ref())
    }
}

/// Diagonal pivoting: each step selects the column with the largest residual variance.
pub struct Pivoting<'a> {
    /// The original index of each column. It is permuted together with the columns.
    pub permutation: &'a mut [usize],
    /// Columns with an original index of at least this are selected before the others, as long as
    /// their residual variance exceeds the tolerance. `usize::MAX` prefers no column.
    pub preferred_start: usize,
}

impl Pivoting<'_> {
    /// Returns the index of the pivot for step `j`.
    fn select_pivot(&self, residual_variances: &[f64], j: usize, tolerance: f64) -> usize {
        let get_priority = |i: usize| {
            let is_preferred =
                self.permutation[i] >= self.preferred_start && residual_variances[i] > tolerance;
            (is_preferred, residual_variances[i])
        };
        (j..residual_variances.len())
            .fold(j, |best, i| if get_priority(i) > get_priority(best) { i } else { best })
    }
}

/// Overwrites the lower triangle of `matrix` with L, and returns the number of factored columns.
/// It stops at the first column whose residual variance (its squared pivot) is not finite or does
/// not exceed `tolerance`.
pub fn factor_in_place(
    job: &Job,
    matrix: &mut Mat,
    mut pivoting: Option<Pivoting>,
    tolerance: f64,
) -> Result<usize> {
    let dimension = matrix.nrows();
    for panel in split_range(0..dimension, COLUMNS_PER_PANEL) {
        let mut residual_variances =
            Vec::from_iter(matrix.diagonal().column_vector().iter().copied());
        for j in panel.clone() {
            if let Some(pivoting) = &mut pivoting {
                let pivot_index = pivoting.select_pivot(&residual_variances, j, tolerance);
                swap_symmetric(matrix, j, pivot_index);
                residual_variances.swap(j, pivot_index);
                pivoting.permutation.swap(j, pivot_index);
            }
            let squared_pivot = residual_variances[j];
            if !(squared_pivot > tolerance && squared_pivot.is_finite()) {
                return Ok(j);
            }
            // Update column j with the earlier columns of this panel, and divide it by its pivot.
            let (factored, column) =
                matrix.get_mut(j.., panel.start..j + 1).split_at_col_mut(j - panel.start);
            let factored = factored.as_ref();
            subtract_product(column, factored, factored.subrows(0, 1).transpose());
            let pivot = squared_pivot.sqrt();
            let column = &mut matrix.col_as_slice_mut(j)[j..];
            for (entry, variance) in column.iter_mut().zip(&mut residual_variances[j..]) {
                *entry /= pivot;
                *variance -= *entry * *entry;
            }
            column[0] = pivot;
        }

        // Update the trailing submatrix. This also writes unused entries above the diagonal.
        let (factored, trailing) =
            matrix.get_mut(panel.end.., panel.start..).split_at_col_mut(panel.len());
        let factored = factored.as_ref();
        for_each_strip(job, trailing, factored.nrows() * COLUMNS_PER_PANEL, |start, strip| {
            let right = factored.subrows(start, strip.ncols()).transpose();
            subtract_product(strip.get_mut(start.., ..), factored.get(start.., ..), right);
        })?;
    }
    Ok(dimension)
}

/// Swaps rows and columns `i <= j` of a symmetric matrix that is stored in its lower triangle.
fn swap_symmetric(matrix: &mut Mat, i: usize, j: usize) {
    if i == j {
        return;
    }
    for k in 0..matrix.nrows() {
        let swapped_k = if k == i || k == j { i + j - k } else { k };
        let first = (k.max(i), k.min(i));
        let second = (swapped_k.max(j), swapped_k.min(j));
        (matrix[first], matrix[second]) = (matrix[second], matrix[first]);
    }
}

/// Inverts a lower triangular matrix. The entries above the diagonal are not read.
pub fn invert_lower_in_strips(job: &Job, lower: MatRef) -> Result<Mat> {
    let dimension = lower.nrows();
    let mut inverse = allocate_zeros(job, dimension, dimension)?;
    for_each_strip(job, inverse.as_mut(), dimension * dimension / 2, |start, strip| {
        let end = start + strip.ncols();
        let (mut diagonal_block, mut lower_block) =
            strip.get_mut(start.., ..).split_at_row_mut(end - start);
        invert_lower_triangular(
            diagonal_block.as_mut(),
            lower.get(start..end, start..end),
            Par::Seq,
        );
        subtract_product(
            lower_block.as_mut(),
            lower.get(end.., start..end),
            diagonal_block.as_ref(),
        );
        solve_lower_triangular_in_place(lower.get(end.., end..), lower_block, Par::Seq);
    })?;
    Ok(inverse)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::math::linalg::construct::create_random_matrix;
    use crate::runtime::create_test_jobs;

    #[test]
    fn inverts_and_solves_across_panels_and_strips() {
        let job = &create_test_jobs()[0];
        let data = create_random_matrix(400, 230);
        let matrix = data.transpose() * &data;
        let identity = Mat::identity(230, 230);
        let cholesky = Cholesky::new(job, &matrix).unwrap();
        let inverse = cholesky.invert_lower(job).unwrap();
        assert!((&inverse * &matrix * inverse.transpose() - &identity).norm_max() < 1e-13);
        assert!((cholesky.solve_columns(job, matrix).unwrap() - identity).norm_max() < 1e-13);
    }
}
