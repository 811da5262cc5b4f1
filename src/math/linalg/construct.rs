//! Fallible, interruptible construction of large matrices.

use super::Mat;
use super::strips::for_each_strip;
use crate::error::{Error, Result};
use crate::runtime::{Job, split_range};

/// The number of entries that are zeroed between two interrupt checks: 32 MiB.
const ENTRIES_PER_INTERRUPT_CHECK: usize = 1 << 22;
/// The assumed cost of computing one entry in `build_matrix`, in arithmetic operations.
const OPERATIONS_PER_ENTRY: usize = 16;

/// Like `Mat::zeros`.
pub fn allocate_zeros(job: &Job, row_count: usize, column_count: usize) -> Result<Mat> {
    let mut matrix = Mat::new();
    matrix.try_reserve(row_count, column_count).map_err(|_| Error::OutOfMemory)?;
    for columns in split_range(0..column_count, ENTRIES_PER_INTERRUPT_CHECK / (row_count + 1) + 1) {
        job.check_interrupt()?;
        matrix.resize_with(row_count, columns.end, |_, _| 0.0);
    }
    // Sets the row count if `column_count` is 0.
    matrix.resize_with(row_count, column_count, |_, _| 0.0);
    Ok(matrix)
}

/// Like `Mat::from_fn`, in parallel.
pub fn build_matrix(
    job: &Job,
    (row_count, column_count): (usize, usize),
    compute_entry: impl Fn(usize, usize) -> f64 + Sync,
) -> Result<Mat> {
    let mut matrix = allocate_zeros(job, row_count, column_count)?;
    let column_cost = OPERATIONS_PER_ENTRY * row_count;
    for_each_strip(job, matrix.as_mut(), column_cost, |start_column, strip| {
        for (column, j) in strip.col_iter_mut().zip(start_column..) {
            column.iter_mut().enumerate().for_each(|(i, entry)| *entry = compute_entry(i, j));
        }
    })?;
    Ok(matrix)
}

/// Copies the submatrix with the row indices `rows` and the column indices `columns`.
pub fn select_submatrix(job: &Job, matrix: &Mat, rows: &[usize], columns: &[usize]) -> Result<Mat> {
    build_matrix(job, (rows.len(), columns.len()), |i, j| matrix[(rows[i], columns[j])])
}

/// Creates a reproducible matrix with entries that are uniform in [-0.5, 0.5).
#[cfg(test)]
pub fn create_random_matrix(row_count: usize, column_count: usize) -> Mat {
    use rand::prelude::*;
    let mut generator = StdRng::seed_from_u64(0);
    Mat::from_fn(row_count, column_count, |_, _| generator.random_range(-0.5..0.5))
}
