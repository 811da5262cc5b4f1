//! A forest as the model of an inference plan: from the sums of leaves to class probabilities.

use std::sync::Arc;

use fearless_simd::{dispatch, prelude::*};
use fearless_simd_macros::simd;

use super::Forest;
use super::ties::TieResolver;
use crate::error::{Result, check_argument};
use crate::models::tree::{Calibration, InBagMasks, Trees};
use crate::predict::probability_rows::sum_row;
use crate::predict::{Block, Link, Model, Output, Scratch, TieBreak};
use crate::runtime::Job;

pub struct ForestModel {
    forest: Arc<Forest>,
    calibration: Option<Calibration>,
    in_bag: Option<InBagMasks>,
    tie_resolver: Option<TieResolver>,
}

impl ForestModel {
    pub fn new(forest: Arc<Forest>, calibration: Option<Calibration>) -> Result<Self> {
        check_argument(
            calibration.as_ref().is_none_or(|stage| stage.biases.len() == forest.class_count()),
            "calibration must have a bias for each class",
        )?;
        Ok(Self { forest, calibration, in_bag: None, tie_resolver: None })
    }

    /// Returns the model that scores the training rows, each by the trees whose bootstrap sample
    /// lacks it. The probabilities of a row that is in every sample are NaN.
    pub fn into_out_of_bag(self, in_bag: InBagMasks) -> Self {
        Self { in_bag: Some(in_bag), ..self }
    }

    /// Returns the model of a forest that was packed from scikit-learn's `trees`. With
    /// [`TieBreak::First`], it predicts the class that scikit-learn does, even at a near tie.
    pub fn from_imported(job: &Job, forest: Arc<Forest>, trees: Trees) -> Result<Self> {
        let tie_resolver = TieResolver::new(job, &forest, trees)?;
        Ok(Self { forest, calibration: None, in_bag: None, tie_resolver })
    }

    /// Overwrites `sums`. For [`Output::ClassIndices`], each row then starts with its
    /// probabilities.
    #[inline(always)]
    fn write_output(&self, job: &Job, sums: &mut [f64], output: Output) {
        dispatch!(job.simd_level, simd => match &self.calibration {
            None => self.forest.write_means(simd, sums, output),
            Some(calibration) => self.forest.write_calibrated(simd, sums, calibration, output),
        });
    }
}

impl Model for ForestModel {
    fn feature_count(&self) -> usize {
        self.forest.trees.feature_count()
    }

    fn output_count(&self) -> usize {
        self.forest.class_count()
    }

    fn estimate_row_work(&self) -> usize {
        self.forest.trees.estimate_row_work()
    }

    fn select_block_size(&self, job: &Job, row_count: usize) -> usize {
        self.forest.select_block_size(job, row_count)
    }

    fn predict(
        &self,
        job: &Job,
        block: &Block,
        scratch: &mut Scratch,
        output: Output,
    ) -> Result<()> {
        let sums = self.forest.sum_leaves(job, block, self.in_bag.as_ref(), scratch)?;
        match (&self.tie_resolver, output) {
            (Some(resolver), Output::ClassIndices { tie_break: TieBreak::First, indices }) => {
                let output = Output::ClassIndices { tie_break: TieBreak::First, indices };
                self.write_output(job, sums, output);
                resolver.resolve_ties(job, &self.forest, block, scratch, indices);
            }
            (_, output) => self.write_output(job, sums, output),
        }
        Ok(())
    }
}

impl Forest {
    /// Writes `output` from the mean of each row's leaves.
    #[simd]
    fn write_means<S: Simd>(&self, simd: S, sums: &mut [f64], mut output: Output) {
        let frequencies = &self.class_frequencies;
        let class_count = frequencies.len();
        for (row, sums) in sums.chunks_mut(self.layout.sum_count).enumerate() {
            let total = sum_row(sums);
            let smoothing_sum = sums.get(class_count).copied().unwrap_or(0.0);
            let normalize_sum = |sum: f64, frequency: f64| {
                ((sum + smoothing_sum * frequency) / total).clamp(0.0, 1.0)
            };
            match &mut output {
                Output::Values { link: Link::ClassProbability(class), values } => {
                    values[row] = normalize_sum(sums[*class], frequencies[*class]);
                }
                Output::Values { values, .. } => {
                    let classes = sums.iter().zip(frequencies);
                    for (value, (&sum, &frequency)) in
                        values[row * class_count..].iter_mut().zip(classes)
                    {
                        *value = normalize_sum(sum, frequency);
                    }
                }
                Output::ClassIndices { .. } => {
                    for (sum, &frequency) in sums.iter_mut().zip(frequencies) {
                        *sum = normalize_sum(*sum, frequency);
                    }
                    output.write_row(row, &sums[..class_count]);
                }
            }
        }
        output.finish_rows(simd, class_count);
    }
}
