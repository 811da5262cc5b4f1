//! The fitted map of every calibrator: linear interpolation, a logistic function, or both.

use fearless_simd::{dispatch, prelude::*};
use fearless_simd_macros::simd;

use crate::data::{Column, ROWS_PER_CHUNK, map_column};
use crate::error::{Result, check_argument};
use crate::metrics::locate;
use crate::runtime::Job;
use crate::simd::{Lanes, map_in_place};

/// Interpolates a score between any `knots`, then passes the result through any `line`.
pub struct ScoreMap {
    pub knots: Option<Knots>,
    pub line: Option<LogisticLine>,
}

impl ScoreMap {
    /// Writes the mapped value of each score. A NaN score is an invalid value.
    pub fn apply(&self, job: &Job, scores: &Column, output: &mut [f64]) -> Result<()> {
        match &self.knots {
            Some(knots) => knots.interpolate(job, scores, output)?,
            None => {
                map_column(job, scores, f64::NEG_INFINITY..=f64::INFINITY, output, |score| score)?
            }
        }
        if let Some(line) = self.line {
            job.map(output.chunks_mut(ROWS_PER_CHUNK), |values| {
                dispatch!(job.simd_level, simd => line.apply_in_place(simd, values));
                Ok(())
            })?;
        }
        Ok(())
    }
}

/// A piecewise linear function, which is constant beyond its first and last knot.
pub struct Knots {
    descending_scores: Vec<f64>,
    values: Vec<f64>,
}

impl Knots {
    pub fn new(descending_scores: Vec<f64>, values: Vec<f64>) -> Result<Self> {
        check_argument(descending_scores.len() == values.len(), "each knot must have one value")?;
        Ok(Self { descending_scores, values })
    }

    pub fn scores(&self) -> &[f64] {
        &self.descending_scores
    }

    pub fn values(&self) -> &[f64] {
        &self.values
    }

    fn interpolate(&self, job: &Job, scores: &Column, output: &mut [f64]) -> Result<()> {
        let (knots, values) = (&self.descending_scores[..], &self.values[..]);
        locate(job, knots, scores, output, |_, score, count_at_or_above| {
            let upper = count_at_or_above.saturating_sub(1);
            let lower = count_at_or_above.min(values.len() - 1);
            let (high, low) = (knots[upper], knots[lower]);
            if score == high || upper == lower || low == f64::NEG_INFINITY {
                return values[upper];
            }
            let fraction = if (high - low).is_finite() {
                (score - low) / (high - low)
            } else {
                // Halving keeps the differences finite.
                (score / 2.0 - low / 2.0) / (high / 2.0 - low / 2.0)
            };
            let (start, end) = (values[lower], values[upper]);
            (start + fraction * (end - start)).clamp(start.min(end), start.max(end))
        })
    }
}

/// The probability whose log odds are `slope * (score - center) / scale + intercept`.
#[derive(Clone, Copy)]
pub struct LogisticLine {
    pub center: f64,
    pub scale: f64,
    pub slope: f64,
    pub intercept: f64,
}

impl LogisticLine {
    /// The line for scores that are already log odds.
    pub const IDENTITY: Self = Self { center: 0.0, scale: 1.0, slope: 1.0, intercept: 0.0 };

    #[simd]
    fn apply_in_place<S: Simd>(self, simd: S, scores: &mut [f64]) {
        map_in_place(
            simd,
            scores,
            #[inline(always)]
            |scores| self.compute_probabilities(scores),
        );
    }

    #[inline(always)]
    fn compute_probabilities<S: Simd>(self, scores: Lanes<S>) -> Lanes<S> {
        let (zero, one) = (scores.splat_like(0.0), scores.splat_like(1.0));
        let standardized = (scores - self.center) / self.scale;
        // With a slope of 0, an infinite score would otherwise give NaN.
        let standardized =
            standardized.max(scores.splat_like(f64::MIN)).min(scores.splat_like(f64::MAX));
        let log_odds = standardized * self.slope + self.intercept;
        let minority_odds = log_odds.min(zero - log_odds).exp();
        log_odds.select_lt(zero, minority_odds, one) / (minority_odds + 1.0)
    }
}
