//! Platt scaling (Platt 1999): logistic regression on one score, with smoothed targets.
//!
//! Outliers or heavy tails can flatten the line. `inliers` detects them, `limits` chooses where to
//! winsorize, and `winsorized` builds the resulting map if it has a lower BIC than the line.

mod inliers;
mod limits;
mod sample;
mod winsorized;

use super::{Knots, LogisticLine, MAX_SAMPLE_SIZE, ScoreMap};
use crate::error::{Error, Result, check_argument};
use crate::metrics::Counts;
use crate::runtime::Job;
use crate::runtime::memory::check_available_memory;
use inliers::find_inliers;
use sample::Sample;
use winsorized::fit_winsorized;

/// An upper bound on the memory of the copies of the sample, for each distinct score.
const BYTES_PER_SCORE: usize = 160;

/// Fits the map from the curve with these descending `thresholds` and `counts`.
///
/// `sample_sizes` has the effective number of negative and of positive rows.
pub fn fit_platt(
    job: &Job,
    thresholds: &[f64],
    counts: Counts,
    sample_sizes: [f64; 2],
) -> Result<ScoreMap> {
    check_argument(counts.points() > 1, "the curve must have at least one score")?;
    let scores = &thresholds[1..];
    if !(scores[0].is_finite() && scores[scores.len() - 1].is_finite()) {
        return Err(Error::UnsupportedData(
            "Platt requires a finite y_score. Clip it, or use Isotonic.",
        ));
    }
    check_available_memory(BYTES_PER_SCORE * scores.len())?;
    let cumulative_weights =
        Vec::from_iter(counts.fp.iter().zip(counts.tp).map(|(fp, tp)| fp + tp));
    let total_weight = cumulative_weights[scores.len()];
    let fractions = [counts.fp, counts.tp].map(|class| class[scores.len()] / total_weight);

    // The smoothing is one typical row, unless that would outweigh a row of the rarer class.
    let [a, b] = [0, 1].map(|class| fractions[class] / sample_sizes[class] * fractions[class]);
    let pooled_size = 1.0 / (a + b);
    let rare_class_size = sample_sizes[0].min(sample_sizes[1]) / fractions[0].min(fractions[1]);
    let row_count = pooled_size.max(rare_class_size).min(MAX_SAMPLE_SIZE);
    let weights = smooth_targets(counts, fractions.map(|fraction| fraction * row_count));
    let mut sample = Sample { scores: scores.to_vec(), weights };

    let line = sample.fit_line(job)?;
    let inliers = find_inliers(scores, &cumulative_weights, pooled_size);
    if inliers.has_heavy_tail || inliers.indices.len() < scores.len() {
        for weight in sample.weights.iter_mut().flatten() {
            *weight = *weight / total_weight * row_count;
        }
        if let Some((scores, log_odds)) = fit_winsorized(job, &sample, &inliers, line)? {
            let knots = Knots::new(scores, log_odds)?;
            return Ok(ScoreMap { knots: Some(knots), line: Some(LogisticLine::IDENTITY) });
        }
    }
    Ok(ScoreMap { knots: None, line: Some(line) })
}

/// Returns the weight of each target at each score. A row of a class with `n` rows puts
/// `(n + 1) / (n + 2)` of its weight on that class, and the rest on the other.
fn smooth_targets(counts: Counts, [negatives, positives]: [f64; 2]) -> [Vec<f64>; 2] {
    [[negatives + 1.0, 1.0], [1.0, positives + 1.0]].map(|[from_negative, from_positive]| {
        let negative_factor = from_negative / (negatives + 2.0);
        let positive_factor = from_positive / (positives + 2.0);
        let steps = counts.fp.windows(2).zip(counts.tp.windows(2));
        steps
            .map(|(fp, tp)| negative_factor * (fp[1] - fp[0]) + positive_factor * (tp[1] - tp[0]))
            .collect()
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::data::Column;
    use crate::runtime::create_test_jobs;

    /// Fits rows of (score, negatives, positives) in descending order, and predicts at `scores`.
    fn fit_and_predict(rows: &[(f64, f64, f64)], scores: &[f64]) -> Vec<f64> {
        let (mut thresholds, mut fp, mut tp) = (vec![f64::INFINITY], vec![0.0], vec![0.0]);
        for (index, &(score, negatives, positives)) in rows.iter().enumerate() {
            thresholds.push(score);
            fp.push(fp[index] + negatives);
            tp.push(tp[index] + positives);
        }
        let job = &create_test_jobs()[0];
        let sample_sizes = [fp[rows.len()], tp[rows.len()]];
        let map =
            fit_platt(job, &thresholds, Counts::new(&fp, &tp).unwrap(), sample_sizes).unwrap();
        let mut probabilities = vec![0.0; scores.len()];
        map.apply(job, &Column::from(scores), &mut probabilities).unwrap();
        probabilities
    }

    #[test]
    fn separated_scores_reach_the_smoothed_targets() {
        let probabilities = fit_and_predict(&[(1.0, 0.0, 3.0), (-1.0, 1.0, 0.0)], &[1.0, -1.0]);
        assert!((probabilities[0] - 4.0 / 5.0).abs() < 1e-8);
        assert!((probabilities[1] - 1.0 / 3.0).abs() < 1e-8);
    }

    #[test]
    fn sentinel_does_not_flatten_the_line() {
        let compute_sigmoid = |score: f64| 1.0 / (1.0 + (-score).exp());
        let mut rows = vec![(1e9, 50.0, 50.0)];
        rows.extend((-30..=30).rev().map(|index| {
            let score = f64::from(index) / 10.0;
            (score, 100.0 * compute_sigmoid(-score), 100.0 * compute_sigmoid(score))
        }));
        let scores = [-2.0, 0.0, 2.0];
        for (probability, score) in fit_and_predict(&rows, &scores).into_iter().zip(scores) {
            assert!((probability - compute_sigmoid(score)).abs() < 0.01);
        }
    }
}
