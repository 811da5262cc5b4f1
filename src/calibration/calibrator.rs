//! The calibration stage of an inference plan.

use std::ops::RangeInclusive;
use std::sync::Arc;

use super::ScoreMap;
use crate::data::Column;
use crate::error::{Result, check_argument};
use crate::runtime::Job;

/// A fitted function from a model's outputs to calibrated class probabilities.
pub trait Calibrator: Send + Sync {
    fn class_count(&self) -> usize;

    /// Returns whether `calibrate` needs the model's probabilities as well as their logarithms.
    fn reads_probabilities(&self) -> bool {
        false
    }

    /// Overwrites `probabilities`, on the calling thread. Both blocks are row-major, with a column
    /// for each class.
    fn calibrate(
        &self,
        job: &Job,
        log_probabilities: &[f64],
        probabilities: &mut [f64],
    ) -> Result<()>;
}

/// Calibrates two classes by a map of the log odds of the positive one.
pub struct LogOddsCalibrator {
    map: Arc<ScoreMap>,
    /// The log odds are clamped to these, since a certain prediction has infinite log odds.
    bounds: RangeInclusive<f64>,
    positive_class: usize,
}

impl LogOddsCalibrator {
    pub fn new(
        map: Arc<ScoreMap>,
        bounds: RangeInclusive<f64>,
        positive_class: usize,
    ) -> Result<Self> {
        check_argument(positive_class < 2, "positive_class must be 0 or 1")?;
        check_argument(!bounds.is_empty(), "the calibration bounds must be ordered")?;
        Ok(Self { map, bounds, positive_class })
    }
}

impl Calibrator for LogOddsCalibrator {
    fn class_count(&self) -> usize {
        2
    }

    fn calibrate(
        &self,
        job: &Job,
        log_probabilities: &[f64],
        probabilities: &mut [f64],
    ) -> Result<()> {
        let (positive, negative) = (self.positive_class, 1 - self.positive_class);
        let (&low, &high) = (self.bounds.start(), self.bounds.end());
        let compute_log_odds = |logs: &[f64; 2]| (logs[positive] - logs[negative]).clamp(low, high);
        let log_odds = Vec::from_iter(log_probabilities.as_chunks().0.iter().map(compute_log_odds));

        let mut calibrated = vec![0.0; log_odds.len()];
        let serial_job = Job::new(job.simd_level, 1);
        self.map.apply(&serial_job, &Column::from(&log_odds[..]), &mut calibrated)?;
        for (row, p) in probabilities.as_chunks_mut::<2>().0.iter_mut().zip(calibrated) {
            (row[positive], row[negative]) = (p, 1.0 - p);
        }
        Ok(())
    }
}
