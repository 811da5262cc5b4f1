//! Finds which columns and levels separate the classes (Albert and Anderson, 1984).
//!
//! Separation by one level or one numeric column is decided exactly, in one pass. If there is none,
//! subsets of the columns are refitted until no column can be removed (a deletion filter).

use std::cmp::Ordering;

use super::basis::Basis;
use super::design::{Design, TrainingData};
use super::maximum_likelihood::{LikelihoodOutcome, maximize_likelihood};
use crate::data::{Matrix, Weights};
use crate::error::{Error, Result};
use crate::math::linalg::Mat;
use crate::runtime::Job;
use crate::runtime::memory::check_available_memory;

/// The maximum number of columns in a refit. It bounds the cost, and a warning lists no more.
const MAX_SUBSET_SIZE: usize = 8;
/// The memory for reporting one level as a `SeparatingSet`.
const BYTES_PER_REPORTED_LEVEL: usize = 128;

/// Columns that together separate the classes, each with a level if that level alone does.
pub type SeparatingSet = Vec<(usize, Option<usize>)>;

/// Returns each numeric column and each level that separates the classes alone, or else one set of
/// columns. `diverging` is the coefficients at which `maximize_likelihood` detected separation.
pub fn find_separating_sets(
    job: &Job,
    data: &TrainingData,
    weights: &Weights,
    design: &Design,
    diverging: Option<Mat>,
) -> Result<Vec<SeparatingSet>> {
    let mut sets = Vec::new();
    for column in find_separating_columns(job, data, design)? {
        sets.push(vec![(column, None)]);
    }
    for (column, level) in find_separating_levels(job, data, design)? {
        sets.push(vec![(column, Some(level))]);
    }
    if let Some(coefficients) = diverging.filter(|_| sets.is_empty()) {
        let ranked_columns = rank_columns(data, design, &coefficients);
        let columns = find_irreducible_subset(job, data, weights, ranked_columns)?;
        sets.push(columns.into_iter().map(|column| (column, None)).collect());
    }
    Ok(sets)
}

/// Returns (column, level), ascending, for each level that has rows but lacks some class.
pub fn find_separating_levels(
    job: &Job,
    data: &TrainingData,
    design: &Design,
) -> Result<Vec<(usize, usize)>> {
    let class_count = design.class_count;
    let mut separating_levels = Vec::new();
    for (factor_index, factor) in data.list_factors().iter().enumerate() {
        let level_count = data.level_counts[factor.column];
        check_available_memory(level_count * (class_count + BYTES_PER_REPORTED_LEVEL))?;
        let mut has_class = vec![false; level_count * class_count];
        for block in design.iter_blocks() {
            job.check_interrupt()?;
            let codes = block.iter_factor_codes().nth(factor_index).unwrap_or_default();
            for ((&code, &label), &weight) in codes.iter().zip(block.labels).zip(block.weights) {
                let level = factor.decode_level(code as usize);
                has_class[level * class_count + label as usize] |= weight > 0.0;
            }
        }
        for (level, has_class) in has_class.chunks(class_count).enumerate() {
            if has_class.contains(&true) && has_class.contains(&false) {
                separating_levels.push((factor.column, level));
            }
        }
    }
    separating_levels.sort_unstable();
    Ok(separating_levels)
}

/// Returns each numeric column with a threshold that splits the classes into two groups. Rows may
/// lie on the threshold, which must be 0 if the model has no constant term.
fn find_separating_columns(job: &Job, data: &TrainingData, design: &Design) -> Result<Vec<usize>> {
    let mut separating_columns = Vec::new();
    for (column, term) in data.iter_numeric_columns().zip(usize::from(design.has_intercept)..) {
        job.check_interrupt()?;
        // (min, max) of the column in each class.
        let mut class_ranges = vec![(f64::INFINITY, f64::NEG_INFINITY); design.class_count];
        for block in design.iter_blocks() {
            let rows = block.get_column(term).iter().zip(block.labels).zip(block.weights);
            for ((&value, &label), _) in rows.filter(|(_, weight)| **weight > 0.0) {
                let (min, max) = &mut class_ranges[label as usize];
                *min = min.min(value);
                *max = max.max(value);
            }
        }
        class_ranges.sort_by(|a, b| a.partial_cmp(b).unwrap_or(Ordering::Equal));
        let (overall_min, mut running_max) = class_ranges[0];
        let mut has_threshold = false;
        for &(min, max) in &class_ranges[1..] {
            let is_allowed = data.has_constant_term() || (running_max..=min).contains(&0.0);
            has_threshold |= running_max <= min && is_allowed;
            running_max = running_max.max(max);
        }
        let is_nonconstant = overall_min < running_max;
        if has_threshold && is_nonconstant {
            separating_columns.push(column);
        }
    }
    Ok(separating_columns)
}

