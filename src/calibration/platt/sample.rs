//! Weighted scores, and the logistic line and constant that fit them.

use std::ops::Range;

use crate::calibration::LogisticLine;
use crate::data::{Column, Labels, Matrix, Weights};
use crate::error::{Result, check_values};
use crate::math::summation::sum_pairwise;
use crate::models::logistic::{self, Design, Penalty, TrainingData};
use crate::runtime::Job;

/// Bounds a standardized score, so that the log loss of an outlier stays finite.
const MAX_STANDARDIZED_SCORE: f64 = 1e100;

#[derive(Clone)]
pub struct Sample {
    pub scores: Vec<f64>,
    /// The weight of the negative and of the positive class at each score.
    pub weights: [Vec<f64>; 2],
}

/// The intercept-only model.
pub struct ConstantFit {
    pub log_odds: f64,
    /// The summed log loss.
    pub loss: f64,
}

impl Sample {
    pub fn select(&self, indices: Range<usize>) -> Self {
        let weights = self.weights.each_ref().map(|weights| weights[indices.clone()].to_vec());
        Self { scores: self.scores[indices].to_vec(), weights }
    }

    pub fn reverse(&mut self) {
        self.scores.reverse();
        self.weights.iter_mut().for_each(|weights| weights.reverse());
    }

    pub fn sum_class_weights(&self) -> [f64; 2] {
        self.weights.each_ref().map(|weights| sum_pairwise(weights))
    }

    pub fn fit_line(&self, job: &Job) -> Result<LogisticLine> {
        // Each score occurs twice, once for each class.
        let scores = self.scores.repeat(2);
        let codes = [0, 1].map(|class| vec![class; self.scores.len()]).concat();
        let row_weights = self.weights.concat();
        let weights = Weights::new(job, Some(Column::from(&row_weights[..])))?;
        check_values(weights.max_weight > 0.0)?;
        let x = Matrix::Columns(vec![Column::from(&scores[..])]);
        let rows = TrainingData {
            x: &x,
            labels: Labels::U8(&codes),
            class_count: 2,
            level_counts: &[0],
            has_intercept: true,
        };
        let design = Design::new(job, &rows, &weights)?;
        let penalty = Penalty { l1: 0.0, l2: 0.0, firth: 0.0 };
        let coefficients =
            logistic::fit_model(job, &rows, &weights, &design, penalty)?.coefficients;
        let origin = design.terms[1].origin;
        Ok(LogisticLine {
            center: origin.center / origin.scale,
            scale: 1.0 / origin.scale,
            slope: coefficients[(1, 0)],
            intercept: coefficients[(0, 0)],
        })
    }

    pub fn fit_constant(&self) -> ConstantFit {
        let totals = self.sum_class_weights().map(|total| total.max(f64::MIN_POSITIVE));
        let logs = totals.map(|total| (total / (totals[0] + totals[1])).ln());
        ConstantFit {
            log_odds: logs[1] - logs[0],
            loss: -(totals[0] * logs[0] + totals[1] * logs[1]),
        }
    }

    /// Returns the summed log loss of `line`.
    pub fn compute_loss(&self, line: LogisticLine) -> f64 {
        let mut losses = self.weights.concat();
        let (negative_losses, positive_losses) = losses.split_at_mut(self.scores.len());
        for ((&score, negative), positive) in
            self.scores.iter().zip(negative_losses).zip(positive_losses)
        {
            let log_odds = compute_log_odds(line, score);
            let majority_loss = (-log_odds.abs()).exp().ln_1p();
            *negative *= log_odds.max(0.0) + majority_loss;
            *positive *= (-log_odds).max(0.0) + majority_loss;
        }
        sum_pairwise(&losses)
    }
}

pub fn compute_log_odds(line: LogisticLine, score: f64) -> f64 {
    // Halving keeps the difference finite.
    let standardized = (score / 2.0 - line.center / 2.0) / line.scale * 2.0;
    line.slope * standardized.clamp(-MAX_STANDARDIZED_SCORE, MAX_STANDARDIZED_SCORE)
        + line.intercept
}
