//! Parallel loops over strips of consecutive columns.
//!
//! faer can neither use the crate's thread pool nor be interrupted, so it is called on one strip at
//! a time. The strip boundaries depend only on the matrix shape, never on the thread count.

use faer::MatMut;

use crate::error::Result;
use crate::runtime::{Job, split_range};

/// The minimum number of arithmetic operations per strip, which amortizes the cost of a task.
const MIN_STRIP_OPERATIONS: usize = 1 << 21;
/// The number of columns at which a matrix product reaches its full throughput.
const PREFERRED_STRIP_COLUMNS: usize = 96;
/// To bound the cancellation latency, a strip with more operations than this is narrowed, down to
/// `MIN_STRIP_COLUMNS`.
const MAX_STRIP_OPERATIONS: usize = 1 << 31;
const MIN_STRIP_COLUMNS: usize = 16;

/// Calls `process_strip(start_column, strip)` on the strips of `matrix` in parallel.
pub fn for_each_strip(
    job: &Job,
    matrix: MatMut<f64>,
    operations_per_column: usize,
    process_strip: impl Fn(usize, MatMut<f64>) + Sync,
) -> Result<()> {
    let column_cost = operations_per_column.max(1);
    let columns_per_strip = (MAX_STRIP_OPERATIONS / column_cost)
        .clamp(MIN_STRIP_COLUMNS, PREFERRED_STRIP_COLUMNS)
        .max(MIN_STRIP_OPERATIONS / column_cost);
    let column_count = matrix.ncols();
    // `split_at_col_mut` consumes its matrix, so the closure moves it out of an `Option`.
    let mut remainder = Some(matrix);
    let strips = split_range(0..column_count, columns_per_strip).map(|columns| {
        let (strip, tail) =
            remainder.take().map(|matrix| matrix.split_at_col_mut(columns.len())).unzip();
        remainder = tail;
        (columns.start, strip)
    });
    job.map(strips, |(start_column, strip)| {
        if let Some(strip) = strip {
            process_strip(start_column, strip);
        }
        Ok(())
    })?;
    Ok(())
}