/// Returns the columns in descending order of their maximum contribution to a score.
fn rank_columns(data: &TrainingData, design: &Design, coefficients: &Mat) -> Vec<usize> {
    let compute_contribution =
        |term: usize| coefficients.row(term).norm_max() * design.terms[term].max_abs;
    let mut contributions = Vec::new();
    for (column, term) in data.iter_numeric_columns().zip(usize::from(design.has_intercept)..) {
        contributions.push((column, compute_contribution(term)));
    }
    for factor in data.list_factors() {
        let contribution = factor.terms.map(compute_contribution).fold(0.0, f64::max);
        contributions.push((factor.column, contribution));
    }
    contributions.sort_by(|(_, a), (_, b)| b.total_cmp(a));
    contributions.into_iter().map(|(column, _)| column).collect()
}

/// Returns an irreducible separating subset of the first `MAX_SUBSET_SIZE` of `columns`, which are
/// ranked and together separate the classes. Returns all `columns` if there is no such subset.
fn find_irreducible_subset(
    job: &Job,
    data: &TrainingData,
    weights: &Weights,
    mut columns: Vec<usize>,
) -> Result<Vec<usize>> {
    let mut prefix_length = 2;
    while prefix_length < columns.len()
        && !is_separating_subset(job, data, weights, &columns[..prefix_length])?
    {
        prefix_length *= 2;
        if prefix_length > MAX_SUBSET_SIZE {
            return Ok(columns);
        }
    }
    columns.truncate(prefix_length);
    for index in (0..columns.len()).rev() {
        let remaining = [&columns[..index], &columns[index + 1..]].concat();
        if !remaining.is_empty() && is_separating_subset(job, data, weights, &remaining)? {
            columns = remaining;
        }
    }
    columns.sort_unstable();
    Ok(columns)
}

/// Returns whether a fit to `columns` alone detects separation; false if it does not converge.
fn is_separating_subset(
    job: &Job,
    data: &TrainingData,
    weights: &Weights,
    columns: &[usize],
) -> Result<bool> {
    let subset = TrainingData {
        x: &Matrix::Columns(columns.iter().map(|&column| data.x.get_column(column)).collect()),
        level_counts: &Vec::from_iter(columns.iter().map(|&column| data.level_counts[column])),
        has_intercept: data.has_constant_term(),
        ..*data
    };
    let design = Design::new(job, &subset, weights)?;
    match maximize_likelihood(job, &subset, &design, &Basis::new(job, &design)?) {
        Err(Error::NoConvergence) => Ok(false),
        result => Ok(matches!(result?, LikelihoodOutcome::Separated(_))),
    }
}

#[cfg(test)]
mod tests {
    use super::super::Penalty;
    use super::super::test_data::{Dataset, create_job};
    use super::*;

    const LABELS: [u32; 8] = [0, 0, 0, 0, 1, 1, 1, 1];
    const NOISE: [f64; 8] = [1.0, 4.0, 2.0, 3.0, 3.0, 1.0, 4.0, 2.0];

    fn fit_separating_sets(dataset: &Dataset) -> Vec<SeparatingSet> {
        dataset.fit_estimate(&create_job(1), Penalty::default()).separating_sets
    }

    #[test]
    fn complete_separation_reports_each_separating_column() {
        let ascending = [1.0, 2.0, 3.0, 4.0, 5.0, 6.0, 7.0, 8.0];
        let descending = [9.0, 6.0, 8.0, 5.0, 1.0, 3.0, 0.0, 2.0];
        let dataset = Dataset::from_binary_labels(&[&NOISE, &ascending, &descending], &LABELS);
        assert_eq!(fit_separating_sets(&dataset), [[(1, None)], [(2, None)]]);
    }

    #[test]
    fn quasi_complete_separation_reports_column() {
        let column = [1.0, 2.0, 3.0, 4.0, 4.0, 6.0, 7.0, 8.0];
        let dataset = Dataset::from_binary_labels(&[&column], &LABELS);
        assert_eq!(fit_separating_sets(&dataset), [[(0, None)]]);
    }

    #[test]
    fn small_overlap_is_not_separation() {
        let column = [1.0, 2.0, 3.0, 4.0 + 1e-6, 4.0, 6.0, 7.0, 8.0];
        assert!(fit_separating_sets(&Dataset::from_binary_labels(&[&column], &LABELS)).is_empty());
    }

    #[test]
    fn level_without_one_class_is_reported() {
        let dataset = Dataset::from_table(&[[4.0, 3.0, 2.0], [2.0, 0.0, 5.0], [1.0, 6.0, 2.0]]);
        assert_eq!(fit_separating_sets(&dataset), [[(0, Some(1))]]);
    }

    #[test]
    fn joint_separation_reports_irreducible_subset() {
        // The label is 1 exactly where `second` exceeds `first`.
        let first = [1.0, 3.0, 5.0, 7.0, 0.0, 2.0, 4.0, 6.0];
        let second = [0.0, 2.5, 4.0, 6.5, 0.5, 3.0, 4.5, 7.0];
        let dataset = Dataset::from_binary_labels(&[&first, &NOISE, &second], &LABELS);
        assert_eq!(fit_separating_sets(&dataset), [[(0, None), (2, None)]]);
    }
}
