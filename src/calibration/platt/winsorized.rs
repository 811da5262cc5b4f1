//! A logistic line that neither outliers nor heavy tails distort.
//!
//! The outliers on each side get their own intercept (the mean-shift outlier model), and heavy
//! tails are winsorized at the limits with the lowest log loss.

use super::inliers::Inliers;
use super::limits::{Limits, search_limits};
use super::sample::{Sample, compute_log_odds};
use crate::calibration::LogisticLine;
use crate::error::{Error, Result};
use crate::math::summation::{compute_cumulative_sums, sum_pairwise};
use crate::runtime::Job;

/// Outliers continue the trend if their class is more certain than in this fraction of the inliers
/// next to them. Their rate is smoothed by `PRIOR_ROW_COUNT` rows at the base rate.
const OUTER_FRACTION: f64 = 0.25;
const PRIOR_ROW_COUNT: f64 = 10.0;
/// On a side that is not winsorized, the line extends this many spreads beyond the inliers.
const EXTRAPOLATED_SPREADS: f64 = 2.0;
/// Beyond a limit, the log odds change by `TAIL_STEP` each time the distance grows by the factor
/// `TAIL_GROWTH`. That preserves the ranking, and changes a probability by at most 0.4%.
const TAIL_STEP: f64 = 0.001;
const TAIL_GROWTH: f64 = 8.0;
const TAIL_KNOT_COUNT: i32 = 16;

#[derive(Clone, Copy)]
struct Knot {
    score: f64,
    log_odds: f64,
}

/// Returns descending scores and the monotone log odds at each, or `None` if `unrestricted_line`,
/// the fit to all of `sample`, is as good by the Bayesian information criterion (BIC).
///
/// The weights of `sample` must sum to its number of rows.
pub fn fit_winsorized(
    job: &Job,
    sample: &Sample,
    inliers: &Inliers,
    unrestricted_line: LogisticLine,
) -> Result<Option<(Vec<f64>, Vec<f64>)>> {
    let parameter_penalty = (sum_pairwise(&sample.weights.concat()) + 2.0).ln() / 2.0;
    let mut inner = sample.select(inliers.indices.clone());
    let limits = if inliers.has_heavy_tail {
        search_limits(&inner, parameter_penalty)
    } else {
        Limits::NONE
    };
    if limits.count_finite() == 0.0 && inner.scores.len() == sample.scores.len() {
        return Ok(None);
    }
    let mut clamped = inner.clone();
    clamped.scores.iter_mut().for_each(|score| *score = limits.clamp(*score));
    let line = match clamped.fit_line(job) {
        // The inliers' weights span more than `f64` resolves.
        Err(Error::NoConvergence | Error::UnsupportedData(_) | Error::InvalidValue) => {
            return Ok(None);
        }
        result => result?,
    };
    let inner_loss = clamped.compute_loss(line);
    // A slope that is not significant must not reverse the ranking of the outliers.
    let is_reversed = line.slope * unrestricted_line.slope < 0.0;
    if is_reversed && inner_loss + parameter_penalty > inner.fit_constant().loss {
        return Ok(None);
    }

    let above = sample.select(0..inliers.indices.start);
    let mut below = sample.select(inliers.indices.end..sample.scores.len());
    let outlier_groups = [&above, &below].into_iter().filter(|group| !group.scores.is_empty());
    let outlier_loss: f64 =
        outlier_groups.map(|group| group.fit_constant().loss + parameter_penalty).sum();
    // Selecting the best of many limits or gaps overfits, so the search counts as a parameter.
    let loss = inner_loss + parameter_penalty * (limits.count_finite() + 1.0) + outlier_loss;
    if loss >= sample.compute_loss(unrestricted_line) {
        return Ok(None);
    }

    let upper_tail = build_tail(line, 1.0, limits.high, &inner, &above, inliers.spread);
    inner.reverse();
    below.reverse();
    let lower_tail = build_tail(line, -1.0, limits.low, &inner, &below, inliers.spread);
    let mut previous_score = f64::MAX;
    let knots = upper_tail.into_iter().rev().chain(lower_tail).map(|knot| {
        previous_score = knot.score.max(f64::MIN).min(previous_score);
        (previous_score, knot.log_odds)
    });
    Ok(Some(knots.unzip()))
}

