//! Factors each sample weight into the mean weight of its class and a relative weight.

use crate::data::{Column, Labels, ROWS_PER_BLOCK, ROWS_PER_CHUNK};
use crate::error::{Error, Result, check_argument, check_values};
use crate::runtime::memory::check_available_memory;
use crate::runtime::{Job, split_range};

/// Statistics of the positive weights of one class. All are 0 if it has none.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct ClassWeightSummary {
    pub row_count: usize,
    /// The natural logarithm of the mean weight.
    pub log_mean: f64,
    /// The sum of `(relative_weight - 1)²`.
    pub squared_deviation_sum: f64,
}

/// Returns whether the positive values of `weights` differ.
pub fn has_unequal_weights(job: &Job, weights: &Column) -> Result<bool> {
    let mut buffer = [0.0; ROWS_PER_BLOCK];
    let mut first_positive = None;
    for chunk in split_range(0..weights.row_count(), ROWS_PER_CHUNK) {
        job.check_interrupt()?;
        for block in split_range(chunk, ROWS_PER_BLOCK) {
            let values = weights.read(block, &mut buffer);
            first_positive = first_positive.or_else(|| values.iter().copied().find(|&w| w > 0.0));
            // Without an early exit, the loop vectorizes.
            if let Some(first) = first_positive
                && values.iter().fold(false, |is_found, &w| is_found | (w > 0.0) & (w != first))
            {
                return Ok(true);
            }
        }
    }
    Ok(false)
}

/// Writes each weight divided by the mean positive weight of its class to `relative_weights`, and
/// returns a summary of each class. A positive weight stays positive.
pub fn factor_weights(
    job: &Job,
    weights: &Column,
    labels: Labels,
    class_count: usize,
    relative_weights: &mut [f64],
) -> Result<Vec<ClassWeightSummary>> {
    let row_count = labels.row_count();
    check_argument(
        weights.row_count() == row_count && relative_weights.len() == row_count,
        "weights and labels must have the same length",
    )?;
    check_available_memory(
        class_count.saturating_mul(size_of::<(ClassSums, ClassWeightSummary)>()),
    )?;
    weights.copy_rows(0..row_count, relative_weights, 1);
    check_values(relative_weights.iter().all(|weight| (0.0..=f64::MAX).contains(weight)))?;

    let mut classes = vec![ClassSums::default(); class_count];
    update_positive_weights(job, relative_weights, labels, &mut classes, |weight, class| {
        class.row_count += 1;
        class.max_weight = class.max_weight.max(*weight);
    })?;
    // Dividing by the maximum first makes equal weights exactly 1, and prevents overflow.
    update_positive_weights(job, relative_weights, labels, &mut classes, |weight, class| {
        *weight = (*weight / class.max_weight).max(f64::MIN_POSITIVE);
        class.scaled_sum += *weight;
    })?;
    update_positive_weights(job, relative_weights, labels, &mut classes, |weight, class| {
        *weight /= class.compute_scaled_mean();
        class.squared_deviation_sum += (*weight - 1.0) * (*weight - 1.0);
    })?;
    Ok(classes.into_iter().map(ClassSums::to_summary).collect())
}

#[derive(Clone, Copy, Default)]
struct ClassSums {
    row_count: usize,
    max_weight: f64,
    /// The sum of `weight / max_weight`.
    scaled_sum: f64,
    squared_deviation_sum: f64,
}

impl ClassSums {
    fn compute_scaled_mean(&self) -> f64 {
        self.scaled_sum / self.row_count as f64
    }

    fn to_summary(self) -> ClassWeightSummary {
        let Self { row_count, max_weight, squared_deviation_sum, .. } = self;
        let log_mean =
            if row_count == 0 { 0.0 } else { max_weight.ln() + self.compute_scaled_mean().ln() };
        ClassWeightSummary { row_count, log_mean, squared_deviation_sum }
    }
}

/// Calls `update` with each positive weight and the sums of its class, in row order.
fn update_positive_weights(
    job: &Job,
    weights: &mut [f64],
    labels: Labels,
    classes: &mut [ClassSums],
    update: impl Fn(&mut f64, &mut ClassSums),
) -> Result<()> {
    for rows in split_range(0..weights.len(), ROWS_PER_CHUNK) {
        job.check_interrupt()?;
        for (weight, row) in weights[rows.clone()].iter_mut().zip(rows) {
            if *weight > 0.0 {
                update(
                    weight,
                    classes.get_mut(labels.get_class(row) as usize).ok_or(Error::InvalidValue)?,
                );
            }
        }
    }
    Ok(())
}
