//! Detects a count table: a row for each combination of features and class, weighted by its
//! frequency. Such rows are not independent draws, so they cannot be resampled or held out singly.
//!
//! A cell is a set of rows with equal features. Independent rows of one cell agree in class at
//! least as often as random pairs of rows do (Fleiss's kappa is not negative). A count table lists
//! each class of a cell equally often, which minimizes the agreement.

use std::hash::{DefaultHasher, Hasher};

use crate::data::{Labels, Matrix, ROWS_PER_BLOCK, Weights};
use crate::error::{Result, check_values};
use crate::math::sort::to_sort_key;
use crate::runtime::memory::check_available_memory;
use crate::runtime::{Job, split_range};

/// Feature values hashed by one task.
const VALUES_PER_TASK: usize = 1 << 16;
/// Three `HashedRow`s: in a task's `Vec`, in its spare capacity, and in the concatenation.
const BYTES_PER_ROW: usize = 48;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct HashedRow {
    feature_hash: u64,
    class: u32,
}

/// Returns whether the agreement within cells is nearer to its minimum than to that of random
/// pairs, and cells of several rows contain at least half of the rows outside the majority class.
pub fn is_count_table(
    job: &Job,
    x: &Matrix,
    labels: Labels,
    weights: &Weights,
    class_count: usize,
) -> Result<bool> {
    let mut rows = hash_rows(job, x, labels, weights)?;
    check_values(rows.iter().all(|row| (row.class as usize) < class_count))?;
    rows.sort_unstable();
    let mut class_sizes = vec![0_usize; class_count];
    rows.iter().for_each(|row| class_sizes[row.class as usize] += 1);
    let observed_class_count = class_sizes.iter().filter(|&&size| size > 0).count();

    // The rows of each class that are in a cell of several rows.
    let mut grouped_class_sizes = vec![0; class_count];
    // Both are sums over rows of the fraction of the cell's other rows that have the same class.
    let mut agreement = 0.0;
    let mut min_agreement = 0.0;
    let count_pairs = |row_count: usize| row_count * row_count.saturating_sub(1);
    let cells = rows.chunk_by(|a, b| a.feature_hash == b.feature_hash);
    for cell in cells.filter(|cell| cell.len() > 1) {
        cell.iter().for_each(|row| grouped_class_sizes[row.class as usize] += 1);
        let pair_count: usize =
            cell.chunk_by(|a, b| a == b).map(|run| count_pairs(run.len())).sum();
        let quotient = cell.len() / observed_class_count;
        let remainder = cell.len() % observed_class_count;
        let min_pair_count =
            observed_class_count * count_pairs(quotient) + 2 * remainder * quotient;
        agreement += pair_count as f64 / (cell.len() - 1) as f64;
        min_agreement += min_pair_count as f64 / (cell.len() - 1) as f64;
    }
    let grouped_row_count: usize = grouped_class_sizes.iter().sum();
    let square_sum: f64 = grouped_class_sizes.iter().map(|&size| (size as f64).powi(2)).sum();
    let random_agreement = square_sum / grouped_row_count.max(1) as f64;
    let Some(majority_class) = (0..class_count).max_by_key(|&class| class_sizes[class]) else {
        return Ok(false);
    };
    let minority_row_count = rows.len() - class_sizes[majority_class];
    let grouped_minority_row_count = grouped_row_count - grouped_class_sizes[majority_class];
    Ok(2 * grouped_minority_row_count >= minority_row_count
        && 2.0 * agreement < min_agreement + random_agreement)
}

/// Hashes the features of each row whose weight is positive.
fn hash_rows(job: &Job, x: &Matrix, labels: Labels, weights: &Weights) -> Result<Vec<HashedRow>> {
    check_available_memory(BYTES_PER_ROW * x.row_count())?;
    let blocks = split_range(
        0..x.row_count(),
        (VALUES_PER_TASK / x.column_count()).clamp(1, ROWS_PER_BLOCK),
    );
    let hashed_blocks = job.map_with_scratch(blocks, |buffer: &mut Vec<f64>, block| {
        let mut hashed_rows = Vec::new();
        let mut weight_buffer = [0.0; ROWS_PER_BLOCK];
        let rows = x.read(block.clone(), buffer).chunks_exact(x.column_count()).zip(block.clone());
        for ((values, row), &weight) in rows.zip(weights.read(block, &mut weight_buffer)) {
            if weight > 0.0 {
                let mut hasher = DefaultHasher::new();
                for &value in values {
                    hasher.write_i64(to_sort_key(if value.is_nan() { f64::NAN } else { value }));
                }
                hashed_rows.push(HashedRow {
                    feature_hash: hasher.finish(),
                    class: labels.get_class(row),
                });
            }
        }
        Ok(hashed_rows)
    })?;
    Ok(hashed_blocks.concat())
}
