//! The link of a model that computes a block's raw scores first, as boosted trees do.

use fearless_simd::prelude::*;

use super::probability_rows::find_most_probable;
use super::{Block, Link, Model, Output, Scorer, Scratch, TieBreak};
use crate::data::Matrix;
use crate::error::{Result, check_argument};
use crate::runtime::Job;
use crate::simd::Lanes;

pub struct ScoreLink {
    /// One for each class, or a single log odds of the second of two classes.
    raw_score_count: usize,
    /// Whether each probability is the logistic function of its score, with no normalization.
    is_one_vs_rest: bool,
    scale: f64,
    /// With [`TieBreak::First`], a single raw score above this selects the second class.
    decision_threshold: f64,
}

impl ScoreLink {
    pub fn new(
        raw_score_count: usize,
        is_one_vs_rest: bool,
        scale: f64,
        decision_threshold: f64,
    ) -> Result<Self> {
        check_argument(
            raw_score_count > usize::from(is_one_vs_rest)
                && scale > 0.0
                && scale.is_finite()
                && !decision_threshold.is_nan(),
            "a link must have scores, a positive scale and a threshold",
        )?;
        Ok(Self { raw_score_count, is_one_vs_rest, scale, decision_threshold })
    }

    pub fn class_count(&self) -> usize {
        self.raw_score_count.max(2)
    }

    /// Writes `output` for each row of the raw `scores`, which must be finite.
    pub fn write_output(&self, job: &Job, scores: &Matrix, output: Output) -> Result<()> {
        let rows = 0..scores.row_count();
        match output {
            Output::ClassIndices { tie_break: TieBreak::First, indices }
                if self.raw_score_count == 1 =>
            {
                for (index, &score) in indices.iter_mut().zip(scores.read(rows, &mut Vec::new())) {
                    *index = i64::from(score > self.decision_threshold);
                }
                Ok(())
            }
            output if self.is_one_vs_rest => {
                self.write_one_vs_rest(scores.read(rows, &mut Vec::new()), output)
            }
            output => self.predict(
                job,
                &Block { features: scores, rows },
                &mut Scratch::default(),
                output,
            ),
        }
    }

    fn write_one_vs_rest(&self, scores: &[f64], mut output: Output) -> Result<()> {
        let compute_probability = |score: &f64| 1.0 / (1.0 + (-self.scale * score).exp());
        if let Output::Values { link: Link::LogProbabilities, values } = output {
            for (value, score) in values.iter_mut().zip(scores) {
                let log_odds = self.scale * score;
                *value = log_odds.min(0.0) - (-log_odds.abs()).exp().ln_1p();
            }
            return Ok(());
        }
        let mut probabilities = Vec::new();
        for (row, row_scores) in scores.chunks_exact(self.raw_score_count).enumerate() {
            probabilities.clear();
            probabilities.extend(row_scores.iter().map(compute_probability));
            if let Output::ClassIndices { indices, .. } = &mut output {
                indices[row] = find_most_probable(&probabilities, TieBreak::First) as i64;
            } else {
                output.write_row(row, &probabilities);
            }
        }
        Ok(())
    }
}

impl Scorer for ScoreLink {
    fn input_count(&self) -> usize {
        self.raw_score_count
    }

    fn score_count(&self) -> usize {
        self.class_count()
    }

    fn estimate_cost(&self) -> usize {
        self.raw_score_count
    }

    #[inline(always)]
    fn score<S: Simd>(
        &self,
        simd: S,
        tile: &mut [Lanes<S>],
        _: &mut Vec<Lanes<S>>,
        scores: &mut [Lanes<S>],
    ) -> Result<()> {
        scores[0] = Lanes::splat(simd, 0.0);
        for (score, &raw_score) in scores.iter_mut().rev().zip(tile.iter().rev()) {
            *score = raw_score * self.scale;
        }
        Ok(())
    }
}
