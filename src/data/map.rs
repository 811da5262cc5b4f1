//! A parallel element-wise map over a column.

use std::ops::RangeInclusive;

use fearless_simd::dispatch;

use super::{Column, ROWS_PER_BLOCK, ROWS_PER_CHUNK};
use crate::error::{Result, check_values};
use crate::runtime::{Job, split_range};

/// Twice the usual task size, because an element-wise map has a very low cost per row.
const ROWS_PER_TASK: usize = 2 * ROWS_PER_CHUNK;

/// Writes `function(column[row])` to `output[row]` for each row. Returns `Error::InvalidValue` if
/// a value is outside `valid_range`.
pub fn map_column<T: Send>(
    job: &Job,
    column: &Column,
    valid_range: RangeInclusive<f64>,
    output: &mut [T],
    function: impl Fn(f64) -> T + Sync,
) -> Result<()> {
    let (min, max) = valid_range.into_inner();
    let tasks =
        split_range(0..column.row_count(), ROWS_PER_TASK).zip(output.chunks_mut(ROWS_PER_TASK));
    job.map(tasks, |(rows, output)| {
        dispatch!(job.simd_level, _ => {
            let mut buffer = [0.0; ROWS_PER_BLOCK];
            let mut is_valid = true;
            for (block, output) in split_range(rows, ROWS_PER_BLOCK).zip(output.chunks_mut(ROWS_PER_BLOCK)) {
                for (result, &value) in output.iter_mut().zip(column.read(block, &mut buffer)) {
                    is_valid &= (min <= value) & (value <= max);
                    *result = function(value);
                }
            }
            check_values(is_valid)
        })
    })?;
    Ok(())
}
