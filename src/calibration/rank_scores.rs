//! Rank scores: probabilities that preserve the order of near-certain rows.
//!
//! A probability rounds to 1 above log odds of 37 and to 0 below -745, so no threshold separates
//! such rows. A rank score equals the probability except near 0 and 1, where it compresses the log
//! odds into the remaining range. It is within `NEAR_CERTAIN` of the probability, so any function
//! of a curve of probabilities also accepts a curve of rank scores.

use std::f64::consts::LN_2;

use super::Calibrator;
use crate::data::Matrix;
use crate::error::{Result, check_argument, check_values};
use crate::runtime::{Job, split_range};

/// The log odds beyond which the compression starts.
const HIGH_LOG_ODDS: f64 = 20.0;
const LOW_LOG_ODDS: f64 = -600.0;
/// `exp(-HIGH_LOG_ODDS)`.
pub const NEAR_CERTAIN: f64 = 2.061_153_622_438_558e-9;
/// `exp(LOW_LOG_ODDS)`.
const NEAR_ZERO: f64 = 2.650_396_553_004_310_8e-261;

/// Returns whether a probability or rank score lies in one of the compressed ranges.
pub fn is_saturated(score: f64) -> bool {
    !(NEAR_ZERO..=1.0 - NEAR_CERTAIN).contains(&score) && !score.is_nan()
}

/// Returns the rank score of `class` from its probability and the row's log probabilities.
fn compute_rank_score(probability: f64, log_probabilities: &[f64], class: usize) -> f64 {
    if !is_saturated(probability) {
        return probability;
    }
    let other_logs = log_probabilities[..class].iter().chain(&log_probabilities[class + 1..]);
    let log_odds = log_probabilities[class] - other_logs.copied().fold(f64::NEG_INFINITY, add_logs);
    if probability > 0.5 {
        1.0 - NEAR_CERTAIN * HIGH_LOG_ODDS.ln() / log_odds.clamp(HIGH_LOG_ODDS, f64::INFINITY).ln()
    } else {
        NEAR_ZERO * LOW_LOG_ODDS / log_odds.clamp(f64::NEG_INFINITY, LOW_LOG_ODDS)
    }
}

/// Returns `ln(exp(a) + exp(b))`.
fn add_logs(a: f64, b: f64) -> f64 {
    if a == b { a + LN_2 } else { a.max(b) + (-(a - b).abs()).exp().ln_1p() }
}

/// Writes the rank score of `class` for each row. Both tables have a column for each class.
pub fn compute_rank_scores(
    job: &Job,
    probabilities: &Matrix,
    log_probabilities: &Matrix,
    class: usize,
    scores: &mut [f64],
) -> Result<()> {
    let class_count = probabilities.column_count();
    check_argument(
        class < class_count
            && log_probabilities.column_count() == class_count
            && [probabilities.row_count(), log_probabilities.row_count()] == [scores.len(); 2],
        "probabilities and log_probabilities must have the same shape, with a column for class",
    )?;
    let block_size = probabilities.choose_rows_per_block();
    let (mut probability_buffer, mut log_buffer) = (Vec::new(), Vec::new());
    for (rows, scores) in
        split_range(0..scores.len(), block_size).zip(scores.chunks_mut(block_size))
    {
        job.check_interrupt()?;
        let block = probabilities.read(rows.clone(), &mut probability_buffer);
        let log_block = log_probabilities.read(rows, &mut log_buffer);
        let rows = block.chunks_exact(class_count).zip(log_block.chunks_exact(class_count));
        for (score, (row, logs)) in scores.iter_mut().zip(rows) {
            *score = compute_rank_score(row[class], logs, class);
        }
    }
    Ok(())
}

/// Returns the probability of the rows that have the rank score `score`.
pub fn convert_to_probability(score: f64) -> f64 {
    if !(0.0 < score && score < 1.0 && is_saturated(score)) {
        return score;
    }
    if score < 0.5 {
        return (NEAR_ZERO * LOW_LOG_ODDS / score).exp();
    }
    // The probability is already 1 at an exponent of 2, and a larger one could overflow.
    let log_odds = HIGH_LOG_ODDS.powf((NEAR_CERTAIN / (1.0 - score)).min(2.0));
    1.0 / (1.0 + (-log_odds).exp())
}

/// Replaces two class probabilities by the rank score of the positive class and its complement.
pub struct RankCalibrator {
    positive_class: usize,
}

impl RankCalibrator {
    pub fn new(positive_class: usize) -> Result<Self> {
        check_argument(positive_class < 2, "positive_class must be 0 or 1")?;
        Ok(Self { positive_class })
    }
}

impl Calibrator for RankCalibrator {
    fn class_count(&self) -> usize {
        2
    }

    fn reads_probabilities(&self) -> bool {
        true
    }

    fn calibrate(
        &self,
        _: &Job,
        log_probabilities: &[f64],
        probabilities: &mut [f64],
    ) -> Result<()> {
        let positive = self.positive_class;
        for (row, logs) in probabilities.chunks_exact_mut(2).zip(log_probabilities.chunks_exact(2))
        {
            let score = compute_rank_score(row[positive], logs, positive);
            check_values(!score.is_nan())?;
            (row[positive], row[1 - positive]) = (score, 1.0 - score);
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn compute_score_at(log_odds: f64) -> f64 {
        let logs = [-add_logs(0.0, log_odds), -add_logs(0.0, -log_odds)];
        compute_rank_score(logs[1].exp(), &logs, 1)
    }

    #[test]
    fn constants_match_their_log_odds() {
        assert_eq!([NEAR_CERTAIN, NEAR_ZERO], [(-HIGH_LOG_ODDS).exp(), LOW_LOG_ODDS.exp()]);
    }

    #[test]
    fn rank_scores_increase_where_probabilities_round_to_zero_or_one() {
        let scores =
            [-1e6, -2000.0, -800.0, -5.0, 0.0, 25.0, 40.0, 90.0, 1e6].map(compute_score_at);
        assert!(scores.is_sorted_by(|a, b| a < b), "{scores:?}");
    }

    #[test]
    fn conversion_recovers_the_probability() {
        let probability = convert_to_probability(compute_score_at(-700.0));
        assert!((probability.ln() + 700.0).abs() < 1e-9);
    }
}
