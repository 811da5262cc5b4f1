//! The mean of several calibrated models, as scikit-learn's `CalibratedClassifierCV` computes it.
//!
//! A member's response is its scores or its probabilities. That of a member with two classes is one
//! column: the difference of its scores, or the probability of its second class.

use std::sync::Arc;

use fearless_simd::dispatch;

use super::ScoreMap;
use crate::data::{Column, Matrix};
use crate::error::{Result, check_argument};
use crate::predict::emulated_link::{EXPONENTIAL_WORK, MAX_BUFFERED_ROWS, normalize_row};
use crate::predict::{Block, Link, Model, Output, ScoreLink, Scratch};
use crate::runtime::Job;
use crate::simd::map_in_place;

/// Added to a probability before temperature scaling takes its logarithm.
const PROBABILITY_OFFSET: f64 = 1e-12;
/// SciPy's logistic function gives 0 below this, where its denominator overflows.
const MIN_LOGISTIC_VALUE: f64 = 1.0 / f64::MAX;

pub enum MemberCalibration {
    /// For each column of the response in turn, a class and the map to its probability.
    ScoreMaps(Vec<(usize, Arc<ScoreMap>)>),
    /// The softmax of the scores or log probabilities, times this factor.
    InverseTemperature(f64),
}

pub struct Member {
    pub model: Arc<dyn Model>,
    /// The ensemble's column for each feature of `model`.
    pub feature_indices: Vec<usize>,
    /// Whether the response is the scores of `model`, and not its probabilities.
    pub reads_scores: bool,
    pub calibration: MemberCalibration,
}

pub struct CalibratedEnsemble {
    members: Vec<Member>,
    feature_count: usize,
    class_count: usize,
}

impl CalibratedEnsemble {
    pub fn new(members: Vec<Member>, feature_count: usize, class_count: usize) -> Result<Self> {
        check_argument(
            class_count >= 2
                && !members.is_empty()
                && members.iter().all(|member| member.is_valid(feature_count, class_count)),
            "an ensemble must have members that match its features and classes",
        )?;
        Ok(Self { members, feature_count, class_count })
    }
}

impl Model for CalibratedEnsemble {
    fn feature_count(&self) -> usize {
        self.feature_count
    }

    fn output_count(&self) -> usize {
        self.class_count
    }

    fn estimate_row_work(&self) -> usize {
        let model_work = self.members.iter().map(|member| member.model.estimate_row_work());
        model_work.map(|work| work + EXPONENTIAL_WORK * self.class_count).sum()
    }

    fn select_block_size(&self, job: &Job, row_count: usize) -> usize {
        let sizes = self.members.iter().map(|each| each.model.select_block_size(job, row_count));
        sizes.fold(MAX_BUFFERED_ROWS, usize::min)
    }

    fn predict(
        &self,
        job: &Job,
        block: &Block,
        scratch: &mut Scratch,
        mut output: Output,
    ) -> Result<()> {
        let serial_job = Job::new(job.simd_level, 1);
        let mut sums = vec![0.0; block.rows.len() * self.class_count];
        let (mut probabilities, mut responses) = (sums.clone(), Vec::new());
        for member in &self.members {
            job.check_interrupt()?;
            member.write_responses(job, block, scratch, &mut responses)?;
            member.calibrate(&serial_job, &mut responses, self.class_count, &mut probabilities)?;
            sums.iter_mut().zip(&probabilities).for_each(|(sum, p)| *sum += p);
        }
        sums.iter_mut().for_each(|sum| *sum /= self.members.len() as f64);
        for (index, row) in sums.chunks_exact(self.class_count).enumerate() {
            output.write_row(index, row);
        }
        dispatch!(job.simd_level, simd => output.finish_rows(simd, self.class_count));
        Ok(())
    }
}

impl Member {
    fn is_valid(&self, feature_count: usize, class_count: usize) -> bool {
        let output_count = self.model.output_count();
        let has_valid_calibration = match &self.calibration {
            MemberCalibration::ScoreMaps(maps) => {
                let response_count = if output_count == 2 { 1 } else { output_count };
                (1..=response_count).contains(&maps.len())
                    && maps.iter().all(|&(class, _)| class < class_count)
            }
            &MemberCalibration::InverseTemperature(factor) => {
                output_count == class_count && factor > 0.0 && factor.is_finite()
            }
        };
        has_valid_calibration
            && !self.feature_indices.is_empty()
            && self.feature_indices.len() == self.model.feature_count()
            && self.feature_indices.iter().all(|&index| index < feature_count)
    }

    /// Writes a row-major column for each output of the model.
    fn write_responses(
        &self,
        job: &Job,
        block: &Block,
        scratch: &mut Scratch,
        values: &mut Vec<f64>,
    ) -> Result<()> {
        values.resize(block.rows.len() * self.model.output_count(), 0.0);
        let link = if self.reads_scores { Link::Identity } else { Link::Probabilities };
        let (indices, output) = (self.feature_indices.iter(), Output::Values { link, values });
        if indices.clone().copied().eq(0..block.features.column_count()) {
            return self.model.predict(job, block, scratch, output);
        }
        let features = &Matrix::Columns(indices.map(|&j| block.features.get_column(j)).collect());
        self.model.predict(job, &Block { features, rows: block.rows.clone() }, scratch, output)
    }

    /// Writes the row-major `probabilities` of all classes, and overwrites `responses`.
    fn calibrate(
        &self,
        job: &Job,
        responses: &mut [f64],
        class_count: usize,
        probabilities: &mut [f64],
    ) -> Result<()> {
        let column_count = self.model.output_count();
        if column_count == 2 {
            for [first, second] in responses.as_chunks_mut().0 {
                (*first, *second) = match self.reads_scores {
                    true => (*first - *second, *second - *first),
                    false => (1.0 - *second, *second),
                };
            }
        }
        match &self.calibration {
            MemberCalibration::ScoreMaps(maps) => {
                let responses = Matrix::F64 { values: responses, column_count };
                let columns = (usize::from(column_count == 2)..).map(|j| responses.get_column(j));
                apply_score_maps(job, maps, columns, class_count, probabilities)
            }
            &MemberCalibration::InverseTemperature(factor) => {
                if !self.reads_scores {
                    dispatch!(job.simd_level, simd => map_in_place(
                        simd,
                        responses,
                        #[inline(always)]
                        |p| (p + PROBABILITY_OFFSET).ln(),
                    ));
                }
                ScoreLink::new(class_count, false, factor, 0.0)?.write_output(
                    job,
                    &Matrix::F64 { values: responses, column_count },
                    Output::Values { link: Link::Probabilities, values: probabilities },
                )
            }
        }
    }
}

/// Writes the row-major `probabilities`. A class without a map has none.
fn apply_score_maps<'a>(
    job: &Job,
    maps: &[(usize, Arc<ScoreMap>)],
    columns: impl Iterator<Item = Column<'a>>,
    class_count: usize,
    probabilities: &mut [f64],
) -> Result<()> {
    probabilities.fill(0.0);
    let mut mapped = vec![0.0; probabilities.len() / class_count];
    for ((class, map), column) in maps.iter().zip(columns) {
        map.apply(job, &column, &mut mapped)?;
        for (row, &p) in probabilities.chunks_exact_mut(class_count).zip(&mapped) {
            row[*class] = if p < MIN_LOGISTIC_VALUE { 0.0 } else { p };
        }
    }
    for row in probabilities.chunks_exact_mut(class_count) {
        match row {
            [first, second] => *first = 1.0 - *second,
            _ => normalize_row(row),
        }
    }
    Ok(())
}
