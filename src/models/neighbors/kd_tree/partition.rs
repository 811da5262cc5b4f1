//! Orders points by recursive median splits.

use crate::data::Matrix;
use crate::error::Result;
use crate::math::sort::to_sort_key;
use crate::models::neighbors::points::LEAF_SIZE;
use crate::models::neighbors::space::Space;
use crate::runtime::Job;
use crate::simd::prefetch;

/// A cell of at most this many points is split to its leaves by one task.
const MAX_TASK_SIZE: usize = 16_384;

/// Keys are read in random order, so each is prefetched this many rows ahead.
const PREFETCH_DISTANCE: usize = 24;

/// The sample that selects a split column grows with the cell, whose split then matters more.
const MIN_SAMPLE_SIZE: usize = 16;
const MAX_SAMPLE_SIZE: usize = 128;
const POINTS_PER_SAMPLED_POINT: usize = 64;

/// A row's key in the column being split, and its index.
#[derive(Clone, Copy)]
struct KeyedRow {
    key: i64,
    row: u32,
}

/// Reorders `order`, which lists rows of the embedded, row-major `x`.
pub fn partition_points(job: &Job, x: &Matrix, order: &mut [u32], space: &Space) -> Result<()> {
    let mut entries = Vec::from_iter(order.iter().map(|&row| KeyedRow { key: 0, row }));
    let mut cells = vec![&mut entries[..]];
    while !cells.is_empty() {
        let halves = job.map_with_scratch(cells.into_iter(), |scratch: &mut Vec<f64>, cell| {
            if cell.len() > MAX_TASK_SIZE {
                return Ok(Some(split_at_median(x, space, cell, scratch)));
            }
            let mut pending = vec![cell];
            while let Some(cell) = pending.pop() {
                if cell.len() > LEAF_SIZE {
                    pending.extend(split_at_median(x, space, cell, scratch));
                }
            }
            Ok(None)
        })?;
        cells = halves.into_iter().flatten().flatten().collect();
    }
    order.iter_mut().zip(entries).for_each(|(target, entry)| *target = entry.row);
    Ok(())
}

/// Splits by rank and not by value, so that equal values cannot unbalance the tree.
fn split_at_median<'a>(
    x: &Matrix,
    space: &Space,
    cell: &'a mut [KeyedRow],
    scratch: &mut Vec<f64>,
) -> [&'a mut [KeyedRow]; 2] {
    match *x {
        Matrix::F32 { values, .. } => set_keys(values, space, cell, scratch),
        Matrix::F64 { values, .. } => set_keys(values, space, cell, scratch),
        _ => unreachable!("x must be a row-major float matrix"),
    }
    let left_size = cell.len().next_power_of_two() / 2;
    cell.select_nth_unstable_by_key(left_size, |entry| entry.key);
    cell.split_at_mut(left_size).into()
}

/// Sets the key of each row of `cell` to its value in the widest column.
fn set_keys<T: Copy + Into<f64>>(
    values: &[T],
    space: &Space,
    cell: &mut [KeyedRow],
    scratch: &mut Vec<f64>,
) {
    let feature_count = space.feature_count();
    let column = find_widest_column(values, space, cell, scratch);
    for index in 0..cell.len() {
        if let Some(upcoming) = cell.get(index + PREFETCH_DISTANCE) {
            prefetch(&values[upcoming.row as usize * feature_count + column..][..1]);
        }
        cell[index].key =
            to_sort_key(values[cell[index].row as usize * feature_count + column].into());
    }
}

/// Returns the column with the largest mean absolute deviation in a sample of the cell.
fn find_widest_column<T: Copy + Into<f64>>(
    values: &[T],
    space: &Space,
    cell: &[KeyedRow],
    scratch: &mut Vec<f64>,
) -> usize {
    let feature_count = space.feature_count();
    let sample_size =
        (MIN_SAMPLE_SIZE + cell.len() / POINTS_PER_SAMPLED_POINT).min(MAX_SAMPLE_SIZE);
    let sample = cell.iter().step_by(cell.len() / sample_size);
    let sample = sample.map(|entry| &values[entry.row as usize * feature_count..][..feature_count]);
    let row_weight = (sample.len() as f64).recip();
    scratch.clear();
    scratch.resize(2 * feature_count, 0.0);
    let (means, deviations) = scratch.split_at_mut(feature_count);
    for row in sample.clone() {
        means.iter_mut().zip(row).for_each(|(mean, &x)| *mean += x.into() * row_weight);
    }
    for row in sample {
        for ((deviation, mean), &x) in deviations.iter_mut().zip(&*means).zip(row) {
            *deviation += (x.into() - mean).abs();
        }
    }
    let get_spread = |column: usize| deviations[column] * space.scales[column];
    (0..feature_count).max_by(|&a, &b| get_spread(a).total_cmp(&get_spread(b))).unwrap_or(0)
}