/// Returns the knots outward from the end of `line` on one side.
///
/// `side` is 1 above the inliers and -1 below them. `limit` is infinite if that side is not
/// winsorized. `inner` and `outliers` are both ordered from the outside inward.
fn build_tail(
    line: LogisticLine,
    side: f64,
    limit: f64,
    inner: &Sample,
    outliers: &Sample,
    spread: f64,
) -> Vec<Knot> {
    let direction = side * line.slope.signum();
    let nearest_outlier = outliers.scores.last().copied();
    let end_score = if limit.is_finite() {
        limit
    } else {
        let half_gap = nearest_outlier
            .map_or(f64::INFINITY, |score| (score / 2.0 - inner.scores[0] / 2.0).abs());
        let extension = (EXTRAPOLATED_SPREADS * spread).min(half_gap);
        (inner.scores[0] + side * extension).clamp(f64::MIN, f64::MAX)
    };
    let mut end = Knot { score: end_score, log_odds: compute_log_odds(line, end_score) };
    let mut knots = Vec::new();
    if let Some(score) = nearest_outlier {
        let bound = find_saturation_log_odds(outliers, inner, direction);
        if line.slope != 0.0
            && direction * inner.fit_constant().log_odds < direction * bound
            && direction * bound < direction * end.log_odds
        {
            let score = (bound - line.intercept) / line.slope * line.scale + line.center;
            end = Knot { score, log_odds: bound };
        }
        knots.push(end);
        // The outliers get their own log odds, as far as the map stays monotone.
        let step = (direction * (outliers.fit_constant().log_odds - end.log_odds)).max(TAIL_STEP);
        end = Knot { score, log_odds: end.log_odds + direction * step };
    }
    knots.push(end);
    knots.extend((0..TAIL_KNOT_COUNT).map(|index| Knot {
        score: end.score + side * spread * TAIL_GROWTH.powi(index),
        log_odds: end.log_odds + direction * TAIL_STEP * f64::from(index + 1),
    }));
    knots
}

/// Returns the log odds at which the line should become flat before it reaches `outliers`.
///
/// Outliers that continue the trend are a saturated tail: the result is that of the outermost block
/// of an isotonic fit. Others, such as a sentinel, must not affect `inner`: the result is infinite.
/// `inner` starts next to the outliers, and `direction` is the sign of the trend toward them.
fn find_saturation_log_odds(outliers: &Sample, inner: &Sample, direction: f64) -> f64 {
    let outlier_weights = outliers.sum_class_weights();
    let [negatives, positives] =
        inner.weights.each_ref().map(|weights| compute_cumulative_sums(weights.iter().copied()));
    let cumulative = Vec::from_iter(negatives.into_iter().zip(positives).map(<[f64; 2]>::from));
    let sum_classes = |[negative, positive]: [f64; 2]| negative + positive;
    let totals = cumulative[cumulative.len() - 1];
    let outer_end = cumulative
        .partition_point(|&sums| sum_classes(sums) < OUTER_FRACTION * sum_classes(totals));

    let compute_rate = |weights: [f64; 2]| weights[1] / sum_classes(weights);
    let smoothed = [0, 1].map(|class| {
        outlier_weights[class] + PRIOR_ROW_COUNT * totals[class] / sum_classes(totals)
    });
    if direction * (compute_rate(smoothed) - compute_rate(cumulative[outer_end])) < 0.0 {
        return direction * f64::INFINITY;
    }
    let pooled_log_odds = [[0.0; 2]].iter().chain(&cumulative[..=outer_end]).map(|sums| {
        let [negative, positive] =
            [0, 1].map(|class| (outlier_weights[class] + sums[class]).max(f64::MIN_POSITIVE).ln());
        direction * (positive - negative)
    });
    direction * pooled_log_odds.fold(f64::NEG_INFINITY, f64::max)
}
