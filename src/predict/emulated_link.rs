//! Links that repeat another library's arithmetic, including its rounding and saturation.

use std::sync::Arc;

use fearless_simd::dispatch;

use super::probability_rows::sum_row;
use super::{Block, Link, Model, Output, Scratch, TieBreak};
use crate::error::{Result, check_argument};
use crate::runtime::Job;
use crate::simd::map_in_place;

/// Bounds the rows whose scores are buffered. It is a multiple of every kernel's tile size.
pub const MAX_BUFFERED_ROWS: usize = 3072;
/// The values that one exponential is worth, in a row's work.
pub const EXPONENTIAL_WORK: usize = 8;
/// XGBoost limits the argument of its exponential, which would overflow in `f32`.
const MAX_FLOAT32_EXPONENT: f32 = 88.7;

/// With two classes, both kinds compute the second probability and subtract it from 1.
#[derive(Clone, Copy)]
pub enum LinkKind {
    /// The logistic function of each score, normalized, as in scikit-learn.
    OneVsRest,
    /// The softmax in `f32`, as in XGBoost.
    Float32Softmax,
}

/// Replaces the link of a model whose [`Link::Identity`] gives log scores.
pub struct EmulatedLink {
    model: Arc<dyn Model>,
    kind: LinkKind,
    /// Replaces a probability of 0 before its logarithm is taken.
    zero_replacement: f64,
}

impl EmulatedLink {
    pub fn new(model: Arc<dyn Model>, kind: LinkKind, zero_replacement: f64) -> Result<Self> {
        check_argument(
            model.output_count() >= 2 && (0.0..1.0).contains(&zero_replacement),
            "a link must have two or more classes, and a zero_replacement in [0, 1)",
        )?;
        Ok(Self { model, kind, zero_replacement })
    }

    /// Overwrites the scores of a row with its probabilities.
    fn convert_row(&self, row: &mut [f64]) {
        match (self.kind, row) {
            (LinkKind::OneVsRest, [first, second]) => {
                *second = compute_logistic(*second - *first);
                *first = 1.0 - *second;
            }
            (LinkKind::OneVsRest, row) => {
                row.iter_mut().for_each(|score| *score = compute_logistic(*score));
                normalize_row(row);
            }
            (LinkKind::Float32Softmax, [first, second]) => {
                let exponent = ((*first - *second) as f32).min(MAX_FLOAT32_EXPONENT);
                let probability = 1.0 / (exponent.exp() + 1.0);
                (*first, *second) = ((1.0 - probability).into(), probability.into());
            }
            (LinkKind::Float32Softmax, row) => {
                let max_score = row.iter().copied().fold(f64::MIN, f64::max) as f32;
                row.iter_mut().for_each(|score| *score = (*score as f32 - max_score).exp().into());
                let total = row.iter().sum::<f64>() as f32;
                row.iter_mut().for_each(|odds| *odds = (*odds as f32 / total).into());
            }
        }
    }
}

impl Model for EmulatedLink {
    fn feature_count(&self) -> usize {
        self.model.feature_count()
    }

    fn output_count(&self) -> usize {
        self.model.output_count()
    }

    fn estimate_row_work(&self) -> usize {
        self.model.estimate_row_work() + EXPONENTIAL_WORK * self.output_count()
    }

    fn select_block_size(&self, job: &Job, row_count: usize) -> usize {
        self.model.select_block_size(job, row_count).min(MAX_BUFFERED_ROWS)
    }

    fn predict(
        &self,
        job: &Job,
        block: &Block,
        scratch: &mut Scratch,
        mut output: Output,
    ) -> Result<()> {
        if let Output::ClassIndices { tie_break: TieBreak::First, .. } = output {
            // The source's label comes from its scores, which do not saturate.
            return self.model.predict(job, block, scratch, output);
        }
        let mut scores = vec![0.0; block.rows.len() * self.output_count()];
        let score_output = Output::Values { link: Link::Identity, values: &mut scores };
        self.model.predict(job, block, scratch, score_output)?;
        for (index, row) in scores.chunks_exact_mut(self.output_count()).enumerate() {
            self.convert_row(row);
            output.write_row(index, row);
        }
        if let Output::Values { link: Link::LogProbabilities, values } = output {
            values.iter_mut().filter(|p| **p == 0.0).for_each(|p| *p = self.zero_replacement);
            dispatch!(job.simd_level, simd => map_in_place(simd, values, #[inline(always)] |p| p.ln()));
        }
        Ok(())
    }
}

fn compute_logistic(log_odds: f64) -> f64 {
    1.0 / (1.0 + (-log_odds).exp())
}

/// Divides `row` by its sum. As in scikit-learn, a row of zeros becomes uniform.
pub fn normalize_row(row: &mut [f64]) {
    match sum_row(row) {
        0.0 => row.fill(1.0 / row.len() as f64),
        total => row.iter_mut().for_each(|value| *value /= total),
    }
}
