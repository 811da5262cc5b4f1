//! The positive and negative predictive values of a test, by Bayes' rule.

use fearless_simd::dispatch;

use super::prior_shift::compute_binary_posterior;
use crate::data::{Column, ROWS_PER_BLOCK, ROWS_PER_CHUNK};
use crate::error::{Result, check_values};
use crate::runtime::{Job, split_range};

/// Writes `ppv` and `npv` for each row. A rate outside [0, 1] is an invalid value.
pub fn compute_predictive_values(
    job: &Job,
    sensitivity: &Column,
    specificity: &Column,
    prevalence: &Column,
    ppv: &mut [f64],
    npv: &mut [f64],
) -> Result<()> {
    let is_rate = |rate: f64| (0.0..=1.0).contains(&rate);
    let task_outputs = ppv.chunks_mut(ROWS_PER_CHUNK).zip(npv.chunks_mut(ROWS_PER_CHUNK));
    job.map(
        split_range(0..prevalence.row_count(), ROWS_PER_CHUNK).zip(task_outputs),
        |(rows, (ppv, npv))| {
            let [mut tpr_buffer, mut tnr_buffer, mut prevalence_buffer] =
                [[0.0; ROWS_PER_BLOCK]; 3];
            let block_outputs = ppv.chunks_mut(ROWS_PER_BLOCK).zip(npv.chunks_mut(ROWS_PER_BLOCK));
            split_range(rows, ROWS_PER_BLOCK).zip(block_outputs).try_for_each(
                |(rows, (ppv, npv))| {
                    let tprs = sensitivity.read(rows.clone(), &mut tpr_buffer);
                    let tnrs = specificity.read(rows.clone(), &mut tnr_buffer);
                    let priors = prevalence.read(rows, &mut prevalence_buffer);
                    let rows = tprs.iter().zip(tnrs).zip(priors).zip(ppv).zip(npv);
                    dispatch!(job.simd_level, _ => {
                        let mut is_valid = true;
                        for ((((&tpr, &tnr), &prior), ppv), npv) in rows {
                            is_valid &= is_rate(tpr) & is_rate(tnr) & is_rate(prior);
                            *ppv = compute_binary_posterior([prior, 1.0 - prior], [tpr, 1.0 - tnr]);
                            *npv = compute_binary_posterior([1.0 - prior, prior], [tnr, 1.0 - tpr]);
                        }
                        check_values(is_valid)
                    })
                },
            )
        },
    )
    .map(drop)
}
