//! Batched binary search of scores in descending thresholds.

use std::hint::select_unpredictable;

use crate::data::{Column, ROWS_PER_BLOCK};
use crate::error::{Result, check_argument, check_values};
use crate::runtime::{Job, split_range};

/// The approximate cost of one step of a search, in arithmetic operations.
const OPERATIONS_PER_STEP: usize = 8;

/// Writes `transform(row, score, count)` for each score, where `count` is the number of
/// `descending` values at or above the score. Fails on a NaN score.
pub fn search_descending<T: Send>(
    job: &Job,
    descending: &[f64],
    scores: &Column,
    output: &mut [T],
    transform: impl Fn(usize, f64, usize) -> T + Sync,
) -> Result<()> {
    check_argument(!descending.is_empty(), "the array to search must not be empty")?;
    let step_count = descending.len().ilog2() as usize + 2;
    let task_size = job.choose_rows_per_task(output.len(), OPERATIONS_PER_STEP * step_count);
    let tasks = split_range(0..scores.row_count(), task_size).zip(output.chunks_mut(task_size));
    job.map(tasks, |(rows, output)| {
        let mut buffer = [0.0; ROWS_PER_BLOCK];
        for (rows, output) in
            split_range(rows, ROWS_PER_BLOCK).zip(output.chunks_mut(ROWS_PER_BLOCK))
        {
            let values = scores.read(rows.clone(), &mut buffer);
            check_values(!values.iter().fold(false, |has_nan, value| has_nan | value.is_nan()))?;
            // The searches of a block advance in lockstep, so that their loads overlap.
            let mut indices = [0; ROWS_PER_BLOCK];
            let mut remaining_length = descending.len();
            while remaining_length > 1 {
                let half = remaining_length / 2;
                for (index, &value) in indices.iter_mut().zip(values) {
                    let middle = *index + half;
                    *index = select_unpredictable(descending[middle] >= value, middle, *index);
                }
                remaining_length -= half;
            }
            for ((target, row), (&index, &value)) in
                output.iter_mut().zip(rows).zip(indices.iter().zip(values))
            {
                *target = transform(row, value, index + usize::from(descending[index] >= value));
            }
        }
        Ok(())
    })
    .map(drop)
}
