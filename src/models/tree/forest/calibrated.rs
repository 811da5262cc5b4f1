//! Applies a forest's [`Calibration`] to the sums of its leaves, and computes the terms that fit
//! it.

use fearless_simd::{dispatch, prelude::*};
use fearless_simd_macros::simd;

use super::Forest;
use crate::data::Matrix;
use crate::error::{Result, check_argument};
use crate::models::tree::calibration::{PROBABILITY_OFFSET, Terms};
use crate::models::tree::{Calibration, InBagMasks};
use crate::predict::probability_rows::sum_row;
use crate::predict::{Block, Output};
use crate::runtime::{Job, split_range};
use crate::simd::map_in_place;

impl Forest {
    /// Writes the out-of-bag terms of each row of `x` and each class. They are not finite for a row
    /// that is in every bootstrap sample.
    pub fn compute_calibration_terms(
        &self,
        job: &Job,
        x: &Matrix,
        in_bag: &InBagMasks,
        terms: &mut [Terms],
    ) -> Result<()> {
        let class_count = self.class_count();
        check_argument(
            x.column_count() == self.trees.feature_count(),
            "x must have feature_count columns",
        )?;
        check_argument(
            terms.len() == x.row_count() * class_count,
            "terms must have each row and class",
        )?;
        let block_size = self.select_block_size(job, x.row_count());
        let tasks = split_range(0..x.row_count(), block_size)
            .zip(terms.chunks_mut(block_size * class_count));
        job.map_with_scratch(tasks, |scratch, (rows, block_terms)| {
            let sums = self.sum_leaves(job, &Block { features: x, rows }, Some(in_bag), scratch)?;
            dispatch!(job.simd_level, simd => self.convert_to_log_means(simd, sums));
            let rows = sums.chunks(self.layout.sum_count).zip(block_terms.chunks_mut(class_count));
            for (log_means, row_terms) in rows {
                for (class, class_terms) in row_terms.iter_mut().enumerate() {
                    *class_terms = self.get_terms(log_means, class);
                }
            }
            Ok(())
        })
        .map(drop)
    }

    /// Writes `output` from the softmax of each row's calibrated scores.
    #[simd]
    pub(super) fn write_calibrated<S: Simd>(
        &self,
        simd: S,
        sums: &mut [f64],
        calibration: &Calibration,
        mut output: Output,
    ) {
        let class_count = self.class_count();
        self.convert_to_log_means(simd, sums);
        // A row that no tree scored stays at negative infinity, and becomes 0 / 0 below.
        for row in sums.chunks_mut(self.layout.sum_count).filter(|row| row[0].is_finite()) {
            let mut max_score = f64::NEG_INFINITY;
            for class in 0..class_count {
                row[class] = calibration.compute_score(class, self.get_terms(row, class));
                max_score = if row[class] > max_score { row[class] } else { max_score };
            }
            row[..class_count].iter_mut().for_each(|score| *score -= max_score);
        }
        map_in_place(
            simd,
            sums,
            #[inline(always)]
            |values| values.exp(),
        );
        for (row_index, row) in sums.chunks_mut(self.layout.sum_count).enumerate() {
            let probabilities = &mut row[..class_count];
            let total = sum_row(probabilities);
            probabilities.iter_mut().for_each(|value| *value /= total);
            output.write_row(row_index, probabilities);
        }
        output.finish_rows(simd, class_count);
    }

    /// Replaces each row's sums by the `ln(q + e)` and `ln(v + e)` of the calibration's formula, or
    /// by negative infinity if no tree scored the row.
    #[simd]
    fn convert_to_log_means<S: Simd>(&self, simd: S, sums: &mut [f64]) {
        for row in sums.chunks_mut(self.layout.sum_count) {
            let (probability_sums, vote_sums) = row.split_at_mut(self.layout.vote_start);
            let tree_count = sum_row(probability_sums);
            if tree_count == 0.0 {
                continue;
            }
            let smoothing_sum = probability_sums.get(self.class_count()).copied().unwrap_or(0.0);
            let scale = tree_count.recip();
            for class_sums in [probability_sums, vote_sums] {
                for (sum, frequency) in class_sums.iter_mut().zip(&self.class_frequencies) {
                    *sum = (*sum + smoothing_sum * frequency) * scale + PROBABILITY_OFFSET;
                }
            }
        }
        map_in_place(
            simd,
            sums,
            #[inline(always)]
            |values| values.ln(),
        );
    }

    #[inline(always)]
    fn get_terms(&self, log_means: &[f64], class: usize) -> Terms {
        let vote_log_mean = log_means.get(self.layout.vote_start + class);
        [log_means[class], vote_log_mean.map_or(0.0, |log_mean| log_mean - log_means[class])]
    }
}
