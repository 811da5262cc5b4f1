//! Detects the scores that could dominate a logistic line: isolated outliers and heavy tails.
//!
//! Distances are measured from the median, in units of the spread: twice the median absolute
//! deviation (MAD), which is the interquartile range of a symmetric distribution.

use std::ops::Range;

/// The median and MAD are those of the distinct values among this many quantiles, so a sentinel
/// counts once, whatever fraction of the rows has it.
const QUANTILE_COUNT: u32 = 49;
/// Across a gap, the distance from the median grows by at least this factor. Smaller steps are
/// common between the largest values of a skewed sample.
const MIN_GAP_RATIO: f64 = 1.25;
/// The factor that isolates a single row. Under a Pareto tail, ln(factor) times the number of rows
/// beyond the gap has one distribution at every rank (Rényi), so k rows need its k-th root.
const SINGLE_ROW_GAP_RATIO: f64 = 10.0;
/// A tail that already extends to d spreads needs the factor `d ^ TAIL_EXPONENT`, if that is
/// larger. A normal sample extends to 2 or 3 spreads, so this affects only long tails, whose gaps
/// are wide.
const TAIL_EXPONENT: f64 = 3.0;
/// In spreads: Tukey's "far out" fence, 3 interquartile ranges beyond a quartile.
const HEAVY_TAIL_DISTANCE: f64 = 3.5;
/// A decaying tail halves its rows from one score to the next. An extreme score with this many more
/// rows indicates a censored tail, as where a forest's infinite log odds were clipped.
const MIN_CENSORED_ROW_COUNT: f64 = 10.0;
/// Distances are divided by this, so that neither they nor the spread can overflow.
const DISTANCE_UNIT: f64 = 4.0;

pub struct Inliers {
    pub indices: Range<usize>,
    pub spread: f64,
    pub has_heavy_tail: bool,
}

/// Finds the range of `scores` that no gap separates from the median.
///
/// `scores` are distinct, finite and descending. `cumulative_weights` has the weight above each
/// score, then the total. `sample_size` is the effective number of rows.
pub fn find_inliers(scores: &[f64], cumulative_weights: &[f64], sample_size: f64) -> Inliers {
    let quantile_indices = find_quantile_indices(cumulative_weights);
    let median = quantile_indices[quantile_indices.len() / 2];
    let get_distance =
        |index: usize| (scores[index] / DISTANCE_UNIT - scores[median] / DISTANCE_UNIT).abs();
    let mut deviations = Vec::from_iter(quantile_indices.into_iter().map(get_distance));
    deviations.sort_unstable_by(f64::total_cmp);
    let spread = 2.0 * deviations[deviations.len() / 2];
    if spread == 0.0 {
        return Inliers { indices: 0..scores.len(), spread, has_heavy_tail: false };
    }

    let total_weight = cumulative_weights[scores.len()];
    let count_rows = |weight: f64| weight / total_weight * sample_size;
    let is_gap = |inner: usize, outer: usize, outer_weight: f64, outer_score_count: usize| {
        let (inner, outer) = (get_distance(inner), get_distance(outer));
        outer - inner > spread && {
            let outer_row_count = count_rows(outer_weight).max(outer_score_count as f64);
            is_significant_gap(inner.max(spread), outer, spread, outer_row_count)
        }
    };
    let top = (1..=median)
        .rfind(|&index| is_gap(index, index - 1, cumulative_weights[index], index))
        .unwrap_or(0);
    let end = (median + 1..scores.len())
        .find(|&index| {
            is_gap(index - 1, index, total_weight - cumulative_weights[index], scores.len() - index)
        })
        .unwrap_or(scores.len());
    let bottom = end - 1;

    let get_weight = |index: usize| cumulative_weights[index + 1] - cumulative_weights[index];
    let is_censored = |extreme: usize, neighbor: usize| {
        count_rows(get_weight(extreme) - get_weight(neighbor) / 2.0) > MIN_CENSORED_ROW_COUNT
    };
    // Probabilities and amounts are skewed by their bound at 0, and are fitted without limits.
    let has_heavy_tail = top < bottom
        && scores[bottom] < 0.0
        && (get_distance(top).max(get_distance(bottom)) / HEAVY_TAIL_DISTANCE > spread
            || is_censored(top, top + 1)
            || is_censored(bottom, bottom - 1));
    Inliers { indices: top..end, spread: (DISTANCE_UNIT * spread).min(f64::MAX), has_heavy_tail }
}

/// Returns the distinct indices of the weighted quantiles, or if those coincide, of unweighted
/// ones.
fn find_quantile_indices(cumulative_weights: &[f64]) -> Vec<usize> {
    let score_count = cumulative_weights.len() - 1;
    let levels =
        (0..QUANTILE_COUNT).map(|index| (f64::from(index) + 0.5) / f64::from(QUANTILE_COUNT));
    let mut indices = Vec::from_iter(levels.clone().map(|level| {
        let weight = level * cumulative_weights[score_count];
        cumulative_weights[1..].partition_point(|&cumulative| cumulative < weight)
    }));
    if indices.first() == indices.last() {
        indices = levels.map(|level| (level * score_count as f64) as usize).collect();
    }
    indices.dedup();
    indices
}

/// Tests the gap from the distance `inner` to `outer`, which has `outer_row_count` rows beyond it.
fn is_significant_gap(inner: f64, outer: f64, spread: f64, outer_row_count: f64) -> bool {
    let min_statistic = SINGLE_ROW_GAP_RATIO.ln().max(TAIL_EXPONENT * (inner / spread).ln());
    outer / inner > MIN_GAP_RATIO && outer_row_count * (outer / inner).ln() > min_statistic
}
