//! Tests on the margins of all rows that have a positive weight.
//!
//! A row has one margin for each class other than its label: score[label] - score[class]. Margins
//! are linear in the coefficients, so the margin of a direction is the change that a unit step
//! causes.

use super::design::Design;
use crate::error::Result;
use crate::math::linalg::{Mat, MatRef, RowRef};
use crate::runtime::{Job, split_range};

/// The rounding error that an accurate margin may have, relative to 1 + |margin|.
const MAX_RELATIVE_MARGIN_ERROR: f64 = 1e-3;

/// Returns whether `direction` decreases every margin by less than `tolerance`, relative to the
/// maximum norms of the row and of `direction` in units of `robust_scale`.
pub fn is_separating_direction(
    job: &Job,
    design: &Design,
    direction: MatRef,
    tolerance: f64,
) -> Result<bool> {
    let direction_norm = direction
        .row_iter()
        .zip(&design.terms)
        .map(|(entries, term)| entries.norm_max() * term.robust_scale)
        .fold(0.0, f64::max);
    let max_decrease = tolerance * direction_norm;
    let compute_row_norm = |values: RowRef| {
        let entries = values.iter().zip(&design.terms);
        entries
            .map(|(value, term)| value.abs() * term.scale / term.robust_scale)
            .fold(1.0, f64::max)
    };
    // The row norm is at least 1, so the first comparison usually avoids computing it.
    test_all_margins(job, design, direction, |change, values, _| {
        -change < max_decrease || -change < max_decrease * compute_row_norm(values)
    })
}

/// Returns whether `direction` decreases no margin by more than `max_decrease`, in the rows where
/// `mask` is 1.
pub fn is_margin_decrease_bounded(
    job: &Job,
    design: &Design,
    direction: MatRef,
    mask: &[f64],
    max_decrease: f64,
) -> Result<bool> {
    test_all_margins(job, design, direction, |change, _, row| -change * mask[row] <= max_decrease)
}

/// Returns whether the rounding error of every margin is within `MAX_RELATIVE_MARGIN_ERROR`. It is
/// not if the contributions of outliers to a score cancel.
pub fn are_margins_accurate(job: &Job, design: &Design, coefficients: MatRef) -> Result<bool> {
    let terms = coefficients.row_iter().zip(&design.terms);
    let magnitudes = Vec::from_iter(terms.map(|(entries, term)| entries.norm_max() * term.scale));
    test_all_margins(job, design, coefficients, |margin, values, _| {
        let contributions =
            values.iter().zip(&magnitudes).map(|(x, magnitude)| x.abs() * magnitude);
        f64::EPSILON * contributions.sum::<f64>() < MAX_RELATIVE_MARGIN_ERROR * (1.0 + margin.abs())
    })
}

/// Returns the maximum of |change| / (1 + |margin|), for `step` from `coefficients`.
pub fn compute_max_margin_change(
    job: &Job,
    design: &Design,
    coefficients: MatRef,
    step: MatRef,
) -> Result<f64> {
    maximize_over_margins(job, design, [coefficients, step], |[margin, change], _, _| {
        change.abs() / (1.0 + margin.abs())
    })
}

/// Returns whether `predicate(margin, stored dense values, row index)` is true for every margin.
fn test_all_margins(
    job: &Job,
    design: &Design,
    coefficients: MatRef,
    predicate: impl Fn(f64, RowRef, usize) -> bool + Sync,
) -> Result<bool> {
    let flag_failure = |[margin]: [f64; 1], values: RowRef, row| {
        if predicate(margin, values, row) { 0.0 } else { f64::INFINITY }
    };
    Ok(maximize_over_margins(job, design, [coefficients], flag_failure)? == 0.0)
}

/// Returns the maximum of `metric(margins, stored dense values, row index)`, where `margins` has
/// one entry for each of `coefficient_sets`. Returns infinity at the first value that is NaN or
/// infinite.
fn maximize_over_margins<const SET_COUNT: usize>(
    job: &Job,
    design: &Design,
    coefficient_sets: [MatRef; SET_COUNT],
    metric: impl Fn([f64; SET_COUNT], RowRef, usize) -> f64 + Sync,
) -> Result<f64> {
    let Design { block_row_count, class_count, .. } = *design;
    let coefficient_sets = coefficient_sets.map(|set| design.to_stored_coefficients(set));
    let tasks = split_range(0..design.count_blocks(), design.compute_blocks_per_task(0));
    let task_maxima = job.map(tasks, |blocks| {
        let mut score_sets =
            coefficient_sets.each_ref().map(|set| Mat::zeros(block_row_count, set.ncols()));
        let mut maximum = 0.0;
        for block_index in blocks {
            let block = design.get_block(block_index);
            for (coefficients, scores) in coefficient_sets.iter().zip(&mut score_sets) {
                block.multiply_matrix(coefficients, scores);
            }
            for row in (0..block_row_count).filter(|&row| block.weights[row] > 0.0) {
                let label = block.labels[row] as usize;
                let get_score = |scores: &Mat, class: usize| match class_count {
                    2 => scores[(row, 0)] * class as f64,
                    _ => scores[(row, class)],
                };
                for class in (0..class_count).filter(|&class| class != label) {
                    let compute_margin =
                        |scores| get_score(scores, label) - get_score(scores, class);
                    let margins = score_sets.each_ref().map(compute_margin);
                    let value =
                        metric(margins, block.values.row(row), block_index * block_row_count + row);
                    if !value.is_finite() {
                        return Ok(f64::INFINITY);
                    }
                    maximum = value.max(maximum);
                }
            }
        }
        Ok(maximum)
    })?;
    Ok(task_maxima.into_iter().fold(0.0, f64::max))
}
